// Strided copies, in the widest words that the addresses allow.
#pragma once

#include "engine/backends/gpu/kernels/floats.h"
#include "engine/backends/gpu/kernels/walk.h"

namespace shapeproof::gpu {

using WidestWord = Pack<uint32_t, 4>;

// Calls visit(Word{}) for the word of so many bytes.
template <typename Visit>
SP_DEVICE void WithWord(int bytes, const Visit& visit) {
  if (bytes == 16) return visit(WidestWord{});
  if (bytes == 8) return visit(uint64_t{});
  if (bytes == 4) return visit(uint32_t{});
  if (bytes == 2) return visit(uint16_t{});
  visit(uint8_t{});
}

struct CopyWords : Items {
  Walk from, to;
  const void* source;
  void* target;
  int bytes;

  template <typename Thread>
  SP_DEVICE void operator()(const Thread& thread) const {
    const int item = ItemOf(thread);
    if (item < 0) return;
    const int in = from.At(item), out = to.At(item);
    WithWord(bytes, [&]<typename Word>(Word) {
      static_cast<Word*>(target)[out] = static_cast<const Word*>(source)[in];
    });
  }
};

// A batch of matrices whose rows are contiguous in the source, and whose columns are in the target.
// A tile passes through shared memory, so that both sides are coalesced.
struct TurnTiles {
  static constexpr int kThreads = kBlock;
  static constexpr int kSide = kWarp;
  // The odd width spreads a column over the memory banks.
  using Shared = uint32_t[kSide][kSide + 1];

  int64_t blocks() const { return int64_t{batch} * down.value * across.value; }

  template <typename Thread>
  SP_DEVICE void operator()(const Thread& thread, Shared& tile) const {
    int matrix = thread.block;
    const int left = across.TakeRemainder(matrix) * kSide;
    const int top = down.TakeRemainder(matrix) * kSide;
    const int in = from.At(matrix), out = to.At(matrix);
    const int x = thread.index % kSide;
    for (int y = thread.index / kSide; y < kSide; y += kThreads / kSide) {
      if (y >= rows - top || x >= columns - left) continue;
      const int at = in + (top + y) * row_stride + left + x;
      tile[y][x] = bytes == 4 ? static_cast<const uint32_t*>(source)[at]
                              : static_cast<const uint16_t*>(source)[at];
    }
    thread.SyncBlock();
    for (int y = thread.index / kSide; y < kSide; y += kThreads / kSide) {
      if (x >= rows - top || y >= columns - left) continue;
      const int at = out + (left + y) * column_stride + top + x;
      if (bytes == 4) static_cast<uint32_t*>(target)[at] = tile[x][y];
      if (bytes == 2) static_cast<uint16_t*>(target)[at] = static_cast<uint16_t>(tile[x][y]);
    }
  }

  int batch, rows, columns;
  int row_stride, column_stride;  // In the source, and in the target.
  Divisor down, across;           // In tiles.
  Walk from, to;
  const void* source;
  void* target;
  int bytes;  // 2 or 4.
};

using CopyKernels = KernelList<CopyWords, TurnTiles>;

}  // namespace shapeproof::gpu
