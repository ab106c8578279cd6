#include "engine/runtime/node_runner.h"

#include <algorithm>

#include "base/status_macros.h"
#include "ops/control_flow.h"

namespace shapeproof {

RunnerOrError NodeRunner::Create(const Step& step, const Bodies& bodies, Workspace& space) {
  using enum ControlFlow::Kind;
  const Node& node = *step.node;
  SP_ASSIGN_OR_RETURN(const NodeRole role, RoleOf(node));
  if (role.kind == NodeKind::kContainer) return MakeContainerRunner(node, role, space);
  if (role.rule != nullptr) return MakeRuleRunner(step, role, space);
  const ControlFlow& flow = *FindControlFlow(node.domain, node.op, node.opset);
  const control::Signature signature = control::SignatureOf(node, flow);
  if (signature.fault) return space.checker.Require(node, *signature.fault);
  const CompiledBody& body = bodies.at(signature.first_body);
  if (flow.kind == kBranch) return MakeIfRunner(node, body, bodies.at(signature.second_body));
  if (flow.kind == kScan) return MakeScanRunner(node, signature, body);
  if (flow.kind == kMap) return MakeSequenceMapRunner(node, body);
  return MakeLoopRunner(node, signature, body);
}

absl::Status NodeRunner::SetOutput(size_t k, const RunValue& value) {
  if (node_.outputs[k] == kNoValue) return absl::OkStatus();
  RunValue& output = space_.values[node_.outputs[k]];
  output = value;
  return space_.Own(output);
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
