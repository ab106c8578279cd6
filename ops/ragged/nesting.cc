// The operators that make a ragged tensor, or a dense one of it. Their demands on offsets and
// lengths are in demands.cc.

#include "ops/families.h"
#include "ops/onnx/parameters.h"
#include "ops/ragged/demands.h"
#include "ops/ragged/use.h"
#include "ops/ragged/vocabulary.h"
#include "ops/shapes/axes.h"
#include "ops/shapes/contents.h"

namespace shapeproof::ragged {
namespace {

using namespace onnx;  // NOLINT(google-build-using-namespace): the rules' vocabulary.

Term IsRagged(const Term& x) {
  return Call(
      "is_ragged", +[](const TensorInfo& tensor) { return Cond(tensor.ragged != nullptr); }, x);
}

Term MustBeRagged(const Term& x) {
  return Saying(IsRagged(x), "{} is {}, and must be ragged", {x.name().c_str(), x});
}

Term Components(const Term& x) { return Call("components", ComponentCount, x); }

Term RaggedAxis(const Term& x) {
  return Call(
      "ragged_axis", +[](const TensorInfo& tensor) { return Expr(tensor.ragged->axis); }, x);
}

Exprs PackedShape(const TensorInfo& x) {
  const Ragged& ragged = *x.ragged;
  return shapeproof::RemoveAxes(shapeproof::Replace(*x.shape, ragged.axis, ragged.total),
                                {ragged.component_axis});
}

Contents OffsetsOf(const TensorInfo& x) {
  Contents contents = Contents::Within({0, x.ragged->total, true});
  if (x.ragged->offsets) contents.elements = *x.ragged->offsets;
  return contents;
}

// The least and the most that the length of the longest component can be.
Exprs LongestBounds(const TensorInfo& x) {
  const Bounds& lengths = x.ragged->lengths;
  const Expr most = Select(ComponentCount(x) > 0, lengths.high, 0);
  return {lengths.attained ? most : 0, most};
}

void AsNested(Rule& rule, int /*opset*/) {
  const Term data = Input(0, "data"), offsets = Input(1, "offsets");
  const Term written = IntAttr("axis", 0), axis = Axis(written, data);
  const Term count = List({offsets.dim(0) - 1});
  rule.Takes({data, offsets})
      .TakesRagged(RaggedUse::kAsNested)
      .Require("type", IsType(data, kElementTypes))
      .Require("axis", IsAxis(written, data.rank()))
      .Require("offsets_type", IsOffsets(offsets))
      .Gives(Output(0, "nested"), data.dtype(),
             Join(Join(Part(data.shape(), 0, axis), count), From(data.shape(), axis)))
      .Holding(Call("some_of", SomeOf, data))
      .Param("axis", axis);
}

void Unnest(Rule& rule, int /*opset*/) {
  const Term nested = Input(0, "nested"), data = Output(0, "data"), offsets = Output(1, "offsets");
  rule.Takes({nested})
      .TakesRagged(RaggedUse::kUnnest)
      .Require(kRefusal, MustBeRagged(nested))
      .Gives(data, nested.dtype(), Call("packed_shape", PackedShape, nested))
      .Gives(offsets, DType::kI64, List({Components(nested) + 1}))
      .Guarantee("contents", data.contents() == Call("some_of", SomeOf, nested) &&
                                 offsets.contents() == Call("offsets_of", OffsetsOf, nested));
}

void ToPadded(Rule& rule, int /*opset*/) {
  const Term nested = Input(0, "nested"), length = Input(1, "length"), value = Input(2, "value");
  const Term longest = Call("longest_bounds", LongestBounds, nested);
  const Term extent =
      If(length.present(), OnlyElement(length), DataSize("longest", longest[0], longest[1]));
  rule.Takes({nested, length, value}, 1)
      .TakesRagged(RaggedUse::kToPadded)
      .Require(kRefusal, MustBeRagged(nested))
      .Require("length", If(length.present(), IsSize(length)))
      .Require("value", If(value.present(), SameType(value, nested) && IsSingle(value)))
      .Gives(Output(0, "padded"), nested.dtype(),
             Replace(nested.shape(), RaggedAxis(nested), extent))
      .Holding(SomeOfOrFiller(nested, value));
}

void FromPadded(Rule& rule, int /*opset*/) {
  const Term padded = Input(0, "padded"), offsets = Input(1, "offsets");
  const Term written = IntAttr("axis", 0), axis = Axis(written, padded);
  const Term count = Named("count", If(IsRagged(offsets), Components(offsets), offsets.dim(0) - 1));
  rule.Takes({padded, offsets})
      .TakesRagged(RaggedUse::kFromPadded)
      .Require("type", IsType(padded, kElementTypes))
      .Require("axis", IsAxis(written, padded.rank()) && IsAxis(axis + 1, padded.rank()))
      .Require("offsets_type", If(!IsRagged(offsets), IsOffsets(offsets)))
      .Require("components", HasComponents(padded, axis, count))
      .Gives(Output(0, "nested"), padded.dtype(), padded.shape())
      .Holding(Call("some_of", SomeOf, padded))
      .Param("axis", axis);
}

}  // namespace

void AddNesting(Registry& registry) {
  registry.Add("shapeproof.ragged.AsNested", 1, AsNested);
  registry.Add("shapeproof.ragged.Unnest", 1, Unnest);
  registry.Add("shapeproof.ragged.ToPadded", 1, ToPadded);
  registry.Add("shapeproof.ragged.FromPadded", 1, FromPadded);
}

}  // namespace shapeproof::ragged
