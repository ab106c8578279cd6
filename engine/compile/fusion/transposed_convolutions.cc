// With a stride of s, every s-th output of a ConvTranspose comes from every s-th tap. So it is a
// convolution with s times the filters, whose channels, once they are last, lie as s positions.

#include <utility>

#include "base/status_macros.h"
#include "engine/backends/fused_steps.h"
#include "engine/compile/fusion/passes.h"
#include "engine/compile/fusion/rewriter.h"

namespace shapeproof::passes {
namespace {

// From [inputs, outputs, taps] to [stride * outputs, inputs, taps / stride], the taps reversed.
StoredTensor FiltersByPhase(const StoredTensor& weights, int64_t stride) {
  const int64_t ins = weights.shape[0], outs = weights.shape[1], taps = weights.shape[2] / stride;
  const Shape shape = {stride * outs, ins, taps};
  const auto load = [=]() -> absl::StatusOr<Tensor> {
    SP_ASSIGN_OR_RETURN(const Tensor from, weights.load());
    SP_ASSIGN_OR_RETURN(Tensor to, Tensor::Allocate(DType::kF32, shape));
    for (int64_t out = 0; out < outs; ++out) {
      for (int64_t in = 0; in < ins; ++in) {
        const float* filter = from.as<float>() + (in * outs + out) * taps * stride;
        for (int64_t tap = taps - 1; tap >= 0; --tap) {
          for (int64_t phase = 0; phase < stride; ++phase) {
            to.as<float>()[((phase * outs + out) * ins + in) * taps + tap] = *filter++;
          }
        }
      }
    }
    return to;
  };
  return {DType::kF32, shape, load};
}

void SplitIntoPhases(Rewriter& rewriter, Step& step) {
  const ValueId data = step.inputs[0], bias = InputAt(step, 2), output = step.outputs[0];
  const StoredTensor* weights = rewriter.Weights(step.inputs[1]);
  const std::optional<Shape> strides = Numbers(step.params.at("strides"));
  const std::optional<Shape> pads = Numbers(step.params.at("pads_begin"));
  if (weights == nullptr || weights->dtype != DType::kF32 || weights->shape.size() != 3 ||
      !strides || strides->size() != 1 || !pads || !step.params.at("dilations")[0].Is(1) ||
      AttributesOf(step).Int("group") != 1) {
    return;
  }
  const int64_t stride = strides->front(), pad = pads->front(), outs = weights->shape[1];
  // Taps of 0 that filled up a phase would make NaN of an infinity.
  if (stride < 1 || weights->shape[2] % stride != 0 || pad < 0 || pad > weights->shape[2]) return;
  const Exprs &image = rewriter.ShapeOf(data), &result = rewriter.ShapeOf(output);
  const Expr rows = (result[2] + (pad + stride - 1)) / stride;
  const std::optional<Tensor> terms = rewriter.LoadWeights(bias);
  if ((rows * stride).overflowed() || (bias != kNoValue && (!terms || terms->size() != outs)))
    return;

  const auto emit = [&](Step next, Exprs shape) {
    next.node = step.node;
    return rewriter.Emit(std::move(next), output, std::move(shape));
  };
  const Exprs turn = {0, 2, 1};
  const ValueId turned = emit({.op = "Transpose", .inputs = {data}, .params = {{"perm", turn}}},
                              {image[0], image[2], image[1]});
  const ValueId filters = rewriter.AddConstant(step.inputs[1], FiltersByPhase(*weights, stride));
  std::vector<float> repeated;
  for (int64_t phase = 0; terms && phase < stride; ++phase) {
    repeated.insert(repeated.end(), terms->as<float>(), terms->as<float>() + outs);
  }
  const ValueId biases =
      terms ? rewriter.AddConstant(bias, FloatConstant({stride * outs}, repeated)) : kNoValue;
  const ValueId phases =
      emit({.op = fused::kConv,
            .inputs = {turned, filters, biases, kNoValue},
            .attributes = {{"group", int64_t{1}}, {"strides", Shape{1}}, {"dilations", Shape{1}}},
            .params = {{"pads_begin", {weights->shape[2] / stride - 1}}}},
           {result[0], rows, stride * outs});
  const ValueId whole = emit({.kind = StepKind::kView, .op = "view", .inputs = {phases}},
                             {result[0], rows * stride, outs});
  const ValueId kept = emit(
      {.op = "Slice", .inputs = {whole}, .params = {{"starts", {0, pad, 0}}, {"steps", {1, 1, 1}}}},
      {result[0], result[2], outs});
  Become(step, "Transpose", {kept});
  step.params["perm"] = turn;
}

}  // namespace

void SplitTransposedConvolutions(Program& program) {
  Rewriter::Sweep(program, [](Rewriter& rewriter, Step& step) {
    if (IsOp(step, "ConvTranspose")) SplitIntoPhases(rewriter, step);
  });
}

}  // namespace shapeproof::passes
