#pragma once

#include <string>
#include <vector>

namespace shapeproof {

// The words as one line that a POSIX shell splits into just those words.
std::string ShellLine(const std::vector<std::string>& words);

}  // namespace shapeproof
