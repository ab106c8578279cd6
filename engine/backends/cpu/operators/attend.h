#pragma once

// What the attention operators share. `T` is float or double.

#include "engine/backends/cpu/operators/cpu_kernel.h"
#include "engine/backends/cpu/simd_attention.h"
#include "engine/backends/portable/element.h"

namespace shapeproof {

// A view of [batch, heads, tokens, size], whose last axis is dense.
template <typename T>
struct Heads {
  T* data;
  int64_t count, tokens, size;
  int64_t batch_stride, head_stride, token_stride;

  static Heads Split(T* data, int64_t count, int64_t tokens, int64_t size) {
    return {data, count, tokens, size, count * tokens * size, tokens * size, size};
  }
  // Each token has `width` elements, and the heads are the first of them.
  static Heads Packed(T* data, int64_t count, int64_t tokens, int64_t size, int64_t width) {
    return {data, count, tokens, size, tokens * width, size, width};
  }
  // Split at rank 4, and packed at rank 3.
  static Heads Of(const DeviceTensor& tensor, int64_t count, int64_t size) {
    const Shape& shape = tensor.shape;
    return shape.size() == 4 ? Split(Elements<T>(tensor), count, shape[2], size)
                             : Packed(Elements<T>(tensor), count, shape[1], size, shape[2]);
  }

  int64_t Offset(int64_t batch, int64_t head, int64_t token) const {
    return batch * batch_stride + head * head_stride + token * token_stride;
  }
  T* At(int64_t batch, int64_t head, int64_t token) const {
    return data + Offset(batch, head, token);
  }
  template <typename Other>
  Heads<Other> As() const {
    return {
        static_cast<Other*>(data), count, tokens, size, batch_stride, head_stride, token_stride};
  }
};

// The keys from `begin` up to `end`, which is not less.
struct KeySpan {
  int64_t begin, end;

  int64_t size() const { return end - begin; }
  // Where they have no key in common, it is an empty span in `other`.
  KeySpan Within(KeySpan other) const {
    return {std::clamp(begin, other.begin, other.end), std::clamp(end, other.begin, other.end)};
  }
};

// Keys or values, of the attention's own type or of f16 or bf16. If `past` has data, the tokens
// before the new ones are not yet copied from there.
struct CachedHeads : Heads<void> {
  char* Row(int64_t batch, int64_t head, int64_t token) const {
    return static_cast<char*>(data) + Offset(batch, head, token) * ElementBytes(dtype);
  }
  const char* PastRow(int64_t batch, int64_t head, int64_t token) const {
    return static_cast<const char*>(past.data) +
           past.Offset(batch, head, token) * ElementBytes(dtype);
  }
  void Carry(int64_t batch, int64_t head, KeySpan span) const {
    if (past.data == nullptr || span.size() == 0) return;
    std::copy_n(PastRow(batch, head, span.begin), span.size() * size * ElementBytes(dtype),
                Row(batch, head, span.begin));
  }

  DType dtype;
  Heads<const void> past = {};
};

// A cache of keys or of values. Both tensors are split into heads, and either may be left out.
struct Cache {
  static Cache Of(const DeviceTensor& past, const DeviceTensor& present, int64_t keys,
                  bool keeps_rest) {
    const int64_t past_tokens = IsGiven(past) ? past.shape[2] : 0;
    return {(IsGiven(past) ? past : present).dtype,
            past.data,
            past_tokens,
            present.data,
            std::max(past_tokens, keys),
            keeps_rest,
            present.room};
  }

  // Writes the present from start(batch) on, where `fresh` goes. Attend copies the rest.
  template <typename T>
  absl::StatusOr<CachedHeads> Append(const CpuCall& c, const Heads<T>& fresh, int64_t batches,
                                     absl::FunctionRef<int64_t(int64_t batch)> start) const;

  DType dtype;  // It counts only if it is f16 or bf16.
  const void* past;
  int64_t past_tokens;
  void* present;
  int64_t present_tokens;
  bool keeps_rest;   // Whether the past after the new tokens is kept, or becomes zeros.
  int64_t room = 0;  // The present's.
};

struct QueryPlace {
  int64_t batch, head, query;
};

template <typename T>
struct AttentionTask {
  int64_t batches;
  Heads<T> query;
  CachedHeads key, value;
  Heads<T> out;
  float scale;  // 0 for the usual one.
  // How many tokens come from the past.
  absl::FunctionRef<int64_t(int64_t batch)> start;
  // The keys that a query may see. Neither end goes down from one query to the next.
  absl::FunctionRef<KeySpan(int64_t batch, int64_t query)> reach;
  // Changes a query's scores for some of those keys, before the softmax.
  absl::FunctionRef<void(QueryPlace place, KeySpan keys, T* scores)> adjust;
  // For each head, a score that takes a share of the weight but belongs to no key.
  const T* sinks = nullptr;
  T common_sink = -INFINITY;  // In their place.
  Heads<T> weights = {};      // Where to record the softmax, if it has data.

  T Scale() const { return scale != 0 ? scale : 1 / std::sqrt(static_cast<T>(query.size)); }
  T SinkOf(int64_t head) const { return sinks != nullptr ? sinks[head] : common_sink; }
  // Of the queries from `first` up to `end`, together.
  KeySpan ReachOf(int64_t batch, int64_t first, int64_t end) const {
    return {reach(batch, first).begin, reach(batch, end - 1).end};
  }
};

// A query that sees no key gives zeros.
template <typename T>
absl::Status Attend(const CpuCall& c, AttentionTask<T> task);

// Its two fast ways, which record no weights and take no empty dim. Only the first copies the past,
// and reads f16 and bf16.
absl::Status AttendInParts(const CpuCall& c, const AttentionTask<float>& task);
absl::Status AttendInBlocks(const CpuCall& c, const AttentionTask<float>& task);

// Turns a query's scores for these keys into exponentials. Those out of its reach become 0.
Exponentials WeighKeys(const SimdAttention& simd, const AttentionTask<float>& task,
                       QueryPlace place, KeySpan keys, float* scores);
// The factor for each part of a query's exponentials that makes them all one softmax.
void SharesOf(absl::Span<const Exponentials> parts, float sink, float* shares);

template <typename T>
void SoftCap(T* scores, int64_t count, float cap) {
  for (int64_t i = 0; i < count && cap > 0; ++i) scores[i] = cap * std::tanh(scores[i] / cap);
}

// Turns the first 2 * `half` elements of a head in pairs, and copies the rest. `in` may be `out`.
void Rotate(const CpuCall& c, const float* in, float* out, int64_t size, const Angles& angles,
            bool interleaved);

}  // namespace shapeproof
