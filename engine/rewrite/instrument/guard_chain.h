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

// Builds the node list of one graph: its guards, and the model's own nodes between them.
//
// A guard adds the count of violations to [1, 2], and reshapes that pair to the shape that it
// spells, which fails unless the count is 0. Optimisers drop simpler forms: a reshape of a
// constant, or from one axis to one. A gate passes a value on unchanged, in a shape that is
// computed from the outputs of all guards so far. So what reads a gate runs after them, and none of
// them is unused.
class GuardChain {
 public:
  // For the main graph.
  GuardChain(const GuardContext& context, std::vector<EditableNode>& nodes);
  // For a body. `varying` is a value of one element there that is not a constant, or "".
  GuardChain(const GuardChain& outer, std::vector<EditableNode>& nodes, std::string varying);

  const GuardContext& context() const { return context_; }
  FormulaWriter& formulas() { return formulas_; }
  int guard_count() const { return static_cast<int>(counts_.size()); }

  // A value's name, or that of its last gate.
  const std::string& NameOf(ValueId id) const;
  std::string ShapeOf(ValueId id);
  void SetShapeOf(ValueId id, std::string shape) { shapes_[id] = std::move(shape); }
  // A bool for each element of an int64 tensor. An end may be "", but not both.
  std::string Outside(const std::string& tensor, const std::string& low, const std::string& high);

  // Later guards, in bodies too, count nothing where the int64 scalar `flag` is 0 and not 1.
  void ApplyOnlyIf(std::string flag) { applies_ = std::move(flag); }
  // `count` is an int64 scalar.
  void RequireNone(const std::string& name, std::string count);
  void Require(const NodeCheck& check);

  // Nodes that are added from now on read the value through a gate, whose name this gives.
  // `readers` are those that may. Empty if no gate is needed or possible.
  std::string Gate(ValueId id, absl::Span<const Node> readers);
  // The value's shape, which is there only after the guards. There must be one.
  std::string ShapeAfterGuards(ValueId id);
  void RewireReads(EditableNode& node) const { RenameReads(node, renamed_); }

  // The violations that a body counted.
  void AddInnerCount(const std::string& count) { inner_counts_.push_back(count); }
  // `start`, plus all violations in this graph and its bodies.
  std::string TotalCount(const std::string& start);

 private:
  std::string Read(const ExprNode* symbol);
  // A list of that many, or for a count of 0 a scalar.
  std::string ZerosAfterGuards(size_t count);
  std::string Ends(const Exprs& ends, Wide shift);
  std::string CountViolations(const ElementCondition& condition, ValueId tensor);

  const GuardContext& context_;
  GuardModel& model_;
  std::vector<EditableNode>& nodes_;
  FormulaWriter formulas_;
  std::string varying_;
  std::string applies_;
  std::string sum_;  // Of the outputs of the guards, but for those in `unsummed_`.
  std::vector<std::string> unsummed_;
  std::map<size_t, std::string> zeros_;
  std::vector<std::string> counts_;
  std::vector<std::string> inner_counts_;
  std::map<ValueId, std::string> gates_;
  std::map<std::string, std::string> renamed_;
  std::map<ValueId, std::string> shapes_;
};

}  // namespace shapeproof
