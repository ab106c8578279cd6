// Operators that change a tensor's dtype.

#include "ops/shapes/contents.h"
#include "ops/tosa/common.h"

namespace shapeproof::tosa {
namespace {

// Floats are not tracked: TOSA rounds them to integers, where Converted would truncate.
void Cast(Rule& rule) {
  const Term input = Input(0, "input");
  RequireTypes(rule.Takes({input}), {input.dtype(), ResultDType()});
  RequireTensors(rule, {input});
  GivesResult(rule, input.shape());
  GivesContents(rule, input, Call("converted", Converted, input, ResultDType()));
}

// For the input or the output of a rescale.
void RequireSide(Rule& rule, const Term& dtype, const Term& zero_point, const char* flag) {
  const Term bits = SignlessDType(dtype), is_unsigned = Flag(flag),
             point = zero_point.elements()[0];
  rule.Require("unsigned", If(bits != dtype, Saying(is_unsigned, "{} needs {}", {dtype, flag})))
      .Require("zero_point",
               SignlessDType(zero_point.dtype()) == bits && IsScalar(zero_point) &&
                   If(bits != DType::kI8,
                      If(is_unsigned,
                         Saying(point % 32768 == 0, "{} is {}, but must be 0 or 32768",
                                {zero_point.name().c_str(), point % 65536}),
                         AllWithin(zero_point, 0, 0))));
}

void Rescale(Rule& rule) {
  const Term input = Input(0, "input"), multiplier = Input(1, "multiplier");
  const Term shift = Input(2, "shift"), input_zp = Input(3, "input_zp");
  const Term output_zp = Input(4, "output_zp"),
             rounding = Attr(AttributeKind::kString, "rounding_mode");
  const Term from = SignlessDType(input.dtype()), to = SignlessDType(ResultDType());
  const Term scale32 = Flag("scale32"), per_channel = Flag("per_channel");
  const Term unsigned_in = Flag("input_unsigned"), unsigned_out = Flag("output_unsigned");
  const Term channels = List({If(per_channel, input.dim(-1), 1)});
  RequireTypes(rule.Takes({input, multiplier, shift, input_zp, output_zp}), {from, to});
  for (const char* flag : {"scale32", "per_channel", "input_unsigned", "output_unsigned"}) {
    rule.Require("attributes", IsGiven(Attr(kInt, flag)));
  }
  rule.Require(
          "rounding_mode",
          IsGiven(rounding) && OneOf(rounding, {"SINGLE_ROUND", "INEXACT_ROUND", "DOUBLE_ROUND"}))
      .Require("rounding_mode",
               If(rounding == "DOUBLE_ROUND", Saying(scale32, "DOUBLE_ROUND needs scale32", {})))
      .Require("target", Offers(If(rounding == "DOUBLE_ROUND", Feature(kDoubleRound),
                                   If(rounding == "INEXACT_ROUND", Feature(kInexactRound), 0)),
                                rounding))
      .Require("scale32", If(scale32, Saying(from != DType::kI48, "scale32 does not take i48", {})))
      .Require("unsigned", Saying(!unsigned_in || !unsigned_out,
                                  "input and output cannot both be unsigned", {}) &&
                               If(unsigned_in || unsigned_out,
                                  Saying(OneOf(from, DType::kI8 | DType::kI16) &&
                                             OneOf(to, DType::kI8 | DType::kI16),
                                         "with an unsigned side, both must have 8 or 16 bits", {})))
      .Require("multiplier", multiplier.dtype() == If(scale32, DType::kI32, DType::kI16))
      .Require("shift", shift.dtype() == DType::kI8);
  RequireConstants(rule, {multiplier, shift, input_zp, output_zp});
  RequireTensors(rule, {input});
  rule.Require("channels", If(per_channel, input.rank() >= 1) && HasShape(multiplier, channels) &&
                               HasShape(shift, channels));
  GivesResult(rule, input.shape());
  RequireSide(rule, input.dtype(), input_zp, "input_unsigned");
  RequireSide(rule, ResultDType(), output_zp, "output_unsigned");
  rule.Require("multiplier", AllWithin(multiplier, 0, INT32_MAX))
      .Require("shift", AllWithin(shift, 2, 62));
}

// Not of TOSA, but MLIR's shape inference leaves it between a refined type and its users.
void TensorCast(Rule& rule, int /*opset*/) {
  const Term source = Input(0, "source");
  GivesLike(rule.Takes({source}).Has(Trait::kView), source, source.shape());
  GivesContents(rule, source, Call("reshaped", Reshaped, source, source.shape()));
}

}  // namespace

void AddConversions(Registry& registry) {
  Add(registry, "cast", Cast);
  Add(registry, "rescale", Rescale);
  registry.Add("tensor.cast", 1, TensorCast);
}

}  // namespace shapeproof::tosa
