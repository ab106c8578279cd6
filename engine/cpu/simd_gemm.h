#pragma once

#include <cstdint>

namespace shapeproof {

// The micro-kernel keeps this many rows of two vectors in registers: 12 of AVX2's 16.
inline constexpr int kTileRows = 6;
inline constexpr int kMaxPanelWidth = 32;

// Element (r, k) of the tile that starts at row t is at t * tile_stride + r * row_stride +
// k * depth_stride. That covers a matrix read in place, and one packed into tiles.
struct LeftMatrix {
  const float* data;
  int64_t tile_stride, row_stride, depth_stride;
};

// out = alpha * a * panel, plus what `out` held or else a bias for each row.
struct PanelProduct {
  LeftMatrix a;
  const float* panel;       // `depth` aligned rows of the panel width.
  const float* next_panel;  // Of the same size, to prefetch.
  int64_t rows, columns, depth;
  float* out;
  int64_t out_stride;
  float alpha;
  bool accumulate;
  const float* row_bias;  // May be null.
};

struct SimdGemm {
  int panel_width;
  void (*multiply)(const PanelProduct&);
};

// For the best instruction set that this CPU has.
SimdGemm SelectSimdGemm();

}  // namespace shapeproof
