// Products and convolutions of 8-bit integers.

#include <array>

#include "engine/backends/cpu/operators/byte_product.h"

namespace shapeproof {
namespace {

struct ByteOperands {
  Quantised a, b, y;

  static ByteOperands Of(const CpuCall& c) {
    const DeviceTensor& none = NoOperand();
    if (c.call.inputs.size() <= 4) {
      return {{c.In(0), c.In(2), none}, {c.In(1), c.In(3), none}, {c.Out(0), none, none}};
    }
    return {{c.In(0), c.In(2), c.In(1)}, {c.In(3), c.In(5), c.In(4)}, {c.Out(0), c.In(7), c.In(6)}};
  }
};

int64_t RowsOfAllMatrices(const DeviceTensor& a) {
  return DimProduct(a.shape, 0, a.shape.size() - 1);
}

absl::Status IntegerMatMul(const CpuCall& c) {
  const auto [a, b, y] = ByteOperands::Of(c);
  const ProductShape shape = ProductShapeOf(a.values.shape, b.values.shape, y.values.shape);
  SP_ASSIGN_OR_RETURN(const LeftRows left,
                      LeftRows::Of(c, a, RowsOfAllMatrices(a.values), shape.depth));
  return Multiply(c, {shape, left, b, y, static_cast<const int8_t*>(c.packed)});
}

absl::Status QGemm(const CpuCall& c) {
  const DeviceTensor &a = c.In(0), &offsets = c.In(6), &y = c.Out(0);
  const Quantised b = {c.In(3), c.In(5), c.In(4)};
  const int64_t rows = y.shape[0], width = y.shape[1], depth = a.shape[c.Flag("transA") ? 0 : 1];
  DeviceTensor upright = {a.dtype, {}, a.data};
  if (c.Flag("transA")) {
    SP_ASSIGN_OR_RETURN(int8_t * turned, c.Take<int8_t>({rows, depth}));
    MakeColumns(Elements<uint8_t>(a), 0, depth, rows, rows, turned);
    upright.data = turned;
  }
  SP_ASSIGN_OR_RETURN(LeftRows left, LeftRows::Of(c, {upright, c.In(2), c.In(1)}, rows, depth));
  left.scale *= c.Float("alpha");
  ByteProduct product = {
      ByteProduct::OfMatrices(rows, width, depth), left, b, {y, c.In(8), c.In(7)}};
  const Strides strides = BroadcastStrides(offsets.shape, 2);
  product.shape.c = {strides[0], strides[1]};
  product.offsets = Elements<int32_t>(offsets);
  if (c.Flag("transB") && b.Shift() == 0) {
    product.columns = Elements<int8_t>(b.values);
  } else if (c.Flag("transB")) {
    SP_ASSIGN_OR_RETURN(int8_t * columns, c.Take<int8_t>({width, depth}));
    MakeColumns(Elements<uint8_t>(b.values), b.Shift(), 1, 0, width * depth, columns);
    product.columns = columns;
  }
  return Multiply(c, product);
}

// For DynamicQuantizeMatMul and MatMulIntegerToFloat. A scale that is not by column is applied
// afterwards, and then so is the bias.
absl::Status MultiplyAndScale(const CpuCall& c, const LeftRows& left,
                              const std::array<const DeviceTensor*, 2>& scales,
                              const DeviceTensor& zeros, const DeviceTensor& bias) {
  const DeviceTensor &y = c.Out(0), &none = NoOperand();
  const std::vector<int64_t>& by_column = c.Params("by_column");
  const auto is_late = [&](size_t i) { return i < by_column.size() && by_column[i] == 0; };
  const bool has_late = is_late(0) || is_late(1);
  const ByteProduct product = {.shape = ProductShapeOf(c.In(0).shape, c.In(1).shape, y.shape),
                               .a = left,
                               .b = {c.In(1), zeros, is_late(0) ? none : *scales[0]},
                               .y = {y, none, none},
                               .columns = static_cast<const int8_t*>(c.packed),
                               .more_scales = is_late(1) ? &none : scales[1],
                               .bias = has_late ? nullptr : Elements<float>(bias)};
  SP_RETURN_IF_ERROR(Multiply(c, product));
  if (!has_late) return absl::OkStatus();
  const DeviceTensor &first = is_late(0) ? *scales[0] : none,
                     &second = is_late(1) ? *scales[1] : none;
  const Layout<2> layout = BroadcastLayout(y.shape, first.shape, second.shape);
  c.ForEach(layout.count, 8, [&](int64_t i) {
    const auto at = layout.Locate(i);
    const double scale = Reals(first).Or(at[0], 1) * Reals(second).Or(at[1], 1);
    Reals(y).Set(i, Reals(y)[i] * scale + Reals(bias).Or(i % product.shape.columns, 0));
  });
  return absl::OkStatus();
}

absl::Status DynamicQuantizeMatMul(const CpuCall& c) {
  const DeviceTensor& a = c.In(0);
  SP_ASSIGN_OR_RETURN(LeftRows left, LeftRows::Take(c, RowsOfAllMatrices(a), a.shape.back()));
  left.Quantize(c, Elements<float>(a), RowsOfAllMatrices(a));
  return MultiplyAndScale(c, left, {&c.In(2), &NoOperand()}, c.In(3), c.In(4));
}

absl::Status MatMulIntegerToFloat(const CpuCall& c) {
  const DeviceTensor& a = c.In(0);
  SP_ASSIGN_OR_RETURN(const LeftRows left, LeftRows::Of(c, {a, c.In(4), NoOperand()},
                                                        RowsOfAllMatrices(a), a.shape.back()));
  return MultiplyAndScale(c, left, {&c.In(2), &c.In(3)}, c.In(5), c.In(6));
}

// The weights are the left operand, and each output position is a column.
absl::Status IntegerConv(const CpuCall& c) {
  const bool channels_last = c.Flag("channels_last");
  SP_ASSIGN_OR_RETURN(const Window window, WindowOf(c.call, channels_last));
  const ByteOperands operands = ByteOperands::Of(c);
  const Quantised &x = operands.a, &w = operands.b, &y = operands.y;
  const ImageSteps from = ImageSteps::Of(window.in_channels, window.in, channels_last);
  const ImageSteps to = ImageSteps::Of(window.out_channels, window.out, channels_last);
  const int64_t ins = window.in_channels / window.groups,
                outs = window.out_channels / window.groups;
  const int64_t taps = Volume(window.kernel), depth = ins * taps;
  const int64_t points = Volume(window.out), bands = CeilDiv(points, kTaskColumns);
  SP_ASSIGN_OR_RETURN(const LeftRows left, LeftRows::Of(c, w, window.out_channels, depth));
  SP_ASSIGN_OR_RETURN(float* factors, c.Take<float>({window.out_channels}));
  for (int64_t i = 0; i < window.out_channels; ++i)
    factors[i] = x.Scale(0) * w.Scale(i) / y.Scale(0);
  const int32_t shift = x.Shift(), zero = x.Zero(0) - shift, y_zero = y.Zero(0);
  const auto* bias = Elements<int32_t>(c.In(8));
  const auto write = [&](int64_t start, const int32_t* line, int64_t count, float factor) {
    const auto same = [factor](int64_t /*i*/) { return factor; };
    if (!channels_last) return WriteSums(y.values, y_zero, start, line, count, same);
    uint8_t bytes[kTaskColumns];
    WriteSums({y.values.dtype, {}, bytes}, y_zero, 0, line, count, same);
    for (int64_t i = 0; i < count; ++i)
      Elements<uint8_t>(y.values)[start + i * to.point] = bytes[i];
  };
  const auto convolve = [&](int64_t item, int8_t* columns) {
    const int64_t batch = item / bands / window.groups, group = item / bands % window.groups;
    const int64_t first = item % bands * kTaskColumns,
                  count = std::min(kTaskColumns, points - first);
    const uint8_t* image = Elements<uint8_t>(x.values) + from.Start(batch, group * ins);
    std::fill_n(columns, count * depth, static_cast<int8_t>(zero));
    for (int64_t i = 0; i < count && depth > 0; ++i) {
      window.ForEachTap<false>(
          first + i, [=, column = columns + i * depth](int64_t tap, int64_t source) {
            const uint8_t* point = image + source * from.point;
            for (int64_t k = 0; k < ins; ++k) {
              column[k * taps + tap] = static_cast<int8_t>(point[k * from.channel] ^ shift);
            }
          });
    }
    int32_t sums[kTaskRows * kTaskColumns];
    for (int64_t top = 0; top < outs; top += kTaskRows) {
      const int64_t height = std::min(kTaskRows, outs - top), channel = group * outs + top;
      Compute(IntegerDots{left.rows + channel * depth, columns, sums, height, count, depth, depth,
                          kTaskColumns});
      for (int64_t row = 0; row < height; ++row) {
        int32_t* line = sums + row * kTaskColumns;
        const int32_t added = WrappingSub(bias != nullptr ? bias[channel + row] : 0,
                                          WrappingMul(zero, left.sums[channel + row]));
        for (int64_t i = 0; i < count; ++i) line[i] = WrappingAdd(line[i], added);
        write(to.Start(batch, channel + row) + first * to.point, line, count,
              factors[channel + row]);
      }
    }
  };
  return c.ForEachWith<int8_t>(kTaskColumns * depth, window.batch * window.groups * bands,
                               (outs / 8 + 2) * depth * kTaskColumns, convolve);
}

absl::Status TakesBytes(const KernelRequest& request) {
  for (const size_t input : {0, 3, 7}) {
    const DType dtype = InputDType(request, input);
    if (dtype != DType::kI8 && dtype != DType::kU8) return NoKernelError(request);
  }
  return absl::OkStatus();
}

absl::Status TakesFilters(const KernelRequest& request) { return CheckWindowAxes(request, 3); }

}  // namespace

CpuKernels IntegerProductKernels() {
  return {{"MatMulInteger", IntegerMatMul, TakesReals, nullptr, PackColumns, 1},
          {"QLinearMatMul", IntegerMatMul, TakesBytes, nullptr, PackColumns, 3},
          {"com.microsoft.QGemm", QGemm},
          {"com.microsoft.DynamicQuantizeMatMul", DynamicQuantizeMatMul, TakesF32, nullptr,
           PackColumns, 1},
          {"com.microsoft.MatMulIntegerToFloat", MatMulIntegerToFloat, TakesF32, nullptr,
           PackColumns, 1},
          {"ConvInteger", IntegerConv},
          {"QLinearConv", IntegerConv},
          {"com.microsoft.QLinearConv", IntegerConv, TakesFilters}};
}

}  // namespace shapeproof
