#include "engine/compile/fusion/pattern.h"

namespace shapeproof::passes {

const Step* Match(const Rewriter& rewriter, ValueId id, const Pattern& pattern) {
  return id != kNoValue && pattern(rewriter, id) ? rewriter.Maker(id) : nullptr;
}

Pattern Op(const char* op, const std::vector<Pattern>& inputs) {
  return [=](const Rewriter& rewriter, ValueId id) {
    const Step* maker = rewriter.Maker(id);
    bool matches = maker != nullptr && IsOp(*maker, op);
    for (size_t i = 0; matches && i < inputs.size(); ++i) {
      matches = InputAt(*maker, i) != kNoValue && inputs[i](rewriter, maker->inputs[i]);
    }
    return matches;
  };
}

Pattern AnyOrder(const char* op, const Pattern& a, const Pattern& b) {
  return [=](const Rewriter& rewriter, ValueId id) {
    const Step* maker = rewriter.Maker(id);
    const auto starts_at = [&](int i) {
      return a(rewriter, maker->inputs[i]) && b(rewriter, maker->inputs[1 - i]);
    };
    return maker != nullptr && IsOp(*maker, op) && (starts_at(0) || starts_at(1));
  };
}

Pattern Sole(const Pattern& pattern) {
  return Both([](const Rewriter& rewriter, ValueId id) { return rewriter.Reads(id) == 1; },
              pattern);
}

Pattern Both(const Pattern& a, const Pattern& b) {
  return [=](const Rewriter& rewriter, ValueId id) { return a(rewriter, id) && b(rewriter, id); };
}

Pattern Either(const Pattern& a, const Pattern& b) {
  return [=](const Rewriter& rewriter, ValueId id) { return a(rewriter, id) || b(rewriter, id); };
}

Pattern Bind(ValueId& value) {
  return [&value](const Rewriter&, ValueId id) { return (value = id) != kNoValue; };
}

Pattern Same(const ValueId& value) {
  return [&value](const Rewriter&, ValueId id) { return id == value; };
}

Pattern ShapedLike(const ValueId& value) {
  return [&value](const Rewriter& rewriter, ValueId id) { return rewriter.SameShape(id, value); };
}

Pattern BindNumber(float& number) {
  return [&number](const Rewriter& rewriter, ValueId id) {
    const std::optional<float> found = rewriter.Scalar(id);
    number = found.value_or(0);
    return found.has_value();
  };
}

Pattern Number(float number) {
  return [number](const Rewriter& rewriter, ValueId id) { return rewriter.Scalar(id) == number; };
}

}  // namespace shapeproof::passes
