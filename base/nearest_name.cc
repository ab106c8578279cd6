#include "base/nearest_name.h"

#include <algorithm>
#include <numeric>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"

namespace shapeproof {
namespace {

// Comparing two names takes the product of their lengths.
constexpr size_t kMaxLength = 256;

// The fewest letters to add, drop, change or swap with a neighbour.
size_t Distance(const std::string& a, const std::string& b) {
  std::vector<size_t> older, last, row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (size_t i = 1; i <= a.size(); ++i) {
    older = last;
    last = row;
    row[0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      row[j] =
          std::min({last[j] + 1, row[j - 1] + 1, last[j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      const bool swapped = i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1];
      if (swapped) row[j] = std::min(row[j], older[j - 2] + 1);
    }
  }
  return row.back();
}

}  // namespace

std::string DidYouMean(const std::string& wrong, const std::vector<std::string>& names) {
  const std::string typed = absl::AsciiStrToLower(wrong);
  const std::string* nearest = nullptr;
  size_t least = SIZE_MAX;
  for (const std::string& name : names) {
    if (std::max(name.size(), typed.size()) > kMaxLength) continue;
    const size_t distance = Distance(typed, absl::AsciiStrToLower(name));
    const auto [shorter, longer] = std::minmax({typed.size(), name.size()});
    // One may be short for the other, as `seq` is for `sequence_length`.
    const bool abbreviates = shorter >= 3 && distance == longer - shorter;
    if (distance >= least || (!abbreviates && 3 * distance > longer)) continue;
    least = distance;
    nearest = &name;
  }
  return nearest != nullptr ? absl::StrCat("did you mean '", *nearest, "'? ") : "";
}

}  // namespace shapeproof
