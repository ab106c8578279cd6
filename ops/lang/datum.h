#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "absl/status/status.h"
#include "ops/types/attribute.h"
#include "ops/types/tensor_info.h"
#include "ops/types/type_set.h"
#include "solver/expr.h"

namespace shapeproof {

using Ints = std::vector<int64_t>;
using Tensors = std::vector<const TensorInfo*>;
// A value that a rule builds in one piece, such as a sequence.
using Whole = std::shared_ptr<const TensorInfo>;

// What a term evaluates to. The tensor is null for an optional input that is left out.
using Datum = std::variant<Expr, Cond, Exprs, DType, TypeSet, std::string, const TensorInfo*,
                           Tensors, Contents, Whole, const Attributes*>;

std::string ToString(const Datum& datum);

// Says that a rule needs a fact that is not known until the graph runs.
absl::Status NotKnownYet(const std::string& what);
absl::Status MisusedValue(const Datum& datum);

// Reads a datum as the parameter of a shape function. The built-in C++ types need it to be
// constant.
template <typename T>
absl::Status Unpack(const Datum& datum, T& out) {
  if (!std::holds_alternative<T>(datum)) return MisusedValue(datum);
  out = std::get<T>(datum);
  return absl::OkStatus();
}
absl::Status Unpack(const Datum& datum, TensorInfo& out);
// For what may have no shape, as a sequence or an optional may.
absl::Status Unpack(const Datum& datum, const TensorInfo*& out);
absl::Status Unpack(const Datum& datum, int64_t& out);
absl::Status Unpack(const Datum& datum, bool& out);
absl::Status Unpack(const Datum& datum, Ints& out);
inline absl::Status Unpack(const Datum& datum, Datum& out) {
  out = datum;
  return absl::OkStatus();
}

}  // namespace shapeproof
