#include "engine/backends/portable/unary.h"

namespace shapeproof {

std::optional<UnaryFunction> FindUnary(const std::string& op, const Attributes& attributes) {
  using enum UnaryOp;
  const auto number = [&](const char* name, float usual) {
    return AttributeOr(attributes, name, usual);
  };
  const auto alpha = [&](float usual) { return number("alpha", usual); };
  const UnaryOp gelu =
      AttributeOr<std::string>(attributes, "approximate", "") == "tanh" ? kTanhGelu : kGelu;
  // clang-format off
  return FindByName<UnaryFunction>(op, {
      {"Neg", {kNeg}}, {"Abs", {kAbs}}, {"Relu", {kRelu}}, {"Sign", {kSign}},
      {"BitwiseNot", {kBitNot}},
#define SP_ENTRY(name, formula) {#name, {k##name}},
      SP_UNARY_OPERATORS(SP_ENTRY)
#undef SP_ENTRY
      {"Gelu", {gelu}}, {"GeGLU", {gelu}}, {"BiasGelu", {kGelu}}, {"FastGelu", {kTanhGelu}},
      {"LeakyRelu", {kLeakyRelu, alpha(0.01F)}},
      {"ThresholdedRelu", {kThresholdedRelu, alpha(1)}},
      {"HardSigmoid", {kHardSigmoid, alpha(0.2F), number("beta", 0.5F)}},
      {"Swish", {kSwish, alpha(1)}},
      {"SwiGLU", {kSwish, alpha(1)}},
      {"QuickGelu", {kSwish, alpha(1.702F)}},
      {"Elu", {kSelu, alpha(1), 1}},
      {"Selu", {kSelu, alpha(1.67326324F), number("gamma", 1.05070099F)}},
      {"Celu", {kCelu, alpha(1)}},
      {"Shrink", {kShrink, number("lambd", 0.5F), number("bias", 0)}}});
  // clang-format on
}

std::optional<Predicate> FindPredicate(const KernelRequest& request) {
  const auto detects = [&](const char* name) {
    return AttributeOr<int64_t>(AttributesOf(request), name, 1) != 0;
  };
  return FindByName<Predicate>(
      request.op,
      {{"Not", {.zero = true}},
       {"IsNaN", {.nan = true}},
       {"IsInf", {.least = detects("detect_negative"), .greatest = detects("detect_positive")}}});
}

}  // namespace shapeproof
