#pragma once

#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"
#include "engine/runtime/workspace.h"

namespace shapeproof {

// Checks conditions of control flow on concrete types. Stating them takes time and memory, so it
// remembers the types that last passed.
class TypeCheck {
 public:
  enum class On : uint8_t { kKinds, kShapes };
  using Conditions = absl::FunctionRef<std::vector<Obligation>(const Tensors& types)>;

  // With kKinds, the conditions read no shape. They never read a sequence's length.
  TypeCheck(const Node& node, Workspace& space, On on = On::kShapes)
      : node_(node), space_(space), on_(on) {}

  absl::Status Require(absl::Span<const RunValue* const> values, Conditions conditions);
  // The one element of a trip count or a condition.
  absl::StatusOr<int64_t> Scalar(const RunValue& value, const char* what, DType dtype);

 private:
  const Node& node_;
  Workspace& space_;
  const On on_;
  std::vector<int64_t> key_;
  std::vector<int64_t> passed_;
};

}  // namespace shapeproof
