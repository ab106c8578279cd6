#pragma once

#include <cstddef>
#include <optional>
#include <unordered_map>
#include <vector>

#include "ops/lang/instance.h"

namespace shapeproof {

// Applies a rule once to operands that it cannot tell apart, so that identical layers cost little.
// What it holds rests on the facts of one scope.
class ApplicationCache {
 public:
  // The node's attributes must outlive the cache.
  Instance Apply(const Rule& rule, const Operands& operands);
  void Clear() { entries_.clear(); }

 private:
  struct Entry {
    const Rule* rule;
    const Attributes* attributes;
    std::vector<std::optional<TensorInfo>> inputs;
    Instance instance;
  };

  static bool Matches(const Entry& entry, const Rule& rule, const Operands& operands);

  std::unordered_multimap<size_t, Entry> entries_;
};

}  // namespace shapeproof
