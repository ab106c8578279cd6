#pragma once

#include <map>
#include <string>
#include <vector>

#include "engine/rewrite/instrument/formula_writer.h"
#include "engine/rewrite/instrument/guard_model.h"
#include "engine/rewrite/instrument/instrument.h"
#include "engine/rewrite/instrument/node_checks.h"

namespace shapeproof {

// What the guards of all of a model's graphs share.
struct GuardContext {
  const Graph& graph;
  const Analysis& analysis;
  const Readings& readings;
  OnFailure on_failure;
  GuardModel& model;
  Instrumented& result;
};

// Adds the guards of one graph, at the cursor of the patch.
//
// A guard adds the count of violations to [1, 2], and reshapes that pair to the shape that it
// spells, which fails unless the count is 0. Optimisers drop simpler forms: a reshape of a
// constant, or from one axis to one. A gate passes a value on unchanged, in a shape that is
// computed from the outputs of all guards so far. So what reads a gate runs after them, and none of
// them is unused.
class GuardChain {
 public:
  // For the main graph.
  explicit GuardChain(const GuardContext& context);
  // For a body. `varying` is a value of one element there that is not a constant, if any is.
  GuardChain(const GuardChain& outer, ValueId varying);

  const GuardContext& context() const { return context_; }
  FormulaWriter& formulas() { return formulas_; }
  int guard_count() const { return static_cast<int>(counts_.size()); }

  ValueId ShapeOf(ValueId id);
  void SetShapeOf(ValueId id, ValueId shape) { shapes_[id] = shape; }
  // A bool for each element of an int64 tensor. An end may be kNoValue, but not both.
  ValueId Outside(ValueId tensor, ValueId low, ValueId high);

  // Later guards, in bodies too, count nothing where the int64 scalar `flag` is 0 and not 1.
  void ApplyOnlyIf(ValueId flag) { applies_ = flag; }
  // `count` is an int64 scalar.
  void RequireNone(const std::string& name, ValueId count);
  void Require(const NodeCheck& check);

  struct Gated {
    ValueId gate = kNoValue;  // None if none is needed or possible.
    bool is_copy = false;
  };
  // Later nodes read the value through a gate. `readers` are those that may.
  Gated Gate(ValueId id, absl::Span<const Node> readers);
  // The value's shape, which is there only after the guards. There must be one.
  ValueId ShapeAfterGuards(ValueId id);

  // The violations that a body counted.
  void AddInnerCount(ValueId count) { inner_counts_.push_back(count); }
  // `start`, plus all violations in this graph and its bodies.
  ValueId TotalCount(ValueId start);

 private:
  ValueId Read(const ExprNode* symbol);
  // A list of that many, or for a count of 0 a scalar.
  ValueId ZerosAfterGuards(size_t count);
  ValueId Ends(const Exprs& ends, Wide shift);
  ValueId CountUnknown(const Categories& categories, ValueId tensor);
  ValueId CountViolations(const ElementCondition& condition, ValueId tensor);

  const GuardContext& context_;
  GuardModel& model_;
  FormulaWriter formulas_;
  ValueId varying_ = kNoValue;
  ValueId applies_ = kNoValue;
  ValueId sum_ = kNoValue;  // Of the outputs of the guards, but for those in `unsummed_`.
  std::vector<ValueId> unsummed_;
  std::map<size_t, ValueId> zeros_;
  std::vector<ValueId> counts_;
  std::vector<ValueId> inner_counts_;
  std::map<ValueId, ValueId> shapes_;
};

}  // namespace shapeproof
