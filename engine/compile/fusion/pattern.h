// The matcher. A pattern tests a value, by way of the steps that make it, and binds the variables
// that it was given as it goes, from left to right. They mean nothing unless it all matches.
#pragma once

#include <functional>

#include "engine/compile/fusion/rewriter.h"

namespace shapeproof::passes {

using Pattern = std::function<bool(const Rewriter&, ValueId)>;

// The step that makes the value, or null unless there is one and the value matches.
const Step* Match(const Rewriter& rewriter, ValueId id, const Pattern& pattern);

// Made by this standard operator or fused step, whose first inputs match.
Pattern Op(const char* op, const std::vector<Pattern>& inputs = {});
// The same for two inputs, in either order.
Pattern AnyOrder(const char* op, const Pattern& a, const Pattern& b);
// Nothing but the one reader needs the value.
Pattern Sole(const Pattern& pattern);
Pattern Both(const Pattern& a, const Pattern& b);
Pattern Either(const Pattern& a, const Pattern& b);

Pattern Bind(ValueId& value);
// It may be bound earlier in the match.
Pattern Same(const ValueId& value);
Pattern ShapedLike(const ValueId& value);
// Weights of one element.
Pattern BindNumber(float& number);
Pattern Number(float number);

}  // namespace shapeproof::passes
