#include "engine/cost/scratch_room.h"

#include <algorithm>
#include <array>

#include "base/status_macros.h"
#include "engine/backends/fused_steps.h"
#include "ops/shapes/exact_float.h"

namespace shapeproof {
namespace {

// They repack, turn, sum or project their operands before they use them.
constexpr std::array kStepsThatCopy = {"Attention",
                                       "ConvInteger",
                                       "Einsum",
                                       "GroupQueryAttention",
                                       "MatMulNBits",
                                       "MultiHeadAttention",
                                       "QAttention",
                                       "QLinearConv",
                                       "Resize",
                                       "SkipLayerNormalization",
                                       "SkipSimplifiedLayerNormalization"};
constexpr std::array kRecurrentSteps = {"DynamicQuantizeLSTM", "GRU", "LSTM", "RNN"};

// The padded image, and one more channel for the tiles of Winograd's method.
Exprs PaddedImage(const Step& step, const Exprs& in, const Exprs& filters, const Exprs& out) {
  constexpr int kTileOverhang = 4;
  const auto strides = AttributeOr(step.attributes, "strides", std::vector<int64_t>());
  const auto dilations = AttributeOr(step.attributes, "dilations", std::vector<int64_t>());
  const size_t axes = in.size() - 2;
  if (filters.size() != in.size() || strides.size() != axes || dilations.size() != axes ||
      Product({filters.begin() + 2, filters.end()}).Is(1)) {
    return {0};
  }
  Exprs padded = {in.front(), in.back() + 1};
  for (size_t d = 0; d < axes; ++d) {
    padded.push_back(out[1 + d] * strides[d] + (filters[2 + d] - 1) * dilations[d] + kTileOverhang);
  }
  return padded;
}

// Of a step with weights, the shape of what it works out before its output.
Exprs Intermediate(const Step& step, const ShapeLookup& shape_of) {
  if (step.inputs.size() < 2) return {0};
  const Exprs *in = shape_of(step.inputs[0]), *weights = shape_of(step.inputs[1]);
  const Exprs* out = shape_of(step.outputs[0]);
  if (in == nullptr || weights == nullptr || in->size() < 3 || weights->size() < 3) return {0};
  if (step.op == fused::kConv && out != nullptr) return PaddedImage(step, *in, *weights, *out);
  if (step.op == "ConvTranspose") {
    Exprs sent(in->begin() + 2, in->end());
    sent.insert(sent.end(), weights->begin() + 1, weights->end());
    sent.emplace_back(AttributeOr<int64_t>(step.attributes, "group", 1));
    return sent;
  }
  if (std::ranges::count(kRecurrentSteps, step.op) == 0) return {0};
  // The gates of every step, and the state.
  const Expr gates = (*weights)[step.op == "DynamicQuantizeLSTM" ? 2 : 1];
  return {(*in)[0] + 3, (*in)[1] + 3, weights->front(), gates};
}

}  // namespace

absl::StatusOr<Expr> ScratchRoom(const Program& program, const Step& step,
                                 const ShapeLookup& shape_of, SizeBounds& sizes) {
  SP_ASSIGN_OR_RETURN(Expr room, sizes.Bytes(DType::kF32, Intermediate(step, shape_of)));
  const bool copies = std::ranges::count(kStepsThatCopy, step.op) > 0;
  for (const auto* operands : {&step.inputs, &step.outputs}) {
    for (const ValueId id : *operands) {
      const Exprs* shape = shape_of(id);
      if (shape == nullptr || program.values[id].constant) continue;
      const DType dtype = program.values[id].type.dtype;
      // A kernel with no form for halves works on copies in f32.
      const bool widens = IsHalf(dtype) && step.op != "Cast";
      if (!copies && !widens) continue;
      SP_ASSIGN_OR_RETURN(const Expr bytes, sizes.Bytes(widens ? DType::kF32 : dtype, *shape));
      room = room + bytes * (copies && widens ? 2 : 1);
    }
  }
  return room;
}

}  // namespace shapeproof
