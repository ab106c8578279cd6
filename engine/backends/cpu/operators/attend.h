#pragma once

// What the attention operators share. `T` is float or double.

#include "engine/backends/cpu/operators/cpu_kernel.h"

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

  T* At(int64_t batch, int64_t head, int64_t token) const {
    return data + batch * batch_stride + head * head_stride + token * token_stride;
  }
};

// A cache of keys or of values. Both tensors are split into heads, and either may be left out.
template <typename T>
struct Cache {
  const T* past;
  int64_t past_tokens;
  T* present;
  int64_t present_tokens;
  bool keeps_rest;  // Whether the past after the new tokens is kept, or becomes zeros.

  // Writes the present: the past up to start(batch), then `fresh`. Returns all the tokens.
  absl::StatusOr<Heads<T>> Append(const CpuCall& c, const Heads<T>& fresh, int64_t batches,
                                  absl::FunctionRef<int64_t(int64_t batch)> start) const;
};

template <typename T>
struct AttentionTask {
  Heads<T> query, key, value, out;
  float scale;  // 0 for the usual one.
  // Changes the scores of one query before the softmax. It returns a score that takes a share of
  // the weight but belongs to no key, or minus infinity.
  absl::FunctionRef<T(int64_t head, int64_t query, T* scores)> adjust;
  Heads<T> weights = {};  // Where to record the softmax, if it has data.
};

// Attends one member of the batch to its first `keys` keys. A query that sees none gives zeros.
// `scratch` starts null, and is kept from one member to the next.
template <typename T>
absl::Status Attend(const CpuCall& c, const AttentionTask<T>& task, int64_t batch, int64_t keys,
                    T*& scratch);

template <typename T>
void SoftCap(T* scores, int64_t count, float cap) {
  for (int64_t i = 0; i < count && cap > 0; ++i) scores[i] = cap * std::tanh(scores[i] / cap);
}

// Turns the first 2 * `half` elements of a head in pairs, and copies the rest. `in` may be `out`.
void Rotate(const float* in, float* out, int64_t size, const float* cos, const float* sin,
            int64_t half, bool interleaved);

}  // namespace shapeproof
