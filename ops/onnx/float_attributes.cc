#include "ops/onnx/float_attributes.h"

#include <cmath>

#include "ops/shapes/chain.h"

namespace shapeproof::onnx {
namespace {

double ValueOf(const TensorInfo& attribute) {
  const std::optional<FloatRange> range = FloatRangeOf(attribute);
  return range ? range->low : NAN;
}

Cond Positive(const TensorInfo& x) { return !(ValueOf(x) <= 0); }
Cond NotNegative(const TensorInfo& x) { return !(ValueOf(x) < 0); }
Cond InOrder(const TensorInfo& low, const TensorInfo& high) {
  return !(ValueOf(low) > ValueOf(high));
}

}  // namespace

Term IsPositive(const Term& attribute) {
  return If(attribute.present(), Call("is_positive", Positive, attribute));
}

Term IsNotNegative(const Term& attribute) {
  return If(attribute.present(), Call("is_not_negative", NotNegative, attribute));
}

Term AreInOrder(const Term& low, const Term& high) {
  return If(low.present() && high.present(), Call("are_in_order", InOrder, low, high));
}

}  // namespace shapeproof::onnx
