#pragma once

#include <cstddef>
#include <vector>

namespace shapeproof {

// An unsat core of `items`: those without any one of which `clash` is no longer true. It is true of
// them all to begin with.
template <typename Item, typename Clash>
std::vector<Item> MinimalCore(std::vector<Item> items, const Clash& clash) {
  for (size_t i = items.size(); i-- > 0;) {
    std::vector<Item> fewer = items;
    fewer.erase(fewer.begin() + i);
    if (clash(fewer)) items = std::move(fewer);
  }
  return items;
}

}  // namespace shapeproof
