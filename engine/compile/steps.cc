#include "engine/compile/steps.h"

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "ops/control_flow.h"
#include "ops/registry.h"

namespace shapeproof {
namespace {

// For a Step or a Node.
template <typename Work>
KernelRequest OperandsOf(const Program& program, const Work& work) {
  const auto dtype = [&](ValueId id) {
    return id == kNoValue ? DType::kUnknown : program.values[id].type.dtype;
  };
  KernelRequest request = {work.op, &work.attributes, {}, {}, {}};
  for (const ValueId id : work.inputs) {
    const bool constant = id != kNoValue && program.values[id].constant;
    request.input_dtypes.push_back(dtype(id));
    request.constants.push_back(constant ? &*program.values[id].constant : nullptr);
  }
  for (const ValueId id : work.outputs) request.output_dtypes.push_back(dtype(id));
  return request;
}

}  // namespace

absl::StatusOr<NodeRole> RoleOf(const Node& node) {
  const ControlFlow* flow = FindControlFlow(node.domain, node.op, node.opset);
  if (flow != nullptr && !flow->is_typed) return NodeRole{NodeKind::kControlFlow};
  const absl::StatusOr<const Rule*> found =
      Registry::BuiltIn().Find(node.domain, node.op, node.opset);
  if (!found.ok()) {
    return absl::UnimplementedError(absl::StrCat("node '", node.name,
                                                 "' cannot run: there is no kernel for ", node.op,
                                                 " at opset ", node.opset));
  }
  const Rule* rule = *found;
  if (rule->is_view()) return NodeRole{NodeKind::kView, rule};
  if (rule->reads_only_shapes()) return NodeRole{NodeKind::kShape, rule};
  const bool container = rule->takes_containers() || rule->outputs()[0].whole;
  return NodeRole{container ? NodeKind::kContainer : NodeKind::kKernel, rule};
}

KernelRequest RequestFor(const Program& program, const Step& step) {
  KernelRequest request = OperandsOf(program, step);
  if (step.node != nullptr && step.node->op == step.op) {
    request.domain = step.node->domain;
    request.opset = step.node->opset;
  }
  return request;
}

KernelRequest RequestFor(const Program& program, const Node& node) {
  KernelRequest request = OperandsOf(program, node);
  request.domain = node.domain;
  request.opset = node.opset;
  return request;
}

bool IsRandom(const Step& step) {
  return absl::StartsWith(step.op, "Random") || absl::EndsWith(step.op, "Dropout") ||
         step.op == "Bernoulli" || step.op == "Multinomial";
}

absl::Status AtNode(const Node* node, const absl::Status& error) {
  if (error.ok() || node == nullptr || absl::StartsWith(error.message(), "node '")) return error;
  return {error.code(), absl::StrCat("node '", node->name, "': ", error.message())};
}

}  // namespace shapeproof
