#pragma once

#include <string>

#include "absl/status/status.h"

namespace shapeproof {

// Leaves either all of `contents` at `path` or what was there before. A symbolic link is followed.
// A target that is not a regular file, such as /dev/stdout or a pipe, is written to directly.
absl::Status WriteFileWhole(const std::string& path, const std::string& contents);

}  // namespace shapeproof
