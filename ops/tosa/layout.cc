// Operators that move elements.

#include "ops/shapes/axes.h"
#include "ops/shapes/contents.h"
#include "ops/shapes/reshape.h"
#include "ops/shapes/window.h"
#include "ops/tosa/common.h"

namespace shapeproof::tosa {
namespace {

using onnx::NoneBelow;

// The first input is moved, and the others are constants that say how.
void Moves(Rule& rule, const std::vector<Term>& inputs, int least_rank) {
  RequireMovedType(rule.Takes(inputs), inputs[0]);
  RequireConstants(rule, {inputs.begin() + 1, inputs.end()});
  RequireTensors(rule, {inputs[0]});
  rule.Require("rank", If(least_rank > 0, inputs[0].rank() >= least_rank));
}

void GivesLarger(Rule& rule, const Term& input, const Term& shape) {
  GivesLike(rule.Require("level_size", SizeWithinLevel(shape, input.dtype(), "the result")), input,
            shape);
}

void Identity(Rule& rule) {
  const Term input = Input(0, "input1");
  Moves(rule, {input}, 0);
  GivesLike(rule.Has(Trait::kView), input, input.shape());
  GivesContents(rule, input, Call("reshaped", Reshaped, input, input.shape()));
}

void Reshape(Rule& rule) {
  const Term input = Input(0, "input1"), shape = Input(1, "shape"), target = shape.elements();
  const Term count = onnx::Product(input.shape()), given = Call("given_count", GivenCount, target);
  const Term inferred = Call("count_inferred", CountInferred, target);
  const Term result = Call("infer_dim", InferDim, target, count);
  Moves(rule, {input, shape}, 0);
  rule.Require("shape", IsShapeOfLength(shape, shape.dim(0)))
      .Require("level_rank", WithinLevel(shape.dim(0), "the rank of the result", MaxRank()))
      .Require(
          "dims",
          ForEach(target, [](const Term& dim) { return dim >= 1 || dim == -1; }) && inferred <= 1,
          "sizes are positive, but for one -1 at most")
      .Require("count",
               Saying(If(inferred == 0, given == count, Call("divides", Divides, given, count)),
                      "{} has {} elements, which do not fill {}", {input.shape(), count, target}))
      .Has(Trait::kView);
  GivesLike(rule, input, result);
  GivesContents(rule, input, Call("reshaped", Reshaped, input, result));
}

void Pad(Rule& rule) {
  const Term input = Input(0, "input1"), padding = Input(1, "padding");
  const Term value = Input(2, "pad_const");
  Moves(rule, {input, padding, value}, 1);
  rule.Require("pad_const",
               SignlessDType(value.dtype()) == SignlessDType(input.dtype()) && IsScalar(value))
      .Require("padding",
               IsShapeOfLength(padding, 2 * input.rank()) && NoneBelow(padding.elements(), 0));
  GivesLarger(rule, input, Call("padded_shape", PaddedShape, input.shape(), padding.elements()));
  GivesContents(rule, input, Call("some_of_either", SomeOfEither, input, value));
}

void ReverseAxis(Rule& rule) {
  const Term input = Input(0, "input1");
  Moves(rule, {input}, 1);
  RequireAxis(rule, input);
  GivesLike(rule, input, input.shape());
  GivesContents(rule, input, Call("shuffled", Shuffled, input));
}

void Slice(Rule& rule) {
  const Term input = Input(0, "input1"), start = Input(1, "start"), size = Input(2, "size");
  const Term starts = start.elements();
  const Term sizes =
      Named("sizes", Call("slice_sizes", SliceSizes, input.shape(), starts, size.elements()));
  Moves(rule, {input, start, size}, 1);
  rule.Require("start", IsShapeOfLength(start, input.rank()) && NoneBelow(starts, 0))
      .Require("size", IsShapeOfLength(size, input.rank()) && NoneBelow(sizes, 1))
      .Advise("open_size", sizes == size.elements(),
              "MLIR reads a size of -1 as the rest of the axis; the specification refuses it")
      .Require("in_bounds", ForAxes(input, [&](const Term& d) {
                 return Saying(starts[d] + sizes[d] <= input.dim(d),
                               "the slice ends at {} on axis {}, whose size is {}",
                               {starts[d] + sizes[d], d, input.dim(d)});
               }));
  GivesLike(rule, input, sizes);
  GivesContents(rule, input,
                Call("sliced", Sliced, input, starts, onnx::Repeat(1, input.rank()), sizes));
}

void Tile(Rule& rule) {
  const Term input = Input(0, "input1"), multiples = Input(1, "multiples");
  const Term shape = Call("multiply_each", MultiplyEach, input.shape(), multiples.elements());
  Moves(rule, {input, multiples}, 1);
  rule.Require("multiples",
               IsShapeOfLength(multiples, input.rank()) && NoneBelow(multiples.elements(), 1));
  GivesLarger(rule, input, shape);
  GivesContents(rule, input, Call("tiled", Tiled, input, shape));
}

void Transpose(Rule& rule) {
  const Term input = Input(0, "input1"), perms = Attr(kInts, "perms");
  Moves(rule, {input}, 1);
  rule.Require("perms", IsGiven(perms) && perms.size() == input.rank() && NoneBelow(perms, 0) &&
                            onnx::AreDistinctAxes(perms, input.rank()));
  GivesLike(rule, input, Call("pick", Pick, input.shape(), perms));
  GivesContents(rule, input, Call("transposed", Transposed, input, perms));
}

void Concat(Rule& rule) {
  const Term inputs = AllInputs("input1"), first = inputs[0];
  RequireMovedType(rule.Takes({inputs}), first);
  rule.Require("level_list", WithinLevel(inputs.size(), "the number of inputs", MaxListSize()))
      .Require("same_type",
               ForEach(inputs, [&](const Term& x) { return onnx::SameType(x, first); }))
      .Require("same_rank",
               ForEach(inputs, [&](const Term& x) { return HasRank(x, first.rank()); }))
      .Require("level_rank", WithinLevel(first.rank(), "the rank of the inputs", MaxRank()));
  RequireTensorList(rule, inputs);
  const Term axis = RequireAxis(rule, first);
  rule.Require("extent", ForAll("i", 1, inputs.size(), [&](const Term& i) {
                 return ForAxesExcept(first, axis, [&](const Term& d) {
                   return Saying(inputs[i].dim(d) == first.dim(d),
                                 "axis {} is {} in the first input, but {} in input {}",
                                 {d, first.dim(d), inputs[i].dim(d), i});
                 });
               }));
  GivesLarger(rule, first,
              Replace(first.shape(), axis, Call("joined_length", TotalLength, inputs, axis)));
  GivesContents(rule, first, Call("concatenated", Concatenated, inputs, axis));
}

// Returns the shape of the rows that the indices name.
Term Indexes(Rule& rule, const Term& values, const Term& indices) {
  RequireTypes(rule,
               {SignlessDType(values.dtype()), indices.dtype(), SignlessDType(ResultDType())});
  RequireTensors(rule, rule.inputs());
  rule.Require("rank", HasRank(values, 3) && HasRank(indices, 2))
      .Require("batch", indices.dim(0) == values.dim(0));
  return Replace(values.shape(), 1, indices.dim(1));
}

void Gather(Rule& rule) {
  const Term values = Input(0, "values"), indices = Input(1, "indices");
  GivesLarger(rule, values, Indexes(rule.Takes({values, indices}), values, indices));
  rule.Require("index_in_bounds", AllWithin(indices, 0, values.dim(1) - 1));
  GivesContents(rule, values, Call("some_of", SomeOf, values));
}

void Scatter(Rule& rule) {
  const Term values = Input(0, "values_in"), indices = Input(1, "indices");
  const Term input = Input(2, "input");
  const Term rows = Indexes(rule.Takes({values, indices, input}), values, indices);
  rule.Require("input", onnx::SameType(input, values) && HasShape(input, rows))
      .Require("room", Saying(indices.dim(1) <= values.dim(1),
                              "{} different rows are written, but there are {}",
                              {indices.dim(1), values.dim(1)}))
      .Require("index_in_bounds", AllWithin(indices, 0, values.dim(1) - 1))
      .Require("distinct", Saying(Never("repeats", Call("may_repeat", MayRepeat, indices)),
                                  "one batch names a row twice", {}));
  GivesLike(rule, values, values.shape());
  GivesContents(rule, values, Call("some_of_either", SomeOfEither, values, input));
}

}  // namespace

void AddLayout(Registry& registry) {
  Add(registry, "concat", Concat);
  Add(registry, "gather", Gather);
  Add(registry, "identity", Identity);
  Add(registry, "pad", Pad);
  Add(registry, "reshape", Reshape);
  Add(registry, "reverse", ReverseAxis);
  Add(registry, "scatter", Scatter);
  Add(registry, "slice", Slice);
  Add(registry, "tile", Tile);
  Add(registry, "transpose", Transpose);
}

}  // namespace shapeproof::tosa
