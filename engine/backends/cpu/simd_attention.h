#pragma once

#include <cstdint>

#include "engine/backends/cpu/simd_matrices.h"
#include "engine/backends/portable/element.h"

namespace shapeproof {

// The keys or the values of one head. The first `carried` are still only in `past`, where they are
// dense. A kernel copies each to its row as it reads it, so that a cache is fetched only once.
struct TokenRows {
  // So many tokens, from `first` on.
  TokenRows Part(int64_t first, int64_t tokens) const {
    TokenRows part = *this;
    part.rows = static_cast<char*>(rows) + first * stride * ElementBytes(dtype);
    part.count = tokens;
    part.carried -= first;
    if (part.carried > 0)
      part.past = static_cast<const char*>(past) + first * size * ElementBytes(dtype);
    return part;
  }

  DType dtype;  // f32, f16 or bf16.
  void* rows;
  int64_t count, size, stride;
  const void* past = nullptr;
  int64_t carried = 0;
  // Whether the copies should bypass the CPU's caches.
  bool streams = false;
};

// A softmax before its division: each score has become exp(score - peak).
struct Exponentials {
  float peak;  // Minus infinity if all the scores were.
  double total;
};

// The cosines and sines for `half` pairs. The second element of a pair has its own, `second` on.
struct Angles {
  const float *cos, *sin;
  int64_t half;
  int64_t second = 0;
};

// Vector kernels for attention. There may be no tokens, but no other operand is empty.
struct SimdAttention {
  // scores[q * stride + k] = scale * (query q . key k), for `count` dense queries.
  void (*score)(const TokenRows& keys, const float* queries, int64_t count, float scale,
                float* scores, int64_t stride);
  // Dense row q of `out` = the sum of weights[q * stride + k] * value k, in f32.
  void (*mix)(const TokenRows& values, const float* weights, int64_t count, int64_t stride,
              float* out);
  Exponentials (*exponentiate)(float* scores, int64_t size);
  // The largest absolute value in contiguous rows, or NaN if there is one.
  float (*magnitude)(const StridedMatrix& matrix);
  // Turn pairs that lie `half` apart, or side by side. `in` may be `out`.
  void (*rotate_halves)(const float* in, const Angles& angles, float* out);
  void (*rotate_neighbours)(const float* in, const Angles& angles, float* out);
};

// For the best instruction set that this CPU has.
SimdAttention SelectSimdAttention();

}  // namespace shapeproof
