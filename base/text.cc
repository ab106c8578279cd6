#include "base/text.h"

#include <algorithm>
#include <cstddef>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"

namespace shapeproof {
namespace {

// The bytes in the printable character at `at`, or 0 if there is none.
size_t PrintableLength(const std::string& text, size_t at) {
  const auto lead = static_cast<unsigned char>(text[at]);
  if (lead < 0x80) return lead >= 0x20 && lead != 0x7f ? 1 : 0;
  if (lead < 0xc2 || lead > 0xf4) return 0;
  const size_t length = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
  if (at + length > text.size()) return 0;
  unsigned code = lead & (0x7fU >> length);
  for (size_t i = 1; i < length; ++i) {
    const auto next = static_cast<unsigned char>(text[at + i]);
    if ((next & 0xc0) != 0x80) return 0;
    code = code << 6 | (next & 0x3f);
  }
  // Below 0xa0 lie the C1 controls; below the others, overlong forms.
  const unsigned least = length == 2 ? 0xa0 : length == 3 ? 0x800 : 0x10000;
  const bool surrogate = code >= 0xd800 && code <= 0xdfff;
  const bool reorders = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
  return code < least || code > 0x10ffff || surrogate || reorders ? 0 : length;
}

// The place and the length of what is in the longest pair of parentheses.
std::pair<size_t, size_t> LongestEnclosed(const std::string& text) {
  std::pair<size_t, size_t> longest;
  size_t depth = 0;
  size_t start = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '(' && depth++ == 0) start = at + 1;
    if (text[at] != ')' || depth == 0) continue;
    --depth;
    if (depth == 0 && at - start > longest.second) longest = {start, at - start};
  }
  return longest;
}

}  // namespace

std::string Abridged(std::string text, size_t most) {
  constexpr std::string_view kGap = "...";
  constexpr size_t kLeastLeftOut = 24;
  constexpr int kMaxGaps = 16;
  for (int gaps = 0; text.size() > most && gaps < kMaxGaps; ++gaps) {
    const auto [start, length] = LongestEnclosed(text);
    if (length < kLeastLeftOut) break;
    text.replace(start, length, kGap);
  }
  if (text.size() <= most) return text;
  const auto inside_character = [&](size_t at) { return (text[at] & 0xc0) == 0x80; };
  const size_t kept = most - std::min(most, kGap.size());
  size_t front = kept - kept / 4;
  size_t back = text.size() - kept / 4;
  while (front > 0 && inside_character(front)) --front;
  while (inside_character(back)) ++back;
  return text.replace(front, back - front, kGap);
}

std::string Printable(const std::string& text) {
  std::string shown;
  for (size_t at = 0; at < text.size();) {
    if (const size_t length = PrintableLength(text, at); length > 0) {
      shown.append(text, at, length);
      at += length;
    } else {
      absl::StrAppend(&shown, "\\x",
                      absl::Hex(static_cast<unsigned char>(text[at++]), absl::kZeroPad2));
    }
  }
  return shown;
}

}  // namespace shapeproof
