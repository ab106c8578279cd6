#include "engine/compile/found_sizes.h"

#include <algorithm>
#include <memory>
#include <set>
#include <utility>
#include <vector>

#include "engine/compile/formulas.h"

namespace shapeproof {
namespace {

bool UsesFoundSize(const Formulas& of_dims, const Program& program, const Step& step) {
  const auto of_dims_alone = [&](const Expr& expr) { return of_dims.Give(expr); };
  const auto is_found = [&](ValueId id) {
    return id != kNoValue && program.values[id].found_shape.has_value();
  };
  const auto has_found = [&](const auto& param) {
    return !std::ranges::all_of(param.second, of_dims_alone);
  };
  return !of_dims.Give(step.offset) || std::ranges::any_of(step.params, has_found) ||
         std::ranges::any_of(step.inputs, is_found) || std::ranges::any_of(step.outputs, is_found);
}

// Proofs rely on no tensor being too large. A run checks that when it shapes a step's output, so
// each found shape gets a view that nothing reads, right after the checks up to its node.
void CheckFoundShapes(const Graph& graph, Lowered& lowered) {
  Program& program = lowered.program;
  const auto add_value = [&](ProgramValue value) {
    program.values.push_back(std::move(value));
    return static_cast<ValueId>(program.values.size()) - 1;
  };
  const ValueId anchor = add_value(
      {"", {DType::kU8, Exprs()}, StoredTensor::Of({DType::kU8, {}, std::make_shared<uint8_t>()})});
  std::vector<Step> steps;
  std::set<std::vector<std::pair<const ExprNode*, Wide>>> seen;
  const auto check_output = [&](const Node& node, ValueId id) {
    if (id == kNoValue || !program.values[id].found_shape) return;
    const Exprs& shape = *program.values[id].found_shape;
    std::vector<std::pair<const ExprNode*, Wide>> form;
    for (const Expr& dim : shape) form.emplace_back(dim.node(), dim.constant().value_or(0));
    if (!seen.insert(std::move(form)).second) return;
    const ValueId view = add_value({.name = program.values[id].name,
                                    .type = {program.values[id].type.dtype},
                                    .found_shape = shape});
    steps.push_back({.kind = StepKind::kView,
                     .op = "view",
                     .inputs = {anchor},
                     .outputs = {view},
                     .node = &node,
                     .data_dependent = true});
  };
  const auto checks = [](const Step& step) {
    return step.kind == StepKind::kCheck || step.kind == StepKind::kConcrete;
  };
  const Node* node = graph.nodes.data();
  for (auto step = program.steps.begin(); step != program.steps.end();) {
    const auto next = std::find_if(step + 1, program.steps.end(), checks);
    const Node* end = next != program.steps.end() ? next->node : std::to_address(graph.nodes.end());
    const bool has_checked = checks(*step);
    steps.push_back(std::move(*step++));
    for (; has_checked && node < end; ++node) {
      for (const ValueId id : node->outputs) check_output(*node, id);
    }
    for (; step != next; ++step) steps.push_back(std::move(*step));
  }
  program.steps = std::move(steps);
}

}  // namespace

void ShowFoundShapes(const Analysis& analysis, Lowered& lowered) {
  for (size_t id = 0; id < lowered.shaped.size(); ++id) {
    if (lowered.shaped[id]) lowered.program.values[id].type.shape = analysis.values[id].shape;
  }
}

void MarkDataDependentSteps(const Graph& graph, const Analysis& analysis, Lowered& lowered) {
  if (lowered.found_sizes.empty()) return;
  const Formulas of_dims(analysis);
  Program& program = lowered.program;
  for (ProgramValue& value : program.values) {
    if (value.type.shape && !of_dims.GiveShape(value.type))
      value.found_shape.swap(value.type.shape);
  }
  for (Step& step : program.steps) {
    if (step.kind != StepKind::kKernel && step.kind != StepKind::kView) continue;
    step.data_dependent = UsesFoundSize(of_dims, program, step);
    if (step.data_dependent) step.in_place = -1;
  }
  CheckFoundShapes(graph, lowered);
}

}  // namespace shapeproof
