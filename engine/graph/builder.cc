#include "engine/graph/builder.h"

#include <algorithm>
#include <functional>
#include <queue>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"

namespace shapeproof {
namespace {

constexpr int kNoNode = -1;

// For each node, the nodes that make its inputs.
std::vector<std::vector<int>> Predecessors(const Graph& graph) {
  std::vector<int> producer(graph.values.size(), kNoNode);
  for (int index = 0; index < std::ssize(graph.nodes); ++index) {
    for (const ValueId output : graph.nodes[index].outputs) {
      if (output != kNoValue) producer[output] = index;
    }
  }
  std::vector<std::vector<int>> predecessors(graph.nodes.size());
  for (int index = 0; index < std::ssize(graph.nodes); ++index) {
    for (const ValueId input : graph.nodes[index].inputs) {
      if (input != kNoValue && producer[input] != kNoNode) {
        predecessors[index].push_back(producer[input]);
      }
    }
  }
  return predecessors;
}

// A node that still waits does so for another that waits, so walking back must meet a cycle.
int NodeOnCycle(const std::vector<std::vector<int>>& predecessors, const std::vector<int>& waits) {
  int node = 0;
  while (waits[node] == 0) ++node;
  std::vector<bool> seen(waits.size());
  while (!seen[node]) {
    seen[node] = true;
    node = *std::find_if(predecessors[node].begin(), predecessors[node].end(),
                         [&](int other) { return waits[other] > 0; });
  }
  return node;
}

// Kahn's algorithm, always taking the earliest node that is ready.
absl::Status SortNodes(Graph& graph) {
  const std::vector<std::vector<int>> predecessors = Predecessors(graph);
  std::vector<std::vector<int>> successors(graph.nodes.size());
  std::vector<int> waits(graph.nodes.size());
  std::priority_queue<int, std::vector<int>, std::greater<>> ready;
  for (int index = 0; index < std::ssize(graph.nodes); ++index) {
    for (const int before : predecessors[index]) successors[before].push_back(index);
    waits[index] = static_cast<int>(predecessors[index].size());
    if (waits[index] == 0) ready.push(index);
  }
  std::vector<Node> sorted;
  sorted.reserve(graph.nodes.size());
  while (!ready.empty()) {
    const int index = ready.top();
    ready.pop();
    sorted.push_back(std::move(graph.nodes[index]));
    for (const int after : successors[index]) {
      if (--waits[after] == 0) ready.push(after);
    }
  }
  if (sorted.size() < graph.nodes.size()) {
    return absl::InvalidArgumentError(
        absl::StrCat("the graph has a cycle through node '",
                     graph.nodes[NodeOnCycle(predecessors, waits)].name, "'"));
  }
  graph.nodes = std::move(sorted);
  return absl::OkStatus();
}

}  // namespace

ValueId GraphBuilder::Mention(const std::string& name) {
  const auto [entry, added] = ids_.try_emplace(name, static_cast<ValueId>(graph_.values.size()));
  if (added) {
    graph_.values.emplace_back().name = name;
    origins_.push_back(Origin::kUndefined);
  }
  return entry->second;
}

absl::StatusOr<ValueId> GraphBuilder::Define(const std::string& name, Origin origin) {
  if (name.empty()) return absl::InvalidArgumentError("an input or a constant has no name");
  const ValueId id = Mention(name);
  if (origins_[id] != Origin::kUndefined) {
    return absl::InvalidArgumentError(absl::StrCat("the value '", name, "' is defined twice"));
  }
  origins_[id] = origin;
  return id;
}

absl::Status GraphBuilder::AddInput(const std::string& name, DeclaredType type) {
  SP_ASSIGN_OR_RETURN(const ValueId id, Define(name, Origin::kInput));
  graph_.values[id].declared = std::move(type);
  graph_.inputs.push_back(id);
  return absl::OkStatus();
}

absl::Status GraphBuilder::AddConstant(const std::string& name, StoredTensor tensor) {
  SP_ASSIGN_OR_RETURN(const ValueId id, Define(name, Origin::kConstant));
  graph_.values[id].constant = std::move(tensor);
  return absl::OkStatus();
}

absl::Status GraphBuilder::AddNode(Node node, const std::vector<std::string>& inputs,
                                   const std::vector<std::string>& outputs) {
  for (const std::string& name : inputs) {
    node.inputs.push_back(name.empty() ? kNoValue : Mention(name));
  }
  for (const std::string& name : outputs) {
    ValueId id = kNoValue;
    if (!name.empty()) {
      SP_ASSIGN_OR_RETURN(id, Define(name, Origin::kNode));
    }
    node.outputs.push_back(id);
  }
  graph_.nodes.push_back(std::move(node));
  return absl::OkStatus();
}

void GraphBuilder::AddOutput(const std::string& name) { graph_.outputs.push_back(Mention(name)); }

void GraphBuilder::Annotate(const std::string& name, DeclaredType type) {
  const auto found = ids_.find(name);
  if (found == ids_.end() || origins_[found->second] == Origin::kInput) return;
  DeclaredType& declared = graph_.values[found->second].declared;
  if (type.dtype != DType::kUnknown) declared.dtype = type.dtype;
  if (type.shape) declared.shape = std::move(type.shape);
}

bool GraphBuilder::IsConstant(const std::string& name) const {
  const auto found = ids_.find(name);
  return found != ids_.end() && origins_[found->second] == Origin::kConstant;
}

absl::Status GraphBuilder::CheckAllDefined() const {
  for (const Node& node : graph_.nodes) {
    for (const ValueId input : node.inputs) {
      if (input == kNoValue || origins_[input] != Origin::kUndefined) continue;
      return absl::InvalidArgumentError(absl::StrCat("node '", node.name, "' reads '",
                                                     graph_.values[input].name,
                                                     "', which is never defined"));
    }
  }
  for (const ValueId output : graph_.outputs) {
    if (origins_[output] != Origin::kUndefined) continue;
    return absl::InvalidArgumentError(
        absl::StrCat("the graph output '", graph_.values[output].name, "' is never defined"));
  }
  return absl::OkStatus();
}

absl::StatusOr<Graph> GraphBuilder::Build() && {
  SP_RETURN_IF_ERROR(CheckAllDefined());
  SP_RETURN_IF_ERROR(SortNodes(graph_));
  return std::move(graph_);
}

}  // namespace shapeproof
