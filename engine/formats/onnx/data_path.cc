#include "engine/formats/onnx/data_path.h"

#include <algorithm>
#include <set>
#include <system_error>

#include "base/status_macros.h"
#include "engine/formats/errors.h"

namespace shapeproof {
namespace {

namespace fs = std::filesystem;

absl::StatusOr<fs::path> RealPath(const fs::path& path) {
  std::error_code error;
  fs::path real = fs::canonical(path, error);
  if (error) return absl::NotFoundError(absl::StrCat("cannot open the file: ", error.message()));
  return real;
}

absl::StatusOr<fs::path> RealFolderOf(const fs::path& file) {
  return RealPath(file.has_parent_path() ? file.parent_path() : ".");
}

bool IsInside(const fs::path& path, const fs::path& folder) {
  return std::mismatch(folder.begin(), folder.end(), path.begin(), path.end()).first ==
         folder.end();
}

absl::Status CheckSpelling(const std::string& location) {
  if (location.empty() || location.find('\0') != std::string::npos) {
    return Malformed("that is not a file name");
  }
  const fs::path normal = fs::path(location).lexically_normal();
  if (normal.is_relative() && *normal.begin() != "..") return absl::OkStatus();
  return absl::PermissionDeniedError(
      "the path must stay inside the model's folder: it may not be absolute or climb out by '..'");
}

// The folders named "blobs" that a chain of links passes through or ends in.
std::set<fs::path> BlobFoldersOnTheWay(fs::path file) {
  constexpr int kMaxLinks = 40;
  std::set<fs::path> folders;
  std::error_code not_a_link;
  for (int step = 0; step < kMaxLinks && !not_a_link; ++step) {
    const fs::path folder = RealFolderOf(file).value_or("");
    if (folder.filename() == "blobs") folders.insert(folder);
    file = folder / fs::read_symlink(file, not_a_link);
  }
  return folders;
}

// A Hugging Face cache links each file of a repository to CACHE/REPOSITORY/blobs/NAME. That is the
// file, or else a link to CACHE/blobs/XX/HASH, which repositories share.
bool IsBlobOfSameRepository(const fs::path& model, const fs::path& data,
                            const fs::path& real_data) {
  const std::set<fs::path> of_data = BlobFoldersOnTheWay(data);
  return std::ranges::any_of(BlobFoldersOnTheWay(model), [&](const fs::path& own) {
    if (!of_data.contains(own)) return false;
    const fs::path shared = own.parent_path().parent_path() / "blobs";
    std::error_code ignored;
    return real_data.parent_path() == own ||
           (real_data.parent_path().parent_path() == shared &&
            fs::exists(shared / ".huggingface-shared-blobs", ignored));
  });
}

}  // namespace

absl::StatusOr<fs::path> FindDataFile(const fs::path& model, const std::string& location) {
  SP_RETURN_IF_ERROR(CheckSpelling(location));
  SP_ASSIGN_OR_RETURN(const fs::path folder, RealFolderOf(model));
  // A model that is only bytes has no folder.
  SP_RETURN_IF_ERROR(RealPath(model).status());
  SP_ASSIGN_OR_RETURN(fs::path real, RealPath(folder / location));
  if (IsInside(real, folder) || IsBlobOfSameRepository(model, folder / location, real)) return real;
  return absl::PermissionDeniedError("a symbolic link leads out of the model's folder");
}

bool LiesInFolderOf(const fs::path& model, const std::string& location) {
  const absl::StatusOr<fs::path> folder = RealFolderOf(model);
  if (!folder.ok() || !CheckSpelling(location).ok()) return false;
  const absl::StatusOr<fs::path> real = RealPath(*folder / location);
  return real.ok() && IsInside(*real, *folder);
}

}  // namespace shapeproof
