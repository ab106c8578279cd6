#pragma once

#include <cmath>
#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "engine/compile/steps.h"

namespace shapeproof::passes {

// One sweep over the steps, in order. A pattern is matched backwards from its last step, which is
// then replaced; so work only ever moves later, and no check is overtaken. The pattern's other
// steps stay for as long as something else reads them.
class Rewriter {
 public:
  // `visit` sees each kernel and view step, and may change it and emit steps ahead of it.
  static void Sweep(Program& program, absl::FunctionRef<void(Rewriter&, Step&)> visit);

  const Exprs& ShapeOf(ValueId id) const { return *program_.values[id].type.shape; }
  DType DTypeOf(ValueId id) const { return program_.values[id].type.dtype; }
  bool SameShape(ValueId a, ValueId b) const;
  // Whether it is of a float dtype that fused steps take.
  bool IsFusable(ValueId id) const;
  // Null unless it is a constant of such a dtype, with elements.
  const StoredTensor* Weights(ValueId id) const;
  // The constant of f16 or bf16 that these weights are widened from, or kNoValue.
  ValueId NarrowWeights(ValueId id) const;
  // The dtype that the graph gives the value, which the step may compute at a wider one.
  DType PrecisionOf(ValueId id) const;
  // Nothing unless it is a constant of this dtype that loads. An error shows when the plan loads
  // it.
  std::optional<Tensor> Load(ValueId id, DType dtype) const;
  // The same for weights, as f32.
  std::optional<Tensor> LoadWeights(ValueId id) const;
  // The element of weights that have only one.
  std::optional<float> Scalar(ValueId id) const;
  // The one element of a tensor of i32 or i64, if it is a constant or a formula.
  std::optional<Expr> Integer(ValueId id) const;

  // Null unless a kernel or view step makes the value. That may be the step being visited.
  const Step* Maker(ValueId id) const;
  // Counts the graph's outputs too.
  int Reads(ValueId id) const { return reads_[id]; }

  // Gives the step a new output, named and typed after the value `like`, and returns that.
  ValueId Emit(Step step, ValueId like, Exprs shape);
  // For a step that has its outputs.
  void Emit(Step step);
  ValueId AddConstant(ValueId named_after, StoredTensor tensor);

 private:
  explicit Rewriter(Program& program);

  void Release(std::vector<ValueId> ids);
  // References to other values stay good.
  ValueId AddValue(ValueId named_after, TensorInfo type);

  Program& program_;
  std::deque<Step> done_;
  std::vector<const Step*> makers_;  // By ValueId.
  std::vector<int> reads_;
  std::vector<bool> is_formula_;
};

// Whether it launches this standard operator or fused step.
bool IsOp(const Step& step, std::string_view op);
// kNoValue if it is left out.
ValueId InputAt(const Step& step, size_t position);
// Turns the step into another kernel, or a view, with the same outputs.
void Become(Step& step, std::string op, std::vector<ValueId> inputs, Attributes attributes = {});
void BecomeView(Step& step, ValueId source, const Expr& offset = 0);
// To a float `dtype` of 16 or 32 bits.
Step CastStep(ValueId from, ValueId to, DType dtype, const Node* node);

// Folding such a factor into another number takes only the very ends of f32 out of range.
inline bool IsModerate(double factor) {
  return std::abs(factor) >= 0x1p-24 && std::abs(factor) <= 0x1p24;
}

bool SameDims(const Exprs& a, const Exprs& b);
// Nothing unless all are constant.
std::optional<Shape> Numbers(const Exprs& list);
StoredTensor FloatConstant(Shape shape, std::vector<float> elements);

}  // namespace shapeproof::passes
