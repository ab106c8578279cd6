#include "engine/prove/report/html/slice.h"

#include <algorithm>
#include <deque>
#include <unordered_set>

#include "engine/prove/explain/inquiry.h"
#include "engine/prove/report/phrases.h"

namespace shapeproof::html {
namespace {

// Operands that no trace explains are drawn only while the failing node has fewer edges than this.
constexpr size_t kMaxOperands = 3;
// Of a long trace, only the two ends are drawn.
constexpr ptrdiff_t kFirstSteps = 2;
constexpr ptrdiff_t kLastSteps = 4;

}  // namespace

std::optional<Slicer::Way> Slicer::FindWay(ValueId value, const Node* node) const {
  if (node == nullptr) return std::nullopt;
  std::deque<std::pair<ValueId, Way>> queue;
  for (size_t i = 0; i < node->inputs.size(); ++i) queue.emplace_back(node->inputs[i], Way{0, i});
  for (std::unordered_set<ValueId> seen = {kNoValue}; !queue.empty(); queue.pop_front()) {
    const auto [at, way] = queue.front();
    if (at == value) return way;
    if (!seen.insert(at).second || dataflow_.Producer(at) == nullptr) continue;
    for (const ValueId input : dataflow_.Producer(at)->inputs) {
      queue.emplace_back(input, Way{way.nodes_between + 1, way.operand});
    }
  }
  return std::nullopt;
}

SliceItem Slicer::ItemFor(ValueId value) const {
  if (const Node* node = dataflow_.Producer(value)) return {node->op, node->name, node};
  return {SourceKind(report_.graph.values[value]), report_.graph.values[value].name};
}

void Slicer::AddTrace(Trace trace, SliceItem& root) const {
  if (std::ssize(trace) > kFirstSteps + kLastSteps) {
    trace.erase(trace.begin() + kFirstSteps, trace.end() - kLastSteps);
  }
  SliceItem* next = &root;
  for (auto step = trace.rbegin(); step != trace.rend(); ++step) {
    SliceItem item = ItemFor(step->value);
    item.formula = step->formula;
    item.number = step->number;
    const std::optional<Way> way = FindWay(step->value, next->node);
    item.nodes_skipped = way ? std::optional(way->nodes_between) : std::nullopt;
    item.operand = way ? way->operand : 0;
    next = &next->sources.emplace_back(std::move(item));
  }
}

Slice Slicer::Cut(const Diagnostic& diagnostic) const {
  const Finding& finding = diagnostic.finding;
  Slice slice = {{finding.op, finding.node, finding.at}, finding.outcome};
  for (const Trace& trace : diagnostic.traces) AddTrace(trace, slice.root);

  const Analysis& analysis = report_.analysis.ForChoice(finding.dtypes);
  const DimSizes sizes = finding.counterexample ? finding.counterexample->dims : DimSizes();
  std::vector<SliceItem>& sources = slice.root.sources;
  for (size_t i = 0; i < finding.at->inputs.size(); ++i) {
    const ValueId value = finding.at->inputs[i];
    if (value == kNoValue || std::ranges::count(sources, i, &SliceItem::operand) > 0) continue;
    if (sources.size() >= kMaxOperands) {
      ++slice.operands_left_out;
      continue;
    }
    SliceItem& item = sources.emplace_back(ItemFor(value));
    item.operand = i;
    item.formula = TypeText(analysis.values[value]);
    item.number = TypeAt(analysis.values[value], analysis.domain, sizes);
    if (item.number == item.formula) item.number.clear();
  }
  std::ranges::stable_sort(sources, {}, &SliceItem::operand);
  return slice;
}

}  // namespace shapeproof::html
