// Conversion between real and quantised tensors.

#include "engine/backends/cpu/operators/quantized.h"
#include "engine/backends/portable/element.h"
#include "engine/backends/portable/placement.h"
#include "engine/backends/portable/rounding.h"

namespace shapeproof {
namespace {

// Elements that follow one another, and whose scales do too, or are all one.
struct ScaleRun {
  int64_t begin, end;
  int64_t scale, scale_step;
};

void ForEachRun(const CpuCall& c, absl::FunctionRef<void(const ScaleRun&)> visit) {
  const Shape& shape = c.In(0).shape;
  const int64_t size = ElementCount(shape), block = c.Int("block_size");
  const bool one_scale = ElementCount(c.In(1).shape) == 1;
  const AroundAxis axis =
      one_scale ? AroundAxis{1, 1, size} : AroundAxis::Of(shape, c.Param("axis"));
  const auto run_at = [&](int64_t i) -> ScaleRun {
    const int64_t row = i / axis.inner, place = row % axis.length,
                  next_row = (row + 1) * axis.inner;
    if (one_scale || (block == 0 && axis.inner > 1)) return {i, next_row, place, 0};
    if (block == 0) return {i, i + axis.length - place, place, 1};
    const int64_t blocks = (axis.length - 1) / block + 1;
    const int64_t scale =
        (row / axis.length * blocks + place / block) * axis.inner + i % axis.inner;
    if (axis.inner > 1) return {i, next_row, scale, 1};
    return {i, i + std::min(block - place % block, axis.length - place), scale, 0};
  };
  const auto cover = [&](int64_t begin, int64_t end) {
    while (begin < end) {
      ScaleRun run = run_at(begin);
      begin = run.end = std::min(run.end, end);
      visit(run);
    }
  };
  // Threads must not share a byte.
  if (BitWidth(c.Out(0).dtype) < 8) return cover(0, size);
  c.ForRanges(size, 2, cover);
}

double RoundedTo(DType dtype, double value) {
  alignas(double) char element[sizeof(double)] = {};
  StoreAs(dtype, element, 0, value);
  return LoadAs<double>(dtype, element, 0);
}

absl::Status QuantizeLinear(const CpuCall& c) {
  const DeviceTensor &x = c.In(0), &y = c.Out(0);
  const Reals scales(c.In(1)), zeros(c.In(2));
  DType precision = DTypeFromNumber(c.Int("precision"));
  if (!IsFloat(precision)) {
    precision = x.dtype == c.In(1).dtype && IsFloat(x.dtype) ? x.dtype : DType::kF32;
  }
  const NarrowRounding rounding = {c.Flag("saturate")};
  const bool integer = IsInteger(y.dtype), usual = x.dtype == DType::kF32 && precision == x.dtype;
  const double codes = std::ldexp(1.0, BitWidth(y.dtype));
  const double least = IsSignedInteger(y.dtype) ? -codes / 2 : 0;
  ForEachRun(c, [&](const ScaleRun& run) {
    if (usual && run.scale_step == 0 && (y.dtype == DType::kI8 || y.dtype == DType::kU8)) {
      return SelectSimdByteScales().quantize(Elements<float>(x) + run.begin, run.end - run.begin,
                                             Quantised{y, c.In(2), c.In(1)}.Code(run.scale),
                                             Elements<uint8_t>(y) + run.begin);
    }
    for (int64_t i = run.begin, at = run.scale; i < run.end; ++i, at += run.scale_step) {
      double value = RoundedTo(
          precision, RoundedTo(precision, Reals(x)[i]) / RoundedTo(precision, scales[at]));
      if (integer)
        value = std::fmin(std::fmax(std::rint(value) + zeros.Or(at, 0), least), least + codes - 1);
      if (!integer && zeros) value += zeros[at];
      StoreAs(y.dtype, y.data, i, value, rounding);
    }
  });
  return absl::OkStatus();
}

absl::Status DequantizeLinear(const CpuCall& c) {
  const DeviceTensor &x = c.In(0), &y = c.Out(0);
  const Reals scales(c.In(1)), zeros(c.In(2));
  ForEachRun(c, [&](const ScaleRun& run) {
    if (y.dtype == DType::kF32 && run.scale_step == 0 &&
        (x.dtype == DType::kI8 || x.dtype == DType::kU8)) {
      return SelectSimdByteScales().dequantize(
          Elements<uint8_t>(x) + run.begin, run.end - run.begin,
          Quantised{x, c.In(2), c.In(1)}.Code(run.scale), Elements<float>(y) + run.begin);
    }
    for (int64_t i = run.begin, at = run.scale; i < run.end; ++i, at += run.scale_step) {
      Reals(y).Set(i, (Reals(x)[i] - zeros.Or(at, 0)) * scales[at]);
    }
  });
  return absl::OkStatus();
}

absl::Status DynamicQuantizeLinear(const CpuCall& c) {
  const float* x = Elements<float>(c.In(0));
  const int64_t size = ElementCount(c.In(0).shape);
  const ByteScale code = DynamicScale(c, x, size);
  Reals(c.Out(1)).Set(0, code.scale);
  Reals(c.Out(2)).Set(0, code.zero);
  c.ForRanges(size, 1, [&](int64_t begin, int64_t end) {
    SelectSimdByteScales().quantize(x + begin, end - begin, code,
                                    Elements<uint8_t>(c.Out(0)) + begin);
  });
  return absl::OkStatus();
}

}  // namespace

CpuKernels QuantizeKernels() {
  return {{"QuantizeLinear", QuantizeLinear},
          {"DequantizeLinear", DequantizeLinear},
          {"com.microsoft.QuantizeLinear", QuantizeLinear},
          {"com.microsoft.DequantizeLinear", DequantizeLinear},
          {"DynamicQuantizeLinear", DynamicQuantizeLinear}};
}

}  // namespace shapeproof
