// The internal operators that engine/rewrite/ragged/ puts in place of nodes on ragged tensors.
//
// A packed tensor has the rank of the ragged one, with 1 on the component axis and the total on the
// ragged axis. The attributes `component_axis` and `axis` name those two. These rules state only
// what depends on sizes: dtypes and ranks were checked against the rule of the user's node.

#include "ops/families.h"
#include "ops/onnx/linear.h"
#include "ops/ragged/use.h"
#include "ops/ragged/vocabulary.h"

namespace shapeproof::ragged {
namespace {

using namespace onnx;  // NOLINT(google-build-using-namespace): the rules' vocabulary.

// As in engine/backends/portable/segment_faults.h.
constexpr int kFaultWidth = 4;

Term Packed() { return Input(0, "packed"); }
Term Offsets() { return Input(1, "offsets"); }
Term Result() { return Output(0, "output"); }
Term ComponentAxis() { return Attr(kInt, "component_axis"); }
Term RaggedAxis() { return Attr(kInt, "axis"); }
Term CountOf(const Term& offsets) { return offsets.dim(0) - 1; }

Term WithAxes(const Term& shape, const Term& components, const Term& extent) {
  return Replace(Replace(shape, ComponentAxis(), components), RaggedAxis(), extent);
}

void PassAxes(Rule& rule) {
  rule.Param("component_axis", ComponentAxis()).Param("axis", RaggedAxis());
}

void HoldsSomeOf(Rule& rule, const Term& x) { rule.Holding(Call("some_of", SomeOf, x)); }

// If the user's node was proved not to have these faults, the check on them is proved in turn.
void GiveFaults(Rule& rule, const Term& rows) {
  rule.Gives(Result(), DType::kI64, List({rows, kFaultWidth}))
      .Holding(If(IntAttr("proved", 0) == 1, Call("between", Between, 0, 0), Anything()));
}

void NoFaults(Rule& rule) {
  const Term faults = Input(0, "faults");
  rule.Takes({faults})
      .Require("none", AllWithin(faults, 0, 0))
      .Gives(Result(), faults.dtype(), faults.shape())
      .Has(Trait::kView);
}

void OffsetFaults(Rule& rule) {
  const Term offsets = Input(0, "offsets");
  rule.Takes({offsets, Input(1, "total")}, 1).Require("offsets_type", IsOffsets(offsets));
  GiveFaults(rule, offsets.dim(0));
}

Term SameCount(const Term& a, const Term& b) {
  return Saying(a.dim(0) == b.dim(0), "one input has {} components and another has {}",
                {CountOf(a), CountOf(b)});
}

// Each length must equal that in `other`, or not exceed `limit`, or with neither not be 0.
void LengthFaults(Rule& rule) {
  const Term offsets = Input(0, "offsets"), other = Input(1, "other");
  rule.Takes({offsets, other, Input(2, "limit")}, 1)
      .Require(kSameOffsets, If(other.present(), SameCount(offsets, other)));
  GiveFaults(rule, CountOf(offsets));
}

// Gives a tensor the total of another, once their offsets are known to be equal. To demand equal
// totals here would put a check on dims ahead of the one that names the component.
void WithTotal(Rule& rule) {
  const Term total = OnlyElement(Input(1, "total"));
  rule.Takes({Packed(), Input(1, "total")})
      .Gives(Result(), Packed().dtype(), Replace(Packed().shape(), RaggedAxis(), total))
      .Has(Trait::kView);
  HoldsSomeOf(rule, Packed());
}

// An empty tensor, whose first dim is the last offset or else the longest length.
void MeasureOffsets(Rule& rule) {
  const Term most = Input(1, "most");
  rule.Takes({Input(0, "offsets"), most})
      .Accepts({IntAttr("last", 0)})
      .Gives(Result(), DType::kI64, List({DataSize("size", 0, OnlyElement(most)), 0}));
}

void RequireOnePerComponent(Rule& rule, const Term& extent) {
  rule.Require("broadcast",
               Saying(extent == CountOf(Offsets()) || extent == 1,
                      "a dense input has {} on the component axis, which must be 1 or the number "
                      "of components, {}",
                      {extent, CountOf(Offsets())}));
}

// Repeats what a dense tensor has for each component along that component.
void SegmentSpread(Rule& rule) {
  const Term dense = Input(0, "dense"), total = Input(2, "total");
  rule.Takes({dense, Offsets(), total})
      .Require(kDenseExtent,
               Saying(dense.dim(RaggedAxis()) == 1,
                      "a dense input has {} on the ragged axis, where only 1 broadcasts",
                      {dense.dim(RaggedAxis())}))
      .Gives(Result(), dense.dtype(), WithAxes(dense.shape(), 1, OnlyElement(total)));
  RequireOnePerComponent(rule, dense.dim(ComponentAxis()));
  HoldsSomeOf(rule, dense);
  PassAxes(rule);
}

// B has a matrix for each component.
void SegmentMatMul(Rule& rule) {
  const Term b = Input(2, "B");
  RequireOnePerComponent(rule, b.dim(ComponentAxis()));
  const Term shape = ProductShape(rule, Packed().shape(), Replace(b.shape(), ComponentAxis(), 1));
  rule.Takes({Packed(), Offsets(), b})
      .Gives(Result(), b.dtype(), shape)
      .Param("component_axis", ComponentAxis());
}

// The attribute `operation` names the standard operator, and `axes` includes the ragged axis.
void OverSegments(Rule& rule) {
  rule.Takes({Packed(), Offsets()})
      .Accepts({Attr(kString, "operation")})
      .Param("axes", Attr(kInts, "axes"));
  PassAxes(rule);
}

// The axes are kept.
void SegmentReduce(Rule& rule) {
  const Term shape = SetAxesToOne(Packed().shape(), Attr(kInts, "axes"));
  const Term points = OneOf(Attr(kString, "operation"), {"ArgMax", "ArgMin"});
  OverSegments(rule);
  rule.Accepts({IntAttr("select_last_index", 0)})
      .Gives(Result(), If(points, DType::kI64, Packed().dtype()),
             Replace(shape, ComponentAxis(), CountOf(Offsets())));
}

void SegmentSoftmax(Rule& rule) {
  OverSegments(rule);
  rule.Gives(Result(), Packed().dtype(), Packed().shape());
}

// As Gather if `shared`, and otherwise as GatherElements. Returns the shape of the result.
Term IndexSegments(Rule& rule) {
  const Term indices = Input(2, "indices"), own = Input(3, "index_offsets");
  const Term shared = IntAttr("shared", 0) == 1;
  const Term shape = Replace(Packed().shape(), ComponentAxis(), CountOf(Offsets()));
  const Term fits = ForAxesExcept(indices, RaggedAxis(), [&](const Term& d) {
    return If(!own.present() || d != ComponentAxis(),
              Saying(indices.dim(d) <= shape[d],
                     "axis {} is {} in the indices, which must not exceed {} in the data",
                     {d, indices.dim(d), shape[d]}));
  });
  rule.Takes({Packed(), Offsets(), indices, own}, 3)
      .Require("extent", If(own.present(), SameCount(Offsets(), own)) && If(!shared, fits))
      .Param("shared", IntAttr("shared", 0));
  PassAxes(rule);
  return If(
      shared,
      Join(Join(Part(shape, 0, RaggedAxis()), indices.shape()), From(shape, RaggedAxis() + 1)),
      indices.shape());
}

void SegmentGather(Rule& rule) {
  rule.Gives(Result(), Packed().dtype(), IndexSegments(rule));
  HoldsSomeOf(rule, Packed());
}

// A row stands for many indices, so that the table stays small.
void IndexFaults(Rule& rule) {
  constexpr int kIndicesPerRow = 64;
  IndexSegments(rule);
  const Term uses =
      Product(Input(2, "indices").shape()) * If(IntAttr("shared", 0) == 1, CountOf(Offsets()), 1);
  GiveFaults(rule, (uses + kIndicesPerRow - 1) / kIndicesPerRow);
}

void SegmentPad(Rule& rule) {
  const Term length = Input(2, "length"), value = Input(3, "value");
  rule.Takes({Packed(), Offsets(), length, value}, 3)
      .Require("length", IsSize(length))
      .Require("value", If(value.present(), IsSingle(value)))
      .Gives(Result(), Packed().dtype(),
             WithAxes(Packed().shape(), CountOf(Offsets()), OnlyElement(length)))
      .Holding(SomeOfOrFiller(Packed(), value));
  PassAxes(rule);
}

void SegmentUnpad(Rule& rule) {
  const Term padded = Input(0, "padded"), total = Input(2, "total");
  rule.Takes({padded, Offsets(), total})
      .Require("offsets_type", IsOffsets(Offsets()))
      .Require("components", HasComponents(padded, ComponentAxis(), CountOf(Offsets())))
      .Gives(Result(), padded.dtype(), WithAxes(padded.shape(), 1, OnlyElement(total)));
  HoldsSomeOf(rule, padded);
  PassAxes(rule);
}

}  // namespace

void AddPacked(Registry& registry) {
  const std::initializer_list<std::pair<const char*, void (*)(Rule&)>> rules = {
      {"IndexFaults", IndexFaults},
      {"LengthFaults", LengthFaults},
      {"MeasureOffsets", MeasureOffsets},
      {"NoFaults", NoFaults},
      {"OffsetFaults", OffsetFaults},
      {"SegmentGather", SegmentGather},
      {"SegmentMatMul", SegmentMatMul},
      {"SegmentPad", SegmentPad},
      {"SegmentReduce", SegmentReduce},
      {"SegmentSoftmax", SegmentSoftmax},
      {"SegmentSpread", SegmentSpread},
      {"SegmentUnpad", SegmentUnpad},
      {"WithTotal", WithTotal}};
  for (const auto& entry : rules) {
    registry.Add(
        std::string(kPackedDomain) + "." + entry.first, 1,
        [declare = entry.second](Rule& rule, int) { declare(rule.Has(Trait::kInternal)); });
  }
}

}  // namespace shapeproof::ragged
