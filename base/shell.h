#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace shapeproof {

// The words as one line that a POSIX shell splits into just those words.
std::string ShellLine(const std::vector<std::string>& words);
// The words of a line, with a shell's quotes, backslashes and comments. Nothing is expanded.
absl::StatusOr<std::vector<std::string>> ShellWords(const std::string& line);

}  // namespace shapeproof
