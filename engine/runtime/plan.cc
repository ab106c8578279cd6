#include "engine/runtime/plan.h"

#include <algorithm>
#include <numeric>
#include <unordered_set>

#include "absl/strings/str_cat.h"

namespace shapeproof {
namespace {

class FormulaTest {
 public:
  explicit FormulaTest(const Domain& domain) {
    for (const InputDim& dim : domain.dims) dims_.insert(dim.symbol);
  }

  // Whether the input dims alone give the value.
  bool operator()(const Expr& expr) const {
    return !expr.overflowed() &&
           std::all_of(expr.symbols().begin(), expr.symbols().end(),
                       [&](const ExprNode* symbol) { return dims_.contains(symbol); });
  }

  bool operator()(const Exprs& list) const {
    return std::all_of(list.begin(), list.end(), [&](const Expr& item) { return (*this)(item); });
  }

 private:
  std::unordered_set<const ExprNode*> dims_;
};

StepKind KindOf(const Node& node, const NodeAnalysis& result, const Analysis& analysis,
                const FormulaTest& is_formula) {
  bool formulas = result.complete;
  bool closed = true;
  for (const Obligation& check : result.checks) {
    formulas &= is_formula(check.condition.expr());
    if (!check.elements) continue;
    formulas &= is_formula(check.elements->low) && is_formula(check.elements->high);
    closed = false;
  }
  for (const auto& [name, values] : result.params) formulas &= is_formula(values);
  for (const ValueId id : node.outputs) {
    if (id == kNoValue) continue;
    const TensorInfo& output = analysis.values[id];
    formulas &= output.shape && is_formula(*output.shape);
    closed &= output.contents.elements && is_formula(*output.contents.elements);
  }
  if (formulas && closed) return StepKind::kClosedForm;
  // A Split whose output is left out still needs that output's size.
  const bool all_named = std::count(node.outputs.begin(), node.outputs.end(), kNoValue) == 0;
  formulas &= all_named && !result.rule->reads_only_shapes();
  return formulas ? StepKind::kFormulas : StepKind::kConcrete;
}

void FindReaders(const Graph& graph, const Analysis& analysis, Plan& plan) {
  plan.read.resize(graph.values.size());
  for (const ValueId id : graph.outputs) plan.read[id] = true;
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    if (plan.steps[i] == StepKind::kClosedForm) continue;
    const std::vector<ValueId>& inputs = graph.nodes[i].inputs;
    const bool first_only =
        plan.steps[i] == StepKind::kFormulas && analysis.nodes[i].rule->is_view();
    for (size_t k = 0; k < (first_only ? 1 : inputs.size()); ++k) {
      if (inputs[k] != kNoValue) plan.read[inputs[k]] = true;
    }
  }
}

// A view gets a buffer too: as a closed form it is written there, whatever became of its input.
void AssignBuffers(const Graph& graph, const Analysis& analysis, Plan& plan) {
  const size_t count = graph.nodes.size();
  std::vector<size_t> last_use(graph.values.size());
  for (const ValueId id : graph.outputs) last_use[id] = count;
  for (size_t i = count; i-- > 0;) {
    const Node& node = graph.nodes[i];
    size_t needed_until = i;
    for (const ValueId id : node.outputs) {
      if (id == kNoValue) continue;
      last_use[id] = std::max(last_use[id], i);
      if (analysis.nodes[i].rule->is_view()) needed_until = last_use[id];
    }
    for (const ValueId id : node.inputs) {
      if (id == kNoValue) continue;
      last_use[id] = std::max(last_use[id], id == node.inputs[0] ? needed_until : i);
    }
  }
  plan.buffer.assign(graph.values.size(), -1);
  std::vector<std::vector<int>> freed_after(count + 1);
  std::vector<int> free;
  for (size_t i = 0; i < count; ++i) {
    // Small and unused buffers stay out of the rotation, or each would grow to the largest size.
    const bool shared =
        plan.steps[i] != StepKind::kClosedForm && !analysis.nodes[i].rule->is_view();
    for (const ValueId id : graph.nodes[i].outputs) {
      if (id == kNoValue) continue;
      // The buffer freed last is the likeliest to be in the cache.
      const bool reuse = shared && !free.empty();
      plan.buffer[id] = reuse ? free.back() : plan.buffer_count++;
      if (reuse) free.pop_back();
      if (shared) freed_after[last_use[id]].push_back(plan.buffer[id]);
    }
    free.insert(free.end(), freed_after[i].begin(), freed_after[i].end());
  }
}

}  // namespace

absl::StatusOr<Plan> MakePlan(const Graph& graph, const Analysis& analysis) {
  if (analysis.verdict == Verdict::kInvalid) {
    const Finding& fault = analysis.findings.back();
    return absl::FailedPreconditionError(absl::StrCat("the model is invalid: node '", fault.node,
                                                      "' breaks ", fault.constraint, ": ",
                                                      fault.message));
  }
  for (const ValueId id : graph.inputs) {
    if (!analysis.values[id].length && !analysis.values[id].has_value) continue;
    return absl::UnimplementedError(absl::StrCat(
        "input '", graph.values[id].name, "' is a sequence or an optional, which cannot be fed"));
  }
  Plan plan;
  plan.owner.resize(graph.values.size());
  std::iota(plan.owner.begin(), plan.owner.end(), 0);
  for (const Value& value : graph.values) {
    plan.constant.push_back(value.constant ? &*value.constant : nullptr);
  }
  const FormulaTest is_formula(analysis.domain);
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    const Node& node = graph.nodes[i];
    const Rule* rule = analysis.nodes[i].rule;
    if (rule == nullptr) {
      return absl::UnimplementedError(absl::StrCat("node '", node.name,
                                                   "' cannot run: there is no kernel for ", node.op,
                                                   " at opset ", node.opset));
    }
    plan.steps.push_back(KindOf(node, analysis.nodes[i], analysis, is_formula));
    if (!rule->is_view() || node.outputs[0] == kNoValue) continue;
    plan.owner[node.outputs[0]] = plan.owner[node.inputs[0]];
    // Exporters share a weight through Identity, and kernels should still get to pack it.
    const StoredTensor* source = plan.constant[node.inputs[0]];
    const std::optional<Exprs>& shape = analysis.values[node.outputs[0]].shape;
    if (source != nullptr && shape && node.inputs.size() == 1 &&
        std::equal(shape->begin(), shape->end(), source->shape.begin(), source->shape.end(),
                   [](const Expr& dim, int64_t size) { return dim.Is(size); })) {
      plan.constant[node.outputs[0]] = source;
    }
  }
  FindReaders(graph, analysis, plan);
  AssignBuffers(graph, analysis, plan);
  return plan;
}

}  // namespace shapeproof
