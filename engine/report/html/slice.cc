#include "engine/report/html/slice.h"

#include <algorithm>
#include <deque>
#include <unordered_set>

#include "engine/report/html/point.h"
#include "engine/report/phrases.h"

namespace shapeproof::html {
namespace {

// Operands that no trace explains are drawn only while the failing node has fewer edges than this.
constexpr size_t kMaxOperands = 3;

std::string TypeAt(TensorInfo tensor, Evaluator& point) {
  if (!tensor.shape) return TypeText(tensor);
  for (Expr& dim : *tensor.shape) {
    if (const std::optional<Wide> size = point.Value(dim)) dim = *size;
  }
  return TypeText(tensor);
}

}  // namespace

Slicer::Slicer(const Report& report) : report_(report), makers_(report.graph.values.size()) {
  AddMakers(report.graph.nodes);
}

void Slicer::AddMakers(const std::vector<Node>& nodes) {
  for (const Node& node : nodes) {
    for (const ValueId output : node.outputs) {
      if (output != kNoValue) makers_[output] = &node;
    }
    for (const auto& [name, body] : node.bodies) AddMakers(body.nodes);
  }
}

std::optional<Slicer::Way> Slicer::FindWay(ValueId value, const Node* node) const {
  if (node == nullptr) return std::nullopt;
  std::deque<std::pair<ValueId, Way>> queue;
  for (const ValueId operand : node->inputs) queue.emplace_back(operand, Way{0, operand});
  for (std::unordered_set<ValueId> seen = {kNoValue}; !queue.empty(); queue.pop_front()) {
    const auto [at, way] = queue.front();
    if (at == value) return way;
    if (!seen.insert(at).second || makers_[at] == nullptr) continue;
    for (const ValueId input : makers_[at]->inputs) {
      queue.emplace_back(input, Way{way.nodes_between + 1, way.operand});
    }
  }
  return std::nullopt;
}

SliceItem Slicer::ItemFor(ValueId value) const {
  if (const Node* maker = makers_[value]) return {maker->op, maker->name, maker};
  return {SourceKind(report_.graph.values[value]), report_.graph.values[value].name};
}

void Slicer::AddTrace(const Trace& trace, SliceItem& root, std::vector<ValueId>& reached) const {
  std::vector<SliceItem> items;
  for (const TraceStep& step : trace) {
    SliceItem& item = items.emplace_back(ItemFor(step.value));
    item.formula = step.formula;
    item.number = step.number;
  }
  items.push_back(std::move(root));
  // A trace may have several sources, so a step leads to the first later one that depends on it.
  for (size_t from = 0; from < trace.size(); ++from) {
    size_t to = from;
    std::optional<Way> way;
    while (!way && ++to < items.size()) way = FindWay(trace[from].value, items[to].node);
    if (way && to == trace.size()) reached.push_back(way->operand);
    items[from].nodes_skipped = way ? std::optional(way->nodes_between) : std::nullopt;
    items[way ? to : from + 1].sources.push_back(std::move(items[from]));
  }
  root = std::move(items.back());
}

Slice Slicer::Cut(const Diagnostic& diagnostic) const {
  const Finding& finding = diagnostic.finding;
  Slice slice = {{finding.op, finding.node, finding.at}, finding.outcome};
  std::vector<ValueId> reached = {kNoValue};
  for (const Trace& trace : diagnostic.traces) AddTrace(trace, slice.root, reached);

  const Analysis& analysis = report_.analysis.ForChoice(finding.dtypes);
  Evaluator point;
  if (finding.counterexample) BindDims(analysis.domain, finding.counterexample->dims, point);
  for (const ValueId operand : finding.at->inputs) {
    if (std::find(reached.begin(), reached.end(), operand) != reached.end()) continue;
    if (slice.root.sources.size() >= kMaxOperands) {
      ++slice.operands_left_out;
      continue;
    }
    reached.push_back(operand);
    SliceItem& item = slice.root.sources.emplace_back(ItemFor(operand));
    item.formula = TypeText(analysis.values[operand]);
    item.number = TypeAt(analysis.values[operand], point);
    if (item.number == item.formula) item.number.clear();
  }
  return slice;
}

}  // namespace shapeproof::html
