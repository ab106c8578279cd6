#include "engine/formats/external_data.h"

#include <algorithm>
#include <filesystem>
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

bool IsInside(const fs::path& path, const fs::path& folder) {
  return std::mismatch(folder.begin(), folder.end(), path.begin(), path.end()).first ==
         folder.end();
}

// A Hugging Face cache links every file of a model into a folder named "blobs".
bool SharesBlobStore(const fs::path& real_data, const fs::path& real_model) {
  const fs::path store = real_model.parent_path();
  return store.filename() == "blobs" && real_data.parent_path() == store;
}

absl::StatusOr<std::string> Resolve(const fs::path& model, const std::string& location) {
  const fs::path relative = location;
  if (location.empty() || location.find('\0') != std::string::npos) {
    return Malformed("that is not a file name");
  }
  if (relative.is_absolute() ||
      std::find(relative.begin(), relative.end(), "..") != relative.end()) {
    return absl::PermissionDeniedError(
        "the path must stay inside the model's folder: it may not be absolute or contain '..'");
  }
  SP_ASSIGN_OR_RETURN(const fs::path folder,
                      RealPath(model.has_parent_path() ? model.parent_path() : "."));
  SP_ASSIGN_OR_RETURN(const fs::path real_model, RealPath(model));
  SP_ASSIGN_OR_RETURN(const fs::path real_data, RealPath(folder / relative));
  if (!IsInside(real_data, folder) && !SharesBlobStore(real_data, real_model)) {
    return absl::PermissionDeniedError("a symbolic link leads out of the model's folder");
  }
  return real_data.string();
}

}  // namespace

absl::StatusOr<std::shared_ptr<const MappedFile>> ExternalData::Open(const std::string& location) {
  if (const auto found = files_.find(location); found != files_.end()) return found->second;
  SP_ASSIGN_OR_RETURN(const std::string path, Resolve(model_path_, location));
  SP_ASSIGN_OR_RETURN(auto file, MappedFile::Open(path));
  files_.emplace(location, file);
  return file;
}

std::vector<std::string> ExternalData::Locations() const {
  std::vector<std::string> locations;
  locations.reserve(files_.size());
  for (const auto& entry : files_) locations.push_back(entry.first);
  return locations;
}

}  // namespace shapeproof
