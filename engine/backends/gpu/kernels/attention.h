// fused::kAttention. Both kernels meet each key once: they keep the greatest score so far, and
// shrink what they have summed whenever it rises.
#pragma once

#include <cmath>

#include "engine/backends/gpu/kernels/floats.h"
#include "engine/backends/gpu/kernels/walk.h"
#include "engine/backends/portable/long_sums.h"
#include "engine/backends/portable/scalar.h"

namespace shapeproof::gpu {

struct Attention {
  static constexpr int kMaxMasks = 3;

  // A key, like a query or a value, is a row.
  struct Matrices {
    Floats floats;
    Walk batches;
    int row_stride = 0, column_stride = 0;
    bool in_vectors = false;  // Each row is whole, aligned vectors.
  };

  struct Mask {
    SP_DEVICE float Chosen(float score, int offset) const {
      const bool flag = static_cast<const uint8_t*>(at.floats.data)[offset] != 0;
      const float constant = flag ? constants[1] : constants[0];
      return (flag ? keeps[1] : keeps[0]) ? score + constant : constant;
    }

    Matrices at;
    bool is_bool = false;
    float constants[2] = {};
    bool keeps[2] = {};
  };

  // What scores are taken from before Exp. Until a key counts, there is nothing to shrink.
  SP_DEVICE static float Floor(float peak) { return peak == -INFINITY ? 0 : peak; }

  SP_DEVICE float Output(float mixed, float total) const {
    if (total > 0) return mixed / total;
    return zeroes_nan || length == 0 ? 0 : NAN;
  }

  Matrices queries, keys, values, out;
  Mask masks[kMaxMasks];
  int mask_count = 0;
  int batch = 0, length = 0, rows = 0, depth = 0, width = 0;
  float scale = 1;
  bool zeroes_nan = false;
};

// For any sizes. A warp makes 32 outputs of one query.
struct AttendByWarps : Attention {
  static constexpr int kThreads = kWarp;
  using Shared = float[kWarp];

  int64_t blocks() const { return int64_t{batch} * rows * ((width - 1) / kWarp + 1); }

  template <typename Thread>
  SP_DEVICE void operator()(const Thread& thread, Shared& weights) const {
    const int slices = (width - 1) / kWarp + 1, lane = thread.index;
    const int column = thread.block % slices * kWarp + lane;
    const int row = thread.block / slices % rows, matrix = thread.block / slices / rows;
    float peak = -INFINITY;
    double total = 0, mixed = 0;
    for (int first = 0; first < length; first += kWarp) {
      const float score = lane < length - first ? Score(matrix, row, first + lane) : -INFINITY;
      float higher = std::fmax(peak, score);
      for (int bit = 1; bit < kWarp; bit *= 2) higher = std::fmax(higher, thread.Swap(higher, bit));
      const float shrink = std::exp(peak - Floor(higher));
      peak = higher;
      weights[lane] = std::exp(score - Floor(peak));
      thread.SyncBlock();
      float own_total = 0, own_mixed = 0;
      for (int k = 0; k < kWarp && k < length - first && column < width; ++k) {
        own_total += weights[k];
        own_mixed += weights[k] * values.floats[Offset(values, matrix, first + k, column)];
      }
      total = total * shrink + own_total;
      mixed = mixed * shrink + own_mixed;
      thread.SyncBlock();
    }
    if (column >= width) return;
    out.floats.Set(Offset(out, matrix, row, column),
                   Output(static_cast<float>(mixed), static_cast<float>(total)));
  }

  SP_DEVICE static int Offset(const Matrices& matrices, int matrix, int row, int column) {
    return matrices.batches.At(matrix) + row * matrices.row_stride +
           column * matrices.column_stride;
  }

  SP_DEVICE float Score(int matrix, int row, int key) const {
    const int a = Offset(queries, matrix, row, 0), b = Offset(keys, matrix, key, 0);
    LongSum product;
    for (int k = 0; k < depth; ++k) {
      product.Add(queries.floats[a + k * queries.column_stride] *
                  keys.floats[b + k * keys.column_stride]);
    }
    float score = product.total() * scale;
    for (int i = 0; i < mask_count; ++i) {
      const int at = Offset(masks[i].at, matrix, row, key);
      score = masks[i].is_bool ? masks[i].Chosen(score, at) : score + masks[i].at.floats[at];
    }
    return score;
  }
};

// Tensor cores add to sums in f32, 16 keys at a time. Past this, that loses more than f16 does.
inline constexpr int kMaxKeysForTiles = 1 << 19;

// For heads of up to Depth elements, on tensor cores. A block has 64 queries, and a warp 16.
//
// The lanes of a warp form 8 quads. In every 16 x 8 piece of a matrix, lane t of quad g holds
// columns 2t and 2t + 1 of rows g and g + 8. Scores come out of the first product just as the
// second takes its weights, so they never leave the registers.
template <typename T, int Depth>
struct AttendByTiles : Attention {
  static constexpr int kThreads = 128, kQueries = 64;
  static constexpr int kKeys = sizeof(T) == 2 ? 64 : 32;
  static constexpr int kVector = kVectorBytes / sizeof(T);
  using Pair = Pack<T, 2>;

  // The padding keeps the lanes of one read on different memory banks.
  struct alignas(kVectorBytes) Shared {
    T keys[kKeys][Depth + 8];
    T values[kKeys][Depth + kVector];
  };

  // What a lane holds of its two rows.
  struct Rows {
    int matrix, row[2], column;
    Pair query[Depth / 16][4];
    float scores[kKeys / 8][4];
    float mixed[Depth / 8][4];
    float peak[2], total[2];
  };

  int64_t blocks() const { return int64_t{batch} * ((rows - 1) / kQueries + 1); }

  template <typename Thread>
  SP_DEVICE void operator()(const Thread& thread, Shared& shared) const {
    const int tiles = (rows - 1) / kQueries + 1, quad = thread.index % kWarp / 4;
    const int top = thread.block % tiles * kQueries + thread.index / kWarp * 16;
    Rows own = {thread.block / tiles,
                {top + quad, top + quad + 8},
                thread.index % 4 * 2,
                {},
                {},
                {},
                {-INFINITY, -INFINITY},
                {}};
    LoadQueries(own);
    for (int first = 0; first < length; first += kKeys) {
      LoadTile(thread, keys, own.matrix, first, depth, shared.keys);
      LoadTile(thread, values, own.matrix, first, width, shared.values);
      thread.SyncBlock();
      if (top < rows) {
        MultiplyKeys(thread, shared, quad, own);
        ApplyMasks(first, own);
        Weigh(thread, own);
        MixValues(thread, shared, quad, own);
      }
      thread.SyncBlock();
    }
    StoreOutputs(thread, own);
  }

  SP_DEVICE void LoadQueries(Rows& own) const {
    const T* matrix = static_cast<const T*>(queries.floats.data) + queries.batches.At(own.matrix);
    SP_UNROLL for (int piece = 0; piece < Depth / 4; ++piece) {
      const int row = own.row[piece % 2], column = piece / 2 * 8 + own.column;
      if (row >= rows || column >= depth) continue;
      const T* at = matrix + row * queries.row_stride + column * queries.column_stride;
      own.query[piece / 4][piece % 4] =
          queries.in_vectors ? *reinterpret_cast<const Pair*>(at)
                             : Pair{{*at, column + 1 < depth ? at[queries.column_stride] : T{}}};
    }
  }

  // What lies outside the matrix becomes 0.
  template <typename Thread, int Pitch>
  SP_DEVICE void LoadTile(const Thread& thread, const Matrices& from, int matrix, int first,
                          int columns, T (&tile)[kKeys][Pitch]) const {
    using Vector = Pack<T, kVector>;
    const T* data = static_cast<const T*>(from.floats.data) + from.batches.At(matrix);
    if (from.in_vectors) {
      SP_UNROLL for (int turn = 0; turn < kKeys * Depth / kVector / kThreads; ++turn) {
        const int i = (turn * kThreads + thread.index) * kVector;
        const int row = i / Depth, column = i % Depth;
        Vector vector = {};
        if (row < length - first && column < columns) {
          vector =
              *reinterpret_cast<const Vector*>(data + (first + row) * from.row_stride + column);
        }
        *reinterpret_cast<Vector*>(&tile[row][column]) = vector;
      }
      return;
    }
    for (int i = thread.index; i < kKeys * Depth; i += kThreads) {
      const int row = i / Depth, column = i % Depth;
      tile[row][column] = row < length - first && column < columns
                              ? data[(first + row) * from.row_stride + column * from.column_stride]
                              : T{};
    }
  }

  template <typename Thread>
  SP_DEVICE void MultiplyKeys(const Thread& thread, const Shared& shared, int quad,
                              Rows& own) const {
    SP_UNROLL for (int i = 0; i < kKeys / 2; ++i) own.scores[i / 4][i % 4] = 0;
    SP_UNROLL for (int k = 0; k < Depth / 16; ++k) {
      SP_UNROLL for (int n = 0; n < kKeys / 8; ++n) {
        const T* key = &shared.keys[n * 8 + quad][k * 16 + own.column];
        const Pair right[2] = {*reinterpret_cast<const Pair*>(key),
                               *reinterpret_cast<const Pair*>(key + 8)};
        thread.MultiplyAdd(own.query[k], right, own.scores[n]);
      }
    }
  }

  SP_DEVICE void ApplyMasks(int first, Rows& own) const {
    const auto each = [&](const auto& change) {
      SP_UNROLL for (int i = 0; i < kKeys / 2; ++i) {
        float& score = own.scores[i / 4][i % 4];
        score = change(score, i % 4 / 2, first + i / 4 * 8 + own.column + i % 2);
      }
    };
    each([&](float score, int /*half*/, int /*key*/) { return score * scale; });
    for (int i = 0; i < mask_count; ++i) {
      const Mask& mask = masks[i];
      const int start = mask.at.batches.At(own.matrix);
      const int starts[2] = {start + MinOrNan(own.row[0], rows - 1) * mask.at.row_stride,
                             start + MinOrNan(own.row[1], rows - 1) * mask.at.row_stride};
      const auto at = [&](int half, int key) {
        return starts[half] + MinOrNan(key, length - 1) * mask.at.column_stride;
      };
      if (mask.is_bool) {
        each([&](float score, int half, int key) { return mask.Chosen(score, at(half, key)); });
      } else {
        const T* terms = static_cast<const T*>(mask.at.floats.data);
        each([&](float score, int half, int key) { return score + ToFloat(terms[at(half, key)]); });
      }
    }
    each([&](float score, int /*half*/, int key) { return key < length ? score : -INFINITY; });
  }

  // Turns scores into weights.
  template <typename Thread>
  SP_DEVICE void Weigh(const Thread& thread, Rows& own) const {
    SP_UNROLL for (int half = 0; half < 2; ++half) {
      float peak = own.peak[half];
      SP_UNROLL for (int i = 0; i < kKeys / 4; ++i) {
        peak = std::fmax(peak, own.scores[i / 2][half * 2 + i % 2]);
      }
      peak = std::fmax(peak, thread.Swap(peak, 1));
      peak = std::fmax(peak, thread.Swap(peak, 2));
      const float shrink = FastExp(own.peak[half] - Floor(peak));
      own.peak[half] = peak;
      float total = 0;
      SP_UNROLL for (int i = 0; i < Depth / 4; ++i) own.mixed[i / 2][half * 2 + i % 2] *= shrink;
      SP_UNROLL for (int i = 0; i < kKeys / 4; ++i) {
        float& score = own.scores[i / 2][half * 2 + i % 2];
        score = FastExp(score - Floor(peak));
        total += score;
      }
      own.total[half] = own.total[half] * shrink + total;
    }
  }

  template <typename Thread>
  SP_DEVICE void MixValues(const Thread& thread, const Shared& shared, int quad, Rows& own) const {
    SP_UNROLL for (int k = 0; k < kKeys / 16; ++k) {
      Pair weights[4];
      SP_UNROLL for (int i = 0; i < 8; ++i) {
        weights[i / 2].at[i % 2] = Rounded<T>(own.scores[2 * k + i / 4][i % 4]);
      }
      SP_UNROLL for (int n = 0; n < Depth / 8; ++n) {
        Pair right[2];
        SP_UNROLL for (int i = 0; i < 4; ++i) {
          right[i / 2].at[i % 2] =
              shared.values[k * 16 + i / 2 * 8 + own.column + i % 2][n * 8 + quad];
        }
        thread.MultiplyAdd(weights, right, own.mixed[n]);
      }
    }
  }

  template <typename Thread>
  SP_DEVICE void StoreOutputs(const Thread& thread, const Rows& own) const {
    T* matrix = static_cast<T*>(out.floats.data) + out.batches.At(own.matrix);
    SP_UNROLL for (int half = 0; half < 2; ++half) {
      float total = own.total[half] + thread.Swap(own.total[half], 1);
      total += thread.Swap(total, 2);
      SP_UNROLL for (int n = 0; n < Depth / 8; ++n) {
        const int column = n * 8 + own.column;
        if (own.row[half] >= rows || column >= width) continue;
        T* at = matrix + own.row[half] * out.row_stride + column;
        const Pack<float, 2> pair = {
            {Output(own.mixed[n][half * 2], total), Output(own.mixed[n][half * 2 + 1], total)}};
        if (out.in_vectors) {
          StorePack(pair, at);
        } else {
          at[0] = Rounded<T>(pair.at[0]);
          if (column + 1 < width) at[1] = Rounded<T>(pair.at[1]);
        }
      }
    }
  }
};

using AttentionKernels =
    KernelList<AttendByWarps, AttendByTiles<float, 64>, AttendByTiles<float, 128>,
               AttendByTiles<F16, 64>, AttendByTiles<F16, 128>, AttendByTiles<BF16, 64>,
               AttendByTiles<BF16, 128>>;

}  // namespace shapeproof::gpu
