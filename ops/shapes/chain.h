// Element-wise steps, remembered so that they can be taken again on one side of a condition.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ops/lang/datum.h"

namespace shapeproof {

// Both ends are finite, and no element is NaN.
struct FloatRange {
  double low;
  double high;
};

// Its address stands for one tensor. Steps only broadcast, so wherever two chains meet, a tensor
// that is in both gave them the same element.
struct Chain {
  // For a tensor that no remembered step made.
  static std::shared_ptr<const Chain> Start(std::optional<FloatRange> range = {});

  std::string op;  // Empty at the start.
  // Only their dtypes, bounds and chains.
  std::vector<TensorInfo> operands = {};
  // For a float tensor. Without it, an element may be anything, NaN included.
  std::optional<FloatRange> range = {};
  int length = 0;
};

// One step, on operands that broadcast. `op` is an ONNX operator other than Cast.
Contents IntegerStep(const std::string& op, const Tensors& inputs);
Contents FloatStep(const std::string& op, const Tensors& inputs);
// A cast between integral dtypes, and one from or to a float.
Contents IntegerCast(const TensorInfo& x, DType to);
Contents FloatCast(const TensorInfo& x, DType to);

// For f32 or f64 elements. The ends are rounded to the dtype, where 0.1 is the float nearest to it.
Contents FloatsBetween(double low, double high, DType dtype);
std::optional<FloatRange> FloatRangeOf(const TensorInfo& x);
// Applies `move`, which moves the elements of integer tensors, to float ones.
Contents MovedFloats(const Tensors& parts, const std::function<Contents(const Tensors&)>& move);

}  // namespace shapeproof
