#pragma once

// The blocked, threaded f32 matrix product under MatMul, Gemm, Conv and ConvTranspose.
//
// The right matrix reaches the micro-kernel as panels: a few columns wide, row after row, and
// padded with zeros. Weights are cut into panels at load, and other operands as they are needed.

#include <cstdint>
#include <memory>

#include "absl/functional/function_ref.h"
#include "engine/cpu/cpu_context.h"
#include "engine/device/matmul.h"

namespace shapeproof {

struct GemmSize {
  int64_t batches, rows, columns, depth;
};

// One product of a batch.
struct GemmOperands {
  LeftMatrix a;
  const float* b;  // For the panel maker to read, or already in panels if there is none.
  float* out;      // Dense.
  const float* row_bias = nullptr;
  float alpha = 1;
  bool accumulate = false;
};

// The part of the right matrix that one panel holds.
struct PanelSpan {
  int64_t first_row, rows, first_column, columns;
  int width;
};

using PanelMaker = absl::FunctionRef<void(const float* b, const PanelSpan& span, float* panel)>;
using OperandsOf = absl::FunctionRef<GemmOperands(int64_t batch)>;

void Gemm(const CpuContext& cpu, const GemmSize& size, OperandsOf operands, PanelMaker make_panel);
// For a right matrix from PackRight.
void PackedGemm(const CpuContext& cpu, const GemmSize& size, OperandsOf operands);

// Makes a panel of a plain matrix.
void CopyPanel(const float* b, MatrixStrides strides, const PanelSpan& span, float* panel);

absl::StatusOr<std::shared_ptr<float>> PackRight(const CpuContext& cpu, const float* b,
                                                 MatrixStrides strides, int64_t depth,
                                                 int64_t columns);

inline LeftMatrix LeftInPlace(const float* a, MatrixStrides strides) {
  return {a, strides.row, strides.row, strides.column};
}

// Left matrices with each tile's rows interleaved, so that the micro-kernel reads one stream.
class PackedLeft {
 public:
  // The matrices lie one after another in `a`.
  static absl::StatusOr<PackedLeft> Pack(const float* a, MatrixStrides strides, int64_t matrices,
                                         int64_t rows, int64_t depth);

  LeftMatrix Matrix(int64_t matrix) const {
    return {tiles_.get() + matrix * padded_rows_ * depth_, depth_, 1, kTileRows};
  }

 private:
  std::shared_ptr<float> tiles_;
  int64_t padded_rows_ = 0, depth_ = 0;
};

}  // namespace shapeproof
