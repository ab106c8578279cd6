#pragma once

#include <functional>
#include <unordered_map>
#include <vector>

#include "engine/rewrite/instrument/guard_model.h"
#include "solver/expr.h"

namespace shapeproof {

// Adds nodes that compute formulas to one graph, from operators that every opset from 7 on has.
//
// Formulas are over true integers, and int64 wraps. A sum or a product is right if its result fits,
// whatever its steps did. Where the ranges do not show that it fits, it is worked out in doubles as
// well, to tell whether it did. No node can fail, whatever the symbols' values.
class FormulaWriter {
 public:
  // `read` gives a symbol's value, as an int64 scalar.
  FormulaWriter(GuardModel& model, std::function<ValueId(const ExprNode*)> read)
      : model_(model), read_(std::move(read)) {}

  // Whether no dividend can be too large, so that Broken() is never true just for that.
  static bool IsExact(const Expr& formula);

  ValueId Cast(ValueId value, DType dtype);
  // Along the first axis.
  ValueId Joined(const std::vector<ValueId>& tensors);
  // Of all elements, as a scalar.
  ValueId Sum(ValueId tensor);
  // How many elements of a bool tensor are true.
  ValueId Count(ValueId flags) { return Sum(Cast(flags, DType::kI64)); }
  // For int64 tensors.
  ValueId Less(ValueId a, ValueId b);

  // A bool scalar: the condition is false, or a dividend in it is beyond 2^62.
  ValueId Broken(const Cond& condition);
  // An int64 scalar. If the formula may not fit, it is cut off at 2^62 and -2^62.
  ValueId Saturated(const Expr& formula);

 private:
  using Known = std::unordered_map<const ExprNode*, ValueId>;

  ValueId Truth(const Expr& condition);
  ValueId Compare(const ExprNode& comparison);
  ValueId TakesFirst(const ExprNode& choice);
  ValueId Choose(ValueId flag, ValueId yes, ValueId no, DType dtype);
  // As an int64, right modulo 2^64; or as a double, rounded.
  ValueId Number(const Expr& formula, DType dtype);
  ValueId Compute(const ExprNode& node, DType dtype);
  ValueId Quotient(const Expr& dividend, const Expr& divisor);
  ValueId IsHuge(const Expr& formula);
  void AppendHugeDividends(const Expr& formula, std::vector<ValueId>& flags);

  GuardModel& model_;
  std::function<ValueId(const ExprNode*)> read_;
  Known truths_;
  Known integers_;
  Known doubles_;
};

}  // namespace shapeproof
