#pragma once

#include <array>
#include <string_view>

#include "ops/types/attribute.h"

namespace shapeproof {

// A node's attributes, with the defaults from its operator's rule filled in. An attribute that came
// with a later opset than the node's has its default too. Reading one allocates nothing.
class NodeAttributes {
 public:
  // `given` may be null, and otherwise outlives this.
  NodeAttributes(const std::string& domain, const std::string& op, int opset,
                 const Attributes* given);

  // Null if it is left out and has no default.
  template <typename T>
  const T* Find(std::string_view name) const {
    for (const Attributes* layer : layers_) {
      if (layer == nullptr) continue;
      for (const auto& [key, value] : *layer) {
        if (key == name) return std::get_if<T>(&value);
      }
    }
    return nullptr;
  }
  // For one that has no default, or that only some of a kernel's operators have.
  template <typename T>
  T Or(std::string_view name, T absent) const {
    const T* found = Find<T>(name);
    return found != nullptr ? *found : absent;
  }

  // These give 0, or nothing, where Find gives null.
  int64_t Int(std::string_view name) const { return Or<int64_t>(name, 0); }
  bool Flag(std::string_view name) const { return Int(name) != 0; }
  float Float(std::string_view name) const { return Or(name, 0.0F); }
  std::string_view Text(std::string_view name) const {
    const auto* text = Find<std::string>(name);
    return text != nullptr ? *text : std::string_view();
  }
  template <typename T = int64_t>
  const std::vector<T>& List(std::string_view name) const {
    static const auto* const kEmpty = new std::vector<T>();
    const auto* list = Find<std::vector<T>>(name);
    return list != nullptr ? *list : *kEmpty;
  }

 private:
  std::array<const Attributes*, 3> layers_;  // The node's, its opset's and the newest opset's.
};

}  // namespace shapeproof
