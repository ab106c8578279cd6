#pragma once

#include <cstdint>

#include "engine/backends/cpu/activation.h"
#include "ops/types/dtype.h"

namespace shapeproof {

// The micro-kernel keeps this many rows of two vectors in registers: 12 of AVX2's 16.
inline constexpr int kTileRows = 6;
inline constexpr int kMaxPanelWidth = 32;
// One row is bound by memory, which gives a core a quarter more in four streams than in one.
inline constexpr int kRowPanels = 4;

// The left matrix is always read in place. A convolution's lies scattered over its image: the two
// tables say where each row starts, and where each of a row's equal runs does.
struct LeftMatrix {
  const float* data;
  int64_t row_stride = 0;
  int64_t depth_stride = 1;
  const int64_t* row_offsets = nullptr;  // In place of `row_stride`, unless null.
  const int64_t* run_offsets = nullptr;  // May be null if there is one run.
  int64_t runs = 1;
};

// out = activation(alpha * product + bias + addend).
struct Epilogue {
  float alpha = 1;
  const float* bias = nullptr;    // One for each column, padded to whole panels. May be null.
  const float* addend = nullptr;  // May be null, or the output itself.
  int64_t addend_stride = 0;
  Activation activation = {};
};

struct PanelProduct {
  LeftMatrix a;
  const float* panel;  // An aligned row of the panel width for each step of depth.
  int64_t rows, columns, run_length;
  float* out;
  int64_t out_stride;
  Epilogue epilogue = {};
  // Fetched into the cache meanwhile, unless null. It has the size of `panel`, or half of that.
  const float* next_panel = nullptr;
  bool next_is_narrow = false;
};

// For panels of f16 or bf16, which have two elements in the room of each float.
struct NarrowKernels {
  void (*widen)(const void* in, float* out, int64_t size);
  void (*multiply_row)(const PanelProduct&, int64_t panel_stride);
};

struct SimdGemm {
  const NarrowKernels& For(DType dtype) const { return dtype == DType::kF16 ? f16 : bf16; }

  int panel_width;
  void (*multiply)(const PanelProduct&);
  // For one row in one run, and kRowPanels whole panels that are `panel_stride` floats apart.
  void (*multiply_row)(const PanelProduct&, int64_t panel_stride);
  NarrowKernels f16, bf16;
};

// For the best instruction set that this CPU has.
SimdGemm SelectSimdGemm();

}  // namespace shapeproof
