#pragma once

// The blocked, threaded f32 matrix product under every MatMul, Gemm and convolution.
//
// The right matrix reaches the micro-kernel as panels: a few columns wide, row after row, and
// padded with zeros. Weights are cut into panels at load, and other operands as they are needed.

#include <cstdint>
#include <memory>

#include "absl/functional/function_ref.h"
#include "engine/backends/cpu/cpu_context.h"
#include "engine/backends/portable/matmul.h"

namespace shapeproof {

struct GemmSize {
  int64_t batches, rows, columns, depth;
};

// One product of a batch.
struct GemmOperands {
  LeftMatrix a;
  const float* b;  // For the panel maker to read, or already in panels if there is none.
  float* out;
  int64_t out_stride;
  Epilogue epilogue = {};
  DType panel_dtype = DType::kF32;  // Packed panels may also be of f16 or bf16.
};

// The floats that take the room of so many elements of panels.
inline int64_t PanelFloats(DType dtype, int64_t elements) {
  return dtype == DType::kF32 ? elements : elements / 2;
}

// The part of the right matrix that one panel holds.
struct PanelSpan {
  int64_t first_row, rows, first_column, columns;
  int width;
};

using PanelMaker = absl::FunctionRef<void(const float* b, const PanelSpan& span, float* panel)>;
using OperandsOf = absl::FunctionRef<GemmOperands(int64_t batch)>;

// For left matrices whose rows are one run each.
void Gemm(const CpuContext& cpu, const GemmSize& size, OperandsOf operands, PanelMaker make_panel);
// For right matrices that are in panels.
void PackedGemm(const CpuContext& cpu, const GemmSize& size, OperandsOf operands);
// The same for one product, on the calling thread.
void PackedGemmHere(const CpuContext& cpu, const GemmSize& size, const GemmOperands& operands);

inline int64_t PaddedColumns(const CpuContext& cpu, int64_t columns) {
  // The width is a power of two.
  return (columns + cpu.gemm.panel_width - 1) & -int64_t{cpu.gemm.panel_width};
}

// Makes a panel of a dense matrix.
void CopyPanel(const CpuContext& cpu, const float* b, MatrixStrides strides, const PanelSpan& span,
               float* panel);

// Cuts `size.batches` right matrices into panels, which lie one after another.
using BatchPanelMaker = absl::FunctionRef<void(int64_t batch, const PanelSpan& span, float* panel)>;
absl::StatusOr<std::shared_ptr<float>> PackRight(const CpuContext& cpu, const GemmSize& size,
                                                 BatchPanelMaker make_panel);

absl::StatusOr<float*> TakeFloats(Scratch& scratch, absl::Span<const int64_t> shape);

}  // namespace shapeproof
