// Vector kernels between bytes, sums of their products, and reals.
#pragma once

#include <cstdint>

#include "engine/backends/cpu/activation.h"

namespace shapeproof {

// How bytes stand for reals. With its top bit flipped, an i8 orders as a u8 does, so one kernel
// serves both.
struct ByteScale {
  float scale = 1;
  int32_t zero = 0;  // After the flip.
  uint8_t flip = 0;
};

// One number for each column, or with a step of 0 one for all. Null if it is left out.
template <typename T>
struct ByColumn {
  T OrZero(int64_t column) const { return data != nullptr ? *From(column).data : T(); }
  ByColumn From(int64_t column) const { return {data + column * step, step}; }

  const T* data = nullptr;
  int64_t step = 0;
};

// What makes a column's result of its sums: (sum + offset) * (scale * scales / divisor) + bias.
struct ColumnTerms {
  ByColumn<uint8_t> zeros = {};  // The weights' zero points, before the flip.
  ByColumn<int32_t> offsets = {};
  ByColumn<float> scales = {}, bias = {};
  float scale = 1, divisor = 1;
};

// Rows of sums, of weights that were flipped and then had `centre` taken away.
struct PanelSums {
  const int32_t* sums;
  const int32_t* row_sums;  // Null if that left no zero point.
  int64_t rows, first_column, columns, stride;
  uint8_t flip, centre;
};

enum class SumsAs : uint8_t { kIntegers, kReals, kBytes };

// Where results go. Integers take no addend and no activation.
struct SumsOutput {
  void* data;
  SumsAs form;
  const float* addend = nullptr;  // Laid out as `data` is, and perhaps the same memory.
  Activation activation = {};
  ByteScale code = {};  // Results are multiplied by the inverse of its scale.
};

// Lines of results, with room for whole vectors.
struct ResultLines {
  float* data;
  int64_t count, length, stride;
};

struct RealRange {
  float low = 0, high = 0;
};

struct CodedBytes {
  const uint8_t* data;
  ByteScale code;
};

using ByteArithmetic = void (*)(CodedBytes a, CodedBytes b, int64_t size, ByteScale code,
                                uint8_t* out);

struct SimdByteScales {
  // It has 0 in it, and passes over NaN.
  RealRange (*range)(const float* in, int64_t size);
  // As Quantized does to in / scale.
  void (*quantize)(const float* in, int64_t size, ByteScale code, uint8_t* out);
  void (*dequantize)(const uint8_t* in, int64_t size, ByteScale code, float* out);
  // The two above around a sum or a product, in one pass.
  ByteArithmetic add, multiply;
  // `out` is laid out as the sums are. Integers keep their bits in it.
  void (*scale)(const PanelSums& sums, const ColumnTerms& terms, SumsAs form, float* out);
  // Line i goes to the elements from start + i * stride on. It may change the lines.
  void (*write)(ResultLines lines, const SumsOutput& output, int64_t start, int64_t stride);
  // The last two in one pass, for an activation with no curve. Only bytes may be part of a panel.
  void (*finish)(const PanelSums& sums, const ColumnTerms& terms, const SumsOutput& output,
                 int64_t start, int64_t stride);
};

// For the best instruction set that this CPU has.
const SimdByteScales& SelectSimdByteScales();

}  // namespace shapeproof
