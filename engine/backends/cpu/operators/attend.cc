#include "engine/backends/cpu/operators/attend.h"

#include <numeric>

#include "engine/backends/cpu/operators/functors.h"

namespace shapeproof {
namespace {

// Queries are taken in blocks, so that a long sequence needs no whole matrix of scores.
constexpr int64_t kBlockScores = int64_t{1} << 20, kLeastBlock = 24;

// Heads that share a key form a group.
template <typename T>
Layout<2> Groups(const Heads<T>& shared, int64_t heads, int64_t own_stride) {
  const int64_t each = heads / shared.count;
  return Layout<2>::Of({shared.count, each},
                       {Strides{each * own_stride, own_stride}, Strides{shared.head_stride, 0}});
}

}  // namespace

template <typename T>
absl::StatusOr<Heads<T>> Cache<T>::Append(const CpuCall& c, const Heads<T>& fresh, int64_t batches,
                                          absl::FunctionRef<int64_t(int64_t)> start) const {
  if (past_tokens == 0 && present == nullptr) return fresh;
  const int64_t size = fresh.size;
  Heads<T> all = Heads<T>::Split(present, fresh.count, present_tokens, size);
  if (present == nullptr) {
    SP_ASSIGN_OR_RETURN(all.data, c.Take<T>({batches, fresh.count, present_tokens, size}));
  }
  c.ForEach(batches * fresh.count, present_tokens * size, [&](int64_t item) {
    const int64_t batch = item / fresh.count, head = item % fresh.count, first = start(batch);
    const int64_t copied = keeps_rest ? past_tokens : first;
    T* rest = std::copy_n(past + item * past_tokens * size, copied * size, all.At(batch, head, 0));
    std::fill_n(rest, (present_tokens - copied) * size, 0);
    for (int64_t i = 0; i < fresh.tokens; ++i) {
      std::copy_n(fresh.At(batch, head, i), size, all.At(batch, head, first + i));
    }
  });
  return all;
}

template <typename T>
absl::Status Attend(const CpuCall& c, const AttentionTask<T>& task, int64_t batch, int64_t keys,
                    T*& scratch) {
  const Heads<T>&q = task.query, &k = task.key, &v = task.value;
  const int64_t heads = q.count;
  if (q.tokens == 0) return absl::OkStatus();
  const int64_t block = std::min(std::max(kBlockScores / heads / k.tokens, kLeastBlock), q.tokens);
  if (scratch == nullptr) {
    SP_ASSIGN_OR_RETURN(scratch, c.Take<T>({heads, block, k.tokens + v.size + 1}));
  }
  const T scale = task.scale != 0 ? task.scale : 1 / std::sqrt(static_cast<T>(q.size));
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
      T* line = scores + row * keys;
      for (int64_t i = 0, n = keys; i < n; ++i) line[i] *= scale;
      const T sink = task.adjust(row / rows, first + row % rows, line);
      T peak = std::max(sink, *std::max_element(line, line + keys));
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
  return absl::OkStatus();
}

template struct Cache<float>;
template struct Cache<double>;
template absl::Status Attend(const CpuCall&, const AttentionTask<float>&, int64_t, int64_t,
                             float*&);
template absl::Status Attend(const CpuCall&, const AttentionTask<double>&, int64_t, int64_t,
                             double*&);

void Rotate(const float* in, float* out, int64_t size, const float* cos, const float* sin,
            int64_t half, bool interleaved) {
  const int64_t step = interleaved ? 2 : 1, gap = interleaved ? 1 : half;
  for (int64_t i = 0; i < half; ++i) {
    const float x = in[i * step], y = in[i * step + gap];
    out[i * step] = x * cos[i] - y * sin[i];
    out[i * step + gap] = x * sin[i] + y * cos[i];
  }
  if (in != out) std::copy(in + 2 * half, in + size, out + 2 * half);
}

}  // namespace shapeproof
