#include "engine/runtime/type_check.h"

#include <deque>

#include "base/status_macros.h"
#include "engine/backends/transfer.h"
#include "engine/runtime/node_runner.h"

namespace shapeproof {

absl::Status TypeCheck::Require(absl::Span<const RunValue* const> values, Conditions conditions) {
  ++space_.checks_executed;
  key_.clear();
  for (const RunValue* value : values) {
    if (value == nullptr) continue;
    const Shape& shape = value->tensor.shape;
    key_.insert(key_.end(), {static_cast<int64_t>(value->tensor.dtype), value->items != nullptr,
                             value->has_value.has_value()});
    if (on_ == On::kKinds) continue;
    key_.push_back(std::ssize(shape));
    key_.insert(key_.end(), shape.begin(), shape.end());
  }
  if (key_ == passed_) return absl::OkStatus();
  std::deque<TensorInfo> kept;
  Tensors types;
  for (const RunValue* value : values) {
    types.push_back(value == nullptr ? nullptr : &kept.emplace_back(TypeOf(*value)));
  }
  for (const Obligation& obligation : conditions(types)) {
    SP_RETURN_IF_ERROR(space_.checker.Require(node_, obligation));
  }
  passed_ = key_;
  return absl::OkStatus();
}

absl::StatusOr<int64_t> TypeCheck::Scalar(const RunValue& value, const char* what, DType dtype) {
  SP_RETURN_IF_ERROR(Require({&value}, [&](const Tensors& types) {
    return std::vector{control::IsScalar(node_, what, *types[0], dtype)};
  }));
  SP_ASSIGN_OR_RETURN(const Wide number, ElementAt(space_.device, value.tensor, 0));
  return static_cast<int64_t>(number);
}

}  // namespace shapeproof
