#include "engine/cpu/gemm.h"

#include <algorithm>
#include <cstring>

#include "base/status_macros.h"
#include "engine/cpu/memory.h"

namespace shapeproof {
namespace {

// A panel of this many floats stays in the L1 cache while the left matrix streams past it.
constexpr int64_t kPanelFloats = 6144;
// A block of the left matrix with this many floats stays in L2 while the panels go by.
constexpr int64_t kLeftBlockFloats = 65536;
constexpr int64_t kMinBandRows = 48;
// About this many multiply-adds take as long as streaming one element.
constexpr double kMultipliesPerUnit = 4;

struct Range {
  int64_t begin, end;
};

// Part number `part` of `parts` nearly equal ones, cut at multiples of `step`.
Range Part(Range whole, int64_t step, int64_t part, int64_t parts) {
  const int64_t steps = CeilDiv(whole.end - whole.begin, step);
  return {whole.begin + steps * part / parts * step,
          std::min(whole.end, whole.begin + steps * (part + 1) / parts * step)};
}

void MultiplyBlock(const CpuContext& cpu, const GemmSize& size, const GemmOperands& operands,
                   const PanelMaker* make_panel, Range rows, Range columns, Range depth) {
  alignas(64) float scratch[kPanelFloats];
  const int width = cpu.gemm.panel_width;
  PanelProduct product = {
      .a = operands.a,
      .panel = scratch,
      .next_panel = scratch,
      .rows = rows.end - rows.begin,
      .columns = width,
      .depth = depth.end - depth.begin,
      .out = nullptr,
      .out_stride = size.columns,
      .alpha = operands.alpha,
      .accumulate = operands.accumulate || depth.begin > 0,
      .row_bias = operands.row_bias != nullptr ? operands.row_bias + rows.begin : nullptr};
  product.a.data += rows.begin * product.a.tile_stride + depth.begin * product.a.depth_stride;
  for (int64_t column = columns.begin; column < columns.end; column += width) {
    product.columns = std::min<int64_t>(width, columns.end - column);
    product.out = operands.out + rows.begin * size.columns + column;
    if (make_panel != nullptr) {
      (*make_panel)(operands.b, {depth.begin, product.depth, column, product.columns, width},
                    scratch);
    } else {
      product.panel = operands.b + column * size.depth + depth.begin * width;
      product.next_panel = product.panel + (column + width < size.columns ? width * size.depth : 0);
    }
    cpu.gemm.multiply(product);
  }
}

void MultiplyPart(const CpuContext& cpu, const GemmSize& size, const GemmOperands& operands,
                  const PanelMaker* make_panel, Range rows, Range columns) {
  // A depth of 0 still takes one pass, to write the output.
  const int64_t passes =
      std::max<int64_t>(1, CeilDiv(size.depth, kPanelFloats / cpu.gemm.panel_width));
  // A panel that has to be made is made once, and used for every row.
  const int64_t height = rows.end - rows.begin;
  const int64_t blocks =
      make_panel != nullptr
          ? 1
          : std::clamp<int64_t>(CeilDiv(height * (size.depth / passes), kLeftBlockFloats), 1,
                                CeilDiv(height, kTileRows));
  for (int64_t block = 0; block < blocks; ++block) {
    for (int64_t pass = 0; pass < passes; ++pass) {
      MultiplyBlock(cpu, size, operands, make_panel, Part(rows, kTileRows, block, blocks), columns,
                    Part({0, size.depth}, 1, pass, passes));
    }
  }
}

void Multiply(const CpuContext& cpu, const GemmSize& size, OperandsOf operands,
              const PanelMaker* make_panel) {
  const int64_t outputs = size.batches * size.rows * size.columns;
  if (outputs == 0) return;
  const int64_t tasks = cpu.pool.TaskCount(static_cast<double>(outputs) *
                                           static_cast<double>(size.depth) / kMultipliesPerUnit);
  const int width = cpu.gemm.panel_width;
  const int64_t parts = CeilDiv(tasks, size.batches);
  // Splitting by rows keeps each thread on the activations that it wrote in the last launch. It
  // pays if the panels are ready-made, and each is still used for many rows.
  const int64_t bands = make_panel != nullptr
                            ? 1
                            : std::clamp<int64_t>(size.rows / kMinBandRows, 1,
                                                  std::min<int64_t>(parts, cpu.pool.threads()));
  const int64_t column_parts = std::min(CeilDiv(parts, bands), CeilDiv(size.columns, width));
  const int64_t row_parts = std::min(CeilDiv(parts, column_parts), CeilDiv(size.rows, kTileRows));
  const int64_t count = size.batches * row_parts * column_parts;
  const auto run = [&](int64_t task) {
    MultiplyPart(cpu, size, operands(task / column_parts / row_parts), make_panel,
                 Part({0, size.rows}, kTileRows, task / column_parts % row_parts, row_parts),
                 Part({0, size.columns}, width, task % column_parts, column_parts));
  };
  if (tasks > 1) return cpu.pool.RunTasks(count, run);
  for (int64_t task = 0; task < count; ++task) run(task);
}

}  // namespace

void Gemm(const CpuContext& cpu, const GemmSize& size, OperandsOf operands, PanelMaker make_panel) {
  Multiply(cpu, size, operands, &make_panel);
}

void PackedGemm(const CpuContext& cpu, const GemmSize& size, OperandsOf operands) {
  Multiply(cpu, size, operands, nullptr);
}

void CopyPanel(const float* b, MatrixStrides strides, const PanelSpan& span, float* panel) {
  if (span.columns < span.width) std::fill_n(panel, span.rows * span.width, 0.0F);
  for (int64_t row = 0; row < span.rows; ++row, panel += span.width) {
    const float* source = b + strides.At(span.first_row + row, span.first_column);
    if (strides.column == 1) {
      std::memcpy(panel, source, span.columns * sizeof(float));
    } else {
      for (int64_t i = 0; i < span.columns; ++i) panel[i] = source[i * strides.column];
    }
  }
}

absl::StatusOr<std::shared_ptr<float>> PackRight(const CpuContext& cpu, const float* b,
                                                 MatrixStrides strides, int64_t depth,
                                                 int64_t columns) {
  const int width = cpu.gemm.panel_width;
  const int64_t panels = CeilDiv(columns, width);
  SP_ASSIGN_OR_RETURN(std::shared_ptr<float> packed, AllocateFloats({panels, depth, width}));
  cpu.pool.ForRanges(panels, depth * width, [&](int64_t begin, int64_t end) {
    for (int64_t column = begin * width; column < end * width; column += width) {
      const PanelSpan span = {0, depth, column, std::min<int64_t>(width, columns - column), width};
      CopyPanel(b, strides, span, packed.get() + column * depth);
    }
  });
  return packed;
}

absl::StatusOr<PackedLeft> PackedLeft::Pack(const float* a, MatrixStrides strides, int64_t matrices,
                                            int64_t rows, int64_t depth) {
  PackedLeft packed;
  packed.padded_rows_ = CeilDiv(rows, kTileRows) * kTileRows;
  packed.depth_ = depth;
  SP_ASSIGN_OR_RETURN(packed.tiles_, AllocateFloats({matrices, packed.padded_rows_, depth}));
  float* tile = packed.tiles_.get();
  for (int64_t matrix = 0; matrix < matrices; ++matrix, a += rows * depth) {
    for (int64_t row = 0; row < rows; row += kTileRows, tile += kTileRows * depth) {
      // A tile is a narrow panel of the transpose.
      const PanelSpan span = {0, depth, row, std::min<int64_t>(kTileRows, rows - row), kTileRows};
      CopyPanel(a, {strides.column, strides.row}, span, tile);
    }
  }
  return packed;
}

}  // namespace shapeproof
