#include "engine/backends/cpu/operators/attend.h"

#include <numeric>

#include "engine/backends/cpu/cast.h"
#include "engine/backends/cpu/cpu_context.h"
#include "engine/backends/cpu/operators/functors.h"
#include "engine/backends/portable/long_sums.h"
#include "ops/shapes/exact_float.h"

namespace shapeproof {
namespace {

// Queries are taken in blocks, so that a long sequence needs no whole matrix of scores.
constexpr int64_t kBlockScores = int64_t{1} << 20, kLeastBlock = 24;
// Up to this many queries do not repay packing the keys and values.
constexpr int64_t kMostQueriesUnpacked = 4;

// Heads that share a key form a group.
template <typename T>
Layout<2> Groups(const Heads<T>& shared, int64_t heads, int64_t own_stride) {
  const int64_t each = heads / shared.count;
  return Layout<2>::Of({shared.count, each},
                       {Strides{each * own_stride, own_stride}, Strides{shared.head_stride, 0}});
}

// For any task, by way of the portable products. `scratch` has room for `block` queries.
template <typename T>
void AttendPlainly(const CpuCall& c, const AttentionTask<T>& task, int64_t batch, int64_t block,
                   T* scratch) {
  const Heads<T> q = task.query, k = task.key.template As<T>(), v = task.value.template As<T>();
  const int64_t heads = q.count, keys = task.ReachOf(batch, 0, q.tokens).end;
  const T scale = task.Scale();
  for (int64_t first = 0; first < q.tokens; first += block) {
    const int64_t rows = std::min(block, q.tokens - first), count = heads * rows;
    T *scores = scratch, *mixed = scores + count * keys, *totals = mixed + count * v.size;
    Multiply(c,
             {Groups(k, heads, q.head_stride),
              rows,
              keys,
              q.size,
              {q.token_stride, 1},
              {1, k.token_stride},
              {}},
             1, q.At(batch, 0, first), k.At(batch, 0, 0), scores);
    c.ForEach(count, 4 * keys, [&](int64_t row) {
      const QueryPlace place = {batch, row / rows, first + row % rows};
      const KeySpan span = task.reach(batch, place.query);
      T* line = scores + row * keys;
      for (int64_t i = 0, n = keys; i < n; ++i) line[i] *= scale;
      task.adjust(place, span, line + span.begin);
      std::fill(line, line + span.begin, -INFINITY);
      std::fill(line + span.end, line + keys, -INFINITY);
      const T sink = task.SinkOf(place.head);
      T peak = keys > 0 ? std::max(sink, *std::max_element(line, line + keys)) : sink;
      if (peak == -INFINITY) peak = 0;
      for (int64_t i = 0, n = keys; i < n; ++i) line[i] -= peak;
      totals[row] = std::exp(sink - peak);
    });
    Apply(c, {UnaryOp::kExp}, scores, count * keys);
    Multiply(
        c, {Groups(v, heads, rows * keys), rows, v.size, keys, {keys, 1}, {v.token_stride, 1}, {}},
        1, scores, v.At(batch, 0, 0), mixed);
    c.ForEach(count, keys + v.size, [&](int64_t row) {
      const T* line = scores + row * keys;
      const double total = std::reduce(line, line + keys, double{totals[row]});
      const auto share = static_cast<T>(total != 0 ? 1 / total : 0);
      const auto shared = [share](T term) { return term * share; };
      const int64_t head = row / rows, query = first + row % rows;
      std::transform(mixed + row * v.size, mixed + (row + 1) * v.size,
                     task.out.At(batch, head, query), shared);
      if (task.weights.data == nullptr) return;
      std::transform(line, line + keys, task.weights.At(batch, head, query), shared);
    });
  }
}

template <typename T>
void CarryPast(const CpuCall& c, const AttentionTask<T>& task, const CachedHeads& heads) {
  if (heads.past.data == nullptr) return;
  c.ForEach(task.batches * heads.count, heads.past.head_stride, [&](int64_t item) {
    const int64_t batch = item / heads.count;
    heads.Carry(batch, item % heads.count, {0, task.start(batch)});
  });
}

absl::Status WidenCache(const CpuCall& c, int64_t batches, CachedHeads& heads) {
  if (!IsHalf(heads.dtype)) return absl::OkStatus();
  SP_ASSIGN_OR_RETURN(float* const data,
                      c.Take<float>({batches, heads.count, heads.tokens, heads.size}));
  const int64_t each = heads.tokens * heads.size;
  c.ForEach(batches * heads.count, each, [&](int64_t item) {
    c.cpu.gemm.For(heads.dtype)
        .widen(heads.Row(item / heads.count, item % heads.count, 0), data + item * each, each);
  });
  heads = {Heads<void>::Split(data, heads.count, heads.tokens, heads.size), DType::kF32};
  return absl::OkStatus();
}

}  // namespace

template <typename T>
absl::StatusOr<CachedHeads> Cache::Append(const CpuCall& c, const Heads<T>& fresh, int64_t batches,
                                          absl::FunctionRef<int64_t(int64_t)> start) const {
  if (past_tokens == 0 && present == nullptr)
    return CachedHeads{fresh.template As<void>(), DTypeOf<T>()};
  const int64_t size = fresh.size;
  const bool rounds = std::is_same_v<T, float> && IsHalf(dtype);
  CachedHeads all = {
      Heads<void>::Split(present, fresh.count, room != 0 ? room : present_tokens, size),
      rounds ? dtype : DTypeOf<T>()};
  all.tokens = present_tokens;
  if (room == 0) all.past = Heads<const void>::Split(past, fresh.count, past_tokens, size);
  if (present == nullptr) {
    SP_ASSIGN_OR_RETURN(all.data, c.Take<T>({batches, fresh.count, present_tokens, size}));
  }
  c.ForEach(batches * fresh.count, fresh.tokens * size, [&](int64_t item) {
    const int64_t batch = item / fresh.count, head = item % fresh.count, first = start(batch);
    for (int64_t i = 0; i < fresh.tokens; ++i) {
      const void* const from = fresh.At(batch, head, i);
      char* const to = all.Row(batch, head, first + i);
      if (rounds) {
        RoundToHalves(dtype, static_cast<const float*>(from), to, size);
      } else {
        std::copy_n(static_cast<const char*>(from), size * sizeof(T), to);
      }
    }
    const int64_t rest = first + fresh.tokens;
    const int64_t zeros = keeps_rest ? std::max(rest, past_tokens) : rest;
    all.Carry(batch, head, {rest, zeros});
    std::fill(all.Row(batch, head, zeros), all.Row(batch, head, present_tokens), 0);
  });
  return all;
}

template <typename T>
absl::Status Attend(const CpuCall& c, AttentionTask<T> task) {
  const Heads<T>& q = task.query;
  const bool has_queries = task.batches > 0 && q.count > 0 && q.tokens > 0;
  const bool is_fast = std::is_same_v<T, float> && has_queries && task.weights.data == nullptr &&
                       task.key.tokens > 0 && q.size > 0 && q.size <= kStretch &&
                       task.value.size > 0;
  if constexpr (std::is_same_v<T, float>) {
    if (is_fast && q.tokens <= kMostQueriesUnpacked) return AttendInParts(c, task);
  }
  CarryPast(c, task, task.key);
  CarryPast(c, task, task.value);
  if (!has_queries) return absl::OkStatus();
  SP_RETURN_IF_ERROR(WidenCache(c, task.batches, task.key));
  SP_RETURN_IF_ERROR(WidenCache(c, task.batches, task.value));
  if constexpr (std::is_same_v<T, float>) {
    if (is_fast) return AttendInBlocks(c, task);
  }
  const int64_t keys = std::max<int64_t>(task.key.tokens, 1);
  const int64_t block = std::min(std::max(kBlockScores / q.count / keys, kLeastBlock), q.tokens);
  SP_ASSIGN_OR_RETURN(T* const scratch, c.Take<T>({q.count, block, keys + task.value.size + 1}));
  for (int64_t batch = 0; batch < task.batches; ++batch) {
    AttendPlainly(c, task, batch, block, scratch);
  }
  return absl::OkStatus();
}

template absl::StatusOr<CachedHeads> Cache::Append(const CpuCall&, const Heads<float>&, int64_t,
                                                   absl::FunctionRef<int64_t(int64_t)>) const;
template absl::StatusOr<CachedHeads> Cache::Append(const CpuCall&, const Heads<double>&, int64_t,
                                                   absl::FunctionRef<int64_t(int64_t)>) const;
template absl::Status Attend(const CpuCall&, AttentionTask<float>);
template absl::Status Attend(const CpuCall&, AttentionTask<double>);

Exponentials WeighKeys(const SimdAttention& simd, const AttentionTask<float>& task,
                       QueryPlace place, KeySpan keys, float* scores) {
  const KeySpan seen = task.reach(place.batch, place.query).Within(keys);
  float* const first = scores + (seen.begin - keys.begin);
  std::fill(scores, first, 0.0F);
  std::fill(first + seen.size(), scores + keys.size(), 0.0F);
  if (seen.size() == 0) return {-INFINITY, 0};
  task.adjust(place, seen, first);
  return simd.exponentiate(first, seen.size());
}

void SharesOf(absl::Span<const Exponentials> parts, float sink, float* shares) {
  float peak = sink;
  for (const Exponentials& part : parts) peak = std::max(peak, part.peak);
  const auto factor = [peak](float own) {
    return own == -INFINITY ? 0 : own - peak == 0 ? 1 : std::exp(own - peak);
  };
  double total = factor(sink);
  for (size_t i = 0; i < parts.size(); ++i) {
    shares[i] = factor(parts[i].peak);
    total += shares[i] * parts[i].total;
  }
  const double inverse = total != 0 ? 1 / total : 0;
  for (size_t i = 0; i < parts.size(); ++i) shares[i] = static_cast<float>(shares[i] * inverse);
}

void Rotate(const CpuCall& c, const float* in, float* out, int64_t size, const Angles& angles,
            bool interleaved) {
  const SimdAttention& simd = c.cpu.attention;
  (interleaved ? simd.rotate_neighbours : simd.rotate_halves)(in, angles, out);
  if (in != out) std::copy(in + 2 * angles.half, in + size, out + 2 * angles.half);
}

}  // namespace shapeproof
