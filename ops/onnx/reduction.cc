// Reductions, and the normalisations that are built on them.

#include "ops/onnx/common.h"
#include "ops/onnx/families.h"

namespace shapeproof::onnx {
namespace {

// From opset `input_since` on, the axes are an input.
void Reduce(Rule& rule, int opset, int input_since, TypeSet more_types) {
  const Term data = Input(0, "data");
  const bool by_input = opset >= input_since;
  const Term source = by_input ? Input(1, "axes") : Attr(kInts, "axes");
  const Term listed = by_input ? source.elements() : source;
  const Term keep_all = by_input ? IntAttr("noop_with_empty_axes", 0) != 0 : Term(false);
  const Term axes = Named("axes", If(source.present() && listed.size() > 0, listed,
                                     If(keep_all, List({}), Count(0, data.rank()))));
  rule.Takes(by_input ? std::vector{data, source} : std::vector{data}, 1)
      .Require("type", IsType(data, Floats(opset, 13) | kWideIntegers | more_types))
      .Require("axes", If(by_input, IsList(source)) && AreAxes(axes, data.rank()))
      .Gives(Output(0, "reduced"), data.dtype(),
             If(IntAttr("keepdims", 1) != 0, SetAxesToOne(data.shape(), axes),
                RemoveAxes(data.shape(), axes)))
      .Param("axes", SortAxes(axes, data.rank()));
}

void Softmax(Rule& rule, int opset) {
  const Term input = Input(0, "input");
  const Term written = IntAttr("axis", opset >= 13 ? -1 : 1), axis = Axis(written, input);
  rule.Takes({input})
      .Require("type", IsType(input, Floats(opset, 13)))
      .Require("axis", IsAxis(written, input.rank()))
      .Gives(Output(0, "output"), input.dtype(), input.shape())
      .Param("axes", Count(axis, opset >= 13 ? axis + 1 : input.rank()));
}

void LayerNormalization(Rule& rule, int opset) {
  const Term x = Input(0, "X"), scale = Input(1, "Scale"), bias = Input(2, "B");
  const Term written = IntAttr("axis", -1), axis = Axis(written, x);
  const Term stash_type = Call("dtype", DTypeFromNumber, IntAttr("stash_type", 1));
  const Term statistics = SetAxesToOne(x.shape(), Count(axis, x.rank()));
  rule.Takes({x, scale, bias}, 2)
      .Accepts({Attr(kFloat, "epsilon")})
      .Require("type", IsType(x, Floats(opset, 17)))
      .Require("stash_type", OneOf(stash_type, kBF16 | DType::kF32))
      .Require("axis", IsAxis(written, x.rank()))
      .Require("nonempty",
               ForAll("d", axis, x.rank(), [&](const Term& d) { return x.dim(d) >= 1; }),
               "the axes that are normalised must have elements")
      .Require("scale", SameType(scale, x) && BroadcastsTo(scale, x.shape()))
      .Require("bias", If(bias.present(), SameType(bias, x) && BroadcastsTo(bias, x.shape())))
      .Gives(Output(0, "Y"), x.dtype(), x.shape())
      .Gives(Output(1, "Mean"), stash_type, statistics)
      .Gives(Output(2, "InvStdDev"), stash_type, statistics)
      .Param("axis", axis);
}

}  // namespace

void AddReductions(Registry& registry) {
  registry.Add("ReduceMean", kAlways, [](Rule& rule, int v) { Reduce(rule, v, 18, {}); });
  registry.Add("ReduceSum", kAlways, [](Rule& rule, int v) { Reduce(rule, v, 13, {}); });
  for (const char* op : {"ReduceMax", "ReduceMin"}) {
    registry.Add(op, kAlways, [](Rule& rule, int v) {
      Reduce(rule, v, 18, kBytes.If(v >= 12) | kBool.If(v >= 20));
    });
  }
  registry.Add("Softmax", kAlways, Softmax);
  registry.Add("LogSoftmax", kAlways, Softmax);
  registry.Add("LayerNormalization", 17, LayerNormalization);
}

}  // namespace shapeproof::onnx
