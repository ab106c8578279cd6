#pragma once

#include <string>

namespace shapeproof {

// `text` on one line, with control characters and malformed UTF-8 written as \xNN, so that a name
// from a model cannot move the cursor or forge a line of a report.
std::string Printable(const std::string& text);

// `text` in at most `most` bytes. What is in its longest parentheses gives way to "..." first,
// since that is a formula, and then its middle does.
std::string Abridged(std::string text, size_t most);

}  // namespace shapeproof
