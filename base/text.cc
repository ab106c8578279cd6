#include "base/text.h"

#include <cstddef>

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

}  // namespace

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
