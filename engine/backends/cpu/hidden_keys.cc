#include "engine/backends/cpu/hidden_keys.h"

#include <algorithm>
#include <iterator>

namespace shapeproof {
namespace {

// A row needs one key that loses no more than this. The hidden keys then lie so far below that one
// that their exponentials are 0, even after rounding.
constexpr float kMostForShown = 1024;

template <typename T, typename Penalty>
int64_t KeysBeforeHidden(const MaskRows& mask, float least, const Penalty& penalty) {
  int64_t keys = 0;
  const int64_t rows = mask.row_stride == 0 ? 1 : mask.rows;
  for (int64_t row = rows - 1; row >= 0 && keys < mask.columns; --row) {
    const T* first = static_cast<const T*>(mask.data) + row * mask.row_stride;
    const auto start = std::make_reverse_iterator(first);
    const auto last = std::find_if_not(std::make_reverse_iterator(first + mask.columns), start,
                                       [&](T element) { return penalty(element) >= least; });
    const bool shows = last != start && penalty(*last) <= kMostForShown;
    keys = shows ? std::max<int64_t>(keys, start - last) : mask.columns;
  }
  return keys;
}

}  // namespace

int64_t KeysWithWeight(const MaskRows& mask, float bound) {
  const float least = kLeastPenalty + 3 * bound;
  if (mask.choice == nullptr) {
    return KeysBeforeHidden<float>(mask, least, [](float term) { return -term; });
  }
  // A score that is not kept becomes 0, which is within the bound too.
  const auto [for_false, for_true] = mask.choice->constants;
  const float penalties[] = {-for_false, -for_true};
  return KeysBeforeHidden<uint8_t>(mask, least,
                                   [&](uint8_t flag) { return penalties[flag != 0 ? 1 : 0]; });
}

}  // namespace shapeproof
