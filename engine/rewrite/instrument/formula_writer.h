#pragma once

#include <functional>
#include <string>
#include <unordered_map>
#include <vector>

#include "engine/rewrite/instrument/guard_model.h"
#include "solver/expr.h"

namespace shapeproof {

// Adds nodes that compute formulas to one graph, from operators that every opset from 7 on has.
// Each function gives the name of a value.
//
// Formulas are over true integers, and int64 wraps. A sum or a product is right if its result fits,
// whatever its steps did. Where the ranges do not show that it fits, it is worked out in doubles as
// well, to tell whether it did. No node can fail, whatever the symbols' values.
class FormulaWriter {
 public:
  // `read` gives a symbol's value, as an int64 scalar.
  FormulaWriter(GuardModel& model, std::vector<EditableNode>& nodes,
                std::function<std::string(const ExprNode*)> read)
      : model_(model), nodes_(nodes), read_(std::move(read)) {}

  // Whether no dividend can be too large, so that Broken() is never true just for that.
  static bool IsExact(const Expr& formula);

  std::string Node(const char* op, std::vector<std::string> inputs,
                   std::vector<EditableAttribute> attributes = {});
  std::string Cast(const std::string& value, DType dtype);
  // Along the first axis.
  std::string Joined(const std::vector<std::string>& tensors);
  // Of all elements, as a scalar.
  std::string Sum(const std::string& tensor);
  // How many elements of a bool tensor are true.
  std::string Count(const std::string& flags) { return Sum(Cast(flags, DType::kI64)); }
  // For int64 tensors.
  std::string Less(const std::string& a, const std::string& b);

  // A bool scalar: the condition is false, or a dividend in it is beyond 2^62.
  std::string Broken(const Cond& condition);
  // An int64 scalar. If the formula may not fit, it is cut off at 2^62 and -2^62.
  std::string Saturated(const Expr& formula);

 private:
  using Names = std::unordered_map<const ExprNode*, std::string>;

  std::string Truth(const Expr& condition);
  std::string Compare(const ExprNode& comparison);
  std::string TakesFirst(const ExprNode& choice);
  std::string Choose(const std::string& flag, const std::string& yes, const std::string& no,
                     DType dtype);
  // As an int64, right modulo 2^64; or as a double, rounded.
  std::string Number(const Expr& formula, DType dtype);
  std::string Compute(const ExprNode& node, DType dtype);
  std::string Quotient(const Expr& dividend, const Expr& divisor);
  std::string IsHuge(const Expr& formula);
  void AppendHugeDividends(const Expr& formula, std::vector<std::string>& flags);

  GuardModel& model_;
  std::vector<EditableNode>& nodes_;
  std::function<std::string(const ExprNode*)> read_;
  Names truths_;
  Names integers_;
  Names doubles_;
};

}  // namespace shapeproof
