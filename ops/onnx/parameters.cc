#include "ops/onnx/parameters.h"

#include <cmath>

#include "base/status_macros.h"
#include "ops/shapes/exact_float.h"

namespace shapeproof::onnx {
namespace {

absl::StatusOr<Tensor> Load(const TensorInfo& info) {
  if (info.stored == nullptr) return NotKnownYet("the value of a float operand");
  if (PrecisionOf(info.dtype) == 0) return NotKnownYet("the value of a narrow float operand");
  return info.stored->load();
}

absl::StatusOr<Cond> InRange(const TensorInfo& info, int64_t stride, const Expr& low,
                             const Expr& limit) {
  SP_ASSIGN_OR_RETURN(const Tensor tensor, Load(info));
  Cond within = true;
  for (int64_t i = 0; i < tensor.size(); i += stride) {
    const double value = FloatAt(tensor, i);
    if (!(std::fabs(value) < static_cast<double>(kMaxElements))) return Cond(false);
    const Expr whole = static_cast<int64_t>(std::floor(value));
    within = within && low <= whole && whole < limit;
  }
  return within;
}

}  // namespace

Term IsParameter(const Term& tensor, const Term& dtype, const Term& shape) {
  return If(tensor.present(), tensor.dtype() == dtype && HasShape(tensor, shape));
}

Term Together(const Term& a, const Term& b) {
  return Saying(If(a.present(), b.present(), !b.present()), "{} and {} must be given together",
                {a.name().c_str(), b.name().c_str()});
}

Term IsSingle(const Term& tensor) {
  return Saying(IsSingleValue(tensor), "{} has the shape {} and must be a single value",
                {tensor.name().c_str(), tensor.shape()});
}

Term OnlyElement(const Term& tensor) { return tensor.elements()[0]; }

Term SplitsInto(const Term& size, const Term& parts, const char* what) {
  return Saying(parts >= 1, "there must be 1 or more {}, not {}", {what, parts}) &&
         Saying(size % parts == 0, "{} does not split evenly into {} {}", {size, parts, what});
}

Term FloatsInRange(const Term& tensor, const Term& stride, const Term& low, const Term& limit) {
  return Call("floats_in_range", InRange, tensor, stride, low, limit);
}

absl::StatusOr<double> OnlyFloat(const TensorInfo& tensor) {
  SP_ASSIGN_OR_RETURN(const Tensor loaded, Load(tensor));
  return FloatAt(loaded, 0);
}

void KeepsShape(Rule& rule, TypeSet types) {
  const Term x = Input(0, "X");
  rule.Takes({x}).Require("type", IsType(x, types)).Gives(Output(0, "Y"), x.dtype(), x.shape());
}

}  // namespace shapeproof::onnx
