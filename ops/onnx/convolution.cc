// Convolution and pooling.

#include "ops/onnx/common.h"
#include "ops/onnx/families.h"
#include "ops/shapes/window.h"

namespace shapeproof::onnx {
namespace {

Term AllAtLeast(const Term& list, int least) {
  return ForEach(list, [&](const Term& item) { return item >= least; });
}

// The attributes that all sliding windows share.
struct Window {
  Window(const Term& kernel_sizes, bool dilated)
      : kernel(kernel_sizes),
        dilations(dilated ? Attr(kInts, "dilations", Repeat(1, count)) : Repeat(1, count)) {}

  void Require(Rule& rule) const {
    rule.Require("kernel", kernel.size() == count && AllAtLeast(kernel, 1))
        .Require("strides", strides.size() == count && AllAtLeast(strides, 1))
        .Require("dilations", dilations.size() == count && AllAtLeast(dilations, 1))
        .Require("auto_pad", OneOf(auto_pad, {"NOTSET", "", "VALID", "SAME_UPPER", "SAME_LOWER"}))
        .Require("pads", written_pads.size() == 2 * count && AllAtLeast(written_pads, 0))
        .Param("kernel", kernel)
        .Param("strides", strides)
        .Param("dilations", dilations);
  }

  // Returns the output's spatial dims.
  Term Slide(Rule& rule, const Term& ceil) const {
    const Term pads =
        Named("pads", If(same, Call("same_pads", SamePads, sizes, spans, strides, upper), fixed));
    const Term counts =
        Named("windows", Call("window_counts", WindowCounts, sizes, spans, strides, pads, ceil));
    rule.Require("window_fits",
                 ForAll("d", 0, count,
                        [&](const Term& d) {
                          return Saying(counts[d] >= 1,
                                        "axis {} is {} with its padding, and the window spans {}",
                                        {d + 2, sizes[d] + pads[d] + pads[d + count], spans[d]});
                        }))
        .Param("pads_begin", Part(pads, 0, count));
    return counts;
  }

  Term x = Input(0, "X");
  Term sizes = Named("sizes", From(x.shape(), 2));
  Term count = sizes.size();
  Term kernel;
  Term dilations;
  Term strides = Attr(kInts, "strides", Repeat(1, count));
  Term spans = Named("spans", Call("window_spans", WindowSpans, kernel, dilations));
  Term auto_pad = Attr(kString, "auto_pad", "NOTSET");
  Term upper = auto_pad == "SAME_UPPER";
  Term same = upper || auto_pad == "SAME_LOWER";
  Term written_pads = Attr(kInts, "pads", Repeat(0, 2 * count));
  Term fixed = If(auto_pad == "VALID", Repeat(0, 2 * count), written_pads);
};

// Both convolutions. `input_channels` and `output_channels` are what the weights have.
Window Convolution(Rule& rule, int opset, const Term& input_channels, const Term& output_channels) {
  const Term x = Input(0, "X"), w = Input(1, "W"), bias = Input(2, "B");
  const Term group = IntAttr("group", 1), kernel = Named("kernel", From(w.shape(), 2));
  Window window(kernel, true);
  rule.Takes({x, w, bias}, 2)
      .Require("type", IsType(x, Floats(opset, 22)))
      .Require("same_type", SameType(w, x))
      .Require("rank", x.rank() >= 3 && w.rank() == x.rank())
      .Require("group", group >= 1 && w.dim(0) % group == 0)
      .Require("channels", Saying(x.dim(1) == input_channels,
                                  "the input has {} channels and the weights take {}",
                                  {x.dim(1), input_channels}))
      .Require("bias",
               If(bias.present(), SameType(bias, x) && HasShape(bias, List({output_channels}))))
      .Require("kernel_shape", Attr(kInts, "kernel_shape", kernel) == kernel)
      .Require(
          "one_padding",
          !window.written_pads.present() || window.auto_pad == "NOTSET" || window.auto_pad == "",
          "pads and auto_pad cannot both be given")
      .Param("group", group);
  window.Require(rule);
  return window;
}

void Conv(Rule& rule, int opset) {
  const Term x = Input(0, "X"), w = Input(1, "W");
  const Window window = Convolution(rule, opset, w.dim(1) * IntAttr("group", 1), w.dim(0));
  const Term windows = window.Slide(rule, false);
  rule.Gives(Output(0, "Y"), x.dtype(), Join(List({x.dim(0), w.dim(0)}), windows));
}

void ConvTranspose(Rule& rule, int opset) {
  const Term x = Input(0, "X"), w = Input(1, "W"), channels = w.dim(1) * IntAttr("group", 1);
  const Window window = Convolution(rule, opset, w.dim(0), channels);
  const Term count = window.count, written = Attr(kInts, "output_shape");
  const Term extra = Attr(kInts, "output_padding", Repeat(0, count));
  const auto sizes_with = [&](const Term& pads) {
    return Call("transposed_sizes", TransposedSizes, window.sizes, window.spans, window.strides,
                pads, extra);
  };
  const Term wanted = If(written.present(), From(written, -count),
                         Call("multiply_each", MultiplyEach, window.sizes, window.strides));
  const Term pads = Named("pads", If(written.present() || window.same,
                                     Call("pads_to_reach", PadsToReach,
                                          sizes_with(Repeat(0, 2 * count)), wanted, window.upper),
                                     window.fixed));
  const Term sizes = Named("output_sizes", If(written.present(), wanted, sizes_with(pads)));
  const Term extra_is_small = ForAll("d", 0, count, [&](const Term& d) {
    return extra[d] < window.strides[d] || extra[d] < window.dilations[d];
  });
  rule.Require("output_padding", extra.size() == count && AllAtLeast(extra, 0) && extra_is_small)
      .Require("output_shape_length",
               If(written.present(), written.size() == count || written.size() == x.rank()))
      .Require("nonempty", AllAtLeast(window.sizes, 1) && AllAtLeast(sizes, 1))
      .Gives(Output(0, "Y"), x.dtype(), Join(List({x.dim(0), channels}), sizes))
      .Param("pads_begin", Part(pads, 0, count));
}

void Pool(Rule& rule, TypeSet types) {
  const Term x = Input(0, "X");
  rule.Takes({x})
      .Require("type", IsType(x, types))
      .Require("rank", x.rank() >= 3)
      .Require("nonempty", x.dim(0) == 0 || AllAtLeast(From(x.shape(), 1), 1),
               "only the batch may be empty");
}

void MaxPool(Rule& rule, int opset) {
  const Term x = Input(0, "X"), kernel = Attr(kInts, "kernel_shape");
  const Window window(kernel, opset >= 10);
  Pool(rule, Floats(opset, 22) | kBytes.If(opset >= 12));
  rule.Require("kernel_shape", IsGiven(kernel));
  window.Require(rule);
  rule.Require("pads_within_kernel", ForAll("d", 0, 2 * window.count, [&](const Term& d) {
                 return window.written_pads[d] < kernel[d % window.count];
               }));
  const Term ceil = opset >= 10 ? IntAttr("ceil_mode", 0) != 0 : Term(false);
  const Term shape = Join(Part(x.shape(), 0, 2), window.Slide(rule, ceil));
  rule.Gives(Output(0, "Y"), x.dtype(), shape);
  if (opset < 8) return;
  rule.Accepts({IntAttr("storage_order", 0)}).Gives(Output(1, "Indices"), DType::kI64, shape);
}

void GlobalAveragePool(Rule& rule, int opset) {
  const Term x = Input(0, "X");
  Pool(rule, Floats(opset, 22));
  rule.Gives(Output(0, "Y"), x.dtype(), SetAxesToOne(x.shape(), Count(2, x.rank())));
}

}  // namespace

void AddConvolution(Registry& registry) {
  registry.Add("Conv", kAlways, Conv);
  registry.Add("ConvTranspose", kAlways, ConvTranspose);
  registry.Add("MaxPool", kAlways, MaxPool);
  registry.Add("GlobalAveragePool", kAlways, GlobalAveragePool);
}

}  // namespace shapeproof::onnx
