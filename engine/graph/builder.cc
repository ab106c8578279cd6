#include "engine/graph/builder.h"

#include <algorithm>
#include <functional>
#include <queue>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"

namespace shapeproof {
namespace {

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
absl::Status SortNodes(const std::vector<std::vector<int>>& predecessors, Subgraph& graph) {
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

const ValueName& GraphBuilder::Scope::Unaliased(const ValueName& name) const {
  const ValueName* target = &name;
  while (target->space != 0) {
    const auto found = aliases.find(*target);
    if (found == aliases.end()) break;
    target = &found->second;
  }
  return *target;
}

ValueId GraphBuilder::Scope::Find(const ValueName& name) const {
  const auto found = ids.find(Unaliased(name));
  return found == ids.end() ? kNoValue : found->second;
}

absl::StatusOr<ValueId> GraphBuilder::Define(const ValueName& name, Origin origin) {
  Scope& scope = scopes_.back();
  const ValueName& own = scope.Unaliased(name);
  if (own.text.empty()) return absl::InvalidArgumentError("an input or a constant has no name");
  const auto id = static_cast<ValueId>(values_.size());
  std::string full_name = prefixes_[own.space] + own.text;
  if (!scope.ids.try_emplace(own, id).second) {
    return absl::InvalidArgumentError(absl::StrCat("the value '", full_name, "' is defined twice"));
  }
  values_.emplace_back().name = std::move(full_name);
  definitions_.push_back({origin, Depth(), static_cast<int>(scope.graph.nodes.size())});
  return id;
}

absl::StatusOr<ValueId> GraphBuilder::Resolve(const ValueName& name, const Node& reader) const {
  const ValueName* target = &name;
  for (int depth = Depth(); depth >= 0; --depth) {
    target = &scopes_[depth].Unaliased(*target);
    if (target->text.empty()) return kNoValue;
    if (const ValueId id = scopes_[depth].Find(*target); id != kNoValue) return id;
  }
  return absl::InvalidArgumentError(
      absl::StrCat("node '", reader.name, "' reads '", target->text, "', which is never defined"));
}

absl::Status GraphBuilder::AddInput(const ValueName& name, DeclaredType type) {
  SP_ASSIGN_OR_RETURN(const ValueId id, Define(name, Origin::kInput));
  values_[id].declared = std::move(type);
  scopes_.back().graph.inputs.push_back(id);
  return absl::OkStatus();
}

absl::Status GraphBuilder::AddConstant(const ValueName& name, StoredTensor tensor) {
  SP_ASSIGN_OR_RETURN(const ValueId id, Define(name, Origin::kConstant));
  values_[id].constant = std::move(tensor);
  return absl::OkStatus();
}

absl::StatusOr<int> GraphBuilder::AddNode(Node node, std::vector<ValueName> inputs,
                                          const std::vector<ValueName>& outputs) {
  for (const ValueName& name : outputs) {
    ValueId id = kNoValue;
    if (!name.text.empty()) {
      SP_ASSIGN_OR_RETURN(id, Define(name, Origin::kNode));
    }
    node.outputs.push_back(id);
  }
  Scope& scope = scopes_.back();
  scope.reads.push_back({std::move(inputs), {}});
  scope.graph.nodes.push_back(std::move(node));
  return static_cast<int>(scope.graph.nodes.size()) - 1;
}

void GraphBuilder::AddOutput(ValueName name) { scopes_.back().outputs.push_back(std::move(name)); }

int GraphBuilder::NewSpace(std::string prefix) {
  prefixes_.push_back(std::move(prefix));
  return static_cast<int>(prefixes_.size()) - 1;
}

bool GraphBuilder::AddAlias(const ValueName& name, const ValueName& target) {
  return scopes_.back().aliases.try_emplace(name, target).second;
}

void GraphBuilder::Annotate(const ValueName& name, DeclaredType type) {
  const ValueId id = scopes_.back().Find(name);
  if (id == kNoValue || definitions_[id].origin == Origin::kInput) return;
  DeclaredType& declared = values_[id].declared;
  if (type.dtype != DType::kUnknown) declared.dtype = type.dtype;
  if (type.shape) declared.shape = std::move(type.shape);
  declared.is_sequence |= type.is_sequence;
  declared.is_optional |= type.is_optional;
}

Value* GraphBuilder::FindConstant(const ValueName& name) {
  const ValueId id = scopes_.back().Find(name);
  return id != kNoValue && definitions_[id].origin == Origin::kConstant ? &values_[id] : nullptr;
}

std::vector<ValueId> GraphBuilder::OwnValues() const {
  std::vector<ValueId> own;
  for (const auto& [name, id] : scopes_.back().ids) {
    if (name.space == 0) own.push_back(id);
  }
  std::sort(own.begin(), own.end());
  return own;
}

absl::StatusOr<Subgraph> GraphBuilder::Close(std::vector<ValueId>& outer_reads) {
  Scope& scope = scopes_.back();
  std::vector<std::vector<int>> predecessors(scope.reads.size());
  for (size_t index = 0; index < scope.reads.size(); ++index) {
    const auto note_read = [&](ValueId id) {
      const Definition& definition = definitions_[id];
      if (definition.depth < Depth()) {
        outer_reads.push_back(id);
      } else if (definition.origin == Origin::kNode) {
        predecessors[index].push_back(definition.node);
      }
    };
    Node& node = scope.graph.nodes[index];
    for (const ValueName& name : scope.reads[index].inputs) {
      SP_ASSIGN_OR_RETURN(const ValueId id, Resolve(name, node));
      node.inputs.push_back(id);
      if (id != kNoValue) note_read(id);
    }
    for (const ValueId id : scope.reads[index].by_bodies) note_read(id);
  }
  for (const ValueName& name : scope.outputs) {
    // Neither ONNX's checker nor ONNX Runtime lets a body return an outer value as it is.
    const ValueId id = scope.Find(name);
    if (id == kNoValue) {
      return absl::InvalidArgumentError(absl::StrCat("the graph output '", name.text,
                                                     "' is never defined",
                                                     Depth() > 0 ? " in the body" : ""));
    }
    scope.graph.outputs.push_back(id);
  }
  SP_RETURN_IF_ERROR(SortNodes(predecessors, scope.graph));
  Subgraph graph = std::move(scope.graph);
  scopes_.pop_back();
  return graph;
}

absl::Status GraphBuilder::CloseBody(int node, const std::string& attribute) {
  Scope& outer = scopes_[Depth() - 1];
  SP_ASSIGN_OR_RETURN(outer.graph.nodes[node].bodies[attribute],
                      Close(outer.reads[node].by_bodies));
  return absl::OkStatus();
}

absl::StatusOr<Graph> GraphBuilder::Build() && {
  std::vector<ValueId> no_outer_reads;
  SP_ASSIGN_OR_RETURN(Subgraph main, Close(no_outer_reads));
  return Graph{std::move(main), std::move(values_)};
}

}  // namespace shapeproof
