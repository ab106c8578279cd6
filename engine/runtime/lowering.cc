#include "engine/runtime/lowering.h"

#include <algorithm>
#include <set>
#include <unordered_set>
#include <utility>

namespace shapeproof {
namespace {

bool IsContainer(const TensorInfo& type) { return type.length || type.has_value; }

Program ValuesOf(const Graph& graph, const Analysis& analysis) {
  Program program;
  program.inputs = graph.inputs;
  program.outputs = graph.outputs;
  for (size_t id = 0; id < graph.values.size(); ++id) {
    const Value& value = graph.values[id];
    program.values.push_back({value.name, analysis.values[id], value.constant});
  }
  return program;
}

Step ConcreteStep(const Node& node) {
  return {.kind = StepKind::kConcrete,
          .op = node.op,
          .inputs = ValuesReadBy(node),
          .outputs = node.outputs,
          .node = &node};
}

// After an If whose branches differ in rank, the proof took each branch in turn. What it left for
// the later nodes holds only under one of them.
bool SplitsProof(const Node& node, const Analysis& analysis) {
  if (node.bodies.size() != 2) return false;
  const std::vector<ValueId>& first = node.bodies.begin()->second.outputs;
  const std::vector<ValueId>& second = node.bodies.rbegin()->second.outputs;
  return !std::ranges::equal(first, second, [&](ValueId a, ValueId b) {
    const auto& one = analysis.values[a].shape;
    const auto& other = analysis.values[b].shape;
    return !one || !other || one->size() == other->size();
  });
}

size_t CountFollowedNodes(const Graph& graph, const Analysis& analysis) {
  const auto splits = [&](const Node& node) { return SplitsProof(node, analysis); };
  return std::ranges::find_if(graph.nodes, splits) - graph.nodes.begin();
}

class Lowerer {
 public:
  Lowerer(const Graph& graph, const Analysis& analysis)
      : graph_(graph), analysis_(analysis), result_{ValuesOf(graph, analysis), {}} {
    for (const InputDim& dim : analysis.domain.dims) dims_.insert(dim.symbol);
    for (ProgramValue& value : result_.program.values) {
      TensorInfo& type = value.type;
      if (IsContainer(type) || (type.shape && !IsFormula(*type.shape))) type.shape.reset();
    }
  }

  Lowered Run() && {
    result_.followed_nodes = CountFollowedNodes(graph_, analysis_);
    for (size_t i = 0; i < graph_.nodes.size(); ++i) {
      const Node& node = graph_.nodes[i];
      const NodeAnalysis& proof = analysis_.nodes[i];
      const bool followed = i < result_.followed_nodes;
      if (!followed) ForgetShapes(node);
      NoteSizes(node);
      // Control flow has no rule, and its checks hold only inside its bodies.
      const bool plain = followed && proof.rule != nullptr;
      if (plain) HoistChecks(node, proof);
      if (!plain || !LowerToFormulas(node, proof)) steps().push_back(ConcreteStep(node));
    }
    return std::move(result_);
  }

 private:
  std::vector<Step>& steps() { return result_.program.steps; }
  const TensorInfo& type(ValueId id) const { return result_.program.values[id].type; }

  // Whether the input dims alone give the value.
  bool IsFormula(const Expr& expr) const {
    return !expr.overflowed() &&
           std::ranges::all_of(expr.symbols(), [&](const auto* at) { return dims_.contains(at); });
  }

  bool IsFormula(const Exprs& list) const {
    return std::ranges::all_of(list, [&](const Expr& item) { return IsFormula(item); });
  }

  bool IsFormula(const Obligation& check) const {
    if (!check.elements) return IsFormula(check.condition.expr());
    return IsFormula(check.elements->low) && IsFormula(check.elements->high);
  }

  void ForgetShapes(const Node& node) {
    for (const ValueId id : node.outputs) {
      if (id != kNoValue) result_.program.values[id].type.shape.reset();
    }
  }

  void NoteSizes(const Node& node) {
    for (const ValueId id : node.outputs) {
      if (id == kNoValue || !type(id).shape) continue;
      std::vector<std::pair<const ExprNode*, Wide>> form;
      for (const Expr& dim : *type(id).shape) {
        form.emplace_back(dim.node(), dim.constant().value_or(0));
      }
      if (!sized_.insert(std::move(form)).second) continue;
      result_.preconditions.sizes.push_back({&node, &analysis_.values[id]});
    }
  }

  void HoistChecks(const Node& node, const NodeAnalysis& proof) {
    for (const Obligation& check : proof.checks) {
      if (check.elements || !IsFormula(check)) continue;
      result_.preconditions.checks.push_back({&node, &check});
    }
  }

  bool LowerToFormulas(const Node& node, const NodeAnalysis& proof) {
    const auto shaped = [&](ValueId id) { return id != kNoValue && type(id).shape; };
    const auto closed = [&](ValueId id) {
      return type(id).contents.elements && IsFormula(*type(id).contents.elements);
    };
    const auto can_check = [&](const Obligation& check) {
      return IsFormula(check) && (!check.elements || shaped(node.inputs[check.elements->input]));
    };
    // A Split whose output is left out still needs that output's size.
    if (!proof.complete || !std::ranges::all_of(node.outputs, shaped) ||
        !std::ranges::all_of(proof.checks, can_check)) {
      return false;
    }
    const bool all_closed = std::ranges::all_of(node.outputs, closed);
    if (!all_closed && !CanLaunch(node, proof)) return false;

    result_.checks_skipped += proof.proved;
    for (const Obligation& check : proof.checks) {
      if (!check.elements) continue;
      steps().push_back({.kind = StepKind::kCheck,
                         .op = "check",
                         .inputs = {node.inputs[check.elements->input]},
                         .node = &node,
                         .check = &check});
    }
    if (all_closed) {
      for (const ValueId id : node.outputs) {
        steps().push_back({StepKind::kFormula, node.op, {}, {id}, {}, {}, &node});
      }
    } else if (proof.rule->is_view()) {
      steps().push_back({StepKind::kView, node.op, {node.inputs[0]}, node.outputs, {}, {}, &node});
    } else {
      steps().push_back({StepKind::kKernel, node.op, node.inputs, node.outputs, node.attributes,
                         proof.params, &node});
    }
    return true;
  }

  bool CanLaunch(const Node& node, const NodeAnalysis& proof) const {
    const Rule& rule = *proof.rule;
    return !rule.reads_only_shapes() && (rule.is_view() || !rule.takes_containers()) &&
           std::ranges::all_of(node.inputs,
                               [&](ValueId id) { return id == kNoValue || type(id).shape; }) &&
           std::ranges::all_of(proof.params,
                               [&](const auto& param) { return IsFormula(param.second); });
  }

  const Graph& graph_;
  const Analysis& analysis_;
  Lowered result_;
  std::unordered_set<const ExprNode*> dims_;
  std::set<std::vector<std::pair<const ExprNode*, Wide>>> sized_;
};

}  // namespace

Lowered LowerWithProof(const Graph& graph, const Analysis& analysis) {
  return Lowerer(graph, analysis).Run();
}

Lowered LowerWithoutProof(const Graph& graph, const Analysis& analysis) {
  Lowered result = {ValuesOf(graph, analysis), {}, 0, CountFollowedNodes(graph, analysis)};
  for (ProgramValue& value : result.program.values) value.type = {value.type.dtype};
  for (const Node& node : graph.nodes) result.program.steps.push_back(ConcreteStep(node));
  return result;
}

std::vector<ValueId> ValuesReadBy(const Node& node) {
  std::set<ValueId> captured;
  for (const auto& [name, body] : node.bodies) {
    std::set<ValueId> read(body.outputs.begin(), body.outputs.end());
    for (const Node& inner : body.nodes) {
      for (const ValueId id : ValuesReadBy(inner)) read.insert(id);
    }
    for (const ValueId id : body.inputs) read.erase(id);
    for (const Node& inner : body.nodes) {
      for (const ValueId id : inner.outputs) read.erase(id);
    }
    captured.merge(read);
  }
  captured.erase(kNoValue);
  std::vector<ValueId> all = node.inputs;
  all.insert(all.end(), captured.begin(), captured.end());
  return all;
}

}  // namespace shapeproof
