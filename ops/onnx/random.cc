#include "ops/families.h"
#include "ops/onnx/parameters.h"

namespace shapeproof::onnx {
namespace {

void Draws(Rule& rule, const Term& usual_type, TypeSet types, const Term& shape) {
  const Term number = Attr(kInt, "dtype");
  const Term dtype = Named("result_type", If(number.present(), NamedType(number), usual_type));
  rule.Has(Trait::kRandom)
      .Accepts({Attr(kFloat, "seed")})
      .Require("result_type", OneOf(dtype, types))
      .Gives(Output(0, "output"), dtype, shape);
}

void Random(Rule& rule, int opset) {
  const Term shape = Attr(kInts, "shape");
  rule.Takes({}).Require("shape", IsGiven(shape) && NoneBelow(shape, 0));
  Draws(rule, DType::kF32, Floats(opset, 22), shape);
}

void RandomLike(Rule& rule, int opset) {
  const Term x = Input(0, "input");
  rule.Takes({x}).Require("type", IsType(x, AnyType(7) | Floats(opset, 22)));
  Draws(rule, x.dtype(), Floats(opset, 22), x.shape());
}

void Bernoulli(Rule& rule, int opset) {
  const Term x = Input(0, "input");
  rule.Takes({x}).Require("type", IsType(x, Floats(opset, 22)));
  Draws(rule, x.dtype(), kAllFloats | kIntegers | kBool, x.shape());
}

void Multinomial(Rule& rule, int opset) {
  const Term x = Input(0, "input"), samples = IntAttr("sample_size", 1);
  rule.Takes({x})
      .Require("type", IsType(x, Floats(opset, 22)))
      .Require("rank", x.rank() == 2)
      .Require("nonempty", NoneBelow(x.shape(), 1) && samples >= 1);
  Draws(rule, DType::kI32, kIndices, List({x.dim(0), samples}));
}

}  // namespace

void AddRandom(Registry& registry) {
  const auto add = [&](const char* op, void (*declare)(Rule&, int), const char* first,
                       const char* second) {
    registry.Add(op, kAlways, [=](Rule& rule, int opset) {
      declare(rule, opset);
      rule.Accepts({FloatAttr(first, 0), FloatAttr(second, 1)});
    });
  };
  add("RandomNormal", Random, "mean", "scale");
  add("RandomUniform", Random, "low", "high");
  add("RandomNormalLike", RandomLike, "mean", "scale");
  add("RandomUniformLike", RandomLike, "low", "high");
  registry.Add("Bernoulli", 15, Bernoulli);
  registry.Add("Multinomial", kAlways, Multinomial);
}

}  // namespace shapeproof::onnx
