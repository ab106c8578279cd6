// Constants, variables, custom operators, and what control flow requires beyond its bodies.

#include "ops/tosa/common.h"

namespace shapeproof::tosa {
namespace {

constexpr TypeSet kElements = DType::kBool | DType::kI4 | DType::kI8 | DType::kI16 | DType::kI32 |
                              DType::kI48 | DType::kF16 | DType::kBF16 | DType::kF32 |
                              DType::kF8E4M3FN | DType::kF8E5M2;

void GivesDeclared(Rule& rule) {
  rule.GivesWhole(Output(0, "outputs"), DType::kUnknown, Call("as_declared", AsDeclared))
      .RepeatLastOutput();
}

void RequireShape(Rule& rule, const Term& shape, const Term& dtype, const char* what) {
  rule.Require("not_empty",
               Saying(Call("all_positive", AllPositive, shape),
                      "{} has the shape {}, but a tensor cannot be empty", {what, shape}))
      .Require("level_rank", WithinLevel(shape.size(), "the rank", MaxRank()))
      .Require("level_size", SizeWithinLevel(shape, dtype, what));
}

// The reader gives the type of `values` apart, since a file may leave its elements out.
void Const(Rule& rule, bool is_shape) {
  const Term values = Attr(kTensor, "values");
  const Term shape = Attr(kInts, "values_shape"), dtype = DTypeAttr("values_dtype");
  rule.Require("values", Saying(shape.present(), "'values' must be a dense tensor", {}));
  if (is_shape) {
    rule.Require("values", dtype == DType::kIndex && shape.size() == 1);
  } else {
    RequireTypes(rule, {SignlessDType(dtype), SignlessDType(ResultDType())});
    RequireShape(rule, shape, dtype, "the constant");
  }
  rule.GivesWhole(Output(0, "output"), dtype,
                  If(values.present(), Call("constant", Constant, values),
                     Call("elided", Elided, dtype, shape)));
}

// A variable is a value that its reads and writes take as their first input. The reader gives its
// least shape, and says whether its name is taken.
void Variable(Rule& rule) {
  RequireTypes(rule, {ResultDType()});
  rule.Require("unique", Saying(IntAttr("redeclared", 0) == 0, "it is declared twice", {}));
  RequireShape(rule, Attr(kInts, "least_shape", List({})), ResultDType(), "the variable");
  GivesDeclared(rule);
}

void RequireVariable(Rule& rule, const Term& variable) {
  rule.Require("declared", Saying(variable.present(), "no variable has that name so far", {}));
  RequireTypes(rule, {variable.dtype()});
}

void ReadVariable(Rule& rule) {
  const Term variable = Input(0, "variable");
  RequireVariable(rule.Takes({variable}, 0), variable);
  GivesLike(rule, variable, variable.shape());
}

void WriteVariable(Rule& rule) {
  const Term variable = Input(0, "variable"), input = Input(1, "input1");
  RequireVariable(rule.Takes({variable, input}, 0), variable);
  rule.Require("input", input.present() && onnx::SameType(input, variable) &&
                            HasShape(input, variable.shape()));
  GivesLike(rule, variable, variable.shape());
}

// The first `skipped` inputs are not part of the list.
void TakesList(Rule& rule, const Term& inputs, int skipped) {
  const Term dtypes = Attr(kInts, "result_dtypes", List({}));
  const auto is_element = [](const Term& dtype) {
    return Saying(OneOf(SignlessDType(dtype), kElements), "TOSA has no tensors of {}", {dtype});
  };
  rule.Takes({inputs}, skipped)
      .Require("types", ForEach(inputs, [&](const Term& x) { return is_element(x.dtype()); }) &&
                            ForEach(dtypes,
                                    [&](const Term& number) {
                                      return is_element(Call("dtype", DTypeOf, number));
                                    }))
      .Require("level_list",
               WithinLevel(inputs.size() - skipped, "the number of inputs", MaxListSize()) &&
                   WithinLevel(dtypes.size(), "the number of results", MaxListSize()));
  GivesDeclared(rule);
}

// The reader gives the least number of elements in each result.
void Custom(Rule& rule) {
  const Term inputs = AllInputs("input_list"), dtypes = Attr(kInts, "result_dtypes", List({}));
  const Term counts = Attr(kInts, "result_counts", List({}));
  TakesList(rule, inputs, 0);
  for (const char* name : {"operator_name", "domain_name", "implementation_attrs"}) {
    rule.Require("attributes", IsGiven(Attr(AttributeKind::kString, name)));
  }
  RequireTensorList(rule, inputs);
  rule.Require("not_empty", Call("all_positive", AllPositive, counts), "a result cannot be empty")
      .Require("level_size", ForAll("i", 0, counts.size(), [&](const Term& i) {
                 return SizeWithinLevel(List({counts[i]}), Call("dtype", DTypeOf, dtypes[i]),
                                        "a result");
               }));
}

// The reader gives `nesting`: how many bodies are around those of this node, and one.
void Controls(Rule& rule, bool has_condition) {
  const Term inputs = AllInputs("inputs");
  TakesList(rule, inputs, has_condition ? 1 : 0);
  rule.Require("target", Offers(Feature(kControlFlow), "control flow"))
      .Require("level_nesting", WithinLevel(IntAttr("nesting", 1), "the nesting", MaxNesting()))
      .Require(
          "level_rank",
          If(has_condition, WithinLevel(inputs[0].rank(), "the rank of the condition", MaxRank())));
  RequireTensorList(rule, inputs);
}

}  // namespace

void AddStructure(Registry& registry) {
  Add(registry, "cond_if", [](Rule& rule) { Controls(rule, true); });
  Add(registry, "const", [](Rule& rule) { Const(rule, false); });
  Add(registry, "const_shape", [](Rule& rule) { Const(rule, true); });
  Add(registry, "custom", Custom);
  Add(registry, "variable", Variable);
  Add(registry, "variable_read", ReadVariable);
  Add(registry, "variable_write", WriteVariable);
  Add(registry, "while_loop", [](Rule& rule) { Controls(rule, false); });
}

}  // namespace shapeproof::tosa
