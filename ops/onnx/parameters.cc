#include "ops/onnx/parameters.h"

#include <bit>
#include <cmath>

#include "base/status_macros.h"

namespace shapeproof::onnx {
namespace {

double HalfValue(uint16_t bits) {
  const int exponent = (bits >> 10) & 31, fraction = bits & 1023;
  if (exponent == 31) return NAN;
  const double size =
      exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(fraction + 1024, exponent - 25);
  return bits >> 15 != 0 ? -size : size;
}

absl::StatusOr<double> FloatAt(const Tensor& tensor, int64_t position) {
  if (tensor.dtype == DType::kF32) return tensor.as<float>()[position];
  if (tensor.dtype == DType::kF64) return tensor.as<double>()[position];
  if (tensor.dtype == DType::kF16) return HalfValue(tensor.as<uint16_t>()[position]);
  if (tensor.dtype == DType::kBF16) {
    return std::bit_cast<float>(uint32_t{tensor.as<uint16_t>()[position]} << 16);
  }
  return NotKnownYet("the value of a narrow float operand");
}

absl::StatusOr<Tensor> Load(const TensorInfo& info) {
  if (info.stored == nullptr) return NotKnownYet("the value of a float operand");
  return info.stored->load();
}

absl::StatusOr<Cond> InRange(const TensorInfo& info, int64_t stride, const Expr& low,
                             const Expr& limit) {
  SP_ASSIGN_OR_RETURN(const Tensor tensor, Load(info));
  Cond within = true;
  for (int64_t i = 0; i < tensor.size(); i += stride) {
    SP_ASSIGN_OR_RETURN(const double value, FloatAt(tensor, i));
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
