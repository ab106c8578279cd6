// What a rule demands of its inputs' dtypes, whatever the shapes and attributes.
#pragma once

#include <utility>
#include <vector>

#include "ops/lang/operands.h"
#include "ops/lang/rule.h"

namespace shapeproof {

class DTypeLinks {
 public:
  // For that many inputs, with no demands.
  explicit DTypeLinks(size_t count);
  // Reads `a.dtype == b.dtype`, `a.dtype == f32` and `a.dtype in {...}`. Those under || or a
  // condition are passed over, unless the condition only asks whether an input is given.
  static DTypeLinks Of(const Rule& rule, const Operands& operands);

  void Tie(size_t a, size_t b);
  void Limit(size_t input, TypeSet allowed);

  bool AreTied(size_t a, size_t b) const { return groups_[a] == groups_[b]; }
  // For the input and all that are tied to it.
  bool Allows(size_t input, DType dtype) const;

 private:
  std::vector<size_t> groups_;
  std::vector<std::pair<size_t, TypeSet>> limits_;
};

}  // namespace shapeproof
