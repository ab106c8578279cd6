#include "engine/compile/formulas.h"

#include <algorithm>

namespace shapeproof {
namespace {

bool UsesOnly(const Expr& expr, const std::unordered_set<const ExprNode*>& symbols) {
  return !expr.overflowed() &&
         std::ranges::all_of(expr.symbols(), [&](const auto* at) { return symbols.contains(at); });
}

}  // namespace

Formulas::Formulas(const Analysis& analysis) : analysis_(analysis) {
  for (const InputDim& dim : analysis.domain.dims) dims_.insert(dim.symbol);
  known_ = dims_;
}

bool Formulas::Give(const Expr& expr) const { return UsesOnly(expr, known_); }

bool Formulas::Give(const Exprs& list) const {
  return std::ranges::all_of(list, [&](const Expr& item) { return Give(item); });
}

bool Formulas::GiveShape(const TensorInfo& type) const {
  return !type.length && !type.has_value && type.shape && Give(*type.shape);
}

bool Formulas::IsPrecondition(const Obligation& check) const {
  return !check.elements && UsesOnly(check.condition.expr(), dims_);
}

bool Formulas::CanLaunch(const Node& node, const NodeAnalysis& proof,
                         const std::vector<bool>& shaped) const {
  const Rule& rule = *proof.rule;
  return !rule.reads_only_shapes() && (rule.is_view() || !rule.takes_containers()) &&
         std::ranges::all_of(node.inputs,
                             [&](ValueId id) { return id == kNoValue || shaped[id]; }) &&
         std::ranges::all_of(proof.params, [&](const auto& param) { return Give(param.second); });
}

bool Formulas::AppendSteps(const Node& node, const NodeAnalysis& proof,
                           const std::vector<bool>& shaped, std::vector<Step>& steps) const {
  // A Split whose output is left out still needs that output's size.
  const auto has_shape = [&](ValueId id) { return id != kNoValue && shaped[id]; };
  const auto has_elements = [&](ValueId id) {
    const std::optional<Exprs>& elements = analysis_.values[id].contents.elements;
    return elements && Give(*elements);
  };
  const auto can_check = [&](const Obligation& check) {
    if (!check.elements) return Give(check.condition.expr());
    const ElementCondition& ranges = *check.elements;
    return Give(ranges.low) && Give(ranges.high) && has_shape(node.inputs[ranges.input]);
  };
  if (!proof.complete || !std::ranges::all_of(node.outputs, has_shape) ||
      !std::ranges::all_of(proof.checks, can_check)) {
    return false;
  }
  const bool closed = std::ranges::all_of(node.outputs, has_elements);
  if (!closed && !CanLaunch(node, proof, shaped)) return false;

  for (const Obligation& check : proof.checks) {
    if (IsPrecondition(check)) continue;
    steps.push_back({.kind = StepKind::kCheck, .op = "check", .node = &node, .check = &check});
    if (check.elements) steps.back().inputs = {node.inputs[check.elements->input]};
  }
  if (closed) {
    for (const ValueId id : node.outputs) {
      steps.push_back({StepKind::kFormula, node.op, {}, {id}, {}, {}, &node});
    }
  } else if (proof.rule->is_view()) {
    steps.push_back({StepKind::kView, node.op, {node.inputs[0]}, node.outputs, {}, {}, &node});
  } else {
    steps.push_back({StepKind::kKernel, node.op, node.inputs, node.outputs, node.attributes,
                     proof.params, &node});
  }
  return true;
}

}  // namespace shapeproof
