// Products and convolutions of 8-bit integers.

#include <array>
#include <utility>

#include "engine/backends/cpu/cpu_context.h"
#include "engine/backends/cpu/operators/byte_product.h"
#include "engine/backends/portable/matmul.h"
#include "engine/backends/quantized_steps.h"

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

SumsOutput SumsOutputOf(const Quantised& y) {
  const DType dtype = y.values.dtype;
  const SumsAs form = dtype == DType::kI32   ? SumsAs::kIntegers
                      : dtype == DType::kF32 ? SumsAs::kReals
                                             : SumsAs::kBytes;
  return {.data = y.values.data, .form = form, .code = y.Code()};
}

// The QLinear operators have the output's scale in each column's factor, and so round once.
SumsOutput RequantizingOutput(const Quantised& y, ColumnTerms& terms) {
  SumsOutput output = SumsOutputOf(y);
  terms.divisor = std::exchange(output.code.scale, 1.0F);
  return output;
}

// As MatMul. Where `b` is a batch, so are those of its scales and zero points that are by column.
absl::Status MultiplyByteBatches(const CpuCall& c, const DeviceTensor& a, ByteScale code,
                                 const DeviceTensor& b, const ColumnTerms& terms,
                                 const SumsOutput& output) {
  const ProductShape shape = ProductShapeOf(a.shape, b.shape, c.Out(0).shape);
  SP_ASSIGN_OR_RETURN(const PackedBytes weights, PackedWeights(c, ByteMatrices::OfProduct(b)));
  SP_ASSIGN_OR_RETURN(const ByteMultiplier multiplier,
                      ByteMultiplier::Of(c, weights, shape.batches.count, shape.rows));
  const int64_t depth = shape.depth;
  const auto quantize = SelectSimdByteScales().quantize;
  const auto gather = [&](int64_t part, int64_t first, int64_t count, uint8_t* out) {
    const int64_t at = shape.batches.Locate(part)[0] + first * depth;
    if (a.dtype == DType::kF32) return quantize(Elements<float>(a) + at, count * depth, code, out);
    std::copy_n(Elements<uint8_t>(a) + at, count * depth, out);
  };
  const auto locate = [&](int64_t index) {
    const int64_t column = depth > 0 ? shape.batches.Locate(index)[1] / depth : 0;
    ProductPart part = {column / shape.columns, index * shape.rows * shape.columns, terms};
    part.terms.zeros = terms.zeros.From(column);
    part.terms.scales = terms.scales.From(column);
    return part;
  };
  multiplier.Run(c, {gather, locate, code, output, shape.columns});
  return absl::OkStatus();
}

absl::Status IntegerMatMul(const CpuCall& c) {
  const auto [a, b, y] = ByteOperands::Of(c);
  const ByteScale code = a.Code();
  ColumnTerms terms = b.Terms(code.scale);
  // Only QLinearMatMul has scales of other floats.
  if (IsGiven(b.scales) && b.scales.dtype != DType::kF32) {
    const int64_t count = ElementCount(b.scales.shape);
    SP_ASSIGN_OR_RETURN(float* scales, c.Take<float>({count}));
    for (int64_t i = 0; i < count; ++i) scales[i] = static_cast<float>(Reals(b.scales)[i]);
    if (count > 0) terms.scales.data = scales;
  }
  const SumsOutput output = RequantizingOutput(y, terms);
  return MultiplyByteBatches(c, a.values, code, b.values, terms, output);
}

absl::Status QGemm(const CpuCall& c) {
  const DeviceTensor &a = c.In(0), &offsets = c.In(6), &y = c.Out(0);
  const int64_t rows = y.shape[0];
  SP_ASSIGN_OR_RETURN(const PackedBytes weights,
                      PackedWeights(c, ByteMatrices::OfProduct(c.In(3), c.Flag("transB"))));
  SP_ASSIGN_OR_RETURN(const ByteMultiplier multiplier, ByteMultiplier::Of(c, weights, 1, rows));
  const int64_t depth = weights.depth;
  const uint8_t* left = Elements<uint8_t>(a);
  if (c.Flag("transA")) {
    SP_ASSIGN_OR_RETURN(uint8_t * turned, c.Take<uint8_t>({rows, depth}));
    weights.simd->transpose(left, rows, depth, rows, turned, depth);
    left = turned;
  }
  const auto gather = [&](int64_t, int64_t first, int64_t count, uint8_t* out) {
    std::copy_n(left + first * depth, count * depth, out);
  };
  const ByteScale code = Quantised{a, c.In(2), c.In(1)}.Code();
  ColumnTerms terms = Quantised{c.In(3), c.In(5), c.In(4)}.Terms(code.scale * c.Float("alpha"));
  const SumsOutput output = RequantizingOutput({y, c.In(8), c.In(7)}, terms);
  const Strides strides = BroadcastStrides(offsets.shape, 2);
  const bool by_row = strides[0] != 0 && rows > 1;
  if (!by_row) terms.offsets = ColumnsOf<int32_t>(offsets);
  multiplier.Run(c, {gather,
                     [&](int64_t) { return ProductPart{.terms = terms}; },
                     code,
                     output,
                     weights.columns,
                     1,
                     by_row ? Elements<int32_t>(offsets) : nullptr,
                     {strides[0], strides[1]}});
  return absl::OkStatus();
}

// For DynamicQuantizeMatMul and MatMulIntegerToFloat. One scale may be by column. Any other that
// has several elements is applied afterwards, and then so is the bias.
absl::Status MultiplyAndScale(const CpuCall& c, ByteScale code,
                              std::array<const DeviceTensor*, 2> scales, const DeviceTensor& zeros,
                              const DeviceTensor& bias) {
  const DeviceTensor& y = c.Out(0);
  ColumnTerms terms = {.zeros = ColumnsOf<uint8_t>(zeros), .scale = code.scale};
  const std::vector<int64_t>& by_column = c.Params("by_column");
  for (size_t i = 0; i < by_column.size(); ++i) {
    if (ElementCount(scales[i]->shape) == 1) {
      terms.scale *= *Elements<float>(*std::exchange(scales[i], &NoOperand()));
    } else if (by_column[i] != 0 && terms.scales.data == nullptr) {
      terms.scales = ColumnsOf<float>(*std::exchange(scales[i], &NoOperand()));
    }
  }
  const bool has_late = IsGiven(*scales[0]) || IsGiven(*scales[1]);
  if (!has_late) terms.bias = ColumnsOf<float>(bias);
  SP_RETURN_IF_ERROR(
      MultiplyByteBatches(c, c.In(0), code, c.In(1), terms, {y.data, SumsAs::kReals}));
  if (!has_late) return absl::OkStatus();
  const Layout<2> layout = BroadcastLayout(y.shape, scales[0]->shape, scales[1]->shape);
  const int64_t columns = ElementCount(bias.shape);
  c.ForEach(layout.count, 8, [&](int64_t i) {
    const auto at = layout.Locate(i);
    const double scale = Reals(*scales[0]).Or(at[0], 1) * Reals(*scales[1]).Or(at[1], 1);
    Reals(y).Set(i, Reals(y)[i] * scale + Reals(bias).Or(i % columns, 0));
  });
  return absl::OkStatus();
}

absl::Status DynamicQuantizeMatMul(const CpuCall& c) {
  const ByteScale code = DynamicScale(c, Elements<float>(c.In(0)), ElementCount(c.In(0).shape));
  return MultiplyAndScale(c, code, {&c.In(2), &NoOperand()}, c.In(3), c.In(4));
}

absl::Status MatMulIntegerToFloat(const CpuCall& c) {
  const ByteScale code = Quantised{c.In(0), c.In(4), NoOperand()}.Code();
  return MultiplyAndScale(c, code, {&c.In(2), &c.In(3)}, c.In(5), c.In(6));
}

absl::Status IntegerConv(const CpuCall& c) {
  const auto [x, w, y] = ByteOperands::Of(c);
  const ByteScale code = x.Code();
  ColumnTerms terms = w.Terms(code.scale);
  terms.offsets = ColumnsOf<int32_t>(c.In(8));
  const SumsOutput output = RequantizingOutput(y, terms);
  return ConvolveBytes(c, code, w.values, terms, output);
}

// What the two fused steps share.
struct QuantizedStep {
  explicit QuantizedStep(const CpuCall& c)
      : code(Quantised{c.In(0), c.In(fused::kDataZero), c.In(fused::kDataScale)}.Code()),
        terms(Quantised{c.In(1), c.In(fused::kWeightZeros), c.In(fused::kWeightScales)}.Terms(
            code.scale)),
        output(SumsOutputOf({c.Out(0), c.In(fused::kOutputZero), c.In(fused::kOutputScale)})) {
    terms.offsets = ColumnsOf<int32_t>(c.In(fused::kSumOffsets));
    terms.bias = ColumnsOf<float>(c.In(fused::kRealBias));
    output.addend = Elements<float>(c.In(fused::kRealAddend));
    Activation& activation = output.activation;
    activation = {c.Or("low", activation.low), c.Or("high", activation.high)};
    if (const auto* curve = c.Find<int64_t>("curve"))
      activation.curve = c.cpu.rows.find_curve(static_cast<fused::Curve>(*curve));
  }

  ByteScale code;
  ColumnTerms terms;
  SumsOutput output;
};

absl::Status QuantizedMatMul(const CpuCall& c) {
  const DeviceTensor& data = c.In(0);
  const QuantizedStep step(c);
  SP_ASSIGN_OR_RETURN(const PackedBytes weights,
                      PackedWeights(c, ByteMatrices::OfProduct(c.In(1), c.Flag("transB"))));
  SP_ASSIGN_OR_RETURN(const ByteMultiplier multiplier,
                      ByteMultiplier::Of(c, weights, 1, RowsOfAllMatrices(data)));
  if (data.dtype == DType::kF32) {
    multiplier.Run(c, Elements<float>(data), {.terms = step.terms}, step.output);
  } else {
    multiplier.Run(c, Elements<uint8_t>(data), step.code, {.terms = step.terms}, step.output);
  }
  return absl::OkStatus();
}

absl::Status QuantizedConv(const CpuCall& c) {
  const QuantizedStep step(c);
  return ConvolveBytes(c, step.code, c.In(1), step.terms, step.output);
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

std::vector<BytePackingKernel> ByteProductKernels() {
  return {
      {{"MatMulInteger", IntegerMatMul}, false, {1, -1}},
      {{"QLinearMatMul", IntegerMatMul, TakesBytes}, false, {3, -1}},
      {{"com.microsoft.QGemm", QGemm}, false, {3, -1}},
      {{"com.microsoft.DynamicQuantizeMatMul", DynamicQuantizeMatMul, TakesF32}, false, {1, -1}},
      {{"com.microsoft.MatMulIntegerToFloat", MatMulIntegerToFloat, TakesF32}, false, {1, -1}},
      {{"ConvInteger", IntegerConv}, true, {1, -1}},
      {{"QLinearConv", IntegerConv}, true, {3, -1}},
      {{"com.microsoft.QLinearConv", IntegerConv, TakesFilters}, true, {3, -1}},
      {{fused::kQuantizedLinearConv, IntegerConv}, true, {3, -1}},
      {{fused::kQuantizedMatMul, QuantizedMatMul}, false, {1, -1}},
      {{fused::kQuantizedConv, QuantizedConv}, true, {1, -1}},
      QuantizedLstmKernel()};
}

}  // namespace shapeproof
