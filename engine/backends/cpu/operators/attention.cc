// The standard Attention, and RotaryEmbedding of both domains.

#include "engine/backends/cpu/mask_tests.h"
#include "engine/backends/cpu/operators/attend.h"

namespace shapeproof {
namespace {

// Keys that a short mask does not cover are hidden.
template <typename T>
void ApplyMask(const DeviceTensor& mask, int64_t row, KeySpan keys, T* scores) {
  const int64_t start = row + keys.begin;
  const int64_t covered = keys.Within({0, mask.shape.back()}).size();
  if (mask.dtype == DType::kBool) {
    const auto* shown = Elements<uint8_t>(mask);
    for (int64_t i = 0; i < covered; ++i) scores[i] = shown[start + i] != 0 ? scores[i] : -INFINITY;
  } else if (mask.dtype == DTypeOf<T>()) {
    const T* added = Elements<T>(mask);
    for (int64_t i = 0; i < covered; ++i) scores[i] += added[start + i];
  } else {
    const Reals added(mask);
    for (int64_t i = 0; i < covered; ++i) scores[i] += static_cast<T>(added[start + i]);
  }
  std::fill(scores + covered, scores + keys.size(), -INFINITY);
}

template <typename T>
absl::Status AttentionAs(const CpuCall& c) {
  const std::vector<int64_t>& shape = c.Params("scores");
  const int64_t batches = shape[0], heads = shape[1], queries = shape[2], keys = shape[3];
  const int64_t size = c.Param("head_size"), value_size = c.Param("value_size");
  const int64_t past = IsGiven(c.In(4)) ? c.In(4).shape[2] : 0;
  const auto start = [&](int64_t /*batch*/) { return past; };
  const auto cached = [&](size_t input, int64_t each) {
    return Cache::Of(c.In(input + 3), c.Out(input), keys, /*keeps_rest=*/false)
        .Append(c, Heads<T>::Of(c.In(input), c.Param("kv_heads"), each), batches, start);
  };
  SP_ASSIGN_OR_RETURN(const CachedHeads key, cached(1, size));
  SP_ASSIGN_OR_RETURN(const CachedHeads value, cached(2, value_size));
  const DeviceTensor &mask = c.In(3), &lengths = c.In(6);
  const MaskTests tests(c.call, 3);
  const Strides mask_strides = BroadcastStrides(mask.shape, 4);
  const auto recorded = Heads<T>::Split(Elements<T>(c.Out(3)), heads, queries, keys);
  const int64_t mode = recorded.data != nullptr ? c.Int("qk_matmul_output_mode") : -1;
  const int64_t left = c.Int("left_window_size");
  const int64_t right = c.Flag("is_causal") ? 0 : c.Int("right_window_size");
  const float cap = c.Float("softcap");
  const auto visible = [&](int64_t batch, int64_t query) {
    const int64_t length = IsGiven(lengths) ? IntegerOf(lengths, batch) : keys;
    const int64_t position = query + (IsGiven(lengths) ? length - queries : past);
    const int64_t begin = left >= 0 && left < position ? position - left : 0;
    const int64_t end = right >= 0 && right < length - position ? position + right + 1 : length;
    return KeySpan{std::min(begin, end), end}.Within({0, keys});
  };
  // A record has every score, also those that are hidden.
  const auto reach = [&](int64_t batch, int64_t query) {
    return mode >= 0 ? KeySpan{0, keys} : visible(batch, query);
  };
  const auto adjust = [&](QueryPlace at, KeySpan span, T* scores) {
    const auto record = [&](int64_t stage) {
      if (mode != stage) return;
      std::copy_n(scores, span.size(), recorded.At(at.batch, at.head, at.query) + span.begin);
    };
    record(0);
    SoftCap(scores, span.size(), cap);
    record(1);
    if (IsGiven(mask)) {
      const int64_t matrix = at.batch * mask_strides[0] + at.head * mask_strides[1];
      for (const auto [row, begin, end] : tests.RunsOf(at.query, span.begin, span.end)) {
        ApplyMask(mask, matrix + row * mask_strides[2], {begin, end},
                  scores + (begin - span.begin));
      }
    }
    if (mode < 0) return;
    const KeySpan shown = visible(at.batch, at.query).Within(span);
    std::fill_n(scores, shown.begin - span.begin, -INFINITY);
    std::fill(scores + (shown.end - span.begin), scores + span.size(), -INFINITY);
    record(2);
  };
  return Attend<T>(c, {.batches = batches,
                       .query = Heads<T>::Of(c.In(0), heads, size),
                       .key = key,
                       .value = value,
                       .out = Heads<T>::Of(c.Out(0), heads, value_size),
                       .scale = c.Float("scale"),
                       .start = start,
                       .reach = reach,
                       .adjust = adjust,
                       .weights = mode == 3 ? recorded : Heads<T>{}});
}

absl::Status Attention(const CpuCall& c) {
  return c.In(0).dtype == DType::kF32 ? AttentionAs<float>(c) : AttentionAs<double>(c);
}

absl::Status TakesOneFloat(const KernelRequest& request) {
  return InputDType(request, 2) == InputDType(request, 0) ? TakesF32OrF64(request)
                                                          : NoKernelError(request);
}

// With no positions, the caches have a row for each token. A single position is the first one.
template <size_t Cos, size_t Sin, size_t Positions>
absl::Status RotaryEmbedding(const CpuCall& c) {
  const DeviceTensor &cos = c.In(Cos), &sin = c.In(Sin), &positions = c.In(Positions);
  const Shape& shape = c.In(0).shape;
  const int64_t size = c.Param("head_size"), half = cos.shape.back();
  const int64_t heads = shape.size() == 4 ? shape[1] : shape[2] / size;
  const auto in = Heads<float>::Of(c.In(0), heads, size),
             out = Heads<float>::Of(c.Out(0), heads, size);
  const bool interleaved = c.Flag("interleaved");
  c.ForEach(shape[0] * in.tokens, 2 * heads * size, [&](int64_t item) {
    const int64_t batch = item / in.tokens, token = item % in.tokens;
    const int64_t row = !IsGiven(positions)           ? item
                        : positions.shape.size() == 2 ? IntegerOf(positions, item)
                                                      : IntegerOf(positions, 0) + token;
    for (int64_t head = 0; head < heads; ++head) {
      Rotate(c, in.At(batch, head, token), out.At(batch, head, token), size,
             {Elements<float>(cos) + row * half, Elements<float>(sin) + row * half, half},
             interleaved);
    }
  });
  return absl::OkStatus();
}

}  // namespace

CpuKernels AttentionKernels() {
  return {{.op = "Attention",
           .run = Attention,
           .accepts = TakesOneFloat,
           .only_appends = [](const CpuCall&) { return true; }},
          {"RotaryEmbedding", RotaryEmbedding<1, 2, 3>, TakesF32},
          {"com.microsoft.RotaryEmbedding", RotaryEmbedding<2, 3, 1>, TakesF32}};
}

}  // namespace shapeproof
