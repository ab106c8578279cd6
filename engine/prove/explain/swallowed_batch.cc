// A model that was traced with one item has a 1 where its batch belongs. Beside a -1, as in
// `[batch, 6, 4]` to `[1, -1, 4]`, every batch still runs, and its items become one.

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "engine/prove/explain/silent_faults.h"
#include "solver/printer.h"

namespace shapeproof {
namespace {

// The dims that are called so, or else those that come first in an input of several axes.
Exprs BatchDims(const Domain& domain) {
  Exprs named, first;
  for (size_t i = 0; i < domain.dims.size(); ++i) {
    const InputDim& dim = domain.dims[i];
    if (dim.symbol == nullptr) continue;
    const auto leads = [&](const InputSpec& input) {
      return input.dims.size() > 1 && input.dims[0] == static_cast<int>(i);
    };
    if (absl::StrContains(absl::AsciiStrToLower(dim.name), "batch")) named.push_back(dim.value);
    if (std::ranges::any_of(domain.inputs, leads)) first.push_back(dim.value);
  }
  return named.empty() ? first : named;
}

bool IsMultipleOf(const Expr& size, const Expr& batch) {
  return !size.constant() && ExactQuotient(size, batch).has_value();
}

bool Swallows(const FaultSearch& search, const Node& reshape, const Expr& batch) {
  const Exprs *before = search.ShapeOf(reshape.inputs[0]),
              *after = search.ShapeOf(reshape.outputs[0]);
  const std::optional<Exprs>& target =
      search.inquiry.analysis.values[reshape.inputs[1]].contents.elements;
  if (before == nullptr || after == nullptr || !target || target->size() != after->size())
    return false;
  const size_t open =
      std::ranges::find_if(*target, [](const Expr& size) { return size.Is(-1); }) - target->begin();
  if (open == target->size()) return false;
  // Where the -1 is the batch and no more, the items stay apart.
  if ((*after)[open].Is(batch) || !IsMultipleOf((*after)[open], batch)) return false;
  for (size_t axis = 0; axis < std::min(before->size(), after->size()); ++axis) {
    const Expr &was = (*before)[axis], &is = (*after)[axis];
    if (!is.constant()) continue;
    if (axis == 0 && (was.Is(batch) || (is.Is(1) && IsMultipleOf(was, batch)))) return true;
    if (was.Is(batch) && is.Is(1) && before->size() == after->size()) return true;
  }
  return false;
}

// By ValueId: whether it reaches an output with no Reshape on the way that gives the batch an axis
// of its own again. Normalisations fold the batch into the channels for one node, and mean to.
std::vector<bool> StaysSwallowed(const FaultSearch& search, const Expr& batch) {
  const Graph& graph = search.inquiry.graph;
  std::vector<bool> stays(graph.values.size());
  const auto mark = [&](const std::vector<ValueId>& ids) {
    for (const ValueId id : ids) {
      if (id != kNoValue) stays[id] = true;
    }
  };
  const auto has_batch = [&](ValueId id) {
    const Exprs* shape = search.ShapeOf(id);
    return shape != nullptr &&
           std::ranges::any_of(*shape, [&](const Expr& size) { return size.Is(batch); });
  };
  mark(graph.outputs);
  for (const Node* node : search.nodes) {
    for (const auto& [name, body] : node->bodies) mark(body.outputs);
  }
  for (auto it = search.nodes.rbegin(); it != search.nodes.rend(); ++it) {
    const Node& node = **it;
    if (std::ranges::none_of(node.outputs, [&](ValueId id) { return id != kNoValue && stays[id]; }))
      continue;
    const absl::StatusOr<const Rule*> rule = FindRule(node);
    if (rule.ok() && (*rule)->reads_only_shapes()) continue;
    if (node.op == "Reshape" && !node.inputs.empty() && has_batch(node.outputs[0]) &&
        !has_batch(node.inputs[0]))
      continue;
    mark(node.inputs);
  }
  return stays;
}

}  // namespace

void FindSwallowedBatches(FaultSearch& search) {
  const Exprs batches = BatchDims(search.inquiry.analysis.domain);
  std::vector<std::vector<bool>> stays(batches.size());
  for (const Node* node : search.nodes) {
    if (node->op != "Reshape" || node->inputs.size() != 2 || node->inputs[1] == kNoValue ||
        node->outputs.size() != 1)
      continue;
    for (size_t i = 0; i < batches.size(); ++i) {
      if (!Swallows(search, *node, batches[i])) continue;
      if (stays[i].empty()) stays[i] = StaysSwallowed(search, batches[i]);
      if (!stays[i][node->outputs[0]]) continue;
      search.Warn(*node, "swallowed_batch",
                  absl::StrCat("the -1 swallows ", ToString(batches[i]), ", and turns ",
                               ToString(*search.ShapeOf(node->inputs[0])), " into ",
                               ToString(*search.ShapeOf(node->outputs[0])),
                               ": the model runs, but it likely mixes the items of a batch"));
      break;
    }
  }
}

}  // namespace shapeproof
