// The operators that are strided copies.

#include "engine/backends/fused_steps.h"
#include "engine/backends/gpu/kernels/copy.h"
#include "engine/backends/gpu/launching.h"
#include "engine/backends/portable/movement.h"
#include "engine/backends/portable/strided_operand.h"

namespace shapeproof::gpu {
namespace {

// A tile is mostly wasted on a side shorter than this.
constexpr int64_t kMinTileSide = 16;

// The axis along which the operand steps by 1, if it is long enough for tiles. Otherwise -1.
int TileAxis(const Layout<2>& layout, int operand) {
  for (int axis = 0; axis < layout.rank; ++axis) {
    if (layout.strides[axis][operand] == 1 && layout.dims[axis] >= kMinTileSide) return axis;
  }
  return -1;
}

absl::Status CopyInTiles(Gpu& gpu, const CopyFunctor& copy, int down, int across) {
  Layout<2> batches = copy.layout;
  const int64_t rows = std::exchange(batches.dims[down], 1);
  const int64_t columns = std::exchange(batches.dims[across], 1);
  SP_ASSIGN_OR_RETURN(const Walk from, WalkOf(PartOf(batches, 0)));
  SP_ASSIGN_OR_RETURN(const Walk to, WalkOf(PartOf(batches, 1)));
  return gpu.Launch(TurnTiles{.batch = static_cast<int>(batches.count / rows / columns),
                              .rows = static_cast<int>(rows),
                              .columns = static_cast<int>(columns),
                              .row_stride = static_cast<int>(batches.strides[down][0]),
                              .column_stride = static_cast<int>(batches.strides[across][1]),
                              .down = Divisor::Of(CeilDiv(rows, TurnTiles::kSide)),
                              .across = Divisor::Of(CeilDiv(columns, TurnTiles::kSide)),
                              .from = from,
                              .to = to,
                              .source = copy.source,
                              .target = copy.target,
                              .bytes = copy.bytes});
}

// The walk in words of `width` elements.
absl::StatusOr<Walk> WalkOfWords(const Layout<1>& layout, int width) {
  Layout<1> words = PackStarts(layout, width);
  for (auto& stride : words.strides) stride[0] /= width;
  return WalkOf(words);
}

}  // namespace

absl::Status Context::Run(const CopyFunctor& copy) const {
  if (copy.count() == 0) return absl::OkStatus();
  if (!IsAligned(copy.source, copy.bytes) || !IsAligned(copy.target, copy.bytes)) return Declined();
  const Layout<1> source = PartOf(copy.layout, 0), target = PartOf(copy.layout, 1);
  int width = kVectorBytes / copy.bytes;
  const auto fits = [&](const Layout<1>& layout, const void* start) {
    return GoesInPacks(layout, width) && IsAligned(start, int64_t{width} * copy.bytes);
  };
  while (!fits(source, copy.source) || !fits(target, copy.target)) width /= 2;
  SP_ASSIGN_OR_RETURN(const Walk from, WalkOfWords(source, width));
  SP_ASSIGN_OR_RETURN(const Walk to, WalkOfWords(target, width));
  const int across = TileAxis(copy.layout, 0), down = TileAxis(copy.layout, 1);
  if (across >= 0 && down >= 0 && across != down && (copy.bytes == 2 || copy.bytes == 4)) {
    return CopyInTiles(gpu, copy, down, across);
  }
  return gpu.Launch(CopyWords{{static_cast<int>(copy.count() / width)},
                              from,
                              to,
                              copy.source,
                              copy.target,
                              width * copy.bytes});
}

void AddStridedCopyKernels(FastKernels& table) {
  table.Add({fused::kStridedCopy}, AtAnyDType(DescribeStridedCopy));
  AddCopyKernels(table);
}

}  // namespace shapeproof::gpu
