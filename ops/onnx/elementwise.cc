#include "ops/onnx/common.h"
#include "ops/onnx/families.h"
#include "ops/shapes/axes.h"
#include "ops/shapes/contents.h"

namespace shapeproof::onnx {
namespace {

using Types = TypeSet (*)(int opset);

Term ComputedBy(const Rule& rule, const Term& output) {
  return output.contents() == Call("computed", Computed, rule.op().c_str(), AllInputs("inputs"));
}

absl::StatusOr<Exprs> BroadcastFirst(const Tensors& inputs, int64_t count) {
  Exprs shape;
  for (int64_t i = 0; i < count; ++i) {
    if (!inputs[i]->shape) return NotKnownYet("the shape of an input");
    shape = shapeproof::Broadcast(shape, *inputs[i]->shape);
  }
  return shape;
}

void Unary(Rule& rule, TypeSet types, bool gives_bool = false) {
  const Term x = Input(0, "X"), y = Output(0, "Y");
  rule.Takes({x})
      .Require("type", IsType(x, types))
      .Gives(y, gives_bool ? Term(DType::kBool) : x.dtype(), x.shape());
}

void Binary(Rule& rule, TypeSet types, bool gives_bool = false) {
  const Term a = Input(0, "A"), b = Input(1, "B"), c = Output(0, "C");
  rule.Takes({a, b})
      .Require("type", IsType(a, types))
      .Require("same_type", SameType(a, b))
      .Require("broadcast", Broadcasts(a.shape(), b.shape()))
      .Gives(c, gives_bool ? Term(DType::kBool) : a.dtype(), Broadcast(a.shape(), b.shape()));
}

void RequireNonzeroDivisor(Rule& rule) {
  const Term b = Input(1, "B");
  rule.Require("nonzero_divisor", If(IsType(b, kIntegers), NoneZero(b)),
               "integers cannot be divided by 0");
}

void Mod(Rule& rule, int opset) {
  const Term fmod = IntAttr("fmod", 0);
  Binary(rule, Floats(opset, 13) | kIntegers);
  rule.Require(
      "fmod", OneOf(fmod, {0, 1}) && If(opset < 28, IsType(Input(0, "A"), kIntegers) || fmod == 1));
  RequireNonzeroDivisor(rule);
  rule.Guarantee("contents", Output(0, "C").contents() ==
                                 Call("remainders", Remainders, AllInputs("inputs"), fmod == 1));
}

void Pow(Rule& rule, int opset) {
  const Term x = Input(0, "X"), y = Input(1, "Y");
  rule.Takes({x, y})
      .Require("type", IsType(x, Floats(opset, 13) | kIndices.If(opset >= 12)))
      .Require("exponent_type",
               opset >= 12 ? IsType(y, Floats(opset, 15) | kIntegers) : SameType(x, y))
      .Require("broadcast", Broadcasts(x.shape(), y.shape()))
      .Gives(Output(0, "Z"), x.dtype(), Broadcast(x.shape(), y.shape()));
}

void Variadic(Rule& rule, int opset, TypeSet types) {
  const Term inputs = AllInputs("inputs"), y = Output(0, "Y");
  const auto first = [&](const Term& count) {
    return Call("broadcast_first", BroadcastFirst, inputs, count);
  };
  rule.Takes({inputs})
      .Require("type", IsType(inputs[0], types))
      .Require("same_type", ForEach(inputs, [&](const Term& x) { return SameType(x, inputs[0]); }))
      .Require("broadcast", ForAll("i", 1, inputs.size(),
                                   [&](const Term& i) {
                                     return opset >= 8 ? Broadcasts(first(i), inputs[i].shape())
                                                       : inputs[i].shape() == inputs[0].shape();
                                   }))
      .Gives(y, inputs[0].dtype(), first(inputs.size()))
      .Guarantee("contents", ComputedBy(rule, y));
}

void Where(Rule& rule, int opset) {
  const Term condition = Input(0, "condition"), x = Input(1, "X"), y = Input(2, "Y");
  const Term output = Output(0, "output");
  const Term values = Broadcast(x.shape(), y.shape());
  rule.Takes({condition, x, y})
      .Require("condition_type", IsType(condition, kBool))
      .Require("type", IsType(x, AnyType(9) | kBF16.If(opset >= 16)))
      .Require("same_type", SameType(x, y))
      .Require("broadcast",
               Broadcasts(x.shape(), y.shape()) && Broadcasts(condition.shape(), values))
      .Gives(output, x.dtype(), Broadcast(condition.shape(), values))
      .Guarantee("contents", ComputedBy(rule, output));
}

void Cast(Rule& rule, int opset) {
  const Term input = Input(0, "input"), output = Output(0, "output");
  const Term number = Attr(kInt, "to");
  const Term to = Named("to", Call("dtype", DTypeFromNumber, number));
  const TypeSet types = Floats(opset, 13) | kIntegers | kBool | NarrowTypes(opset, 19) |
                        TypeSet(DType::kString).If(opset >= 9) |
                        (DType::kF6E2M3 | DType::kF6E3M2).If(opset >= 28);
  if (opset >= 19) rule.Accepts({IntAttr("saturate", 1)});
  if (opset >= 24) rule.Accepts({Attr(kString, "round_mode")});
  rule.Takes({input})
      .Require("type", IsType(input, types))
      .Require("to", IsGiven(number) && OneOf(to, types))
      .Gives(output, to, input.shape())
      .Guarantee("contents", output.contents() == Call("converted", Converted, input, to));
}

TypeSet Arithmetic(int opset) {
  return Floats(opset, 13) | (opset >= 14 ? kIntegers : kWideIntegers);
}

void AddUnary(Registry& registry) {
  const auto add = [&](const char* op, int since, Types types, bool followed = false) {
    registry.Add(op, since, [=](Rule& rule, int opset) {
      Unary(rule, types(opset));
      if (followed) rule.Guarantee("contents", ComputedBy(rule, Output(0, "Y")));
    });
  };
  for (const char* op : {"Ceil", "Exp", "Floor", "Log", "Reciprocal", "Sigmoid", "Sqrt", "Tanh"}) {
    add(op, kAlways, [](int v) { return Floats(v, 13); });
  }
  for (const char* op : {"Cos", "Sin"}) add(op, kAlways, [](int v) { return Floats(v, 22); });
  add("Erf", 9, [](int v) { return Floats(v, 13) | kIntegers.If(v < 13); });
  add(
      "Abs", kAlways, [](int v) { return Floats(v, 13) | kIntegers; }, true);
  add(
      "Neg", kAlways, [](int v) { return Floats(v, 13) | kSigned; }, true);
  add(
      "Relu", kAlways, [](int v) { return Floats(v, 13) | kSigned.If(v >= 14); }, true);
  add(
      "Not", kAlways, [](int) { return kBool; }, true);
  registry.Add("IsNaN", 9,
               [](Rule& rule, int v) { Unary(rule, Floats(v, 13) | kFloat8.If(v >= 20), true); });
}

void AddBinary(Registry& registry) {
  const auto add = [&](const char* op, int since, Types types, bool gives_bool = false) {
    registry.Add(op, since, [=](Rule& rule, int opset) {
      Binary(rule, types(opset), gives_bool);
      if (rule.op() == "Div") RequireNonzeroDivisor(rule);
      rule.Guarantee("contents", ComputedBy(rule, Output(0, "C")));
    });
  };
  for (const char* op : {"Add", "Sub", "Mul", "Div"}) add(op, kAlways, Arithmetic);
  for (const char* op : {"And", "Or", "Xor"}) add(op, kAlways, [](int) { return kBool; });
  for (const char* op : {"Greater", "Less"}) {
    add(
        op, kAlways, [](int v) { return Floats(v, 13) | kIntegers.If(v >= 9); }, true);
  }
  for (const char* op : {"GreaterOrEqual", "LessOrEqual"}) {
    add(
        op, 12, [](int v) { return Floats(v, 16) | kIntegers; }, true);
  }
  const Types comparable = [](int v) {
    return kBool | kIndices | (Floats(v, 13) | kIntegers).If(v >= 11) |
           TypeSet(DType::kString).If(v >= 19);
  };
  add("Equal", kAlways, comparable, true);
}

}  // namespace

void AddElementwise(Registry& registry) {
  AddUnary(registry);
  AddBinary(registry);
  for (const char* op : {"Max", "Min"}) {
    registry.Add(op, kAlways, [](Rule& rule, int v) {
      Variadic(rule, v, Floats(v, 13) | kIntegers.If(v >= 12));
    });
  }
  registry.Add("Sum", kAlways, [](Rule& rule, int v) { Variadic(rule, v, Floats(v, 13)); });
  registry.Add("Mod", 10, Mod);
  registry.Add("Pow", kAlways, Pow);
  registry.Add("Where", 9, Where);
  registry.Add("Cast", kAlways, Cast);
}

}  // namespace shapeproof::onnx
