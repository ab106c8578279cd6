#include "engine/formats/onnx/data_copies.h"

#include <system_error>

#include "base/status_macros.h"
#include "engine/formats/errors.h"
#include "engine/formats/onnx/data_path.h"
#include "engine/formats/output_file.h"

namespace shapeproof {

namespace fs = std::filesystem;

DataCopies::~DataCopies() {
  std::error_code ignored;
  for (const fs::path& copy : made_) fs::remove(copy, ignored);
}

absl::StatusOr<std::string> DataCopies::Provide(const std::string& location,
                                                const InputFile& data) {
  if (Serves(location, data)) return location;
  // Named after the model, since the next export into this folder may well be "weights.bin" too.
  const std::string ending = file_count_ == 1 ? "data" : fs::path(location).filename().string();
  for (int attempt = 1;; ++attempt) {
    std::string name = absl::StrCat(model_.filename().string(), ".",
                                    attempt == 1 ? "" : absl::StrCat(attempt, "."), ending);
    if (Serves(name, data)) return name;
    const fs::path copy = model_.parent_path() / name;
    const absl::Status claimed = WriteNewFile(copy, "");
    if (absl::IsAlreadyExists(claimed)) continue;
    SP_RETURN_IF_ERROR(claimed);
    made_.push_back(copy);
    SP_RETURN_IF_ERROR(Fill(copy, data));
    return name;
  }
}

// A link out of the folder, as in a Hugging Face cache, serves only a model that is such a link.
bool DataCopies::Serves(const std::string& location, const InputFile& data) const {
  const fs::path path = model_.parent_path() / location;
  if (!LiesInFolderOf(model_, location) || IsSameFile(path, model_)) return false;
  const absl::StatusOr<std::shared_ptr<const InputFile>> there = InputFile::Open(path);
  return there.ok() && data.HasSameBytes(**there);
}

absl::Status DataCopies::Fill(const fs::path& copy, const InputFile& data) const {
  return WriteFileInPieces(copy, [&](const TakeBytes& append) {
    return Within(data.absolute_path(),
                  data.ReadInPieces(0, data.size(), [&](std::string_view piece) {
                    return signals_.Waiting() ? absl::CancelledError("interrupted") : append(piece);
                  }));
  });
}

}  // namespace shapeproof
