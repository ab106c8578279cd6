// What comes before and after a sort, a scan or a selection.
#pragma once

#include "engine/backends/gpu/kernels/copy.h"
#include "engine/backends/gpu/kernels/rows.h"
#include "engine/backends/portable/box.h"
#include "engine/backends/portable/element.h"

namespace shapeproof::gpu {

// An item is one element of a line along some axis, and the items of a line are neighbours.
struct LineItems : Items {
  Divisor length;
  Walk offsets;  // Of each item in the tensor.
};

// Keys that sort by line, and then by element. The values are the elements' places in their lines.
struct MakeSortKeys : LineItems {
  Floats in;  // Or integers of up to 32 bits.
  bool is_float, descends;
  bool nan_is_least;
  uint64_t* keys;
  int* places;

  template <typename Thread>
  SP_DEVICE void operator()(const Thread& thread) const {
    const int item = ItemOf(thread);
    if (item < 0) return;
    int line = item;
    places[item] = length.TakeRemainder(line);
    const int at = offsets.At(item);
    const uint32_t key = is_float ? SortKey(nan_is_least ? std::fmax(in[at], -INFINITY) : in[at])
                                  : LoadAs<int32_t>(in.dtype, in.data, at) ^ 1U << 31;
    keys[item] = static_cast<uint64_t>(line) << 32 | (descends ? ~key : key);
  }
};

// Its lines are those of the outputs.
struct TakeSorted : LineItems {
  Walk in_offsets;
  int in_length;
  const int* places;
  const void* in;
  void* values;
  int64_t* indices;  // May be null.
  int bytes;

  template <typename Thread>
  SP_DEVICE void operator()(const Thread& thread) const {
    const int item = ItemOf(thread);
    if (item < 0) return;
    int line = item;
    const int rank = length.TakeRemainder(line);
    const int place = places[line * in_length + rank], to = offsets.At(item);
    CopyElement(bytes, in, in_offsets.At(line * in_length + place), values, to);
    if (indices != nullptr) indices[to] = place;
  }
};

// Lays the lines of a tensor end to end as Wide, or puts them back.
template <typename Wide>
struct MoveLines : LineItems {
  DType dtype;
  void* tensor;
  Wide* lines;
  bool back;
  bool exclusive;  // On the way back, each element gets the one before it.

  template <typename Thread>
  SP_DEVICE void operator()(const Thread& thread) const {
    const int item = ItemOf(thread);
    if (item < 0) return;
    int line = item;
    const bool first = length.TakeRemainder(line) == 0;
    if (back) {
      StoreAs(dtype, tensor, offsets.At(item),
              !exclusive ? lines[item]
              : first    ? 0
                         : lines[item - 1]);
    } else {
      lines[item] = LoadAs<Wide>(dtype, tensor, offsets.At(item));
    }
  }
};

struct FlagNonZero : Items {
  DType dtype;
  const void* in;
  uint8_t* flags;

  template <typename Thread>
  SP_DEVICE void operator()(const Thread& thread) const {
    const int item = ItemOf(thread);
    if (item >= 0) flags[item] = LoadAs<double>(dtype, in, item) != 0 ? 1 : 0;
  }
};

// An item is one position that was selected. Its coordinates go to a column, or to a row.
struct WriteCoordinates : Items {
  const int* positions;
  const int* last_axis;  // If set, it has the last coordinate of each position.
  int rank;
  Divisor dims[Walk::kMaxRank];
  bool as_rows;
  int64_t* out;

  template <typename Thread>
  SP_DEVICE void operator()(const Thread& thread) const {
    const int item = ItemOf(thread);
    if (item < 0) return;
    int rest = positions[item];
    for (int axis = rank - 1; axis >= 0; --axis) {
      int coordinate = dims[axis].TakeRemainder(rest);
      if (last_axis != nullptr && axis == rank - 1) coordinate = last_axis[positions[item]];
      out[as_rows ? int64_t{item} * rank + axis : int64_t{axis} * count + item] = coordinate;
    }
  }
};

// NonMaxSuppression. A block has one class of one image, with the boxes sorted by score. Each box
// that is kept clears the flags of the later ones that it hides.
struct SuppressBoxes {
  static constexpr int kThreads = kBlock;
  struct Shared {};

  int64_t blocks() const { return groups; }

  template <typename Thread>
  SP_DEVICE void operator()(const Thread& thread, Shared& /*shared*/) const {
    const int64_t start = int64_t{thread.block} * size;
    const int* order = places + start;
    uint8_t* kept = flags + start;
    const auto box = [&](int i) {
      return Box::Of(boxes + (int64_t{thread.block / classes} * size + order[i]) * 4, centered);
    };
    for (int i = thread.index; i < size; i += kThreads) {
      kept[i] = least_score == nullptr || scores[start + order[i]] > *least_score ? 1 : 0;
    }
    thread.SyncBlock();
    int next = 0;
    for (int64_t room = most != nullptr ? *most : 0; next < size && room > 0; ++next) {
      if (kept[next] == 0) continue;
      --room;
      const Box best = box(next);
      for (int i = next + 1 + thread.index; i < size; i += kThreads) {
        if (box(i).Overlaps(best, overlap != nullptr ? *overlap : 0)) kept[i] = 0;
      }
      thread.SyncBlock();
    }
    for (int i = next + thread.index; i < size; i += kThreads) kept[i] = 0;
  }

  int groups, classes, size;
  bool centered;
  const float *boxes, *scores;
  const int64_t* most;  // These three may be null.
  const float *overlap, *least_score;
  const int* places;
  uint8_t* flags;
};

using SelectionKernels = KernelList<MakeSortKeys, TakeSorted, MoveLines<double>, MoveLines<int64_t>,
                                    FlagNonZero, WriteCoordinates, SuppressBoxes>;

}  // namespace shapeproof::gpu
