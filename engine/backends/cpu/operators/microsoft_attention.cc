// ONNX Runtime's attention operators.

#include <array>

#include "engine/backends/cpu/operators/attend.h"
#include "engine/backends/cpu/operators/byte_product.h"
#include "engine/backends/cpu/operators/functors.h"

namespace shapeproof {
namespace {

using FloatHeads = Heads<float>;

// The dims of the scores, and the sizes of a head.
struct Sizes {
  explicit Sizes(const CpuCall& c)
      : batches(c.Params("scores")[0]),
        heads(c.Params("scores")[1]),
        queries(c.Params("scores")[2]),
        keys(c.Params("scores")[3]),
        size(c.Param("head_size")),
        value_size(c.Param("value_size")) {}

  FloatHeads Output(const CpuCall& c) const { return FloatHeads::Of(c.Out(0), heads, value_size); }
  FloatHeads Scores(const DeviceTensor& tensor) const {
    return FloatHeads::Split(Elements<float>(tensor), heads, queries, keys);
  }

  int64_t batches, heads, queries, keys, size, value_size;
};

void AddBias(const DeviceTensor& bias, int64_t batch, int64_t head, int64_t query, float* scores,
             int64_t count) {
  if (!IsGiven(bias)) return;
  const Shape& shape = bias.shape;
  const int64_t row = (batch % shape[0] * shape[1] + head % shape[1]) * shape[2] + query;
  const float* added = Elements<float>(bias) + row * shape[3];
  for (int64_t i = 0; i < count; ++i) scores[i] += added[i];
}

// A list holds where each sequence's keys end, and if it is twice as long as the batch, then where
// they start. Other masks have a flag for each key.
void AddMask(const DeviceTensor& mask, const Sizes& sizes, int64_t batch, int64_t query,
             float penalty, float* scores) {
  const Shape& shape = mask.shape;
  const auto* numbers = Elements<int32_t>(mask);
  if (shape.size() == 1) {
    const int64_t start = shape[0] == 2 * sizes.batches ? numbers[sizes.batches + batch] : 0;
    for (int64_t i = 0; i < sizes.keys; ++i)
      scores[i] += i < start || i >= numbers[batch] ? penalty : 0;
  } else if (shape.size() > 2 || (shape.size() == 2 && shape[1] > 1)) {
    const int64_t rows = shape.size() == 2 ? 1 : shape[shape.size() - 2];
    const int64_t row = shape.size() == 4 ? sizes.keys - sizes.queries + query : query % rows;
    const int32_t* shown = numbers + (batch * rows + row) * shape.back();
    for (int64_t i = 0; i < sizes.keys; ++i) scores[i] += shown[i] > 0 ? 0 : penalty;
  }
}

// What Attention and MultiHeadAttention do once they have their heads.
absl::Status AttendMasked(const CpuCall& c, const Sizes& sizes,
                          const std::array<FloatHeads, 3>& qkv,
                          const std::array<Cache<float>, 2>& caches, const DeviceTensor& mask,
                          const DeviceTensor& bias, const DeviceTensor& recorded) {
  const int64_t past = sizes.keys - qkv[1].tokens;
  const auto start = [&](int64_t /*batch*/) { return past; };
  SP_ASSIGN_OR_RETURN(const FloatHeads key, caches[0].Append(c, qkv[1], sizes.batches, start));
  SP_ASSIGN_OR_RETURN(const FloatHeads value, caches[1].Append(c, qkv[2], sizes.batches, start));
  const float penalty = c.Float("mask_filter_value");
  const bool causal = c.Flag("unidirectional") && sizes.queries > 1;
  float* scratch = nullptr;
  for (int64_t batch = 0; batch < sizes.batches; ++batch) {
    const auto adjust = [&](int64_t head, int64_t query, float* scores) {
      AddMask(mask, sizes, batch, query, penalty, scores);
      AddBias(bias, batch, head, query, scores, sizes.keys);
      const int64_t end = causal ? std::min(past + query + 1, sizes.keys) : sizes.keys;
      std::fill(scores + end, scores + sizes.keys, std::numeric_limits<float>::lowest());
      if (IsGiven(recorded))
        std::copy_n(scores, sizes.keys, sizes.Scores(recorded).At(batch, head, query));
      return -INFINITY;
    };
    SP_RETURN_IF_ERROR(
        Attend<float>(c, {qkv[0], key, value, sizes.Output(c), c.Float("scale"), adjust}, batch,
                      sizes.keys, scratch));
  }
  return absl::OkStatus();
}

// A copy in scratch memory, for change(batch, head, token, elements) to work on.
absl::StatusOr<FloatHeads> Changed(
    const CpuCall& c, const FloatHeads& in, int64_t batches,
    absl::FunctionRef<void(int64_t, int64_t, int64_t, float*)> change) {
  SP_ASSIGN_OR_RETURN(float* data, c.Take<float>({batches, in.count, in.tokens, in.size}));
  c.ForEach(batches * in.count * in.tokens, 2 * in.size, [&](int64_t item) {
    const int64_t token = item % in.tokens, head = item / in.tokens % in.count;
    const int64_t batch = item / in.tokens / in.count;
    std::copy_n(in.At(batch, head, token), in.size, data + item * in.size);
    change(batch, head, token, data + item * in.size);
  });
  return FloatHeads::Split(data, in.count, in.tokens, in.size);
}

// Adds to each of the first `count` its part of the bias.
absl::Status AddProjectionBias(const CpuCall& c, const Sizes& sizes, const float* bias, int count,
                               std::array<FloatHeads, 3>& qkv) {
  for (int i = 0; i < count && bias != nullptr; ++i) {
    const int64_t size = qkv[i].size;
    const auto add = [&](int64_t /*batch*/, int64_t head, int64_t /*token*/, float* elements) {
      for (int64_t j = 0; j < size; ++j) elements[j] += bias[head * size + j];
    };
    SP_ASSIGN_OR_RETURN(qkv[i], Changed(c, qkv[i], sizes.batches, add));
    bias += sizes.heads * size;
  }
  return absl::OkStatus();
}

// Queries, keys and values that lie one after another in each token.
std::array<FloatHeads, 3> SideBySide(float* data, const Sizes& sizes, int64_t kv_heads) {
  const int64_t key = sizes.heads * sizes.size, value = key + kv_heads * sizes.size;
  const int64_t width = value + kv_heads * sizes.value_size;
  return {FloatHeads::Packed(data, sizes.heads, sizes.queries, sizes.size, width),
          FloatHeads::Packed(data + key, kv_heads, sizes.queries, sizes.size, width),
          FloatHeads::Packed(data + value, kv_heads, sizes.queries, sizes.value_size, width)};
}

// What Attention and QAttention do with the product of their input and their weights.
absl::Status AttendProjected(const CpuCall& c, float* projected, const DeviceTensor& mask,
                             const DeviceTensor& past, const DeviceTensor& added) {
  const Sizes sizes(c);
  std::array<FloatHeads, 3> qkv = SideBySide(projected, sizes, sizes.heads);
  SP_RETURN_IF_ERROR(AddProjectionBias(c, sizes, Elements<float>(c.In(2)), 3, qkv));
  // The keys are the first half of each cache, and the values the second.
  const DeviceTensor& present = c.Out(1);
  const int64_t past_tokens = IsGiven(past) ? past.shape[3] : 0;
  const Cache<float> keys = {Elements<float>(past), past_tokens, Elements<float>(present),
                             std::max(past_tokens, sizes.keys), true};
  Cache<float> values = keys;
  if (IsGiven(past)) values.past += ElementCount(past.shape) / 2;
  // With no name, it may be an output that the values do not fit.
  if (sizes.value_size != sizes.size) values.present = nullptr;
  if (values.present != nullptr) values.present += ElementCount(present.shape) / 2;
  return AttendMasked(c, sizes, qkv, {keys, values}, mask, added, NoOperand());
}

absl::Status PackedAttention(const CpuCall& c) {
  const int64_t rows = DimProduct(c.In(0).shape, 0, 2);
  const int64_t depth = c.In(1).shape[0], width = c.In(1).shape[1];
  SP_ASSIGN_OR_RETURN(float* projected, c.Take<float>({rows, width}));
  Multiply<float>(c, {Layout<2>::Of({}, {}), rows, width, depth, {depth, 1}, {width, 1}, {}}, 1,
                  Elements<float>(c.In(0)), Elements<float>(c.In(1)), projected);
  return AttendProjected(c, projected, c.In(3), c.In(4), c.In(5));
}

absl::Status QAttention(const CpuCall& c) {
  const int64_t rows = DimProduct(c.In(0).shape, 0, 2);
  SP_ASSIGN_OR_RETURN(float* projected, c.Take<float>({rows, c.In(1).shape[1]}));
  SP_RETURN_IF_ERROR(
      MultiplyToReals(c, {c.In(0), c.In(6), c.In(3)}, {c.In(1), c.In(7), c.In(4)}, projected));
  return AttendProjected(c, projected, c.In(5), c.In(8), NoOperand());
}

absl::Status TakesAttention(const KernelRequest& request) {
  const NodeAttributes attributes = AttributesOf(request);
  if (attributes.Flag("do_rotary")) return Unsupported(request, "do_rotary");
  const auto& widths = attributes.List("qkv_hidden_sizes");
  if (!AllAre(request.output_dtypes, DType::kUnknown, 1) && !widths.empty() &&
      widths[0] != widths.back()) {
    return Unsupported(request, "a present whose keys and values differ in width");
  }
  return TakesF32(request);
}

// Part `part` of a tensor that is [batch, tokens, heads, parts, size].
FloatHeads Interleaved(const DeviceTensor& tensor, int64_t part) {
  const Shape& shape = tensor.shape;
  const Strides strides = DenseStrides(shape);
  return {Elements<float>(tensor) + part * shape[4],
          shape[2],
          shape[1],
          shape[4],
          strides[0],
          strides[2],
          strides[1]};
}

absl::Status MultiHeadAttention(const CpuCall& c) {
  const Sizes sizes(c);
  const DeviceTensor &q = c.In(0), &k = c.In(1), &v = c.In(2);
  std::array<FloatHeads, 3> qkv;
  if (IsGiven(v)) {
    qkv = {FloatHeads::Of(q, sizes.heads, sizes.size), FloatHeads::Of(k, sizes.heads, sizes.size),
           FloatHeads::Of(v, sizes.heads, sizes.value_size)};
  } else if (IsGiven(k)) {
    qkv = {FloatHeads::Of(q, sizes.heads, sizes.size), Interleaved(k, 0), Interleaved(k, 1)};
  } else {
    qkv = {Interleaved(q, 0), Interleaved(q, 1), Interleaved(q, 2)};
  }
  // Keys and values that come split into heads have had their bias.
  SP_RETURN_IF_ERROR(
      AddProjectionBias(c, sizes, Elements<float>(c.In(3)), k.shape.size() == 4 ? 1 : 3, qkv));
  const int64_t past = IsGiven(c.In(6)) ? c.In(6).shape[2] : 0;
  const auto cache = [&](size_t i) {
    return Cache<float>{Elements<float>(c.In(6 + i)), past, Elements<float>(c.Out(1 + i)),
                        std::max(past, sizes.keys), true};
  };
  return AttendMasked(c, sizes, qkv, {cache(0), cache(1)}, c.In(4), c.In(5), c.Out(3));
}

absl::Status TakesNoBeams(const KernelRequest& request) {
  return InputDType(request, 9) != DType::kUnknown ? Unsupported(request, "cache_indirection")
                                                   : TakesF32(request);
}

absl::Status GroupQueryAttention(const CpuCall& c) {
  const Sizes sizes(c);
  const int64_t kv_heads = c.Int("kv_num_heads");
  std::array<FloatHeads, 3> qkv;
  for (size_t i = 0; i < 3 && IsGiven(c.In(1)); ++i) {
    qkv[i] = FloatHeads::Of(c.In(i), i == 0 ? sizes.heads : kv_heads, sizes.size);
  }
  if (!IsGiven(c.In(1))) qkv = SideBySide(Elements<float>(c.In(0)), sizes, kv_heads);
  const auto start = [&](int64_t batch) {
    return sizes.queries == sizes.keys ? 0 : IntegerOf(c.In(5), batch) + 1 - sizes.queries;
  };
  const bool interleaved = c.Flag("rotary_interleaved");
  const auto rotate = [&](int64_t batch, int64_t /*head*/, int64_t token, float* elements) {
    const int64_t half = c.In(7).shape[1];
    const int64_t row =
        IsGiven(c.In(9)) ? IntegerOf(c.In(9), batch * sizes.queries + token) : start(batch) + token;
    Rotate(elements, elements, sizes.size, Elements<float>(c.In(7)) + row * half,
           Elements<float>(c.In(8)) + row * half, half, interleaved);
  };
  for (size_t i = 0; i < 2 && c.Flag("do_rotary"); ++i) {
    SP_ASSIGN_OR_RETURN(qkv[i], Changed(c, qkv[i], sizes.batches, rotate));
  }
  const int64_t past = IsGiven(c.In(3)) ? c.In(3).shape[2] : 0;
  for (size_t i = 1; i < 3; ++i) {
    const Cache<float> cache = {Elements<float>(c.In(2 + i)), past, Elements<float>(c.Out(i)),
                                std::max(past, sizes.keys), false};
    SP_ASSIGN_OR_RETURN(qkv[i], cache.Append(c, qkv[i], sizes.batches, start));
  }
  const FloatHeads recorded = sizes.Scores(c.Out(3));
  if (recorded.data != nullptr) std::fill_n(recorded.data, ElementCount(c.Out(3).shape), 0);
  const int64_t mode = recorded.data != nullptr ? c.Int("qk_output") : 0;
  const int64_t window = c.Int("local_window_size");
  const float cap = c.Float("softcap"), sink = c.Int("smooth_softmax") == 1 ? 0 : -INFINITY;
  float* scratch = nullptr;
  for (int64_t batch = 0; batch < sizes.batches; ++batch) {
    const int64_t before = start(batch), keys = before + sizes.queries;
    const auto adjust = [&](int64_t head, int64_t query, float* scores) {
      const int64_t end = before + query + 1,
                    begin = window >= 0 && window < end ? end - window : 0;
      SoftCap(scores + begin, end - begin, cap);
      AddBias(c.In(10), batch, head, query, scores, end);
      if (mode == 1)
        std::copy(scores + begin, scores + end, recorded.At(batch, head, query) + begin);
      std::fill(scores, scores + begin, -INFINITY);
      std::fill(scores + end, scores + keys, -INFINITY);
      return static_cast<float>(Reals(c.In(11)).Or(head, sink));
    };
    SP_RETURN_IF_ERROR(Attend<float>(c,
                                     {qkv[0], qkv[1], qkv[2], sizes.Output(c), c.Float("scale"),
                                      adjust, mode == 2 ? recorded : FloatHeads{}},
                                     batch, keys, scratch));
  }
  return absl::OkStatus();
}

}  // namespace

CpuKernels MicrosoftAttentionKernels() {
  return {{"com.microsoft.Attention", PackedAttention, TakesAttention},
          {"com.microsoft.QAttention", QAttention, TakesAttention, nullptr, PackColumns, 1},
          {"com.microsoft.MultiHeadAttention", MultiHeadAttention, TakesNoBeams},
          {"com.microsoft.GroupQueryAttention", GroupQueryAttention, TakesF32}};
}

}  // namespace shapeproof
