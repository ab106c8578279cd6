#pragma once

#include <string>

namespace shapeproof {

// `text` on one line, with control characters and malformed UTF-8 written as \xNN, so that a name
// from a model cannot move the cursor or forge a line of a report.
std::string Printable(const std::string& text);

}  // namespace shapeproof
