#include "engine/backends/cpu/operators/byte_product.h"

#include <cstring>

#include "engine/backends/cpu/cpu_context.h"
#include "engine/backends/cpu/operators/panel_writer.h"
#include "engine/backends/portable/scalar.h"

namespace shapeproof {
namespace {

// A block of rows stays in the second-level cache, and those that wait to be packed in the first.
constexpr int64_t kByteBlockSize = 128 << 10, kGatheredBytes = 8 << 10;
// Fewer rows would not pay for a pass over all the weights.
constexpr int64_t kLeastTaskRows = 32;

int64_t RoundedUpTo(int64_t count, int64_t unit) { return CeilDiv(count, unit) * unit; }

// Whether the weights as they are packed have a zero point other than 0.
bool KeepsZeroPoints(const PackedBytes& weights, ByColumn<uint8_t> zeros) {
  const int centre = weights.centre ^ weights.flip;
  if (zeros.step == 0) return zeros.OrZero(0) != centre;
  const ByteSummary summary = weights.simd->summarize(zeros.data, weights.columns);
  return summary.least != centre || summary.greatest != centre;
}

void AddRowOffsets(const ByteProduct& product, int64_t top, const PanelSums& panel, int32_t* sums) {
  const auto [row_stride, column_stride] = product.offset_strides;
  for (int64_t row = 0; row < panel.rows; ++row, sums += panel.stride) {
    const int32_t* offsets = product.offsets + (top + row) * row_stride;
    for (int64_t i = 0; i < panel.columns; ++i)
      sums[i] = WrappingAdd(sums[i], offsets[(panel.first_column + i) * column_stride]);
  }
}

}  // namespace

absl::StatusOr<ByteMultiplier> ByteMultiplier::Of(const CpuCall& c, const PackedBytes& weights,
                                                  int64_t parts, int64_t rows) {
  ByteMultiplier multiplier;
  SP_RETURN_IF_ERROR(multiplier.Plan(c, weights, parts, rows));
  return multiplier;
}

absl::Status ByteMultiplier::Plan(const CpuCall& c, const PackedBytes& weights, int64_t parts,
                                  int64_t rows) {
  weights_ = weights, parts_ = parts, rows_ = rows;
  if (parts == 0 || rows == 0 || weights_.columns == 0) return absl::OkStatus();
  const int64_t stride = weights_.Chunks() * kChunkDepth;
  const int64_t fitting = kByteBlockSize / std::max<int64_t>(stride, 1);
  block_rows_ =
      RoundedUpTo(std::min({std::max(fitting, kLeastTaskRows), PanelWriter::kMaxRows, rows}),
                  PanelWriter::kRowUnit);
  gathered_rows_ = RoundedUpTo(std::min(kGatheredBytes / (weights_.depth + 1) + 1, block_rows_),
                               weights_.simd->tile_rows);
  const int64_t tasks = c.cpu.pool.TaskCount(
      static_cast<double>(parts) * static_cast<double>(rows + 3) *
      static_cast<double>(weights_.columns) * (static_cast<double>(stride) / 32 + 1));
  // Tasks that share rows each gather them, so columns are shared out only to busy every thread.
  const int64_t threads = std::min<int64_t>(tasks, c.cpu.pool.threads());
  row_tasks_ = std::min(tasks, std::max(parts, parts * rows / kLeastTaskRows));
  while (row_tasks_ % threads != 0 && threads % row_tasks_ != 0) --row_tasks_;
  column_tasks_ = std::min(CeilDiv(threads, row_tasks_), weights_.Panels());
  // The packed rows, their sums, the bounds of their chunks, and the gathered rows.
  const int64_t row_bytes = stride + 4 + weights_.Chunks() * int64_t{sizeof(RowChunk)};
  room_bytes_ = RoundedUpTo(block_rows_ * row_bytes + gathered_rows_ * weights_.depth + kChunkDepth,
                            kChunkDepth);
  SP_ASSIGN_OR_RETURN(room_, c.Take<uint8_t>({row_tasks_, column_tasks_, room_bytes_}));
  return absl::OkStatus();
}

ByteRows ByteMultiplier::GatherRows(const ByteProduct& product, int64_t part, int64_t first,
                                    int64_t count, bool needs_sums, uint8_t* room) const {
  const int64_t depth = weights_.depth, chunks = block_rows_ * weights_.Chunks();
  auto* sums = reinterpret_cast<int32_t*>(room + chunks * kChunkDepth);
  const ByteRows rows = {room,
                         count,
                         depth,
                         product.left.zero,
                         needs_sums ? sums : nullptr,
                         reinterpret_cast<RowChunk*>(sums + block_rows_)};
  auto* gathered = reinterpret_cast<uint8_t*>(rows.chunks + chunks);
  for (int64_t top = 0; top < count; top += gathered_rows_) {
    const int64_t some = std::min(gathered_rows_, count - top);
    const int64_t in_tiles = RoundedUpTo(some, weights_.simd->tile_rows);
    product.gather(part, first + top, some, gathered);
    std::memset(gathered + some * depth, product.left.zero ^ product.left.flip,
                (in_tiles - some) * depth);
    weights_.simd->pack_rows(gathered, top, top + in_tiles, product.left.flip, rows);
  }
  return rows;
}

void ByteMultiplier::RunTask(const CpuCall& c, const ByteProduct& product, int64_t task) const {
  const SimdByteSums& simd = *weights_.simd;
  const int64_t width = simd.width, columns = weights_.columns, panels = weights_.Panels();
  const int64_t row_task = task / column_tasks_, column_task = task % column_tasks_;
  const int64_t first_panel = panels * column_task / column_tasks_,
                last_panel = panels * (column_task + 1) / column_tasks_;
  const int64_t tiles = CeilDiv(rows_, simd.tile_rows);
  const int64_t last_tile = parts_ * tiles * (row_task + 1) / row_tasks_;
  PanelWriter writer(c, product.output, product.row_stride, product.column_stride);
  for (int64_t tile = parts_ * tiles * row_task / row_tasks_; tile < last_tile;) {
    const int64_t index = tile / tiles, top = tile % tiles * simd.tile_rows;
    const int64_t left = std::min(last_tile, (index + 1) * tiles) - tile;
    const int64_t taken = CeilDiv(left, CeilDiv(left * simd.tile_rows, block_rows_));
    const int64_t count = std::min(taken * simd.tile_rows, rows_ - top);
    tile += taken;
    const ProductPart part = product.locate(index);
    const ByteRows rows =
        GatherRows(product, index, top, count, KeepsZeroPoints(weights_, part.terms.zeros),
                   room_ + task * room_bytes_);
    for (int64_t panel = first_panel; panel < last_panel; ++panel) {
      const int64_t first = panel * width, size = std::min(width, columns - first);
      simd.multiply(rows, weights_.Panel(part.matrix, panel), writer.sums());
      const PanelSums found = {writer.sums(), rows.sums, count,         first,
                               size,          width,     weights_.flip, weights_.centre};
      if (product.offsets != nullptr) AddRowOffsets(product, top, found, writer.sums());
      writer.Write(found, part.terms, part.start + top * product.row_stride);
    }
  }
}

void ByteMultiplier::Run(const CpuCall& c, const ByteProduct& product) const {
  c.cpu.pool.RunTasks(row_tasks_ * column_tasks_, [&](int64_t task) { RunTask(c, product, task); });
}

void ByteMultiplier::Run(const CpuCall& c, const uint8_t* left, ByteScale code,
                         const ProductPart& part, const SumsOutput& output) const {
  const int64_t depth = weights_.depth;
  const auto gather = [&](int64_t, int64_t first, int64_t count, uint8_t* out) {
    std::copy_n(left + first * depth, count * depth, out);
  };
  Run(c, {gather, [&](int64_t) { return part; }, code, output, weights_.columns});
}

void ByteMultiplier::Run(const CpuCall& c, const float* left, ProductPart part,
                         const SumsOutput& output) const {
  const int64_t depth = weights_.depth;
  const ByteScale code = DynamicScale(c, left, rows_ * depth);
  const auto quantize = SelectSimdByteScales().quantize;
  const auto gather = [&](int64_t, int64_t first, int64_t count, uint8_t* out) {
    quantize(left + first * depth, count * depth, code, out);
  };
  part.terms.scale = code.scale;
  Run(c, {gather, [&](int64_t) { return part; }, code, output, weights_.columns});
}

absl::Status MultiplyToReals(const CpuCall& c, const Quantised& a, const Quantised& b, float* out) {
  SP_ASSIGN_OR_RETURN(const PackedBytes weights,
                      PackedWeights(c, ByteMatrices::OfProduct(b.values)));
  SP_ASSIGN_OR_RETURN(const ByteMultiplier multiplier,
                      ByteMultiplier::Of(c, weights, 1, RowsOfAllMatrices(a.values)));
  const ByteScale code = a.Code();
  multiplier.Run(c, Elements<uint8_t>(a.values), code, {.terms = b.Terms(code.scale)},
                 {out, SumsAs::kReals});
  return absl::OkStatus();
}

}  // namespace shapeproof
