// Operators on images and matrices. The batch is the first axis, and channels are the last.

#include "ops/shapes/axes.h"
#include "ops/shapes/window.h"
#include "ops/tosa/common.h"

namespace shapeproof::tosa {
namespace {

Term Strides() { return Attr(kInts, "stride"); }
Term Spatial(const Term& image) { return Part(image.shape(), 1, -1); }

Term Image(const Term& input, const Term& sizes, const Term& channels) {
  return Join(Join(List({input.dim(0)}), sizes), List({channels}));
}

void RequireSteps(Rule& rule, int axes, const Term& pad, int least_pad) {
  rule.Require("stride", IsIntList(Strides(), axes, 1))
      .Require("pad", IsIntList(pad, 2 * axes, least_pad))
      .Require("level_stride", EachWithinLevel(Strides(), "a stride", MaxStride()))
      .Require("level_kernel", EachWithinLevel(pad, "a pad", MaxKernel()));
}

// Returns how many windows there are on each axis.
Term Slide(Rule& rule, const Term& input, const Term& spans, int axes) {
  const Term pad = Attr(kInts, "pad"), strides = Strides();
  const auto each_axis = [&](const std::function<Term(const Term&, const Term&)>& demand) {
    return ForAll("d", 0, axes, [&](const Term& d) {
      return demand(d, input.dim(d + 1) + pad[2 * d] + pad[2 * d + 1]);
    });
  };
  rule.Require("window_fits", each_axis([&](const Term& d, const Term& padded) {
                 return Saying(padded >= spans[d],
                               "axis {} is {} with its padding, but the window spans {}",
                               {d + 1, padded, spans[d]});
               }))
      .Require("whole_steps", each_axis([&](const Term& d, const Term& padded) {
                 return Saying((padded - spans[d]) % strides[d] == 0,
                               "on axis {} the window travels {}, which is not a multiple of the "
                               "stride {}",
                               {d + 1, padded - spans[d], strides[d]});
               }),
               "the last window must end where the padded input does");
  return Call("window_counts", WindowCounts, Spatial(input), spans, strides,
              Call("split_pairs", SplitPairs, pad), false);
}

void Pool(Rule& rule, const Term& input) {
  const Term kernel = Attr(kInts, "kernel"), pad = Attr(kInts, "pad");
  RequireTensors(rule, {input});
  rule.Require("rank", HasRank(input, 4))
      .Require("kernel", IsIntList(kernel, 2, 1))
      .Require("level_kernel", EachWithinLevel(kernel, "a side of the kernel", MaxKernel()));
  RequireSteps(rule, 2, pad, 0);
  rule.Require("pad", ForAll("i", 0, 4, [&](const Term& i) {
                 return Saying(pad[i] < kernel[i / 2],
                               "a pad is {}, but must be below the kernel's {}",
                               {pad[i], kernel[i / 2]});
               }));
  GivesResult(rule, Image(input, Slide(rule, input, kernel, 2), input.dim(3)));
}

void MaxPool(Rule& rule) {
  const Term input = Input(0, "input");
  RequireTypes(rule.Takes({input}), {input.dtype(), ResultDType()});
  RequireNanMode(rule);
  Pool(rule, input);
}

void AveragePool(Rule& rule) {
  const Term input = Input(0, "input");
  const Term input_zp = Input(1, "input_zp"), output_zp = Input(2, "output_zp");
  rule.Takes({input, input_zp, output_zp}).Require("attributes", IsGiven(Attr(kInt, "acc_type")));
  RequireTypes(rule, {input.dtype(), DTypeAttr("acc_type"), ResultDType()});
  RequireConstants(rule, {input_zp, output_zp});
  Pool(rule, input);
  RequireZeroPoint(rule, input_zp, input);
  RequireZeroPoint(rule, output_zp, input);
}

// What all convolutions share. The layout of the weight decides the other arguments.
void Weighted(Rule& rule, int axes, const Term& channels_in, const Term& channels_out) {
  const Term input = Input(0, "input"), weight = Input(1, "weight"), bias = Input(2, "bias");
  const Term input_zp = Input(3, "input_zp"), weight_zp = Input(4, "weight_zp");
  rule.Takes({input, weight, bias, input_zp, weight_zp})
      .Accepts({IntAttr("local_bound", 0)})
      .Require("attributes", IsGiven(Attr(kInt, "acc_type")));
  RequireTypes(rule, {input.dtype(), weight.dtype(), DTypeAttr("acc_type"), ResultDType()});
  rule.Require("bias_type", bias.dtype() == ResultDType());
  RequireConstants(rule, {input_zp, weight_zp});
  RequireTensors(rule, {input, weight, bias});
  rule.Require("rank", HasRank(input, axes + 2) && HasRank(weight, axes + 2) && HasRank(bias, 1))
      .Require("channels", Saying(input.dim(-1) == channels_in,
                                  "the input has {} channels, but the weight takes {}",
                                  {input.dim(-1), channels_in}))
      .Require("bias", Saying(bias.dim(0) == channels_out || bias.dim(0) == 1,
                              "the bias has {} entries, but must have {} or 1",
                              {bias.dim(0), channels_out}));
  RequireZeroPoint(rule, input_zp, input);
  RequireZeroPoint(rule, weight_zp, weight);
}

void Convolve(Rule& rule, int axes, bool depthwise) {
  const Term input = Input(0, "input"), weight = Input(1, "weight");
  const Term kernel = depthwise ? Part(weight.shape(), 0, 2) : Spatial(weight);
  const Term channels = depthwise ? weight.dim(2) * weight.dim(3) : weight.dim(0);
  const Term dilation = Attr(kInts, "dilation");
  Weighted(rule, axes, weight.dim(depthwise ? 2 : -1), channels);
  RequireSteps(rule, axes, Attr(kInts, "pad"), 0);
  rule.Require("dilation", IsIntList(dilation, axes, 1))
      .Require("level_kernel",
               EachWithinLevel(Call("multiply_each", MultiplyEach, kernel, dilation),
                               "a side of the kernel times its dilation", MaxKernel()));
  const Term spans = Named("spans", Call("window_spans", WindowSpans, kernel, dilation));
  GivesResult(rule, Image(input, Slide(rule, input, spans, axes), channels));
}

void TransposeConvolve(Rule& rule) {
  const Term input = Input(0, "input"), weight = Input(1, "weight");
  const Term kernel = Spatial(weight), pad = Attr(kInts, "out_pad");
  const Term cut = Call("scale_each", ScaleEach, Call("split_pairs", SplitPairs, pad), -1, 0);
  const Term sizes = Named("sizes", Call("transposed_sizes", TransposedSizes, Spatial(input),
                                         kernel, Strides(), cut, List({0, 0})));
  Weighted(rule, 2, weight.dim(3), weight.dim(0));
  RequireSteps(rule, 2, pad, INT32_MIN);
  rule.Require("level_kernel", EachWithinLevel(kernel, "a side of the kernel", MaxKernel()))
      .Require("pad", ForAll("i", 0, 4,
                             [&](const Term& i) {
                               return Saying(pad[i] > -kernel[i / 2],
                                             "a pad is {}, but must be above {}",
                                             {pad[i], -kernel[i / 2]});
                             }))
      .Require("not_empty", onnx::NoneBelow(sizes, 1));
  GivesResult(rule, Image(input, sizes, weight.dim(0)));
}

void MatMul(Rule& rule) {
  const Term a = Input(0, "a"), b = Input(1, "b"), a_zp = Input(2, "a_zp"), b_zp = Input(3, "b_zp");
  RequireTypes(rule.Takes({a, b, a_zp, b_zp}), {a.dtype(), b.dtype(), ResultDType()});
  RequireConstants(rule, {a_zp, b_zp});
  RequireTensors(rule, {a, b});
  rule.Require("rank", HasRank(a, 3) && HasRank(b, 3))
      .Require("batch", b.dim(0) == a.dim(0))
      .Require("inner", b.dim(1) == a.dim(2));
  RequireZeroPoint(rule, a_zp, a);
  RequireZeroPoint(rule, b_zp, b);
  GivesResult(rule, Replace(a.shape(), 2, b.dim(2)));
}

void Fourier(Rule& rule, bool is_real) {
  const Term real = Input(0, "input_real"), imaginary = Input(1, "input_imag");
  const Term sides = Part(real.shape(), 1, 3);
  if (is_real) {
    RequireTypes(rule.Takes({real}), {real.dtype(), ResultDType()});
  } else {
    RequireTypes(rule.Takes({real, imaginary}), {real.dtype(), imaginary.dtype(), ResultDType()});
    rule.Require("attributes", IsGiven(Attr(kInt, "inverse")))
        .Require("same_shape", HasShape(imaginary, real.shape()));
  }
  RequireTensors(rule, {real});
  const Term shape = is_real ? Replace(real.shape(), 2, real.dim(2) / 2 + 1) : real.shape();
  rule.Accepts({IntAttr("local_bound", 0)})
      .Require("results", OutputCount() == 2)
      .Require("rank", HasRank(real, 3))
      .Require("level_kernel", EachWithinLevel(sides, "a side of the input", MaxKernel()))
      .Require("power_of_two",
               ForEach(sides,
                       [](const Term& side) {
                         return Saying(Call("is_power_of_two", IsPowerOfTwo, side),
                                       "a side of the input is {}, but must be a power of two",
                                       {side});
                       }))
      .Gives(Output(0, "output_real"), real.dtype(), shape)
      .Gives(Output(1, "output_imag"), real.dtype(), shape);
}

void Resize(Rule& rule) {
  constexpr int kMaxSide = 16383;
  const Term input = Input(0, "input"), scale = Input(1, "scale");
  const Term offset = Input(2, "offset"), border = Input(3, "border"), mode = Attr(kString, "mode");
  const Term spans = Named("spans", Call("resize_spans", ResizeSpans, Spatial(input),
                                         scale.elements(), offset.elements(), border.elements()));
  const auto up = [&](const Term& d) { return scale.elements()[2 * d]; };
  const auto down = [&](const Term& d) { return scale.elements()[2 * d + 1]; };
  const auto size = [&](const Term& d) { return spans[d] / down(d) + 1; };
  const auto within = [](const Term& value, const char* what, const Term& low, const Term& high) {
    return Saying(low <= value && value <= high, "{} is {}, but must lie in {}..{}",
                  {what, value, low, high});
  };
  const auto on_both_axes = [&](const char* id, const Body& demand) {
    rule.Require(id, ForAll("d", 0, 2, demand));
  };
  RequireTypes(rule.Takes({input, scale, offset, border}), {input.dtype(), ResultDType()});
  const Term widens = ResultDType() != input.dtype();
  rule.Require("mode", IsGiven(mode) && OneOf(mode, {"NEAREST_NEIGHBOR", "BILINEAR"}))
      .Require("mode_type",
               If(OneOf(input.dtype(), DType::kI8 | DType::kI16),
                  Saying(mode == If(widens, "BILINEAR", "NEAREST_NEIGHBOR"),
                         "{} does not take {} to {}: of integers, BILINEAR alone widens",
                         {mode, input.dtype(), ResultDType()})));
  RequireConstants(rule, {scale, offset, border});
  RequireTensors(rule, {input});
  rule.Require("rank", HasRank(input, 4))
      .Require("lists", IsShapeOfLength(scale, 4) && IsShapeOfLength(offset, 2) &&
                            IsShapeOfLength(border, 2));
  on_both_axes("scale", [&](const Term& d) {
    return within(up(d), "a numerator of the scale", 1, 2048) &&
           within(down(d), "a denominator of the scale", 1, 16 * up(d) - 1);
  });
  on_both_axes("level_scale", [&](const Term& d) {
    return WithinLevel(up(d) / down(d), "the scale", MaxScale());
  });
  on_both_axes("offset", [&](const Term& d) {
    return within(offset.elements()[d], "an offset", -up(d), 16 * up(d) - 1);
  });
  on_both_axes("border", [&](const Term& d) {
    return within(border.elements()[d], "a border", -16 * up(d), up(d) - 1);
  });
  on_both_axes("whole_steps", [&](const Term& d) {
    return Saying(spans[d] % down(d) == 0,
                  "axis {} spans {} once scaled, which is not a multiple of the denominator {}",
                  {d + 1, spans[d], down(d)});
  });
  on_both_axes("sides", [&](const Term& d) {
    return within(input.dim(d + 1), "a side of the input", 1, kMaxSide) &&
           within(size(d), "a side of the result", 1, kMaxSide);
  });
  GivesResult(rule, Image(input, List({size(0), size(1)}), input.dim(3)));
}

}  // namespace

void AddWindows(Registry& registry) {
  Add(registry, "avg_pool2d", AveragePool);
  Add(registry, "conv2d", [](Rule& rule) { Convolve(rule, 2, false); });
  Add(registry, "conv3d", [](Rule& rule) { Convolve(rule, 3, false); });
  Add(registry, "depthwise_conv2d", [](Rule& rule) { Convolve(rule, 2, true); });
  Add(registry, "fft2d", [](Rule& rule) { Fourier(rule, false); });
  Add(registry, "matmul", MatMul);
  Add(registry, "max_pool2d", MaxPool);
  Add(registry, "resize", Resize);
  Add(registry, "rfft2d", [](Rule& rule) { Fourier(rule, true); });
  Add(registry, "transpose_conv2d", TransposeConvolve);
}

}  // namespace shapeproof::tosa
