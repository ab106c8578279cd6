// ONNX Runtime's fused activations, normalisations and products.

#include <algorithm>

#include "ops/families.h"
#include "ops/onnx/empty_operands.h"
#include "ops/onnx/float_attributes.h"
#include "ops/onnx/linear.h"
#include "ops/onnx/parameters.h"

namespace shapeproof::onnx {
namespace {

constexpr const char* kNegativeEpsilon = "ONNX Runtime refuses an epsilon below 0";

Term IsPerFeature(const Term& tensor, const Term& x) {
  return IsParameter(tensor, x.dtype(), From(x.shape(), -1));
}

void MicrosoftGelu(Rule& rule, int /*opset*/) { KeepsShape(rule, kAllFloats); }

void QuickGelu(Rule& rule, int /*opset*/) {
  KeepsShape(rule, kAllFloats);
  rule.Accepts({FloatAttr("alpha", 1.702F)});
}

void BiasedGelu(Rule& rule, int required_inputs) {
  const Term x = Input(0, "X"), bias = Input(1, "bias");
  KeepsShape(rule, kAllFloats);
  rule.Takes({x, bias}, required_inputs)
      .Require("rank", x.rank() >= 1)
      .Require("bias", IsPerFeature(bias, x))
      .Require("nonempty", If(bias.present(), x.dim(-1) >= 1));
}

void BiasSplitGelu(Rule& rule, int /*opset*/) {
  const Term x = Input(0, "X"), bias = Input(1, "bias");
  rule.Takes({x, bias})
      .Require("type", IsType(x, DType::kF16 | DType::kF32))
      .Require("rank", x.rank() == 3)
      .Require("halves", SplitsInto(x.dim(2), 2, "halves"))
      .Require("bias", IsPerFeature(bias, x))
      .Gives(Output(0, "Y"), x.dtype(), Replace(x.shape(), 2, x.dim(2) / 2));
}

void SkipNormalization(Rule& rule, const std::vector<Term>& parameters) {
  const Term x = Input(0, "X"), skip = Input(1, "skip"), statistics = Replace(x.shape(), -1, 1);
  std::vector<Term> inputs = {x, skip};
  inputs.insert(inputs.end(), parameters.begin(), parameters.end());
  KeepsShape(rule, kFloatsUpTo32);
  rule.Takes(inputs, 3)
      .Advise("epsilon", IsNotNegative(FloatAttr("epsilon", 1e-12F)), kNegativeEpsilon)
      .Require("rank", OneOf(x.rank(), {2, 3}) && skip.rank() >= 2 && skip.rank() <= x.rank())
      .Require("skip",
               IsParameter(skip, x.dtype(), Join(Part(skip.shape(), 0, -2), From(x.shape(), -2))) &&
                   If(skip.rank() == 3, OneOf(skip.dim(0), {1, x.dim(0)})))
      .Tolerated("skip")
      .Require("nonempty", x.dim(-1) >= 1)
      .Tolerated("nonempty")
      .Advise("statistics", !OneOf(OutputCount(), {2, 3}),
              "on the CPU, ONNX Runtime leaves mean and inv_std_var unset")
      .Gives(Output(1, "mean"), DType::kF32, statistics)
      .Gives(Output(2, "inv_std_var"), DType::kF32, statistics)
      .Gives(Output(3, "input_skip_bias_sum"), x.dtype(), x.shape());
  for (const Term& parameter : parameters) {
    rule.Require(parameter.name(), IsPerFeature(parameter, x));
  }
}

void EmbedLayerNormalization(Rule& rule, int /*opset*/) {
  const Term ids = Input(0, "input_ids"), segment_ids = Input(1, "segment_ids");
  const Term words = Input(2, "word_embedding"), positions = Input(3, "position_embedding");
  const Term segments = Input(4, "segment_embedding"), gamma = Input(5, "gamma");
  const Term beta = Input(6, "beta"), mask = Input(7, "mask");
  const Term position_ids = Input(8, "position_ids");
  const Term shape = Join(ids.shape(), From(words.shape(), 1));
  const auto is_table = [&](const Term& table) {
    return table.rank() == 2 &&
           IsParameter(table, words.dtype(), List({table.dim(0), words.dim(1)}));
  };
  rule.Takes({ids, segment_ids, words, positions, segments, gamma, beta, mask, position_ids}, 1)
      .Accepts({Attr(kInt, "mask_index_type")})
      .Advise("epsilon", IsNotNegative(FloatAttr("epsilon", 1e-12F)), kNegativeEpsilon)
      .Require("inputs", words.present() && positions.present() && gamma.present() &&
                             beta.present() && Together(segment_ids, segments))
      .Require("type", IsType(ids, DType::kI32) && IsType(words, DType::kF16 | DType::kF32))
      .Require("rank", ids.rank() == 2 && words.rank() == 2)
      .Require("nonempty", words.dim(1) >= 1)
      .Require("tables", is_table(positions) && If(segments.present(), is_table(segments)))
      .Require("gamma", IsPerFeature(gamma, words))
      .Require("beta", IsPerFeature(beta, words))
      .Require("segment_ids", IsParameter(segment_ids, DType::kI32, ids.shape()))
      .Require("mask", IsParameter(mask, DType::kI32, ids.shape()))
      .Require(
          "position_ids",
          If(position_ids.present(),
             position_ids.rank() == 2 && OneOf(position_ids.dim(0), {1, ids.dim(0)}) &&
                 IsParameter(position_ids, DType::kI32, List({position_ids.dim(0), ids.dim(1)}))))
      .Require("position_in_bounds",
               If(position_ids.present(), AllWithin(position_ids, 0, positions.dim(0) - 1),
                  Saying(ids.dim(1) <= positions.dim(0), "there are {} tokens and {} positions",
                         {ids.dim(1), positions.dim(0)})))
      .Require("word_in_bounds", AllWithin(ids, 0, words.dim(0) - 1))
      .Require("segment_in_bounds",
               If(segments.present(), AllWithin(segment_ids, 0, segments.dim(0) - 1)))
      .Advise("mask_index", OutputCount() >= 2,
              "ONNX Runtime crashes without the output mask_index")
      .Gives(Output(0, "output"), words.dtype(), shape)
      .Gives(Output(1, "mask_index"), DType::kI32, List({ids.dim(0)}))
      .Gives(Output(2, "embedding_sum"), words.dtype(), shape);
}

// With `batch`, the first axis holds the rows. With `matrix`, rows and columns then swap.
Exprs OperandShape(const Exprs& shape, bool batch, bool matrix) {
  Exprs result = shape;
  if (batch) std::rotate(result.begin(), result.begin() + 1, result.end() - 1);
  if (matrix && result.size() >= 2) std::swap(result[result.size() - 2], result.back());
  return result;
}

void FusedMatMul(Rule& rule, int /*opset*/) {
  const Term a = Input(0, "A"), b = Input(1, "B");
  const Term a_batch = IntAttr("transBatchA", 0) != 0, b_batch = IntAttr("transBatchB", 0) != 0;
  const auto operand = [](const Term& x, const Term& batch, const char* transposed) {
    return Call("operand_shape", OperandShape, x.shape(), batch, IntAttr(transposed, 0) != 0);
  };
  rule.Takes({a, b})
      .Accepts({FloatAttr("alpha", 1)})
      .Require("type", IsType(a, kAllFloats) && SameType(b, a))
      .Require("batch_rank", If(a_batch || b_batch, a.rank() >= 3 && b.rank() == a.rank()))
      .Require("nonempty", If(a_batch, NoneBelow(Part(a.shape(), 1, -1), 1)) &&
                               If(b_batch, NoneBelow(Part(b.shape(), 1, -1), 1)));
  const Term shape = ProductShape(rule, Named("a", operand(a, a_batch, "transA")),
                                  Named("b", operand(b, b_batch, "transB")));
  AdviseNonEmpty(rule, Part(a.shape(), 0, -2), IntAttr("transA", 0) != 0 && a.rank() > 2);
  rule.Gives(Output(0, "Y"), a.dtype(), shape);
}

void MatMulNBits(Rule& rule, int /*opset*/) {
  const Term a = Input(0, "A"), b = Input(1, "B"), scales = Input(2, "scales");
  const Term zeros = Input(3, "zero_points"), groups = Input(4, "g_idx"), bias = Input(5, "bias");
  const Term k = Attr(kInt, "K"), n = Attr(kInt, "N");
  const Term block = Attr(kInt, "block_size"), bits = IntAttr("bits", 4);
  const Term blocks = Named("blocks", (k + block - 1) / block);
  const auto per_column = [&](const Term& tensor, const Term& count) {
    return HasShape(tensor, If(tensor.rank() == 1, List({n * count}), List({n, count})));
  };
  rule.Takes({a, b, scales, zeros, groups, bias}, 3)
      .Accepts({IntAttr("accuracy_level", 0)})
      .Require("type", IsType(a, kFloatsUpTo32) && SameType(scales, a))
      .Require("sizes", IsGiven(k) && IsGiven(n) && k >= 1 && n >= 1)
      .Require("packing",
               IsGiven(block) && OneOf(block, {16, 32, 64, 128, 256}) && OneOf(bits, {2, 4, 8}))
      .Require("weights", IsParameter(b, DType::kU8, List({n, blocks, block * bits / 8})))
      .Require("scales", per_column(scales, blocks))
      .Require("zero_points",
               If(zeros.present(),
                  If(zeros.dtype() == DType::kU8, per_column(zeros, (blocks * bits + 7) / 8),
                     SameType(zeros, a) && per_column(zeros, blocks))))
      .Require("g_idx", If(groups.present(), IsList(groups, DType::kI32) &&
                                                 OneOf(groups.dim(0), {k, blocks * block}) &&
                                                 AllWithin(groups, 0, blocks - 1)))
      .Require("bias", IsParameter(bias, a.dtype(), List({n})));
  const Term shape = ProductShape(rule, a.shape(), List({k, n}));
  rule.Gives(Output(0, "Y"), a.dtype(), shape);
}

}  // namespace

void AddMicrosoftFused(Registry& registry) {
  registry.Add("com.microsoft.Gelu", 1, MicrosoftGelu);
  registry.Add("com.microsoft.QuickGelu", 1, QuickGelu);
  registry.Add("com.microsoft.FastGelu", 1, [](Rule& rule, int) { BiasedGelu(rule, 1); });
  registry.Add("com.microsoft.BiasGelu", 1, [](Rule& rule, int) { BiasedGelu(rule, 2); });
  registry.Add("com.microsoft.BiasSplitGelu", 1, BiasSplitGelu);
  registry.Add("com.microsoft.SkipLayerNormalization", 1, [](Rule& rule, int) {
    SkipNormalization(rule, {Input(2, "gamma"), Input(3, "beta"), Input(4, "bias")});
  });
  registry.Add("com.microsoft.SkipSimplifiedLayerNormalization", 1, [](Rule& rule, int) {
    SkipNormalization(rule, {Input(2, "gamma"), Input(3, "bias")});
  });
  registry.Add("com.microsoft.EmbedLayerNormalization", 1, EmbedLayerNormalization);
  registry.Add("com.microsoft.FusedMatMul", 1, FusedMatMul);
  registry.Add("com.microsoft.MatMulNBits", 1, MatMulNBits);
}

}  // namespace shapeproof::onnx
