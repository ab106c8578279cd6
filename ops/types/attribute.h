#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <variant>
#include <vector>

#include "ops/types/tensor.h"

namespace shapeproof {

// std::monostate stands for a kind that no rule reads, such as a graph or a sparse tensor.
using Attribute = std::variant<std::monostate, int64_t, float, std::string, StoredTensor,
                               std::vector<int64_t>, std::vector<float>, std::vector<std::string>>;
using Attributes = std::map<std::string, Attribute>;

// Null if the attribute is absent or of another kind.
template <typename T>
const T* FindAttribute(const Attributes& attributes, const std::string& name) {
  const auto found = attributes.find(name);
  return found == attributes.end() ? nullptr : std::get_if<T>(&found->second);
}

template <typename T>
T AttributeOr(const Attributes& attributes, const std::string& name, const T& fallback) {
  const T* found = FindAttribute<T>(attributes, name);
  return found != nullptr ? *found : fallback;
}

}  // namespace shapeproof
