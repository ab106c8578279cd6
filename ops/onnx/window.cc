#include "ops/onnx/window.h"

#include "ops/shapes/window.h"

namespace shapeproof::onnx {

Term ChannelsSecond(const Term& shape, const Term& last) {
  return If(last, Join(Join(Part(shape, 0, 1), From(shape, -1)), Part(shape, 1, -1)), shape);
}

Term ChannelsRestored(const Term& shape, const Term& last) {
  return If(last, Join(Join(Part(shape, 0, 1), From(shape, 2)), Part(shape, 1, 2)), shape);
}

Window::Window(const Term& spatial_dims, const Term& kernel_sizes, bool dilated, bool auto_padded)
    : sizes(Named("sizes", spatial_dims)),
      count(sizes.size()),
      kernel(kernel_sizes),
      dilations(dilated ? Attr(kInts, "dilations", Repeat(1, count)) : Repeat(1, count)),
      strides(Attr(kInts, "strides", Repeat(1, count))),
      spans(Named("spans", Call("window_spans", WindowSpans, kernel, dilations))),
      auto_pad(auto_padded ? Attr(kString, "auto_pad", "NOTSET") : Term("NOTSET")),
      upper(auto_pad == "SAME_UPPER"),
      same(upper || auto_pad == "SAME_LOWER"),
      written_pads(Attr(kInts, "pads", Repeat(0, 2 * count))),
      fixed(If(auto_pad == "VALID", Repeat(0, 2 * count), written_pads)),
      takes_dilations_and_auto_pad(dilated && auto_padded) {}

void Window::Require(Rule& rule) const {
  rule.Require("kernel", kernel.size() == count && NoneBelow(kernel, 1))
      .Require("strides", strides.size() == count && NoneBelow(strides, 1))
      .Require("dilations", dilations.size() == count && NoneBelow(dilations, 1))
      .Require("auto_pad", OneOf(auto_pad, {"NOTSET", "", "VALID", "SAME_UPPER", "SAME_LOWER"}))
      .Require("pads", written_pads.size() == 2 * count && NoneBelow(written_pads, 0))
      .Param("kernel", kernel)
      .Param("strides", strides)
      .Param("dilations", dilations);
}

Term Window::Slide(Rule& rule, const Term& ceil, const Term& channels_last) const {
  const Term pads =
      Named("pads", If(same, Call("same_pads", SamePads, sizes, spans, strides, upper), fixed));
  const Term counts =
      Named("windows", Call("window_counts", WindowCounts, sizes, spans, strides, pads, ceil));
  rule.Require("window_fits",
               ForAll("d", 0, count,
                      [&](const Term& d) {
                        return Saying(counts[d] >= 1,
                                      "axis {} is {} with its padding, but the window spans {}",
                                      {d + If(channels_last, 1, 2),
                                       sizes[d] + pads[d] + pads[d + count], spans[d]});
                      }),
               "the window must fit in the padded input at least once")
      .Param("pads_begin", Part(pads, 0, count))
      .Param("pads_end", From(pads, count));
  if (takes_dilations_and_auto_pad) {
    rule.Advise("dilated_same", !same || dilations == Repeat(1, count),
                "ONNX Runtime refuses SAME padding with dilations, or gives another shape");
  }
  return counts;
}

}  // namespace shapeproof::onnx
