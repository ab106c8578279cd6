#include "engine/backends/cpu/simd_gemm.h"

#include <algorithm>

#include "base/simd_targets.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/backends/cpu/simd_gemm.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "engine/backends/cpu/simd_activation-inl.h"
#include "engine/backends/cpu/simd_halves-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace shapeproof::HWY_NAMESPACE {
namespace {

constexpr int64_t kWidth = 2 * kLanes;
static_assert(kWidth <= kMaxPanelWidth);

template <int Rows, int Vectors>
struct Tile {
  Floats sums[Rows][Vectors];

  HWY_INLINE void AddOuterProduct(const float* const (&rows)[Rows], int64_t at, const float* b) {
    Floats right[Vectors];
    SP_UNROLL
    for (int v = 0; v < Vectors; ++v) right[v] = hn::Load(kTag, b + v * kLanes);
    SP_UNROLL
    for (int r = 0; r < Rows; ++r) {
      const Floats left = Splat(rows[r][at]);
      SP_UNROLL
      for (int v = 0; v < Vectors; ++v) sums[r][v] = hn::MulAdd(left, right[v], sums[r][v]);
    }
  }

  // Sets each sum to change(sum, its row, its first column).
  template <typename Change>
  HWY_INLINE void Update(const Change& change) {
    SP_UNROLL
    for (int r = 0; r < Rows; ++r) {
      SP_UNROLL
      for (int v = 0; v < Vectors; ++v) sums[r][v] = change(sums[r][v], r, v * kLanes);
    }
  }
};

// Where whole vectors of results go, and what is added to them.
struct Target {
  float* out;
  int64_t out_stride;
  const float* addend;
  int64_t addend_stride;
};

// Walks over the next panel, once in two steps of depth, at a pace that ends with the last tile.
struct Prefetcher {
  const char* next;
  int64_t step;

  HWY_INLINE void Advance() {
    __builtin_prefetch(next);
    next += step;
  }
};

// Apart from the product, whose loop has no register to spare for its constants.
template <int Rows, int Vectors>
HWY_NOINLINE void ActivateTile(const RegisterActivation& activation, float* out, int64_t stride) {
  Tile<Rows, Vectors> tile = {};
  tile.Update([&](Floats, int r, int64_t column)
                  SP_VECTOR_LAMBDA { return LoadFloats(out + r * stride + column); });
  activation.Apply(tile.sums);
  tile.Update([&](Floats sum, int r, int64_t column) SP_VECTOR_LAMBDA {
    StoreFloats(sum, out + r * stride + column);
    return sum;
  });
}

template <int Rows, int Vectors>
HWY_NOINLINE void MultiplyTiles(const PanelProduct& product, int64_t row, int64_t tiles,
                                Target target, Prefetcher& shared_prefetcher) {
  const LeftMatrix& a = product.a;
  const Epilogue& epilogue = product.epilogue;
  const int64_t paired_length = a.depth_stride == 1 ? product.run_length & -2 : 0;
  const RegisterActivation activation(epilogue.activation);
  const bool clamps = activation.only_clamps() && epilogue.activation.clamps();
  Prefetcher prefetcher = shared_prefetcher;
  for (; tiles > 0; --tiles, row += Rows) {
    Tile<Rows, Vectors> tile;
    const float* rows[Rows];
    if (a.row_offsets != nullptr) {
      SP_UNROLL
      for (int r = 0; r < Rows; ++r) rows[r] = a.data + a.row_offsets[row + r];
    } else {
      rows[0] = a.data + row * a.row_stride;
      SP_UNROLL
      for (int r = 1; r < Rows; ++r) rows[r] = rows[r - 1] + a.row_stride;
    }
    SP_UNROLL
    for (int r = 0; r < Rows; ++r) {
      SP_UNROLL
      for (int v = 0; v < Vectors; ++v) tile.sums[r][v] = hn::Zero(kTag);
      __builtin_prefetch(target.out + r * target.out_stride, /*write=*/1);
    }
    if (target.addend != nullptr) {
      SP_UNROLL
      for (int r = 0; r < Rows; ++r) __builtin_prefetch(target.addend + r * target.addend_stride);
    }
    const float* b = product.panel;
    for (int64_t run = 0; run < a.runs; ++run) {
      int64_t at = a.run_offsets != nullptr ? a.run_offsets[run] : 0;
      const float* const end = b + product.run_length * kWidth;
      // Unrolled further, the sums get moved between registers, which is slower.
      for (const float* last = b + paired_length * kWidth; b != last; at += 2, b += 2 * kWidth) {
        prefetcher.Advance();
        tile.AddOuterProduct(rows, at, b);
        tile.AddOuterProduct(rows, at + 1, b + kWidth);
      }
      for (; b != end; at += a.depth_stride, b += kWidth) tile.AddOuterProduct(rows, at, b);
    }

    const Floats alpha = Splat(epilogue.alpha);
    Floats bias[Vectors];
    SP_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      bias[v] = epilogue.bias != nullptr ? LoadFloats(epilogue.bias + v * kLanes) : Splat(0);
    }
    tile.Update([&](Floats sum, int, int64_t column)
                    SP_VECTOR_LAMBDA { return hn::MulAdd(alpha, sum, bias[column / kLanes]); });
    if (target.addend != nullptr) {
      tile.Update([&](Floats sum, int r, int64_t column) SP_VECTOR_LAMBDA {
        return hn::Add(sum, LoadFloats(target.addend + r * target.addend_stride + column));
      });
      target.addend += Rows * target.addend_stride;
    }
    if (clamps) {
      const Floats low = Splat(epilogue.activation.low);
      const Floats high = Splat(epilogue.activation.high);
      tile.Update([&](Floats sum, int, int64_t) SP_VECTOR_LAMBDA { return Clip(sum, low, high); });
    }
    tile.Update([&](Floats sum, int r, int64_t column) SP_VECTOR_LAMBDA {
      StoreFloats(sum, target.out + r * target.out_stride + column);
      return sum;
    });
    if (!activation.only_clamps())
      ActivateTile<Rows, Vectors>(activation, target.out, target.out_stride);
    target.out += Rows * target.out_stride;
  }
  shared_prefetcher = prefetcher;
}

template <int Vectors>
void MultiplyRows(const PanelProduct& product, int64_t first, int64_t count, Target target,
                  Prefetcher& prefetcher) {
  static constexpr decltype(&MultiplyTiles<1, 1>) kByRows[kTileRows] = {
      MultiplyTiles<1, Vectors>, MultiplyTiles<2, Vectors>, MultiplyTiles<3, Vectors>,
      MultiplyTiles<4, Vectors>, MultiplyTiles<5, Vectors>, MultiplyTiles<6, Vectors>};
  const auto multiply = [&](int64_t rows, int64_t tiles) {
    if (rows == 0 || tiles == 0) return;
    kByRows[rows - 1](product, first, tiles, target, prefetcher);
    first += rows * tiles;
    target.out += rows * tiles * target.out_stride;
    if (target.addend != nullptr) target.addend += rows * tiles * target.addend_stride;
  };
  // Under 4 rows, too few sums are in flight to keep the multipliers busy. So a short last tile
  // shares the rows of the one before it.
  int64_t rest = count % kTileRows;
  if (count > kTileRows && rest > 0 && rest < 4) rest += kTileRows;
  multiply(kTileRows, (count - rest) / kTileRows);
  if (rest > kTileRows) multiply(rest / 2, 1);
  multiply(rest > kTileRows ? rest - rest / 2 : rest, 1);
}

HWY_INLINE void CopyRows(const float* in, int64_t in_stride, float* out, int64_t out_stride,
                         int64_t rows, int64_t columns) {
  for (; rows > 0; --rows, in += in_stride, out += out_stride) CopyFloats(in, out, columns);
}

template <int Vectors>
void MultiplyColumns(const PanelProduct& product, Prefetcher prefetcher) {
  constexpr int64_t kColumns = Vectors * kLanes;
  const Epilogue& epilogue = product.epilogue;
  const UnaryRow curve = epilogue.activation.curve;
  if (product.columns == kColumns && curve == nullptr) {
    const Target target = {product.out, product.out_stride, epilogue.addend,
                           epilogue.addend_stride};
    return MultiplyRows<Vectors>(product, 0, product.rows, target, prefetcher);
  }
  // A buffer gives room for whole vectors, and one long row for the curve.
  constexpr int64_t kBufferRows = 4 * kTileRows;
  HWY_ALIGN float buffer[kBufferRows * kColumns];
  for (int64_t first = 0; first < product.rows; first += kBufferRows) {
    const int64_t rows = std::min(kBufferRows, product.rows - first);
    Target target = {buffer, kColumns, nullptr, kColumns};
    if (epilogue.addend != nullptr) {
      if (product.columns < kColumns) std::fill_n(buffer, rows * kColumns, 0.0F);
      CopyRows(epilogue.addend + first * epilogue.addend_stride, epilogue.addend_stride, buffer,
               kColumns, rows, product.columns);
      target.addend = buffer;
    }
    MultiplyRows<Vectors>(product, first, rows, target, prefetcher);
    if (curve != nullptr) curve(buffer, buffer, rows * kColumns);
    CopyRows(buffer, kColumns, product.out + first * product.out_stride, product.out_stride, rows,
             product.columns);
  }
}

void MultiplyPanel(const PanelProduct& product) {
  Prefetcher prefetcher = {reinterpret_cast<const char*>(product.panel), 0};
  // One tile goes as fast as memory does anyway, unless it reads a widened copy.
  if (product.next_panel != nullptr && (product.rows > kTileRows || product.next_is_narrow)) {
    const auto tiles = static_cast<uint32_t>((product.rows + kTileRows - 1) / kTileRows);
    const uint32_t bytes = kWidth * sizeof(float) * (product.next_is_narrow ? 1 : 2);
    prefetcher = {reinterpret_cast<const char*>(product.next_panel), (bytes + tiles - 1) / tiles};
  }
  if (product.columns > kLanes) return MultiplyColumns<2>(product, prefetcher);
  MultiplyColumns<1>(product, prefetcher);
}

template <DType Stored>
void WidenRow(const void* in, float* out, int64_t size) {
  int64_t i = 0;
  _Pragma("GCC unroll 4") for (; i + kLanes <= size; i += kLanes) {
    StoreFloats(LoadWidened<Stored>(in, i), out + i);
  }
  if (i < size) Place{i, size - i}.Store(LoadFewWidened<Stored>(in, i, size - i), out);
}

template <DType Stored>
void MultiplyRow(const PanelProduct& product, int64_t panel_stride) {
  constexpr int kVectors = 2 * kRowPanels;
  const int64_t depth = product.run_length;
  Floats row[1][kVectors];
  Floats(&sums)[kVectors] = row[0];
  SP_UNROLL
  for (int v = 0; v < kVectors; ++v) sums[v] = Splat(0);
  for (int64_t k = 0; k < depth; ++k) {
    const Floats left = Splat(product.a.data[k * product.a.depth_stride]);
    SP_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      const float* panel = product.panel + v / 2 * panel_stride;
      sums[v] = hn::MulAdd(left, LoadWidened<Stored>(panel, k * kWidth + v % 2 * kLanes), sums[v]);
    }
  }
  const auto& [alpha, bias, addend, addend_stride, activation] = product.epilogue;
  SP_UNROLL
  for (int v = 0; v < kVectors; ++v) {
    Floats sum = hn::Mul(Splat(alpha), sums[v]);
    if (bias != nullptr) sum = hn::Add(sum, LoadFloats(bias + v * kLanes));
    if (addend != nullptr) sum = hn::Add(sum, LoadFloats(addend + v * kLanes));
    sums[v] = sum;
  }
  RegisterActivation(activation).Apply(row);
  SP_UNROLL
  for (int v = 0; v < kVectors; ++v) StoreFloats(sums[v], product.out + v * kLanes);
  if (activation.curve != nullptr) activation.curve(product.out, product.out, kVectors * kLanes);
}

SimdGemm GemmForTarget() {
  using enum DType;
  return {kWidth,
          MultiplyPanel,
          MultiplyRow<kF32>,
          {WidenRow<kF16>, MultiplyRow<kF16>},
          {WidenRow<kBF16>, MultiplyRow<kBF16>}};
}

}  // namespace
}  // namespace shapeproof::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace shapeproof {

HWY_EXPORT(GemmForTarget);

SimdGemm SelectSimdGemm() { return HWY_DYNAMIC_DISPATCH(GemmForTarget)(); }

}  // namespace shapeproof
#endif
