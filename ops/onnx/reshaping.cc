// Operators that give the same elements another shape.

#include "base/status_macros.h"
#include "ops/families.h"
#include "ops/onnx/common.h"
#include "ops/shapes/axes.h"
#include "ops/shapes/contents.h"
#include "ops/shapes/reshape.h"

namespace shapeproof::onnx {
namespace {

void GiveView(Rule& rule, const Term& data, const Term& shape) {
  rule.Gives(Output(0, "output"), data.dtype(), shape)
      .Holding(Call("reshaped", Reshaped, data, shape))
      .Has(Trait::kView);
}

absl::StatusOr<Exprs> AxesOfSizeOne(const Exprs& shape) {
  Exprs axes;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    bool is_one = false;
    SP_RETURN_IF_ERROR(Unpack(shape[axis] == 1, is_one));
    if (is_one) axes.emplace_back(axis);
  }
  return axes;
}

void Reshape(Rule& rule, int opset) {
  const Term data = Input(0, "data"), shape = Input(1, "shape");
  const Term written = shape.elements();
  const Term copies_zeros = opset >= 14 ? IntAttr("allowzero", 0) != 1 : Term(true);
  const Term target = Named(
      "target", If(copies_zeros, Call("copy_zeros", CopyZeros, written, data.shape()), written));
  const Term count = Product(data.shape());
  const Term inferred = Call("count_inferred", CountInferred, written);
  const Term given = Call("given_count", GivenCount, target);
  rule.Takes({data, shape})
      .Require("type", IsType(data, AnyType(opset) | NarrowTypes(opset, 19)))
      .Require("shape", IsList(shape))
      .Require("target_dims", NoneBelow(written, -1))
      .Require("one_inferred", Saying(inferred <= 1, "the target {} has -1 twice", {written}))
      .Require("copied_dim_exists",
               If(copies_zeros, ForAll("i", data.rank(), written.size(),
                                       [&](const Term& i) { return written[i] != 0; })),
               "a 0 in the target copies a dim of the data, so it must lie within the data's rank")
      .Require(
          "element_count",
          Saying(If(inferred == 0, given == count, Call("divides", Divides, given, count)),
                 "the {} elements of {} cannot take the shape {}", {count, data.shape(), target}),
          "a reshape keeps the number of elements; a 0 copies a size, and a -1 must come out "
          "whole");
  GiveView(rule, data, Call("infer_dim", InferDim, target, count));
}

void Flatten(Rule& rule, int opset) {
  const Term input = Input(0, "input"), axis = IntAttr("axis", 1);
  const Term least = opset >= 11 ? -input.rank() : Term(0);
  rule.Takes({input})
      .Require("type", IsType(input, opset < 9 ? kFloats : AnyType(opset) | NarrowTypes(opset, 21)))
      .Require("axis", least <= axis && axis <= input.rank());
  GiveView(rule, input,
           List({Product(Part(input.shape(), 0, axis)), Product(From(input.shape(), axis))}));
}

void Squeeze(Rule& rule, int opset) {
  const Term data = Input(0, "data");
  const Term source = opset >= 13 ? Input(1, "axes") : Attr(kInts, "axes");
  const Term listed = opset >= 13 ? source.elements() : source;
  const Term axes = Named("axes", If(source.present() && listed.size() > 0, listed,
                                     Call("axes_of_size_one", AxesOfSizeOne, data.shape())));
  rule.Takes(opset >= 13 ? std::vector{data, source} : std::vector{data}, 1)
      .TakesRagged(RaggedUse::kSqueeze)
      .Require("type", IsType(data, AnyType(opset) | NarrowTypes(opset, 21)))
      .Require("axes", If(opset >= 13, IsList(source)) && AreAxes(axes, data.rank()))
      .Require("size_one", ForEach(axes,
                                   [&](const Term& axis) {
                                     return Saying(data.dim(axis) == 1,
                                                   "axis {} is {} and must be 1 to be squeezed",
                                                   {axis, data.dim(axis)});
                                   }))
      .Param("axes", SortAxes(axes, data.rank()));
  GiveView(rule, data, RemoveAxes(data.shape(), axes));
}

void Unsqueeze(Rule& rule, int opset) {
  const Term data = Input(0, "data");
  const Term source = opset >= 13 ? Input(1, "axes") : Attr(kInts, "axes");
  const Term axes = opset >= 13 ? source.elements() : source;
  rule.Takes(opset >= 13 ? std::vector{data, source} : std::vector{data})
      .TakesRagged(RaggedUse::kUnsqueeze)
      .Require("type", IsType(data, AnyType(opset) | NarrowTypes(opset, 21)))
      .Require("axes", (opset >= 13 ? IsType(source, DType::kI64) && source.rank() <= 1
                                    : IsGiven(source)) &&
                           AreDistinctAxes(axes, data.rank() + axes.size()))
      .Param("axes", SortAxes(axes, data.rank() + axes.size()));
  GiveView(rule, data, Call("insert_axes", InsertAxes, data.shape(), axes));
}

}  // namespace

void AddReshaping(Registry& registry) {
  registry.Add("Reshape", kAlways, Reshape);
  registry.Add("Flatten", kAlways, Flatten);
  registry.Add("Squeeze", kAlways, Squeeze);
  registry.Add("Unsqueeze", kAlways, Unsqueeze);
}

}  // namespace shapeproof::onnx
