// Runs nodes whose shapes only the actual tensors give. Runners belong to one workspace.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/compile/steps.h"
#include "engine/graph/graph.h"
#include "engine/runtime/workspace.h"

namespace shapeproof {

// Checks every constraint of one node, then sets the values of its outputs.
class NodeRunner {
 public:
  static absl::StatusOr<std::unique_ptr<NodeRunner>> Create(const Node& node, Workspace& space);

  NodeRunner(const Node& node, Workspace& space) : node_(node), space_(space) {}
  virtual ~NodeRunner() = default;

  virtual absl::Status Run() = 0;

 protected:
  bool HasInput(size_t k) const { return k < node_.inputs.size() && node_.inputs[k] != kNoValue; }
  const RunValue& Input(size_t k) const { return space_.values[node_.inputs[k]]; }
  // The output becomes `value`, in memory of its own. An output that is left out ignores it.
  absl::Status SetOutput(size_t k, const RunValue& value);
  // A Refusal for the constraint `id` of this operator.
  absl::Status Refuse(const char* id, const std::string& why) const;

  const Node& node_;
  Workspace& space_;
};

class BodyRunner {
 public:
  // An error unless the node has a body of that name, with that many inputs and outputs.
  static absl::StatusOr<BodyRunner> Create(const Node& node, const char* name, size_t inputs,
                                           size_t outputs, Workspace& space);

  RunValue& input(size_t k) const { return space_->values[body_->inputs[k]]; }
  const RunValue& output(size_t k) const { return space_->values[body_->outputs[k]]; }
  ValueId output_id(size_t k) const { return body_->outputs[k]; }

  // The inputs must be set before each run, since it lets go of them.
  absl::Status Run() const;
  // Lets go of the outputs, once they have been copied.
  void Finish() const;

 private:
  const Subgraph* body_ = nullptr;
  Workspace* space_ = nullptr;
  std::vector<std::unique_ptr<NodeRunner>> runners_;
  // The body's own values, by the node that reads them last. The last list is for Finish.
  std::vector<std::vector<ValueId>> released_;
};

// As a rule sees it, without its elements.
TensorInfo TypeOf(const RunValue& value);

using RunnerOrError = absl::StatusOr<std::unique_ptr<NodeRunner>>;

RunnerOrError MakeRuleRunner(const Node& node, const NodeRole& role, Workspace& space);
RunnerOrError MakeContainerRunner(const Node& node, const NodeRole& role, Workspace& space);
RunnerOrError MakeIfRunner(const Node& node, Workspace& space);
RunnerOrError MakeLoopRunner(const Node& node, Workspace& space);
RunnerOrError MakeScanRunner(const Node& node, Workspace& space);
RunnerOrError MakeSequenceMapRunner(const Node& node, Workspace& space);

}  // namespace shapeproof
