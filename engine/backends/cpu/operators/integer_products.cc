// Products and convolutions of 8-bit integers.
//
// The left operand becomes 16-bit rows without its zero point. The right one becomes columns of
// signed bytes, and its zero point is taken out of the sums afterwards.

#include "engine/backends/cpu/memory.h"
#include "engine/backends/cpu/operators/cpu_kernel.h"
#include "engine/backends/cpu/operators/simd_dots.h"
#include "engine/backends/portable/matmul.h"
#include "engine/backends/portable/rounding.h"
#include "engine/backends/portable/window.h"

namespace shapeproof {
namespace {

using IntegerDots = RowDots<int16_t, int8_t, int32_t>;

// An operand with its zero point and scale, which may be left out, and are one for all or one each.
struct Quantised {
  const DeviceTensor &values, &zeros, &scales;

  static double Pick(const DeviceTensor& tensor, int64_t i) {
    return IsGiven(tensor) ? Reals(tensor)[i % ElementCount(tensor.shape)] : 0;
  }
  double Scale(int64_t i) const { return Pick(scales, i); }
  int32_t Zero(int64_t i) const { return static_cast<int32_t>(Pick(zeros, i)); }
  // What to subtract from an element to make it a signed byte.
  int32_t Shift() const { return values.dtype == DType::kU8 ? 128 : 0; }
};

struct Operands {
  Quantised a, b, y;

  static Operands Of(const CpuCall& c) {
    const DeviceTensor& none = c.In(c.call.inputs.size());
    if (c.call.inputs.size() <= 4) {
      return {{c.In(0), c.In(2), none}, {c.In(1), c.In(3), none}, {c.Out(0), none, none}};
    }
    return {{c.In(0), c.In(2), c.In(1)}, {c.In(3), c.In(5), c.In(4)}, {c.Out(0), c.In(7), c.In(6)}};
  }
};

// Writes output elements from `first` on. Element i's sum is worth `factor(i)` of the output's
// steps.
template <typename Factor>
void WriteSums(const Quantised& y, int32_t zero_point, int64_t first, const int32_t* sums,
               int64_t count, const Factor& factor) {
  const auto zero = static_cast<float>(zero_point);
  const auto write = [&]<typename Byte>(Byte* out) {
    for (int64_t i = 0; i < count; ++i)
      out[i] = Quantized<Byte>(static_cast<float>(sums[i]) * factor(i), zero);
  };
  if (y.values.dtype == DType::kI8) return write(Elements<int8_t>(y.values) + first);
  if (y.values.dtype == DType::kU8) return write(Elements<uint8_t>(y.values) + first);
  std::copy_n(sums, count, Elements<int32_t>(y.values) + first);
}

struct LeftRows {
  const int16_t* rows;
  const int32_t* sums;
};

absl::StatusOr<LeftRows> MakeLeft(const CpuCall& c, const Quantised& a, int64_t count,
                                  int64_t depth) {
  SP_ASSIGN_OR_RETURN(int16_t * rows, c.Take<int16_t>({count, depth}));
  SP_ASSIGN_OR_RETURN(int32_t * sums, c.Take<int32_t>({count}));
  c.ForEach(count, depth, [&](int64_t row) {
    const int flip = 128 - a.Shift(), zero = a.Zero(row) + flip;
    const uint8_t* in = Elements<uint8_t>(a.values) + row * depth;
    int16_t* out = rows + row * depth;
    uint32_t sum = 0;
    for (int64_t k = 0, size = depth; k < size; ++k)
      sum += out[k] = static_cast<int16_t>((in[k] ^ flip) - zero);
    sums[row] = static_cast<int32_t>(sum);
  });
  return LeftRows{rows, sums};
}

void MakeColumns(const uint8_t* matrix, int shift, int64_t depth, int64_t stride, int64_t count,
                 int8_t* columns) {
  for (int64_t k = 0; k < depth; ++k) {
    for (int64_t i = 0; i < count; ++i) {
      columns[i * depth + k] = static_cast<int8_t>(matrix[k * stride + i] ^ shift);
    }
  }
}

absl::StatusOr<std::shared_ptr<void>> PackColumns(const Tensor& matrix) {
  SP_ASSIGN_OR_RETURN(std::shared_ptr<void> packed, AllocateAligned(matrix.bytes()));
  const int64_t depth = matrix.shape[0], width = matrix.shape[1];
  for (int64_t left = 0; left < width && depth > 0; left += kDotColumns) {
    MakeColumns(matrix.as<uint8_t>() + left, matrix.dtype == DType::kU8 ? 128 : 0, depth, width,
                std::min(kDotColumns, width - left),
                static_cast<int8_t*>(packed.get()) + left * depth);
  }
  return packed;
}

// A task is this many columns, and sums this many rows at a time.
constexpr int64_t kColumns = 4 * kDotColumns, kRows = 24;

absl::Status IntegerMatMul(const CpuCall& c) {
  const Operands operands = Operands::Of(c);
  const Quantised &a = operands.a, &b = operands.b, &y = operands.y;
  const ProductShape shape = ProductShapeOf(a.values.shape, b.values.shape, y.values.shape);
  const int64_t depth = shape.depth, width = shape.columns, bands = CeilDiv(width, kColumns);
  const Shape& a_shape = a.values.shape;
  SP_ASSIGN_OR_RETURN(const LeftRows left,
                      MakeLeft(c, a, DimProduct(a_shape, 0, a_shape.size() - 1), depth));
  const auto multiply = [&](int64_t item, int8_t* made) {
    const int64_t batch = item / bands, first = item % bands * kColumns;
    const int64_t count = std::min(kColumns, width - first);
    const auto at = shape.batches.Locate(batch);
    const int8_t* columns =
        c.packed != nullptr ? static_cast<const int8_t*>(c.packed) + first * depth : made;
    if (c.packed == nullptr) {
      MakeColumns(Elements<uint8_t>(b.values) + at[1] + first, b.Shift(), depth, width, count,
                  made);
    }
    const int64_t first_row = depth > 0 ? at[0] / depth : 0,
                  column = (depth > 0 ? at[1] / depth : 0) + first;
    const auto a_scale = static_cast<float>(a.Scale(0)), y_scale = static_cast<float>(y.Scale(0));
    int32_t zeros[kColumns], sums[kRows * kColumns];
    float factors[kColumns];
    for (int64_t i = 0; i < count; ++i) {
      zeros[i] = b.Zero(column + i) - b.Shift();
      factors[i] = a_scale * static_cast<float>(b.Scale(column + i)) / y_scale;
    }
    const int32_t y_zero = y.Zero(0);
    for (int64_t top = 0; top < shape.rows; top += kRows) {
      const int64_t height = std::min(kRows, shape.rows - top);
      Compute(IntegerDots{left.rows + (first_row + top) * depth, columns, sums, height, count,
                          depth, depth, kColumns});
      for (int64_t row = 0; row < height; ++row) {
        int32_t* line = sums + row * kColumns;
        const int32_t total = left.sums[first_row + top + row];
        for (int64_t i = 0; i < count; ++i)
          line[i] = WrappingSub(line[i], WrappingMul(zeros[i], total));
        WriteSums(y, y_zero, (batch * shape.rows + top + row) * width + first, line, count,
                  [&](int64_t i) { return factors[i]; });
      }
    }
  };
  return c.ForEachWith<int8_t>(c.packed != nullptr ? 0 : kColumns * depth,
                               shape.batches.count * bands, shape.rows * depth * kColumns / 8,
                               multiply);
}

// The weights are the left operand, and each output position is a column.
absl::Status IntegerConv(const CpuCall& c) {
  SP_ASSIGN_OR_RETURN(const Window window, WindowOf(c.call));
  const Operands operands = Operands::Of(c);
  const Quantised &x = operands.a, &w = operands.b, &y = operands.y;
  const int64_t ins = window.in_channels / window.groups,
                outs = window.out_channels / window.groups;
  const int64_t taps = Volume(window.kernel), depth = ins * taps;
  const int64_t points = Volume(window.out), plane = Volume(window.in),
                bands = CeilDiv(points, kColumns);
  SP_ASSIGN_OR_RETURN(const LeftRows left, MakeLeft(c, w, window.out_channels, depth));
  SP_ASSIGN_OR_RETURN(float* factors, c.Take<float>({window.out_channels}));
  for (int64_t i = 0; i < window.out_channels; ++i) {
    factors[i] = static_cast<float>(x.Scale(0)) * static_cast<float>(w.Scale(i)) /
                 static_cast<float>(y.Scale(0));
  }
  const int32_t shift = x.Shift(), zero = x.Zero(0) - shift, y_zero = y.Zero(0);
  const auto* bias = Elements<int32_t>(c.In(8));
  const auto convolve = [&](int64_t item, int8_t* columns) {
    const int64_t batch = item / bands, first = item % bands * kColumns;
    const int64_t count = std::min(kColumns, points - first);
    const uint8_t* image = Elements<uint8_t>(x.values) + batch * ins * plane;
    std::fill_n(columns, count * depth, static_cast<int8_t>(zero));
    for (int64_t i = 0; i < count && depth > 0; ++i) {
      window.ForEachTap<false>(
          first + i, [=, to = columns + i * depth](int64_t tap, int64_t source) {
            for (int64_t k = 0; k < ins; ++k) {
              to[k * taps + tap] = static_cast<int8_t>(image[k * plane + source] ^ shift);
            }
          });
    }
    int32_t sums[kRows * kColumns];
    for (int64_t top = 0; top < outs; top += kRows) {
      const int64_t height = std::min(kRows, outs - top),
                    channel = batch % window.groups * outs + top;
      Compute(IntegerDots{left.rows + channel * depth, columns, sums, height, count, depth, depth,
                          kColumns});
      for (int64_t row = 0; row < height; ++row) {
        int32_t* line = sums + row * kColumns;
        const int32_t added = WrappingSub(bias != nullptr ? bias[channel + row] : 0,
                                          WrappingMul(zero, left.sums[channel + row]));
        for (int64_t i = 0; i < count; ++i) line[i] = WrappingAdd(line[i], added);
        WriteSums(y, y_zero, (batch * outs + top + row) * points + first, line, count,
                  [factor = factors[channel + row]](int64_t /*i*/) { return factor; });
      }
    }
  };
  return c.ForEachWith<int8_t>(kColumns * depth, window.batch * window.groups * bands,
                               (outs / 8 + 2) * depth * kColumns, convolve);
}

absl::Status TakesBytes(const KernelRequest& request) {
  for (const size_t input : {0, 3, 7}) {
    const DType dtype = InputDType(request, input);
    if (dtype != DType::kI8 && dtype != DType::kU8) return NoKernelError(request);
  }
  return absl::OkStatus();
}

}  // namespace

CpuKernels IntegerProductKernels() {
  return {{"MatMulInteger", IntegerMatMul, TakesReals, nullptr, PackColumns, 1},
          {"QLinearMatMul", IntegerMatMul, TakesBytes, nullptr, PackColumns, 3},
          {"ConvInteger", IntegerConv},
          {"QLinearConv", IntegerConv}};
}

}  // namespace shapeproof
