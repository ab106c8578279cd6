// ONNX Runtime's attention operators.

#include "ops/families.h"
#include "ops/onnx/empty_operands.h"
#include "ops/onnx/parameters.h"
#include "ops/onnx/quantization.h"

namespace shapeproof::onnx {
namespace {

// `scores` is [batch, heads, queries, keys] in these two.

Term IsAttentionBias(const Term& bias, const Term& dtype, const Term& scores) {
  return If(bias.present(),
            bias.rank() == 4 && OneOf(bias.dim(0), {1, scores[0]}) &&
                OneOf(bias.dim(1), {1, scores[1]}) &&
                IsParameter(bias, dtype, Join(Part(bias.shape(), 0, 2), From(scores, 2))));
}

// A flag for each key, or for each query and key.
Term IsRawMask(const Term& mask, const Term& scores) {
  return HasShape(mask, RemoveAxes(scores, If(mask.rank() == 2, List({1, 2}), List({1}))));
}

Term IsInt32(const Term& tensor) { return If(tensor.present(), IsType(tensor, DType::kI32)); }

// Of the output, the two presents and the scores.
void GiveBatchFirst(Rule& rule) {
  rule.Flows({Output(1, "present_key"), Output(2, "present_value"), Output(3, "qk")}, FirstLane());
}

// What Attention and QAttention share: one product gives the queries, the keys and the values.
struct PackedProjection {
  Term Cache(const Term& keys) const { return List({2, x.dim(0), heads, keys, widths[1] / heads}); }

  void Require(Rule& rule, const Term& weight_type, const Term& takes_past) const {
    rule.Accepts({Attr(kFloat, "scale"), FloatAttr("mask_filter_value", -10000),
                  IntAttr("do_rotary", 0), IntAttr("unidirectional", 0)})
        .Require("rank", x.rank() == 3 && weights.rank() == 2)
        .Require("widths", widths.size() == 3 && widths[0] == widths[1] && NoneBelow(widths, 1))
        .Require("heads", IsGiven(heads) && SplitsInto(widths[0], heads, "heads") &&
                              SplitsInto(widths[2], heads, "heads"))
        .Require("weights",
                 IsParameter(weights, weight_type, List({x.dim(2), 2 * widths[0] + widths[2]})))
        .Require("bias", IsParameter(bias, real, List({weights.dim(1)})))
        .Require("past", If(past.present(), past.rank() == 5 && widths[1] == widths[2] &&
                                                takes_past && OutputCount() == 2 &&
                                                IsParameter(past, real, Cache(past.dim(3)))));
  }

  // Over `total` keys, for a present with room for `kept`. Returns the shape of the scores.
  Term Attend(Rule& rule, const Term& total, const Term& kept) const {
    const Term batch = x.dim(0), length = x.dim(1);
    const Term scores = Named("scores", List({batch, heads, length, total}));
    // A mask with one column treats all keys alike, and is not read.
    const Term ignored = mask.rank() == 2 && mask.dim(1) == 1 && OneOf(mask.dim(0), {1, batch});
    const Term mask_fits =
        If(mask.rank() == 1, OneOf(mask.dim(0), {batch, 2 * batch, 3 * batch + 2}),
           If(mask.rank() == 4,
              HasShape(mask, List({batch, 1, mask.dim(3), mask.dim(3)})) && mask.dim(3) >= total,
              ignored || IsRawMask(mask, scores)));
    rule.Require("mask", If(mask.present(), mask_fits))
        .Gives(Output(0, "output"), real, List({batch, length, widths[2]}))
        .Gives(Output(1, "present"), real, Cache(kept))
        .Param("scores", scores)
        .Param("head_size", widths[0] / heads)
        .Param("value_size", widths[2] / heads)
        .Flows({x, mask}, FirstLane())
        .Flows({past, Output(1, "present")}, List({kUnstated, 0}));
    return scores;
  }

  Term x, weights, bias, mask, past;
  Term real, widths;
  Term heads = Attr(kInt, "num_heads");
};

void PackedAttention(Rule& rule, int /*opset*/) {
  const Term x = Input(0, "input"), weights = Input(1, "weights"), bias = Input(2, "bias");
  const Term mask = Input(3, "mask_index"), past = Input(4, "past");
  const Term added = Input(5, "attention_bias"), past_length = Input(6, "past_sequence_length");
  const Term widths = Attr(kInts, "qkv_hidden_sizes", Repeat(weights.dim(1) / 3, 3));
  const Term in_place = IntAttr("past_present_share_buffer", 0) != 0 && past.present();
  const Term before = If(in_place, OnlyElement(past_length), If(past.present(), past.dim(3), 0));
  const Term total = Named("total", before + x.dim(1));
  const PackedProjection projection = {x, weights, bias, mask, past, x.dtype(), widths};
  rule.Takes({x, weights, bias, mask, past, added, past_length}, 2)
      .Accepts({IntAttr("rotary_embedding_dim", 0)})
      .Require("type", IsType(x, kFloatsUpTo32) && IsInt32(mask) && IsInt32(past_length));
  projection.Require(rule, x.dtype(), !added.present());
  rule.Require("past_sequence_length",
               If(in_place, past_length.present() && IsSingle(past_length) && before >= 0 &&
                                total <= past.dim(3)));
  const Term scores = projection.Attend(rule, total, If(in_place, past.dim(3), total));
  rule.Require("attention_bias", IsAttentionBias(added, x.dtype(), scores));
  AdviseNonEmpty(rule, List({x.dim(1)}), past.present());
  rule.Flows({added}, FirstLane());
}

void QAttention(Rule& rule, int /*opset*/) {
  const Term x = Input(0, "input"), weights = Input(1, "weight"), bias = Input(2, "bias");
  const Term x_scale = Input(3, "input_scale"), w_scale = Input(4, "weight_scale");
  const Term x_zero = Input(6, "input_zero_point"), w_zero = Input(7, "weight_zero_point");
  const Term mask = Input(5, "mask_index"), past = Input(8, "past"), real = bias.dtype();
  const Term columns = From(weights.shape(), 1), widths = Repeat(weights.dim(1) / 3, 3);
  const Term total = Named("total", If(past.present(), past.dim(3), 0) + x.dim(1));
  const PackedProjection projection = {x, weights, bias, mask, past, real, widths};
  rule.Takes({x, weights, bias, x_scale, w_scale, mask, x_zero, w_zero, past}, 5)
      .Require("type", IsType(x, kBytes) && IsType(weights, kBytes) &&
                           IsType(bias, DType::kF16 | DType::kF32) && IsInt32(mask) &&
                           If(past.present(), SameType(past, bias)));
  projection.Require(rule, weights.dtype(), IntAttr("past_present_share_buffer", 0) == 0);
  rule.Require("input_quantization", IsPerTensor(x_scale, real) && IsPerTensor(x_zero, x.dtype()))
      .Require("weight_quantization",
               IsSingleOr(w_scale, real, columns) && IsSingleOr(w_zero, weights.dtype(), columns))
      .Tolerated("weight_quantization");
  projection.Attend(rule, total, total);
  AdviseNonEmpty(rule, x.shape());
}

void MultiHeadAttention(Rule& rule, int /*opset*/) {
  const Term q = Input(0, "query"), k = Input(1, "key"), v = Input(2, "value");
  const Term bias = Input(3, "bias"), mask = Input(4, "key_padding_mask");
  const Term added = Input(5, "attention_bias"), past_key = Input(6, "past_key");
  const Term past_value = Input(7, "past_value"), past_length = Input(8, "past_sequence_length");
  const Term beams = Input(9, "cache_indirection"), heads = Attr(kInt, "num_heads");
  const Term batch = q.dim(0), length = q.dim(1), dtype = q.dtype();
  const Term size = Named("head_size", If(k.present(), q.dim(2) / heads, q.dim(4)));
  const Term keys = Named("keys", If(k.present(), k.dim(If(k.rank() == 4, 2, 1)), length));
  const Term value_size =
      Named("value_size", If(v.present(), If(v.rank() == 3, v.dim(2) / heads, v.dim(3)), size));
  const Term in_place = past_length.present() && past_key.present();
  const Term before =
      If(in_place, OnlyElement(past_length), If(past_key.present(), past_key.dim(2), 0));
  const Term total = Named("total", before + keys);
  const Term kept = Named("kept", If(in_place, past_key.dim(2), total));
  const Term scores = Named("scores", List({batch, heads, length, total}));
  const auto split = [&](const Term& count, const Term& each) {
    return List({batch, heads, count, each});
  };
  const auto projected = [&](const Term& tensor, const Term& each) {
    return IsParameter(tensor, dtype,
                       If(k.rank() == 3, List({batch, keys, heads * each}), split(keys, each)));
  };
  rule.Takes({q, k, v, bias, mask, added, past_key, past_value, past_length, beams}, 1)
      .Accepts({Attr(kFloat, "scale"), FloatAttr("mask_filter_value", -10000),
                IntAttr("unidirectional", 0)})
      .Require("type",
               IsType(q, kFloatsUpTo32) && IsInt32(mask) && IsInt32(past_length) && IsInt32(beams))
      .Require("rank",
               If(v.present(), k.present() && OneOf(k.rank(), {3, 4}) && v.rank() == k.rank(),
                  If(k.present(), k.rank() == 5)) &&
                   q.rank() == If(k.present(), 3, 5))
      .Require("heads", IsGiven(heads) && If(k.present(), SplitsInto(q.dim(2), heads, "heads"),
                                             HasShape(q, List({batch, length, heads, 3, size}))))
      .Require("key", If(v.present(), projected(k, size),
                         IsParameter(k, dtype, List({batch, keys, heads, 2, size}))))
      .Require("value", projected(v, value_size))
      .Require("nonempty", NoneBelow(q.shape(), 1) && keys >= 1)
      .Require("bias", IsParameter(bias, dtype, List({heads * (2 * size + value_size)})))
      .Require("both_pasts", Together(past_key, past_value))
      .Require("past", If(past_key.present(), past_key.rank() == 4 && value_size == size) &&
                           IsParameter(past_key, dtype, split(past_key.dim(2), size)) &&
                           IsParameter(past_value, dtype, past_key.shape()))
      .Require("past_sequence_length",
               If(in_place, IsSingle(past_length) && before >= 0 && total <= kept))
      .Require(
          "cache_indirection",
          If(beams.present(), beams.rank() == 3 && beams.dim(0) * beams.dim(1) == batch &&
                                  beams.dim(2) == kept && AllWithin(beams, 0, beams.dim(1) - 1)))
      .Require("mask",
               If(mask.present(), If(mask.rank() == 1, OneOf(mask.dim(0), {batch, 3 * batch + 2}),
                                     IsRawMask(mask, scores))))
      .Require("attention_bias", IsAttentionBias(added, dtype, scores))
      .Advise("both_presents", If(past_key.present(), OutputCount() >= 3),
              "without both presents as outputs, ONNX Runtime ignores the past or aborts")
      .Advise("qk_output", OutputCount() <= 3,
              "ONNX Runtime cannot infer the type of qk, so the model must declare it")
      .Gives(Output(0, "output"), dtype, List({batch, length, heads * value_size}))
      .Gives(Output(1, "present_key"), dtype, split(kept, size))
      .Gives(Output(2, "present_value"), dtype, split(kept, value_size))
      .Gives(Output(3, "qk"), dtype, scores)
      .Param("scores", scores)
      .Param("head_size", size)
      .Param("value_size", value_size);
  rule.Flows({q, k, v, mask, added, past_key, past_value}, FirstLane())
      .FlowsOnlyIf(!beams.present());
  GiveBatchFirst(rule);
}

Term AreRotaryCaches(const Term& cos, const Term& sin, const Term& dtype) {
  return cos.dtype() == dtype && cos.rank() == 2 && IsParameter(sin, dtype, cos.shape());
}

Term CacheCovers(const Term& cos, const Term& length) {
  return Saying(length <= cos.dim(0), "there are {} tokens, and the rotary cache holds {}",
                {length, cos.dim(0)});
}

void GroupQueryAttention(Rule& rule, int /*opset*/) {
  const Term q = Input(0, "query"), k = Input(1, "key"), v = Input(2, "value");
  const Term past_key = Input(3, "past_key"), past_value = Input(4, "past_value");
  const Term last_keys = Input(5, "seqlens_k"), total_length = Input(6, "total_sequence_length");
  const Term cos = Input(7, "cos_cache"), sin = Input(8, "sin_cache");
  const Term positions = Input(9, "position_ids"), added = Input(10, "attention_bias");
  const Term sink = Input(11, "head_sink"), batch = q.dim(0), length = q.dim(1), dtype = q.dtype();
  const Term heads = Attr(kInt, "num_heads"), kv_heads = Attr(kInt, "kv_num_heads");
  const Term packed_heads = If(k.present(), heads, heads + 2 * kv_heads);
  const Term size = Named("head_size", q.dim(2) / packed_heads);
  const Term total = Named("total", OnlyElement(total_length));
  const Term past = Named("past", If(past_key.present(), past_key.dim(2), 0));
  const Term projected = List({batch, length, kv_heads * size});
  const Term scores = Named("scores", List({batch, heads, length, total}));
  // A cache that is longer than the sequence is written in place.
  const Term present = List({batch, kv_heads, If(past > total, past, total), size});
  rule.Takes({q, k, v, past_key, past_value, last_keys, total_length, cos, sin, positions, added,
              sink},
             1)
      .Accepts({Attr(kFloat, "scale"), FloatAttr("softcap", 0), IntAttr("smooth_softmax", 0),
                IntAttr("qk_output", 0), IntAttr("rotary_interleaved", 0),
                IntAttr("local_window_size", -1)})
      .Require("inputs", last_keys.present() && total_length.present() && Together(k, v) &&
                             Together(past_key, past_value) && Together(cos, sin) &&
                             If(IntAttr("do_rotary", 0) != 0, cos.present()))
      .Require("outputs", OutputCount() >= 3)
      .Require("output_qk", IntAttr("qk_output", 0) == 0 || OutputCount() == 4)
      .Require("type", IsType(q, kFloatsUpTo32) && IsInt32(last_keys) && IsInt32(total_length))
      .Require("rank", q.rank() == 3 && If(past_key.present(), past_key.rank() == 4))
      .Require("heads", IsGiven(heads) && IsGiven(kv_heads) && heads >= 1 &&
                            SplitsInto(heads, kv_heads, "groups of heads") &&
                            SplitsInto(q.dim(2), packed_heads, "heads"))
      .Require("nonempty", NoneBelow(q.shape(), 1))
      .Require("head_size", size % If(cos.present(), 16, 8) == 0)
      .Require("key", IsParameter(k, dtype, projected))
      .Require("value", IsParameter(v, dtype, projected))
      .Require("past", IsParameter(past_key, dtype, List({batch, kv_heads, past, size})) &&
                           IsParameter(past_value, dtype, past_key.shape()))
      .Require("seqlens_k",
               HasShape(last_keys, If(last_keys.rank() == 2, List({batch, 1}), List({batch}))))
      .Require("total",
               IsSingle(total_length) && total >= 1 && total >= length && total <= past + length)
      .Require("one_later_prompt", length == 1 || length == total || batch == 1,
               "only a batch of 1 may add several tokens to a past")
      .Require("rotary_cache",
               If(cos.present(), AreRotaryCaches(cos, sin, dtype) && cos.dim(1) % 8 == 0 &&
                                     2 * cos.dim(1) <= size && CacheCovers(cos, total)))
      .Require("position_ids", IsParameter(positions, DType::kI64, List({batch, length})) &&
                                   If(positions.present() && cos.present(),
                                      AllWithin(positions, 0, cos.dim(0) - 1)))
      .Require("attention_bias", IsAttentionBias(added, dtype, scores))
      .Require("head_sink", IsParameter(sink, dtype, List({heads})))
      .Require("length_in_bounds",
               AllWithin(last_keys, If(length == total, 0, length - 1), total - 1))
      .Gives(Output(0, "output"), dtype, List({batch, length, heads * size}))
      .Gives(Output(1, "present_key"), dtype, present)
      .Gives(Output(2, "present_value"), dtype, present)
      .Gives(Output(3, "output_qk"), dtype, scores)
      .Param("scores", scores)
      .Param("head_size", size)
      .Param("value_size", size);
  // Not the positions: in a prompt, ONNX Runtime 1.24 counts those of all rows from the first
  // row's.
  rule.Flows({q, k, v, past_key, past_value, last_keys, added}, FirstLane());
  GiveBatchFirst(rule);
}

void MicrosoftRotaryEmbedding(Rule& rule, int /*opset*/) {
  const Term x = Input(0, "X"), positions = Input(1, "position_ids");
  const Term cos = Input(2, "cos_cache"), sin = Input(3, "sin_cache"), length = x.dim(-2);
  const Term heads = IntAttr("num_heads", 0), rotated = IntAttr("rotary_embedding_dim", 0);
  const Term size = Named(
      "head_size", If(rotated == 0, 2 * cos.dim(1), If(x.rank() == 4, x.dim(3), x.dim(2) / heads)));
  // A single position is where the sequence starts.
  const Term each = positions.rank() == 2;
  KeepsShape(rule, kFloatsUpTo32);
  rule.Takes({x, positions, cos, sin})
      .Accepts({Attr(kFloat, "scale"), IntAttr("interleaved", 0)})
      .Require("rank", OneOf(x.rank(), {3, 4}))
      .Require("caches", AreRotaryCaches(cos, sin, x.dtype()) && cos.dim(1) >= 1)
      .Require("rotated", rotated >= 0 && If(rotated > 0, heads >= 1 && rotated <= size &&
                                                              2 * cos.dim(1) == rotated))
      .Require("heads", If(x.rank() == 4, x.dim(3) == size && If(heads > 0, x.dim(1) == heads),
                           If(heads > 0, x.dim(2) == heads * size, x.dim(2) % size == 0)))
      .Require("position_ids",
               IsType(positions, DType::kI64) &&
                   If(each, HasShape(positions, List({x.dim(0), length})), IsSingle(positions)))
      .Require("cache_length", If(IntAttr("is_packed_batching", 0) == 0, CacheCovers(cos, length)))
      .Require("position_in_bounds", AllWithin(positions, 0, cos.dim(0) - If(each, 1, length)))
      .Param("head_size", size);
  rule.Flows({x, positions}, FirstLane());
}

}  // namespace

void AddMicrosoftAttention(Registry& registry) {
  registry.Add("com.microsoft.Attention", 1, PackedAttention);
  registry.Add("com.microsoft.QAttention", 1, QAttention);
  registry.Add("com.microsoft.MultiHeadAttention", 1, MultiHeadAttention);
  registry.Add("com.microsoft.GroupQueryAttention", 1, GroupQueryAttention);
  registry.Add("com.microsoft.RotaryEmbedding", 1, MicrosoftRotaryEmbedding);
}

}  // namespace shapeproof::onnx
