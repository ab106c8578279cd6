#include "engine/compile/found_sizes.h"

#include <algorithm>
#include <memory>
#include <set>
#include <utility>
#include <vector>

namespace shapeproof {
namespace {

bool ShapeMentions(const TensorInfo& type, const ExprNode* symbol) {
  return type.shape && std::ranges::any_of(*type.shape, [&](const Expr& dim) {
           return std::ranges::count(dim.symbols(), symbol) > 0;
         });
}

// A loop with no trips gives another size for a symbol that had no value when it ran.
bool LeavesEarlierBody(const Graph& graph, const Node& node, const Analysis& analysis,
                       const ExprNode* symbol) {
  const auto mentions = [&](ValueId id) {
    return id != kNoValue && ShapeMentions(analysis.values[id], symbol);
  };
  return std::any_of(graph.nodes.data(), &node, [&](const Node& earlier) {
    return !earlier.bodies.empty() && std::ranges::any_of(earlier.outputs, mentions);
  });
}

// They were made for this value, or came to it from another.
std::vector<ElementSymbol> SymbolsAmongElements(const Analysis& analysis, ValueId id) {
  std::vector<ElementSymbol> found;
  for (const ElementSymbol& element : analysis.element_symbols) {
    if (element.value == id) found.push_back(element);
  }
  const Exprs elements = analysis.values[id].contents.elements.value_or(Exprs());
  for (int64_t i = 0; i < std::ssize(elements); ++i) {
    if (elements[i].kind() == ExprKind::kSymbol) found.push_back({elements[i].node(), id, i});
  }
  return found;
}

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

void FindSizesInElements(const Graph& graph, const Node& node, ValueId output,
                         const Analysis& analysis, Formulas& formulas, Lowered& lowered) {
  for (const ValueId id : node.inputs) {
    if (id == kNoValue) continue;
    const TensorInfo& input = analysis.values[id];
    const bool holds_sizes = input.dtype == DType::kI32 || input.dtype == DType::kI64;
    if (!holds_sizes || !lowered.shaped[id]) continue;
    for (const auto& [symbol, value, position] : SymbolsAmongElements(analysis, id)) {
      if (formulas.Knows(symbol) || !ShapeMentions(analysis.values[output], symbol) ||
          LeavesEarlierBody(graph, node, analysis, symbol)) {
        continue;
      }
      formulas.Learn(symbol);
      lowered.found_sizes.push_back({symbol, output, static_cast<size_t>(position), id});
    }
  }
}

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
