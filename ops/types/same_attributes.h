#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <type_traits>
#include <variant>

#include "ops/types/attribute.h"

namespace shapeproof {

// Floats are compared by their bits, and tensors by same_tensors(a, b). An attribute of a kind that
// was not read equals nothing.
template <typename SameTensors>
bool AreSameAttributes(const Attributes& some, const Attributes& others,
                       const SameTensors& same_tensors) {
  const auto bits = [](float number) { return std::bit_cast<uint32_t>(number); };
  const auto are_same = [&]<typename T>(const T& a, const T& b) -> bool {
    if constexpr (std::is_same_v<T, StoredTensor>) {
      return same_tensors(a, b);
    } else if constexpr (std::is_same_v<T, float>) {
      return bits(a) == bits(b);
    } else if constexpr (std::is_same_v<T, std::vector<float>>) {
      return std::ranges::equal(a, b, {}, bits, bits);
    } else {
      return !std::is_same_v<T, std::monostate> && a == b;
    }
  };
  return std::ranges::equal(some, others, [&](const auto& a, const auto& b) {
    const auto equals_b = [&]<typename T>(const T& value) {
      return std::holds_alternative<T>(b.second) && are_same(value, std::get<T>(b.second));
    };
    return a.first == b.first && std::visit(equals_b, a.second);
  });
}

// Loads no tensor, so tensors count as different.
inline bool AreSameAttributes(const Attributes& some, const Attributes& others) {
  return AreSameAttributes(some, others,
                           [](const StoredTensor&, const StoredTensor&) { return false; });
}

}  // namespace shapeproof
