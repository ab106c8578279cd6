#pragma once

// Every __global__ function. Bodies are __grid_constant__, so that indexing their arrays does not
// copy them into each thread's local memory.

#include <cstdint>

#include "engine/device/matmul.h"
#include "engine/device/range_check.h"

namespace shapeproof {

inline constexpr int kBlockThreads = 256;

__device__ inline int64_t GridThread() { return int64_t{blockIdx.x} * blockDim.x + threadIdx.x; }
__device__ inline int64_t GridThreads() { return int64_t{gridDim.x} * blockDim.x; }

template <typename Body>
__global__ void __launch_bounds__(kBlockThreads)
    RunItems(const __grid_constant__ Body body, int64_t count) {
  for (int64_t i = GridThread(); i < count; i += GridThreads()) body(i);
}

// Lowers `first` to the least position that violates the check.
static __global__ void FindFirstViolation(RangeCheck check, int64_t count,
                                          unsigned long long* first) {
  for (int64_t i = GridThread(); i < count; i += GridThreads()) {
    if (check.Violates(i)) {
      atomicMin(first, static_cast<unsigned long long>(i));
      return;
    }
  }
}

// A block computes a square tile of the product. Its threads form a square too, and each keeps
// kPerThread x kPerThread sums, kThreadSide apart so that neighbours write neighbouring elements.
inline constexpr int kThreadSide = 16;
inline constexpr int kPerThread = 4;
inline constexpr int kTileSide = kThreadSide * kPerThread;
inline constexpr int kTileDepth = 16;
static_assert(kThreadSide * kThreadSide == kBlockThreads);

// Indexed by depth, then by the row of a or the column of b. The odd width spreads a column over
// the memory banks.
using SharedTile = float[kTileDepth][kTileSide + 1];

// `strides.row` runs along the tile's side and `strides.column` along its depth. What lies beyond
// `side` or `depth` reads as 0.
__device__ inline void LoadTile(const float* matrix, int64_t start, MatrixStrides strides,
                                int64_t side, int64_t depth, SharedTile& tile) {
  // Neighbouring threads take neighbouring addresses, whichever way the matrix lies.
  const bool depth_is_inner = strides.column == 1;
  for (int i = threadIdx.x; i < kTileSide * kTileDepth; i += kBlockThreads) {
    const int k = depth_is_inner ? i % kTileDepth : i / kTileSide;
    const int s = depth_is_inner ? i / kTileDepth : i % kTileSide;
    tile[k][s] = s < side && k < depth ? matrix[start + strides.At(s, k)] : 0.0F;
  }
}

SP_HOST_DEVICE inline int64_t TileCount(const ProductShape& shape) {
  return shape.batches.count * CeilDiv(shape.rows, kTileSide) * CeilDiv(shape.columns, kTileSide);
}

static __global__ void __launch_bounds__(kBlockThreads)
    MultiplyTiles(const __grid_constant__ MatMulBody<float> body) {
  __shared__ SharedTile a_tile;
  __shared__ SharedTile b_tile;
  const ProductShape& shape = body.shape;
  const int64_t across = CeilDiv(shape.columns, kTileSide);
  const int64_t down = CeilDiv(shape.rows, kTileSide);
  const int x = threadIdx.x % kThreadSide;
  const int y = threadIdx.x / kThreadSide;
  for (int64_t tile = blockIdx.x; tile < TileCount(shape); tile += gridDim.x) {
    const int64_t left = tile % across * kTileSide;
    const int64_t top = tile / across % down * kTileSide;
    const int64_t batch = tile / across / down;
    const auto at = shape.batches.Locate(batch);
    float sums[kPerThread][kPerThread] = {};
    for (int64_t front = 0; front < shape.depth; front += kTileDepth) {
      LoadTile(body.a, at[0] + shape.a.At(top, front), shape.a, shape.rows - top,
               shape.depth - front, a_tile);
      LoadTile(body.b, at[1] + shape.b.At(front, left), {shape.b.column, shape.b.row},
               shape.columns - left, shape.depth - front, b_tile);
      __syncthreads();
#pragma unroll
      for (int k = 0; k < kTileDepth; ++k) {
#pragma unroll
        for (int r = 0; r < kPerThread; ++r) {
#pragma unroll
          for (int c = 0; c < kPerThread; ++c) {
            sums[r][c] += a_tile[k][y + r * kThreadSide] * b_tile[k][x + c * kThreadSide];
          }
        }
      }
      __syncthreads();
    }
#pragma unroll
    for (int r = 0; r < kPerThread; ++r) {
#pragma unroll
      for (int c = 0; c < kPerThread; ++c) {
        const int64_t row = top + y + r * kThreadSide;
        const int64_t column = left + x + c * kThreadSide;
        if (row < shape.rows && column < shape.columns) body.Finish(batch, row, column, sums[r][c]);
      }
    }
  }
}

}  // namespace shapeproof
