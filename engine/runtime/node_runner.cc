#include "engine/runtime/node_runner.h"

#include <algorithm>
#include <map>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "ops/control_flow.h"

namespace shapeproof {

RunnerOrError NodeRunner::Create(const Node& node, Workspace& space) {
  SP_ASSIGN_OR_RETURN(const NodeRole role, RoleOf(node));
  if (const ControlFlow* flow = FindControlFlow(node.domain, node.op, node.opset)) {
    const std::string fault = AttributeFault(*flow, node.attributes, node.opset);
    if (!fault.empty()) return Refusal(node, node.op + ".signature", fault);
  }
  switch (role.kind) {
    case NodeKind::kContainer:
      return MakeContainerRunner(node, role, space);
    case NodeKind::kIf:
      return MakeIfRunner(node, space);
    case NodeKind::kLoop:
      return MakeLoopRunner(node, space);
    case NodeKind::kScan:
      return MakeScanRunner(node, space);
    case NodeKind::kSequenceMap:
      return MakeSequenceMapRunner(node, space);
    default:
      return MakeRuleRunner(node, role, space);
  }
}

absl::Status NodeRunner::SetOutput(size_t k, const RunValue& value) {
  if (node_.outputs[k] == kNoValue) return absl::OkStatus();
  RunValue& output = space_.values[node_.outputs[k]];
  output = value;
  return space_.Own(output);
}

absl::Status NodeRunner::Refuse(const char* id, const std::string& why) const {
  return Refusal(node_, absl::StrCat(node_.op, ".", id), why);
}

absl::StatusOr<BodyRunner> BodyRunner::Create(const Node& node, const char* name, size_t inputs,
                                              size_t outputs, Workspace& space) {
  const auto found = node.bodies.find(name);
  if (found == node.bodies.end() || found->second.inputs.size() != inputs ||
      found->second.outputs.size() != outputs) {
    return Refusal(node, node.op + ".signature",
                   absl::StrCat("it needs a graph '", name, "' with ", inputs, " inputs and ",
                                outputs, " outputs"));
  }
  const Subgraph& body = found->second;
  BodyRunner runner;
  runner.body_ = &body;
  runner.space_ = &space;
  std::map<ValueId, size_t> last_reader;
  const auto read = [&](const std::vector<ValueId>& ids, size_t reader) {
    for (const ValueId id : ids) {
      if (last_reader.contains(id)) last_reader[id] = reader;
    }
  };
  for (const ValueId id : body.inputs) last_reader[id] = 0;
  for (size_t i = 0; i < body.nodes.size(); ++i) {
    SP_ASSIGN_OR_RETURN(runner.runners_.emplace_back(), NodeRunner::Create(body.nodes[i], space));
    read(ValuesReadBy(body.nodes[i]), i);
    for (const ValueId id : body.nodes[i].outputs) last_reader[id] = i;
  }
  read(body.outputs, body.nodes.size());
  last_reader.erase(kNoValue);
  runner.released_.resize(body.nodes.size() + 1);
  for (const auto& [id, reader] : last_reader) runner.released_[reader].push_back(id);
  return runner;
}

absl::Status BodyRunner::Run() const {
  for (size_t i = 0; i < runners_.size(); ++i) {
    const absl::Status status = runners_[i]->Run();
    if (!status.ok()) return AtNode(&body_->nodes[i], status);
    for (const ValueId id : released_[i]) space_->values[id].Release();
  }
  return absl::OkStatus();
}

void BodyRunner::Finish() const {
  for (const ValueId id : released_.back()) space_->values[id].Release();
}

TensorInfo TypeOf(const RunValue& value) {
  TensorInfo type = {value.tensor.dtype};
  if (value.has_value) type.has_value = Cond(*value.has_value);
  if (value.items == nullptr) {
    const Shape& shape = value.tensor.shape;
    if (value.has_value != false) type.shape = Exprs(shape.begin(), shape.end());
    return type;
  }
  const std::vector<RunValue>& items = *value.items;
  type.length = items.size();
  const auto like_first = [&](const RunValue& x) {
    return x.tensor.shape == items[0].tensor.shape;
  };
  if (!items.empty() && std::ranges::all_of(items, like_first)) {
    type.shape = TypeOf(items[0]).shape;
  } else {
    for (const RunValue& item : items) type.items.push_back(TypeOf(item));
  }
  return type;
}

}  // namespace shapeproof
