// The passes that make the steps of engine/backends/quantized_steps.h, and what they share.
#pragma once

#include <map>
#include <optional>

#include "engine/compile/fusion/rewriter.h"

namespace shapeproof::passes {

// Folding turns quantised weights into floats. These are the steps that it may do so with, by their
// outputs, and are found before it.
using WeightSteps = std::map<ValueId, Step>;
WeightSteps FindWeightSteps(const Program& program);

// For a device that has those steps, before the other passes. Makes them of integer products with
// their scales, and of float operators between DequantizeLinear and QuantizeLinear.
void StartQuantizedSteps(Program& program, const WeightSteps& weights);

// Whether it launches this operator of com.microsoft.
bool IsMicrosoftOp(const Step& step, std::string_view op);
inline bool IsByteDType(DType dtype) { return dtype == DType::kU8 || dtype == DType::kI8; }

// A conversion between f32 and bytes.
struct ByteConversion {
  // Nothing unless the step is this operator, with one scale of f32 or one for each place on an
  // axis.
  static std::optional<ByteConversion> Of(const Rewriter& rewriter, const Step* step,
                                          std::string_view op);
  static std::optional<ByteConversion> PerTensor(const Rewriter& rewriter, const Step* step,
                                                 std::string_view op);

  ValueId input, scale, zero;
};

// Whether the value has one element, or one for each column or channel of the product's output, and
// broadcasts to that so.
bool IsByOutputColumn(const Rewriter& rewriter, ValueId id, const Step& product);

}  // namespace shapeproof::passes
