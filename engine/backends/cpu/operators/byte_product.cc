#include "engine/backends/cpu/operators/byte_product.h"

#include <cstring>

#include "engine/backends/cpu/cpu_context.h"
#include "engine/backends/portable/scalar.h"

namespace shapeproof {
namespace {

// A block of rows stays in the second-level cache. It is whole tiles, and whole vectors of results.
constexpr int64_t kByteBlockSize = 128 << 10, kByteBlockRows = 96, kByteBlockUnit = 16;
// Fewer rows would not pay for a pass over all the weights.
constexpr int64_t kLeastTaskRows = 32;

int64_t RoundedUpTo(int64_t count, int64_t unit) { return CeilDiv(count, unit) * unit; }

// Whether the weights as they are packed have a zero point other than 0.
bool KeepsZeroPoints(const PackedBytes& weights, ByColumn<uint8_t> zeros) {
  const int centre = weights.centre ^ weights.flip;
  if (zeros.step == 0) return (zeros.data != nullptr ? *zeros.data : 0) != centre;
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
  multiplier.weights_ = weights;
  SP_RETURN_IF_ERROR(multiplier.Plan(c, parts, rows));
  return multiplier;
}

absl::StatusOr<ByteMultiplier> ByteMultiplier::OfDepthwise(const CpuCall& c,
                                                           const ByteMatrices& filters,
                                                           ByColumn<uint8_t> zeros, int64_t parts,
                                                           int64_t rows) {
  const int64_t channels = filters.count, taps = filters.taps;
  const int64_t size = 2 * (CeilDiv(taps, 2) * channels + kMaxBytePanelWidth);
  SP_ASSIGN_OR_RETURN(int16_t * wide, c.Take<int16_t>({size}));
  std::fill_n(wide, size, 0);
  for (int64_t channel = 0; channel < channels; ++channel) {
    const int zero = (zeros.data != nullptr ? *zeros.From(channel).data : 0) ^ filters.flip;
    for (int64_t tap = 0; tap < taps; ++tap) {
      wide[(tap / 2 * channels + channel) * 2 + tap % 2] =
          static_cast<int16_t>((filters.data[channel * taps + tap] ^ filters.flip) - zero);
    }
  }
  ByteMultiplier multiplier;
  multiplier.weights_ = {&SelectSimdByteSums(), 1, taps, channels, 0, 0};
  multiplier.depthwise_ = wide;
  SP_RETURN_IF_ERROR(multiplier.Plan(c, parts, rows));
  return multiplier;
}

absl::Status ByteMultiplier::Plan(const CpuCall& c, int64_t parts, int64_t rows) {
  parts_ = parts, rows_ = rows;
  if (parts == 0 || rows == 0 || weights_.columns == 0) return absl::OkStatus();
  stride_ = depthwise_ != nullptr ? RoundedUpTo(weights_.depth, 2) * int64_t{sizeof(uint8_t*)}
                                  : weights_.Chunks() * kChunkDepth;
  const int64_t fitting = kByteBlockSize / std::max<int64_t>(stride_, 1);
  block_rows_ = RoundedUpTo(std::min({std::max(fitting, kLeastTaskRows), kByteBlockRows, rows}),
                            kByteBlockUnit);
  const int64_t tasks = c.cpu.pool.TaskCount(
      static_cast<double>(parts) * static_cast<double>(rows + 3) *
      static_cast<double>(weights_.columns) * (static_cast<double>(stride_) / 32 + 1));
  // Tasks that share rows each gather them, so columns are shared out only to busy every thread.
  const int64_t threads = std::min<int64_t>(tasks, c.cpu.pool.threads());
  row_tasks_ = std::min(tasks, std::max(parts, parts * rows / kLeastTaskRows));
  while (row_tasks_ % threads != 0 && threads % row_tasks_ != 0) --row_tasks_;
  column_tasks_ = std::min(CeilDiv(threads, row_tasks_), weights_.Panels());
  // The rows, their sums, and the bounds of their chunks.
  const int64_t row_bytes = stride_ + 4 + weights_.Chunks() * int64_t{sizeof(RowChunk)};
  room_bytes_ = RoundedUpTo(block_rows_ * row_bytes, kChunkDepth);
  SP_ASSIGN_OR_RETURN(room_, c.Take<uint8_t>({row_tasks_, column_tasks_, room_bytes_}));
  return absl::OkStatus();
}

ByteRows ByteMultiplier::GatherRows(const ByteProduct& product, int64_t part, int64_t first,
                                    int64_t count, bool needs_sums, uint8_t* room) const {
  const int zero = product.left.zero ^ product.left.flip;
  for (int64_t row = 1; row <= count && weights_.depth < stride_; ++row)
    std::memset(room + row * stride_ - kChunkDepth, zero, kChunkDepth);
  product.gather(part, first, count, room, stride_);
  const int64_t spare_rows = RoundedUpTo(count, weights_.simd->tile_rows) - count;
  std::memset(room + count * stride_, zero, spare_rows * stride_);
  auto* sums = reinterpret_cast<int32_t*>(room + block_rows_ * stride_);
  const ByteRows rows = {room,
                         count,
                         stride_,
                         product.left.zero,
                         needs_sums ? sums : nullptr,
                         reinterpret_cast<RowChunk*>(sums + block_rows_)};
  // Finding a chunk's bounds takes about as long as they save in this many steps. They save more
  // where the weights could saturate, for which the first chunk speaks.
  const int64_t steps_to_pay = stride_ > 0 && weights_.chunks->risky_steps != 0 ? 8 : 20;
  const int64_t uses = weights_.Panels() / column_tasks_ * std::min(weights_.Steps(), kChunkSteps);
  weights_.simd->survey_rows(rows, product.left.flip, uses >= steps_to_pay);
  return rows;
}

ChannelWindows ByteMultiplier::GatherWindows(const ByteProduct& product, int64_t part,
                                             int64_t first, int64_t count, uint8_t* room) const {
  product.gather(part, first, count, room, stride_);
  auto* taps = reinterpret_cast<const uint8_t**>(room);
  const int64_t pairs = CeilDiv(weights_.depth, 2);
  // The tap that fills a last pair has no weight, and the rows that fill a tile no result.
  for (int64_t row = 1; row <= count && 2 * pairs > weights_.depth; ++row)
    taps[row * 2 * pairs - 1] = taps[0];
  std::fill(taps + count * 2 * pairs,
            taps + RoundedUpTo(count, weights_.simd->tile_rows) * 2 * pairs, taps[0]);
  return {taps, depthwise_, count, pairs, weights_.columns, product.left.zero, product.left.flip};
}

void ByteMultiplier::RunTask(const CpuCall& c, const ByteProduct& product, int64_t task) const {
  const SimdByteSums& simd = *weights_.simd;
  const SimdByteScales& scales = SelectSimdByteScales();
  const int64_t width = simd.width, columns = weights_.columns, panels = weights_.Panels();
  const int64_t row_task = task / column_tasks_, column_task = task % column_tasks_;
  const int64_t first_panel = panels * column_task / column_tasks_,
                last_panel = panels * (column_task + 1) / column_tasks_;
  const int64_t tiles = CeilDiv(rows_, simd.tile_rows);
  const int64_t last_tile = parts_ * tiles * (row_task + 1) / row_tasks_;
  alignas(64) int32_t sums[kByteBlockRows * kMaxBytePanelWidth];
  alignas(64) float results[std::size(sums)], turned[std::size(sums)];
  // An activation also passes over the lanes that hold no result.
  std::fill_n(results, block_rows_ * width, 0.0F);
  if (product.column_stride != 1) std::fill_n(turned, block_rows_ * width, 0.0F);
  for (int64_t tile = parts_ * tiles * row_task / row_tasks_; tile < last_tile;) {
    const int64_t index = tile / tiles, top = tile % tiles * simd.tile_rows;
    const int64_t left = std::min(last_tile, (index + 1) * tiles) - tile;
    const int64_t taken = CeilDiv(left, CeilDiv(left * simd.tile_rows, block_rows_));
    const int64_t count = std::min(taken * simd.tile_rows, rows_ - top);
    tile += taken;
    const ProductPart part = product.locate(index);
    uint8_t* room = room_ + task * room_bytes_;
    ByteRows rows = {};
    ChannelWindows windows = {};
    if (depthwise_ != nullptr) {
      windows = GatherWindows(product, index, top, count, room);
    } else {
      rows =
          GatherRows(product, index, top, count, KeepsZeroPoints(weights_, part.terms.zeros), room);
    }
    for (int64_t panel = first_panel; panel < last_panel; ++panel) {
      const int64_t first = panel * width, size = std::min(width, columns - first);
      if (depthwise_ != nullptr) {
        simd.multiply_channels(windows, first, sums);
      } else {
        simd.multiply(rows, weights_.Panel(part.matrix, panel), sums);
      }
      const PanelSums found = {sums, rows.sums, count,         first,
                               size, width,     weights_.flip, weights_.centre};
      if (product.offsets != nullptr) AddRowOffsets(product, top, found, sums);
      const int64_t start = part.start + top * product.row_stride + first * product.column_stride;
      if (product.column_stride == 1 && size == width &&
          product.output.activation.curve == nullptr) {
        scales.finish(found, part.terms, product.output, start, product.row_stride);
        continue;
      }
      scales.scale(found, part.terms, product.output.form, results);
      if (product.column_stride == 1) {
        scales.write({results, count, size, width}, product.output, start, product.row_stride);
      } else {
        const int64_t stride = RoundedUpTo(count, kByteBlockUnit);
        c.cpu.matrices.copy({results, size, count, 1, width}, turned, stride);
        scales.write({turned, size, count, stride}, product.output, start, product.column_stride);
      }
    }
  }
}

void ByteMultiplier::Run(const CpuCall& c, const ByteProduct& product) const {
  c.cpu.pool.RunTasks(row_tasks_ * column_tasks_, [&](int64_t task) { RunTask(c, product, task); });
}

void ByteMultiplier::Run(const CpuCall& c, const uint8_t* left, ByteScale code,
                         const ProductPart& part, const SumsOutput& output) const {
  const int64_t depth = weights_.depth;
  const auto gather = [&](int64_t, int64_t first, int64_t count, uint8_t* out, int64_t stride) {
    for (int64_t row = 0; row < count; ++row)
      std::copy_n(left + (first + row) * depth, depth, out + row * stride);
  };
  Run(c, {gather, [&](int64_t) { return part; }, code, output, weights_.columns});
}

void ByteMultiplier::Run(const CpuCall& c, const float* left, ProductPart part,
                         const SumsOutput& output) const {
  const int64_t depth = weights_.depth;
  const ByteScale code = DynamicScale(c, left, rows_ * depth);
  const auto quantize = SelectSimdByteScales().quantize;
  const auto gather = [&](int64_t, int64_t first, int64_t count, uint8_t* out, int64_t stride) {
    for (int64_t row = 0; row < count; ++row)
      quantize(left + (first + row) * depth, depth, code, out + row * stride);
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
