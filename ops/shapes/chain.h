// Element-wise steps, remembered so that they can be taken again on one side of a condition.
#pragma once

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
  // For floats that were moved out of x.
  static std::shared_ptr<const Chain> MovedFrom(const TensorInfo& x, bool all);

  std::string op;  // Empty at the start.
  // Only their dtypes, bounds and chains.
  std::vector<TensorInfo> operands = {};
  // For a float tensor. Without it, an element may be anything, NaN included.
  std::optional<FloatRange> range = {};
  int length = 0;

  // At the start, for floats that were moved: the tensor that they came from, given as an operand
  // is, and whether all of its elements came.
  std::shared_ptr<const TensorInfo> moved = nullptr;
  bool moved_all = false;
  // Whether a step was arithmetic on f16 or bf16, and whether to take those as done in f32.
  bool computes_halves = false;
  bool in_f32 = false;
};

// One step, on operands that broadcast. `op` is an ONNX operator other than Cast.
Contents IntegerStep(const std::string& op, const Tensors& inputs);
Contents FloatStep(const std::string& op, const Tensors& inputs);
// A cast between integral dtypes, and one from or to a float.
Contents IntegerCast(const TensorInfo& x, DType to);
Contents FloatCast(const TensorInfo& x, DType to);

// The ends are rounded to the dtype, where 0.1 is the float nearest to it.
Contents FloatsBetween(double low, double high, DType dtype);
std::optional<FloatRange> FloatRangeOf(const TensorInfo& x);
// ONNX Runtime's CPU provider does arithmetic on f16 in f32, and drops the roundings before and
// between the steps. This is what x holds then, or empty if no such step made it.
std::optional<Contents> ComputedInF32(const TensorInfo& x);

}  // namespace shapeproof
