#pragma once

// Which files a model may name as its external data. A model is not trusted: were it free to name
// any file, it could copy that file into its outputs.

#include <filesystem>
#include <string>

#include "absl/status/statusor.h"

namespace shapeproof {

// The real path of `location`. An error if it leads out of the model's folder, other than into the
// Hugging Face cache that holds the model.
absl::StatusOr<std::filesystem::path> FindDataFile(const std::filesystem::path& model,
                                                   const std::string& location);

// Whether there is such a file in the folder of `model` or below it. The model need not exist.
bool LiesInFolderOf(const std::filesystem::path& model, const std::string& location);

}  // namespace shapeproof
