#include "ops/onnx/common.h"

#include "ops/shapes/axes.h"

namespace shapeproof::onnx {
namespace {

Contents NoContents() { return {}; }

Term Align(const Term& shape, const Term& rank) {
  return Call("align", shapeproof::Align, shape, rank);
}

}  // namespace

TypeSet Floats(int opset, int bf16_since) { return kFloats | kBF16.If(opset >= bf16_since); }

TypeSet AnyType(int opset) {
  return Floats(opset, 13) | kIntegers | kBool | kComplex | DType::kString;
}

TypeSet NarrowTypes(int opset, int float8_since) {
  return kFloat8.If(opset >= float8_since) | (DType::kI4 | DType::kU4).If(opset >= 21) |
         TypeSet(DType::kF4E2M1).If(opset >= 23) | TypeSet(DType::kF8E8M0).If(opset >= 24) |
         (DType::kI2 | DType::kU2).If(opset >= 25);
}

Term IsType(const Term& tensor, TypeSet allowed) { return OneOf(tensor.dtype(), allowed); }

Term SameType(const Term& a, const Term& b) { return a.dtype() == b.dtype(); }

Term IsList(const Term& tensor, TypeSet allowed) {
  return If(tensor.present(), IsType(tensor, allowed) && tensor.rank() == 1);
}

Term IsGiven(const Term& attribute) {
  return Saying(attribute.present(), "the attribute '{}' is missing", {attribute.name().c_str()});
}

Term IsSingleValue(const Term& tensor) { return tensor.rank() == 0 || tensor.shape() == List({1}); }

Term NoneBelow(const Term& list, int least) {
  return ForEach(list, [&](const Term& item) { return item >= least; });
}

Term NamedType(const Term& number) { return Call("dtype", DTypeFromNumber, number); }
Term Anything() { return Call("anything", NoContents); }

Term IsAxis(const Term& axis, const Term& rank) {
  return Saying(-rank <= axis && axis < rank, "there is no axis {} at rank {}", {axis, rank});
}

Term AreAxes(const Term& axes, const Term& rank) {
  return ForEach(axes, [&](const Term& axis) { return IsAxis(axis, rank); });
}

Term AreDistinctAxes(const Term& axes, const Term& rank) {
  return AreAxes(axes, rank) &&
         Saying(SortAxes(axes, rank).size() == axes.size(), "{} names an axis twice", {axes});
}

Term Axis(const Term& attribute, const Term& tensor) {
  return Named("axis", If(attribute < 0, attribute + tensor.rank(), attribute));
}

Term Broadcasts(const Term& a_shape, const Term& b_shape) {
  const Term left = Named("left", Align(a_shape, b_shape.size()));
  const Term right = Named("right", Align(b_shape, a_shape.size()));
  return ForAll("d", 0, left.size(), [&](const Term& d) {
    return Saying(left[d] == right[d] || left[d] == 1 || right[d] == 1,
                  "axis {} is {} on the left and {} on the right", {d, left[d], right[d]});
  });
}

Term BroadcastsTo(const Term& tensor, const Term& shape) {
  const Term name = tensor.name().c_str();
  const Term aligned = Align(tensor.shape(), shape.size());
  return tensor.rank() <= shape.size() && ForAll("d", 0, shape.size(), [&](const Term& d) {
           return Saying(aligned[d] == shape[d] || aligned[d] == 1,
                         "{} has the shape {}, which does not broadcast to {}",
                         {name, tensor.shape(), shape});
         });
}

Term Broadcast(const Term& a_shape, const Term& b_shape) {
  return Call("broadcast", shapeproof::Broadcast, a_shape, b_shape);
}

Term HasShape(const Term& tensor, const Term& shape) {
  const Term name = tensor.name().c_str();
  return Saying(tensor.rank() == shape.size(), "{} has the shape {} and must have {}",
                {name, tensor.shape(), shape}) &&
         ForAxes(tensor, [&](const Term& d) {
           return Saying(tensor.dim(d) == shape[d], "axis {} of {} is {} and must be {}",
                         {d, name, tensor.dim(d), shape[d]});
         });
}

Term Count(const Term& begin, const Term& end) {
  return Call("count", shapeproof::Count, begin, end);
}

Term Repeat(const Term& value, const Term& count) {
  return Call("repeat", shapeproof::Repeat, value, count);
}

Term Part(const Term& list, const Term& begin, const Term& end) {
  return Call("part", shapeproof::Part, list, begin, end);
}

Term From(const Term& list, const Term& begin) { return Part(list, begin, list.size()); }

Term Join(const Term& front, const Term& back) {
  return Call("join", shapeproof::Join, front, back);
}

Term Replace(const Term& list, const Term& position, const Term& value) {
  return Call("replace", shapeproof::Replace, list, position, value);
}

Term Product(const Term& list) { return Call("product", shapeproof::Product, list); }

Term SortAxes(const Term& axes, const Term& rank) {
  return Call("sort_axes", shapeproof::SortAxes, axes, rank);
}

Term RemoveAxes(const Term& shape, const Term& axes) {
  return Call("remove_axes", shapeproof::RemoveAxes, shape, axes);
}

Term SetAxesToOne(const Term& shape, const Term& axes) {
  return Call("set_axes_to_one", shapeproof::SetAxesToOne, shape, axes);
}

}  // namespace shapeproof::onnx
