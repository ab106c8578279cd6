#include "engine/formats/onnx_writer.h"

#include <filesystem>
#include <system_error>

#include "base/status_macros.h"
#include "engine/formats/errors.h"
#include "engine/formats/output_file.h"

namespace shapeproof {
namespace {

namespace fs = std::filesystem;

absl::Status CheckDataIsBeside(const OnnxGraph& model, const fs::path& from, const fs::path& to) {
  for (const std::string& location : model.data_files) {
    const fs::path data = from.parent_path() / location;
    std::error_code error;
    if (fs::equivalent(data, to, error)) {
      return absl::InvalidArgumentError("that file holds the model's weights");
    }
    const uintmax_t size = fs::file_size(to.parent_path() / location, error);
    if (error || size != fs::file_size(data, error)) {
      return absl::NotFoundError(absl::StrCat("the model's external data '", location,
                                              "' would not be found from there; write into the "
                                              "model's folder, or copy the data first"));
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status WriteOnnxCopy(const OnnxGraph& model, const std::string& model_path,
                           const std::string& bytes, const std::string& path) {
  SP_RETURN_IF_ERROR(Within(path, CheckDataIsBeside(model, model_path, path)));
  if (bytes.size() > kMaxOnnxBytes) {
    return absl::ResourceExhaustedError(absl::StrCat(
        path, ": the model would be over protobuf's 2 GiB; save it with external data first"));
  }
  return WriteFileWhole(path, bytes);
}

}  // namespace shapeproof
