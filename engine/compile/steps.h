// What planning and running both ask of a step or a node.
#pragma once

#include "absl/status/statusor.h"
#include "engine/backends/device.h"
#include "engine/compile/program.h"
#include "engine/graph/graph.h"
#include "ops/lang/rule.h"
#include "ops/node_attributes.h"

namespace shapeproof {

// How a node of a kConcrete step, or of a body, is run.
enum class NodeKind : uint8_t {
  kKernel,
  kView,
  kShape,      // The rule gives its elements.
  kContainer,  // It makes or reads a sequence or an optional.
  kControlFlow,
};

struct NodeRole {
  NodeKind kind = NodeKind::kKernel;
  const Rule* rule = nullptr;  // Null for control flow.
};

// kUnimplemented, naming the node and its operator, if there is no rule.
absl::StatusOr<NodeRole> RoleOf(const Node& node);

// They point into `program`, and into the step or the node.
KernelRequest RequestFor(const Program& program, const Step& step);
KernelRequest RequestFor(const Program& program, const Node& node);

// Null unless the step launches an operator of the table.
const Rule* RuleOf(const Step& step);
// They point into the step.
NodeAttributes AttributesOf(const Step& step);
// Whether the same inputs may give other outputs.
bool IsRandom(const Step& step);

// Names the node, unless it is null, in an error that names none yet.
absl::Status AtNode(const Node* node, const absl::Status& error);

}  // namespace shapeproof
