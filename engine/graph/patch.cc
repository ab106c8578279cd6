#include "engine/graph/patch.h"

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"

namespace shapeproof {
namespace {

ValueId Shunted(ValueId id, const std::map<ValueId, ValueId>& shunts) {
  while (shunts.contains(id)) id = shunts.at(id);
  return id;
}

absl::Status BadPatch(const Value& value, const std::string& fault) {
  return absl::InternalError(absl::StrCat("after a patch, the value '", value.name, "' ", fault));
}

}  // namespace

GraphPatch::GraphPatch(const Graph& graph)
    : graph_(graph), values_(graph.values), cursor_(&graphs_[&graph].before) {}

ValueId GraphPatch::AddValue(std::string name) {
  values_.emplace_back().name = std::move(name);
  return static_cast<ValueId>(values_.size()) - 1;
}

ValueId GraphPatch::AddConstant(std::string name, StoredTensor tensor) {
  const ValueId id = AddValue(std::move(name));
  values_[id].constant = std::move(tensor);
  return id;
}

void GraphPatch::Declare(ValueId id, DeclaredType type) {
  values_[id].declared = std::move(type);
  values_[id].is_redeclared = true;
}

Node& GraphPatch::AddNode(Node node) {
  node.source = kNoSource;
  return std::get<Node>(cursor_->emplace_back(std::move(node)));
}

void GraphPatch::Erase(ValueId id) {
  erased_.insert(id);
  values_[id].constant.reset();
}

GraphPatch::Ports GraphPatch::WithoutErased(Ports ports) const {
  for (std::vector<ValueId>* ids : {&ports.inputs, &ports.outputs}) {
    std::erase_if(*ids, [&](ValueId id) { return erased_.contains(id); });
  }
  return ports;
}

absl::Status GraphPatch::Make(const std::vector<ValueId>& ids) {
  for (const ValueId id : ids) {
    if (id == kNoValue) continue;
    if (states_[id] != State::kUnmade) return BadPatch(values_[id], "is made twice");
    states_[id] = State::kInScope;
  }
  return absl::OkStatus();
}

absl::Status GraphPatch::Append(const Node& node, Ports ports, const Shunts& shunts,
                                Subgraph& rebuilt) {
  for (ValueId& id : ports.inputs) id = Shunted(id, shunts);
  if (!node.bodies.empty()) ports = WithoutErased(std::move(ports));
  for (const ValueId id : ports.inputs) {
    if (id == kNoValue || states_[id] == State::kInScope) continue;
    return BadPatch(values_[id], absl::StrCat("is not in scope at node '", node.name, "'"));
  }
  Node& copy = rebuilt.nodes.emplace_back(node);
  copy.inputs = std::move(ports.inputs);
  copy.outputs = std::move(ports.outputs);
  for (const auto& [attribute, body] : node.bodies) {
    SP_ASSIGN_OR_RETURN(copy.bodies[attribute], Rebuild(body, shunts));
  }
  return Make(copy.outputs);
}

absl::Status GraphPatch::Run(const std::vector<Step>& steps, Shunts& shunts, Subgraph& rebuilt) {
  for (const Step& step : steps) {
    if (const Node* node = std::get_if<Node>(&step)) {
      SP_RETURN_IF_ERROR(Append(*node, {node->inputs, node->outputs}, shunts, rebuilt));
      continue;
    }
    // Joining the ends of two chains makes no cycle.
    const ValueId from = Shunted(std::get<1>(step).first, shunts);
    const ValueId to = Shunted(std::get<1>(step).second, shunts);
    if (from != to) shunts[from] = to;
  }
  return absl::OkStatus();
}

absl::StatusOr<Subgraph> GraphPatch::Rebuild(const Subgraph& graph, Shunts shunts) {
  Ports ports = WithoutErased(PortsOf(graph));
  Subgraph rebuilt = {{}, std::move(ports.inputs), std::move(ports.outputs), graph.source};
  SP_RETURN_IF_ERROR(Make(rebuilt.inputs));
  SP_RETURN_IF_ERROR(Run(graphs_[&graph].before, shunts, rebuilt));
  for (const Node& node : graph.nodes) {
    const Edits& edits = nodes_[&node];
    SP_RETURN_IF_ERROR(Run(edits.before, shunts, rebuilt));
    if (!edits.is_removed) SP_RETURN_IF_ERROR(Append(node, PortsOf(node), shunts, rebuilt));
    SP_RETURN_IF_ERROR(Run(edits.after, shunts, rebuilt));
  }
  SP_RETURN_IF_ERROR(Run(graphs_[&graph].after, shunts, rebuilt));
  for (const ValueId id : rebuilt.outputs) {
    if (states_[id] == State::kInScope) continue;
    if (!shunts.contains(id)) return BadPatch(values_[id], "is an output, and is not in scope");
    const Node copy = {.name = values_[id].name, .op = "Identity", .opset = graph_.opset};
    SP_RETURN_IF_ERROR(Append(copy, {{id}, {id}}, shunts, rebuilt));
  }
  for (const ValueId id : rebuilt.inputs) states_[id] = State::kOutOfScope;
  for (const Node& node : rebuilt.nodes) {
    for (const ValueId id : node.outputs) {
      if (id != kNoValue) states_[id] = State::kOutOfScope;
    }
  }
  return rebuilt;
}

absl::StatusOr<Graph> GraphPatch::Apply() && {
  for (const Value& value : values_) {
    states_.push_back(value.constant ? State::kInScope : State::kUnmade);
  }
  SP_ASSIGN_OR_RETURN(Subgraph main, Rebuild(graph_, {}));
  for (size_t id = 0; id < values_.size(); ++id) {
    if (states_[id] == State::kUnmade) values_[id] = {};
  }
  return Graph{std::move(main),   std::move(values_), graph_.opset,
               graph_.ir_version, graph_.imports,     graph_.evaluator};
}

}  // namespace shapeproof
