// ONNX Runtime's attention operators.

#include <array>

#include "engine/backends/cpu/mask_tests.h"
#include "engine/backends/cpu/operators/attend.h"
#include "engine/backends/cpu/operators/byte_product.h"
#include "engine/backends/cpu/operators/functors.h"
#include "engine/backends/fused_steps.h"
#include "ops/shapes/exact_float.h"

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

// The input that is added to the scores. It may be left out.
class ScoreBias {
 public:
  ScoreBias(const CpuCall& c, size_t position)
      : tensor_(c.In(position)), tests_(c.call, position) {}

  bool is_given() const { return IsGiven(tensor_); }

  void AddTo(QueryPlace at, KeySpan keys, float* scores) const {
    if (!is_given()) return;
    const Shape& shape = tensor_.shape;
    const int64_t matrix = at.batch % shape[0] * shape[1] + at.head % shape[1];
    for (const auto [row, begin, end] : tests_.RunsOf(at.query, keys.begin, keys.end)) {
      const float* added =
          Elements<float>(tensor_) + (matrix * shape[2] + row % shape[2]) * shape[3];
      for (int64_t i = begin; i < end; ++i) scores[i - keys.begin] += added[i];
    }
  }

 private:
  const DeviceTensor& tensor_;
  const MaskTests tests_;
};

// A list holds where each sequence's keys end, and if it is twice as long as the batch, then where
// they start. Other masks have a flag for each key.
void AddMask(const DeviceTensor& mask, const Sizes& sizes, QueryPlace at, KeySpan keys,
             float penalty, float* scores) {
  const Shape& shape = mask.shape;
  const auto* numbers = Elements<int32_t>(mask);
  if (shape.size() == 1) {
    const int64_t start = shape[0] == 2 * sizes.batches ? numbers[sizes.batches + at.batch] : 0;
    for (int64_t i = keys.begin; i < keys.end; ++i)
      scores[i - keys.begin] += i < start || i >= numbers[at.batch] ? penalty : 0;
  } else if (shape.size() > 2 || (shape.size() == 2 && shape[1] > 1)) {
    const int64_t rows = shape.size() == 2 ? 1 : shape[shape.size() - 2];
    const int64_t row = shape.size() == 4 ? sizes.keys - sizes.queries + at.query : at.query % rows;
    const int32_t* shown = numbers + (at.batch * rows + row) * shape.back() + keys.begin;
    for (int64_t i = 0; i < keys.size(); ++i) scores[i] += shown[i] > 0 ? 0 : penalty;
  }
}

// What Attention and MultiHeadAttention do once they have their heads.
absl::Status AttendMasked(const CpuCall& c, const Sizes& sizes,
                          const std::array<FloatHeads, 3>& qkv, const std::array<Cache, 2>& caches,
                          const DeviceTensor& mask, const ScoreBias& bias,
                          const DeviceTensor& recorded) {
  const int64_t past = sizes.keys - qkv[1].tokens;
  const auto start = [&](int64_t /*batch*/) { return past; };
  SP_ASSIGN_OR_RETURN(const CachedHeads key, caches[0].Append(c, qkv[1], sizes.batches, start));
  SP_ASSIGN_OR_RETURN(const CachedHeads value, caches[1].Append(c, qkv[2], sizes.batches, start));
  const float penalty = c.Float("mask_filter_value");
  const bool causal = c.Flag("unidirectional") && sizes.queries > 1;
  const auto causal_end = [&](int64_t query) {
    return causal ? std::min(past + query + 1, sizes.keys) : sizes.keys;
  };
  // Later keys get the lowest score, which counts if a mask takes the earlier ones as low.
  constexpr float kLowest = std::numeric_limits<float>::lowest();
  const bool skips =
      !IsGiven(recorded) && !bias.is_given() && (!IsGiven(mask) || penalty > kLowest / 2);
  const auto reach = [&](int64_t /*batch*/, int64_t query) {
    return KeySpan{0, skips ? causal_end(query) : sizes.keys};
  };
  const auto adjust = [&](QueryPlace at, KeySpan keys, float* scores) {
    AddMask(mask, sizes, at, keys, penalty, scores);
    bias.AddTo(at, keys, scores);
    std::fill(scores + keys.Within({0, causal_end(at.query)}).size(), scores + keys.size(),
              kLowest);
    if (!IsGiven(recorded)) return;
    std::copy_n(scores, keys.size(),
                sizes.Scores(recorded).At(at.batch, at.head, at.query) + keys.begin);
  };
  return Attend<float>(c, {sizes.batches, qkv[0], key, value, sizes.Output(c), c.Float("scale"),
                           start, reach, adjust});
}

// New heads in scratch memory. change(batch, token, out) writes the heads of one token.
absl::StatusOr<FloatHeads> Changed(
    const CpuCall& c, const FloatHeads& in, int64_t batches,
    absl::FunctionRef<void(int64_t, int64_t, const FloatHeads&)> change) {
  SP_ASSIGN_OR_RETURN(float* data, c.Take<float>({batches, in.count, in.tokens, in.size}));
  const FloatHeads out = FloatHeads::Split(data, in.count, in.tokens, in.size);
  c.ForEach(batches * in.tokens, 2 * in.count * in.size,
            [&](int64_t item) { change(item / in.tokens, item % in.tokens, out); });
  return out;
}

// Adds to each of the first `count` its part of the bias.
absl::Status AddProjectionBias(const CpuCall& c, const Sizes& sizes, const float* bias, int count,
                               std::array<FloatHeads, 3>& qkv) {
  for (int i = 0; i < count && bias != nullptr; ++i) {
    const int64_t size = qkv[i].size;
    const auto add = [&](int64_t batch, int64_t token, const FloatHeads& out) {
      for (int64_t head = 0; head < out.count; ++head) {
        const float* in = qkv[i].At(batch, head, token);
        std::transform(in, in + size, bias + head * size, out.At(batch, head, token), std::plus());
      }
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
                             const DeviceTensor& past, const ScoreBias& added) {
  const Sizes sizes(c);
  std::array<FloatHeads, 3> qkv = SideBySide(projected, sizes, sizes.heads);
  SP_RETURN_IF_ERROR(AddProjectionBias(c, sizes, Elements<float>(c.In(2)), 3, qkv));
  // The keys are the first half of each cache, and the values the second.
  const DeviceTensor& present = c.Out(1);
  const int64_t past_tokens = IsGiven(past) ? past.shape[3] : 0;
  const auto cache = [&](int64_t half) {
    const auto start = [&](const DeviceTensor& both) {
      return both.data != nullptr ? Elements<float>(both) + half * ElementCount(both.shape) / 2
                                  : nullptr;
    };
    // With no name, it may be an output that the values do not fit.
    const bool fits = half == 0 || sizes.value_size == sizes.size;
    return Cache{DType::kF32,
                 start(past),
                 past_tokens,
                 fits ? start(present) : nullptr,
                 std::max(past_tokens, sizes.keys),
                 /*keeps_rest=*/true};
  };
  return AttendMasked(c, sizes, qkv, {cache(0), cache(1)}, mask, added, NoOperand());
}

absl::Status PackedAttention(const CpuCall& c) {
  const int64_t rows = DimProduct(c.In(0).shape, 0, 2);
  const int64_t depth = c.In(1).shape[0], width = c.In(1).shape[1];
  SP_ASSIGN_OR_RETURN(float* projected, c.Take<float>({rows, width}));
  Multiply<float>(c, {Layout<2>::Of({}, {}), rows, width, depth, {depth, 1}, {width, 1}, {}}, 1,
                  Elements<float>(c.In(0)), Elements<float>(c.In(1)), projected);
  return AttendProjected(c, projected, c.In(3), c.In(4), {c, 5});
}

absl::Status QAttention(const CpuCall& c) {
  const int64_t rows = DimProduct(c.In(0).shape, 0, 2);
  SP_ASSIGN_OR_RETURN(float* projected, c.Take<float>({rows, c.In(1).shape[1]}));
  SP_RETURN_IF_ERROR(
      MultiplyToReals(c, {c.In(0), c.In(6), c.In(3)}, {c.In(1), c.In(7), c.In(4)}, projected));
  return AttendProjected(c, projected, c.In(5), c.In(8), {c, c.call.inputs.size()});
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
  const auto cache = [&](size_t i) {
    return Cache::Of(c.In(6 + i), c.Out(1 + i), sizes.keys, /*keeps_rest=*/true);
  };
  return AttendMasked(c, sizes, qkv, {cache(0), cache(1)}, c.In(4), {c, 5}, c.Out(3));
}

bool HasNoPastLength(const CpuCall& c) { return !IsGiven(c.In(8)); }

absl::Status TakesF32BesideCaches(const KernelRequest& request) {
  KernelRequest others = request;
  const int first = fused::FindAttentionOperator(request.domain, request.op)->first_past;
  for (int i = first; i < std::min<int>(first + 2, std::ssize(others.input_dtypes)); ++i) {
    if (IsHalf(others.input_dtypes[i])) others.input_dtypes[i] = DType::kF32;
  }
  return TakesF32(others);
}

absl::Status TakesNoBeams(const KernelRequest& request) {
  return InputDType(request, 9) != DType::kUnknown ? Unsupported(request, "cache_indirection")
                                                   : TakesF32BesideCaches(request);
}

// Where the new tokens of a sequence go in the cache of GroupQueryAttention.
int64_t FirstNewToken(const CpuCall& c, const Sizes& sizes, int64_t batch) {
  return sizes.queries == sizes.keys ? 0 : IntegerOf(c.In(5), batch) + 1 - sizes.queries;
}

bool HasNoPadding(const CpuCall& c) {
  const Sizes sizes(c);
  const int64_t past = c.In(3).shape[2];
  bool has_none = sizes.keys == past + sizes.queries;
  for (int64_t batch = 0; batch < sizes.batches && has_none; ++batch) {
    has_none = FirstNewToken(c, sizes, batch) == past;
  }
  return has_none;
}

absl::Status GroupQueryAttention(const CpuCall& c) {
  const Sizes sizes(c);
  const int64_t kv_heads = c.Int("kv_num_heads");
  std::array<FloatHeads, 3> qkv;
  for (size_t i = 0; i < 3 && IsGiven(c.In(1)); ++i) {
    qkv[i] = FloatHeads::Of(c.In(i), i == 0 ? sizes.heads : kv_heads, sizes.size);
  }
  if (!IsGiven(c.In(1))) qkv = SideBySide(Elements<float>(c.In(0)), sizes, kv_heads);
  const auto start = [&](int64_t batch) { return FirstNewToken(c, sizes, batch); };
  const bool interleaved = c.Flag("rotary_interleaved");
  for (size_t i = 0; i < 2 && c.Flag("do_rotary"); ++i) {
    const auto rotate = [&](int64_t batch, int64_t token, const FloatHeads& out) {
      const int64_t half = c.In(7).shape[1];
      const int64_t row = IsGiven(c.In(9)) ? IntegerOf(c.In(9), batch * sizes.queries + token)
                                           : start(batch) + token;
      const Angles angles = {Elements<float>(c.In(7)) + row * half,
                             Elements<float>(c.In(8)) + row * half, half};
      for (int64_t head = 0; head < out.count; ++head) {
        Rotate(c, qkv[i].At(batch, head, token), out.At(batch, head, token), sizes.size, angles,
               interleaved);
      }
    };
    SP_ASSIGN_OR_RETURN(qkv[i], Changed(c, qkv[i], sizes.batches, rotate));
  }
  const auto cached = [&](size_t i) {
    return Cache::Of(c.In(2 + i), c.Out(i), sizes.keys, /*keeps_rest=*/false)
        .Append(c, qkv[i], sizes.batches, start);
  };
  SP_ASSIGN_OR_RETURN(const CachedHeads key, cached(1));
  SP_ASSIGN_OR_RETURN(const CachedHeads value, cached(2));
  const FloatHeads recorded = sizes.Scores(c.Out(3));
  if (recorded.data != nullptr) std::fill_n(recorded.data, ElementCount(c.Out(3).shape), 0);
  const int64_t mode = recorded.data != nullptr ? c.Int("qk_output") : 0;
  const int64_t window = c.Int("local_window_size");
  const auto reach = [&](int64_t batch, int64_t query) {
    const int64_t end = start(batch) + query + 1;
    return KeySpan{window >= 0 && window < end ? end - window : 0, end};
  };
  const float cap = c.Float("softcap");
  const ScoreBias bias(c, 10);
  const auto adjust = [&](QueryPlace at, KeySpan keys, float* scores) {
    SoftCap(scores, keys.size(), cap);
    bias.AddTo(at, keys, scores);
    if (mode != 1) return;
    std::copy_n(scores, keys.size(), recorded.At(at.batch, at.head, at.query) + keys.begin);
  };
  return Attend<float>(c, {.batches = sizes.batches,
                           .query = qkv[0],
                           .key = key,
                           .value = value,
                           .out = sizes.Output(c),
                           .scale = c.Float("scale"),
                           .start = start,
                           .reach = reach,
                           .adjust = adjust,
                           .sinks = Elements<float>(c.In(11)),
                           .common_sink = c.Int("smooth_softmax") == 1 ? 0 : -INFINITY,
                           .weights = mode == 2 ? recorded : FloatHeads{}});
}

}  // namespace

CpuKernels MicrosoftAttentionKernels() {
  return {{"com.microsoft.Attention", PackedAttention, TakesAttention},
          {"com.microsoft.QAttention", QAttention, TakesAttention, nullptr, PackColumns, 1},
          {.op = "com.microsoft.MultiHeadAttention",
           .run = MultiHeadAttention,
           .accepts = TakesNoBeams,
           .only_appends = HasNoPastLength},
          {.op = "com.microsoft.GroupQueryAttention",
           .run = GroupQueryAttention,
           .accepts = TakesF32BesideCaches,
           .only_appends = HasNoPadding}};
}

}  // namespace shapeproof
