#include "ops/tosa/common.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "ops/shapes/axes.h"
#include "ops/tosa/type_table.h"

namespace shapeproof::tosa {
namespace {

constexpr TypeSet kIntegral = onnx::kIntegers | DType::kBool | DType::kI48;

Term Level() { return Attr(kString, "level", "none"); }
Term Limit(const char* name, int at_8k, int otherwise) {
  return Named(name, If(Level() == "8k", at_8k, otherwise));
}

Term NameOf(const Term& term) { return term.name().c_str(); }

Cond HasFeatures(int64_t needs, int64_t target) { return (needs & ~target) == 0; }
std::string Lacking(int64_t needs, int64_t target) { return FeatureText(needs & ~target); }
Cond HasBit(int64_t bits, int64_t position) { return (bits >> position & 1) != 0; }

DTypes Columns(const std::vector<Datum>& data) {
  DTypes dtypes;
  dtypes.reserve(data.size());
  for (const Datum& datum : data) dtypes.push_back(std::get<DType>(datum));
  return dtypes;
}

Term IsTensor(const Term& tensor, const Term& name) {
  return Saying(Call("all_positive", AllPositive, tensor.shape()),
                "{} has the shape {}, but a tensor cannot be empty", {name, tensor.shape()});
}

}  // namespace

Term MaxRank() { return Limit("MAX_RANK", 6, 32); }
Term MaxKernel() { return Limit("MAX_KERNEL", 8192, INT32_MAX); }
Term MaxStride() { return Limit("MAX_STRIDE", 8192, INT32_MAX); }
Term MaxScale() { return Limit("MAX_SCALE", 256, 2048); }
Term MaxNesting() { return Limit("MAX_NESTING", 6, 256); }
Term MaxListSize() { return Limit("MAX_TENSOR_LIST_SIZE", 64, 256); }

Term WithinLevel(const Term& value, const Term& what, const Term& limit) {
  return Saying(value <= limit, "{} is {}, but {} is {} at level {}",
                {what, value, NameOf(limit), limit, Level()});
}

Term EachWithinLevel(const Term& list, const char* what, const Term& limit) {
  if (list.kind() == TermKind::kAttribute)
    return WithinLevel(Call("greatest", Greatest, list), what, limit);
  // Sizes that vary each get a condition of their own in the contract.
  return ForEach(list, [&](const Term& item) { return WithinLevel(item, what, limit); });
}

// With no level, the limit lies beyond any tensor that fits in memory.
Term SizeWithinLevel(const Term& shape, const Term& dtype, const Term& what) {
  const Term bytes = Call("bytes", Bytes, shape, dtype);
  return If(Level() == "8k",
            Saying(bytes <= INT32_MAX, "{} takes {} bytes, but level 8k allows 2147483647",
                   {what, bytes}));
}

Term Offers(const Term& needs, const Term& what) {
  const Term target = Attr(kInt, "target", Named("everything", kProfiles | kExtensions));
  return Saying(Call(kOffers, HasFeatures, needs, target), "{} needs {}, which the target lacks",
                {what, Call("lacking", Lacking, needs, target)});
}

Term Feature(Features feature) { return Named(FeatureNames(feature)[0].c_str(), feature); }

Term DTypeAttr(const char* name) {
  return Named(name, Call("dtype", DTypeOf, Attr(kInt, name, 0)));
}

Term ResultDType() { return DTypeAttr("result_dtype"); }
Term SignlessDType(const Term& dtype) { return Call("signless", Signless, dtype); }
Term Flag(const char* name) { return Attr(kInt, name) != 0; }

void RequireTypes(Rule& rule, const std::vector<Term>& columns) {
  const std::string op = rule.op().substr(rule.op().find('.') + 1);
  const auto table = std::make_shared<const TypeTable>(TypeTableOf(op));
  const auto look_up = [&](const char* name, Datum (*read)(const TypeTable&, const DTypes&)) {
    return Term(TermKind::kCall, name, columns,
                [=](const std::vector<Datum>& data) { return read(*table, Columns(data)); });
  };
  const Term is_row = look_up("is_row", [](const TypeTable& rows, const DTypes& dtypes) -> Datum {
    return Cond(FindRow(rows, dtypes) != nullptr);
  });
  const Term needs = look_up("row_needs", [](const TypeTable& rows, const DTypes& dtypes) -> Datum {
    const TypeRow* row = FindRow(rows, dtypes);
    return Expr(row != nullptr ? row->needs : 0);
  });
  const Term given = look_up(
      "row", [](const TypeTable&, const DTypes& dtypes) -> Datum { return RowText(dtypes); });
  const Term nearest = look_up("nearest", [](const TypeTable& rows, const DTypes& dtypes) -> Datum {
    return TableText(NearestRows(rows, dtypes), "; ");
  });
  const std::string heading = absl::StrJoin(columns, ", ", [](std::string* text, const Term& one) {
    *text += ToString(one.name() == "signless" ? one.args()[0] : one);
  });
  // The message has no place for the table, but the reference page shows what is named.
  const Term rows = Named("rows", TableText(*table, "\n             ").c_str());
  rule.Require("types", Saying(is_row, "no profile or extension has ({}) = {}; the nearest: {}",
                               {heading.c_str(), given, nearest, rows}))
      .Require("target", Offers(needs, given));
}

void RequireMovedType(Rule& rule, const Term& input) {
  RequireTypes(rule, {SignlessDType(input.dtype()), SignlessDType(ResultDType())});
}

void RequireConstants(Rule& rule, const std::vector<Term>& inputs) {
  for (const Term& input : inputs) {
    const Term varies = Call("has_bit", HasBit, IntAttr("variable_inputs", 0), input.args()[0]);
    const std::string what = absl::StrCat(input.name(), " is not a constant, and so");
    rule.Require("constant", Offers(If(varies, Feature(kDynamic), 0), what.c_str()));
  }
}

void RequireTensors(Rule& rule, const std::vector<Term>& inputs) {
  for (const Term& input : inputs) {
    const std::string rank = absl::StrCat("the rank of ", input.name());
    rule.Require("not_empty", IsTensor(input, NameOf(input)))
        .Require("level_rank", WithinLevel(input.rank(), rank.c_str(), MaxRank()))
        .Require("level_size", SizeWithinLevel(input.shape(), input.dtype(), NameOf(input)));
  }
}

void RequireTensorList(Rule& rule, const Term& inputs) {
  rule.Require("not_empty", ForEach(inputs, [](const Term& x) { return IsTensor(x, "an input"); }))
      .Require("level_size", ForEach(inputs, [](const Term& x) {
                 return SizeWithinLevel(x.shape(), x.dtype(), "an input");
               }));
}

void RequireZeroPoint(Rule& rule, const Term& zero_point, const Term& tensor) {
  rule.Require("zero_point", zero_point.dtype() == tensor.dtype() && IsScalar(zero_point) &&
                                 If(tensor.dtype() != DType::kI8, IsZero(zero_point)));
}

void RequireNanMode(Rule& rule) {
  const Term mode = Attr(kString, "nan_mode", "PROPAGATE");
  rule.Require("nan_mode", OneOf(mode, {"PROPAGATE", "IGNORE"}));
}

Term RequireAxis(Rule& rule, const Term& tensor) {
  Term axis = Attr(kInt, "axis");
  rule.Require("axis",
               IsGiven(axis) && Saying(0 <= axis && axis < tensor.rank(),
                                       "there is no axis {} at rank {}", {axis, tensor.rank()}));
  return axis;
}

void GivesResult(Rule& rule, const Term& shape) {
  rule.Require("level_size", SizeWithinLevel(shape, ResultDType(), "the result"))
      .Gives(Output(0, "output"), ResultDType(), shape);
}

void GivesLike(Rule& rule, const Term& input, const Term& shape) {
  rule.Gives(Output(0, "output"), input.dtype(), shape);
}

void GivesContents(Rule& rule, const Term& input, const Term& contents) {
  rule.Holding(If(OneOf(input.dtype(), kIntegral), contents, onnx::Anything()));
}

Term HasRank(const Term& tensor, const Term& rank) { return tensor.rank() == rank; }

Term IsScalar(const Term& tensor) { return tensor.shape() == List({1}); }

Term IsShapeOfLength(const Term& shape, const Term& length) {
  return Saying(shape.dtype() == DType::kIndex, "{} is {}, but must be a !tosa.shape",
                {NameOf(shape), shape}) &&
         Saying(shape.dim(0) == length, "{} has {} entries, but must have {}",
                {NameOf(shape), shape.dim(0), length});
}

Term IsIntList(const Term& attribute, int length, int least) {
  return IsGiven(attribute) && attribute.size() == length &&
         Call("least", Least, attribute) >= least;
}

// The prover tracks the elements of integers of whole bytes only.
Term IsZero(const Term& scalar) {
  const std::string event = absl::StrCat(scalar.name(), "_nonzero");
  return If(
      OneOf(scalar.dtype(), kIntegral), AllWithin(scalar, 0, 0),
      Saying(Never(event.c_str(), Call("may_be_nonzero", MayBeNonZero, scalar)),
             "{} is not 0, but only an i8 tensor can have another zero point", {NameOf(scalar)}));
}

Term Never(const char* event, const Term& least_and_most) {
  return least_and_most[1] == 0 || DataSize(event, least_and_most[0], least_and_most[1]) == 0;
}

}  // namespace shapeproof::tosa
