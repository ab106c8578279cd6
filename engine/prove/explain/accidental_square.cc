// `[n, 1] + [n]` is `[n, n]`. An author who wants that shows it: both operands have one rank, the
// column is made by adding an axis, both are positions, or the square meets another table.

#include <algorithm>
#include <set>

#include "absl/strings/str_cat.h"
#include "engine/prove/explain/silent_faults.h"
#include "solver/printer.h"

namespace shapeproof {
namespace {

struct Crossing {
  const Node* node;
  ValueId column, row;  // The row has the lower rank.
  Expr size;
};

// The dynamic size that each has on an axis where the other is stretched.
std::optional<Expr> CrossedSize(const Exprs& column, const Exprs& row) {
  const size_t missing = column.size() - row.size();
  for (size_t j = 0; j < row.size(); ++j) {
    if (row[j].constant() || !column[missing + j].Is(1)) continue;
    for (size_t i = 0; i < column.size(); ++i) {
      if (column[i].Is(row[j]) && (i < missing || row[i - missing].Is(1))) return row[j];
    }
  }
  return std::nullopt;
}

bool IsArithmetic(const FaultSearch& search, const Node& node) {
  if (node.op == "QLinearAdd" || node.op == "QLinearMul") return true;
  const auto is_bool = [&](ValueId id) {
    return id != kNoValue && search.inquiry.analysis.values[id].dtype == DType::kBool;
  };
  const absl::StatusOr<const Rule*> rule = FindRule(node);
  return rule.ok() && (*rule)->is_elementwise() && std::ranges::none_of(node.inputs, is_bool) &&
         std::ranges::none_of(node.outputs, is_bool);
}

// Whether every way back through tensors of the column's shape ends where an axis is added or
// moved.
bool IsMadeAColumn(const FaultSearch& search, ValueId column) {
  const Exprs& shape = *search.ShapeOf(column);
  std::set<ValueId> seen = {column};
  for (std::vector<ValueId> pending = {column}; !pending.empty();) {
    const Node* maker = search.inquiry.dataflow.Producer(pending.back());
    pending.pop_back();
    if (maker == nullptr || maker->inputs.empty()) return false;
    const absl::StatusOr<const Rule*> rule = FindRule(*maker);
    const Exprs* source = search.ShapeOf(maker->inputs[0]);
    if (rule.ok() && source != nullptr && ((*rule)->is_view() || (*rule)->moves_data()) &&
        (source->size() < shape.size() || maker->op == "Transpose")) {
      continue;
    }
    bool passes_on = false;
    for (const ValueId id : maker->inputs) {
      const Exprs* input = search.ShapeOf(id);
      if (input == nullptr || !std::ranges::equal(*input, shape, std::mem_fn(&Expr::Is))) continue;
      passes_on = true;
      if (seen.insert(id).second) pending.push_back(id);
    }
    if (!passes_on) return false;
  }
  return true;
}

std::optional<Crossing> CrossingAt(const FaultSearch& search, const Node& node) {
  // Only Concat and its like have more inputs than this, and their pairs would take long.
  constexpr size_t kMostInputs = 16;
  if (node.inputs.size() < 2 || node.inputs.size() > kMostInputs) return std::nullopt;
  for (const ValueId column : node.inputs) {
    for (const ValueId row : node.inputs) {
      const Exprs *higher = search.ShapeOf(column), *lower = search.ShapeOf(row);
      if (higher == nullptr || lower == nullptr || higher->size() <= lower->size()) continue;
      const std::optional<Expr> size = CrossedSize(*higher, *lower);
      if (size && IsArithmetic(search, node) && !IsMadeAColumn(search, column)) {
        return Crossing{&node, column, row, *size};
      }
    }
  }
  return std::nullopt;
}

// By ValueId: whether the elements of an input reach it, and not only their shapes.
std::vector<bool> DependsOnElements(const FaultSearch& search) {
  const Graph& graph = search.inquiry.graph;
  std::vector<bool> depends(graph.values.size());
  for (size_t id = 0; id < depends.size(); ++id) {
    depends[id] = !graph.values[id].constant;
  }
  for (const Node* node : search.nodes) {
    const absl::StatusOr<const Rule*> rule = FindRule(*node);
    const bool reads = !rule.ok() || (!(*rule)->reads_only_shapes() &&
                                      std::ranges::any_of(node->inputs, [&](ValueId id) {
                                        return id != kNoValue && depends[id];
                                      }));
    for (const ValueId id : node->outputs) {
      if (id != kNoValue) depends[id] = reads;
    }
  }
  return depends;
}

// By ValueId: whether it is a square from one of the crossings, that later meets a square from
// none. So it is in a table of distances, where the squared norms meet the products.
std::vector<bool> MeetsATable(const FaultSearch& search, const std::vector<Crossing>& crossings) {
  const auto is_square = [&](ValueId id) {
    const Exprs* shape = search.ShapeOf(id);
    return shape != nullptr && std::ranges::any_of(*shape, [&](const Expr& size) {
             return !size.constant() && std::ranges::count_if(*shape, [&](const Expr& other) {
                                          return other.Is(size);
                                        }) > 1;
           });
  };
  std::vector<bool> crossed(search.inquiry.graph.values.size()), meets(crossed.size());
  const auto is_crossed = [&](ValueId id) { return id != kNoValue && crossed[id]; };
  for (const Crossing& crossing : crossings) crossed[crossing.node->outputs[0]] = true;
  for (const Node* node : search.nodes) {
    if (std::ranges::none_of(node->inputs, is_crossed)) continue;
    for (const ValueId id : node->outputs) {
      if (is_square(id)) crossed[id] = true;
    }
  }
  for (auto it = search.nodes.rbegin(); it != search.nodes.rend(); ++it) {
    const Node& node = **it;
    if (std::ranges::none_of(node.outputs, is_crossed)) continue;
    const bool here =
        std::ranges::any_of(node.inputs, [&](ValueId id) { return is_square(id) && !crossed[id]; });
    if (!here &&
        std::ranges::none_of(node.outputs, [&](ValueId id) { return is_crossed(id) && meets[id]; }))
      continue;
    for (const std::vector<ValueId>* ids : {&node.inputs, &node.outputs}) {
      for (const ValueId id : *ids) {
        if (is_crossed(id)) meets[id] = true;
      }
    }
  }
  return meets;
}

}  // namespace

void FindAccidentalSquares(FaultSearch& search) {
  std::vector<Crossing> crossings;
  for (const Node* node : search.nodes) {
    if (node->outputs.empty() || search.ShapeOf(node->outputs[0]) == nullptr) continue;
    if (const std::optional<Crossing> crossing = CrossingAt(search, *node))
      crossings.push_back(*crossing);
  }
  if (crossings.empty()) return;
  const std::vector<bool> is_data = DependsOnElements(search),
                          meets = MeetsATable(search, crossings);
  for (const auto& [node, column, row, size] : crossings) {
    if ((!is_data[column] && !is_data[row]) || meets[node->outputs[0]]) continue;
    search.Warn(
        *node, "column_and_row",
        absl::StrCat("the column ", ToString(*search.ShapeOf(column)), " and the row ",
                     ToString(*search.ShapeOf(row)), " broadcast to the square ",
                     ToString(*search.ShapeOf(node->outputs[0])), ", which pairs each of the ",
                     ToString(size),
                     " items with every other: the model runs, but its result is likely wrong"));
  }
}

}  // namespace shapeproof
