// Element-wise operators and reductions.

#include "ops/shapes/contents.h"
#include "ops/tosa/common.h"

namespace shapeproof::tosa {
namespace {

// An operator, and the name that ops/shapes/contents.h has for what it computes, if any.
struct Computes {
  const char* op;
  const char* step = nullptr;
};

void GivesStep(Rule& rule, const Term& input, const char* step) {
  if (step == nullptr) return;
  GivesContents(rule, input, Call("computed", Computed, step, AllInputs("inputs")));
}

void Unary(Rule& rule, const Term& input) {
  RequireTypes(rule, {input.dtype(), ResultDType()});
  RequireTensors(rule, {input});
  GivesLike(rule, input, input.shape());
}

void OneInput(Rule& rule, const char* name, const char* step) {
  const Term input = Input(0, name);
  Unary(rule.Takes({input}), input);
  GivesStep(rule, input, step);
}

void Clamp(Rule& rule) {
  const Term input = Input(0, "input");
  const Term low = Attr(kTensor, "min_val"), high = Attr(kTensor, "max_val");
  Unary(rule.Takes({input}), input);
  RequireNanMode(rule);
  for (const Term& bound : {low, high}) {
    rule.Require("bounds", IsGiven(bound) && HasRank(bound, 0) && bound.dtype() == input.dtype());
  }
  rule.Require("order", Call("are_ordered", AreOrdered, low, high),
               "min_val must be at most max_val, and neither can be NaN");
  GivesContents(rule, input, Call("clamped", Clamped, input, low, high));
}

void Negate(Rule& rule) {
  const Term input = Input(0, "input1");
  const Term input_zp = Input(1, "input1_zp"), output_zp = Input(2, "output_zp");
  Unary(rule.Takes({input, input_zp, output_zp}), input);
  RequireConstants(rule, {input_zp, output_zp});
  RequireZeroPoint(rule, input_zp, input);
  RequireZeroPoint(rule, output_zp, input);
}

void Table(Rule& rule) {
  const Term input = Input(0, "input1"), table = Input(1, "table");
  RequireTypes(rule.Takes({input, table}), {input.dtype(), table.dtype(), ResultDType()});
  RequireConstants(rule, {table});
  RequireTensors(rule, {input});
  rule.Require("table", HasShape(table, List({If(input.dtype() == DType::kI8, 256, 513)})));
  GivesResult(rule, input.shape());
}

void Broadcasting(Rule& rule, const std::vector<Term>& inputs) {
  std::vector<Term> columns;
  columns.reserve(inputs.size() + 1);
  for (const Term& input : inputs) columns.push_back(input.dtype());
  columns.push_back(ResultDType());
  RequireTypes(rule, columns);
  RequireTensors(rule, inputs);
  Term shape = inputs[0].shape();
  for (size_t i = 1; i < inputs.size(); ++i) {
    rule.Require("same_rank", HasRank(inputs[i], inputs[0].rank()))
        .Require("broadcast",
                 ForAxes(inputs[i],
                         [&](const Term& d) {
                           const Term left = shape[d], right = inputs[i].dim(d);
                           return Saying(left == right || left == 1 || right == 1,
                                         "axis {} is {} on the left and {} on the right",
                                         {d, left, right});
                         }),
                 "on each axis, sizes must be equal, or one of them 1");
    shape = onnx::Broadcast(shape, inputs[i].shape());
  }
  GivesResult(rule, shape);
}

void Binary(Rule& rule, const char* step = nullptr) {
  const Term a = Input(0, "input1"), b = Input(1, "input2");
  Broadcasting(rule.Takes({a, b}), {a, b});
  GivesStep(rule, a, step);
}

void Shift(Rule& rule) {
  const Term count = Input(1, "input2");
  Binary(rule);
  rule.Require("shift", AllWithin(count, 0, Call("bits", BitWidth, count.dtype()) - 1));
}

void ArithmeticShift(Rule& rule) {
  Shift(rule.Require("attributes", IsGiven(Attr(kInt, "round"))));
}

void Divide(Rule& rule) {
  Binary(rule, "Div");
  rule.Require("nonzero_divisor", NoneZero(Input(1, "input2")));
}

void Multiply(Rule& rule) {
  const Term a = Input(0, "input1"), b = Input(1, "input2"), shift = Input(2, "shift");
  Broadcasting(rule.Takes({a, b, shift}), {a, b});
  RequireConstants(rule, {shift});
  rule.Require("shift", shift.dtype() == DType::kI8 && IsScalar(shift) &&
                            AllWithin(shift, 0, If(a.dtype() == DType::kI32, 63, 0)));
  GivesContents(rule, a, Call("multiplied", Multiplied, a, b, shift));
}

void Choose(Rule& rule) {
  const std::vector<Term> inputs = {Input(0, "input1"), Input(1, "input2"), Input(2, "input3")};
  Broadcasting(rule.Takes(inputs), inputs);
  GivesStep(rule, inputs[1], "Where");
}

// Returns the axis.
Term Reducing(Rule& rule, const Term& input) {
  RequireTypes(rule.Takes({input}), {input.dtype(), ResultDType()});
  RequireTensors(rule, {input});
  return RequireAxis(rule, input);
}

void Reduce(Rule& rule, const char* step) {
  const Term input = Input(0, "input"), axis = Reducing(rule, input);
  GivesLike(rule, input, Replace(input.shape(), axis, 1));
  if (step == nullptr) return;
  GivesContents(rule, input, Call("reduced", Reduced, step, input, List({axis})));
}

void ArgMax(Rule& rule) {
  const Term input = Input(0, "input"), axis = Reducing(rule, input);
  RequireNanMode(rule);
  GivesResult(rule, onnx::RemoveAxes(input.shape(), List({axis})));
  rule.Holding(Call("between", Between, 0, input.dim(axis) - 1));
}

}  // namespace

void AddElementwise(Registry& registry) {
  const auto add = [&](const std::vector<Computes>& ops, void (*declare)(Rule&, const char*)) {
    for (const Computes& one : ops) {
      Add(registry, one.op, [=](Rule& rule) { declare(rule, one.step); });
    }
  };
  add({{"erf"}, {"sigmoid"}, {"tanh"}},
      [](Rule& rule, const char* step) { OneInput(rule, "input", step); });
  const auto unary = [](Rule& rule, const char* step) { OneInput(rule, "input1", step); };
  add({{"abs", "Abs"}, {"logical_not", "Not"}, {"bitwise_not"}, {"clz"}}, unary);
  add({{"ceil"}, {"cos"}, {"exp"}, {"floor"}, {"log"}, {"reciprocal"}, {"rsqrt"}, {"sin"}}, unary);
  add({{"add", "Add"}, {"sub", "Sub"}, {"pow"}}, Binary);
  add({{"equal", "Equal"}, {"greater", "Greater"}, {"greater_equal", "GreaterOrEqual"}}, Binary);
  add({{"logical_and", "And"}, {"logical_or", "Or"}, {"logical_xor", "Xor"}}, Binary);
  add({{"bitwise_and", "BitwiseAnd"}, {"bitwise_or", "BitwiseOr"}, {"bitwise_xor", "BitwiseXor"}},
      Binary);
  add({{"maximum", "Max"}, {"minimum", "Min"}}, [](Rule& rule, const char* step) {
    Binary(rule, step);
    RequireNanMode(rule);
  });
  add({{"reduce_sum", "ReduceSum"}, {"reduce_product"}, {"reduce_all"}, {"reduce_any"}}, Reduce);
  add({{"reduce_max", "ReduceMax"}, {"reduce_min", "ReduceMin"}}, [](Rule& rule, const char* step) {
    Reduce(rule, step);
    RequireNanMode(rule);
  });
  Add(registry, "argmax", ArgMax);
  Add(registry, "arithmetic_right_shift", ArithmeticShift);
  Add(registry, "clamp", Clamp);
  Add(registry, "intdiv", Divide);
  Add(registry, "logical_left_shift", Shift);
  Add(registry, "logical_right_shift", Shift);
  Add(registry, "mul", Multiply);
  Add(registry, "negate", Negate);
  Add(registry, "select", Choose);
  Add(registry, "table", Table);
}

}  // namespace shapeproof::tosa
