// Runs nodes whose shapes only the actual tensors give. Runners belong to one workspace.
#pragma once

#include <functional>
#include <map>
#include <memory>

#include "absl/status/statusor.h"
#include "engine/compile/steps.h"
#include "engine/graph/graph.h"
#include "engine/prove/verify/control/conditions.h"
#include "engine/runtime/workspace.h"

namespace shapeproof {

// The body of a control-flow node, which the executor runs as it does the main program.
struct CompiledBody {
  RunValue& input(size_t k) const { return space.values[block.inputs[k]]; }
  const RunValue& output(size_t k) const { return space.values[block.outputs[k]]; }
  // Lets go of the outputs, once they have been copied.
  void Finish() const {
    for (const ValueId id : block.released) space.values[id].Release();
  }

  const Block& block;
  Workspace& space;
  // The inputs must be set before each run, since it lets go of them.
  std::function<absl::Status()> run;
};
using Bodies = std::map<const Subgraph*, CompiledBody>;

// Checks every constraint of one node, then sets the values of its outputs.
class NodeRunner {
 public:
  static absl::StatusOr<std::unique_ptr<NodeRunner>> Create(const Step& step, const Bodies& bodies,
                                                            Workspace& space);

  NodeRunner(const Node& node, Workspace& space) : node_(node), space_(space) {}
  virtual ~NodeRunner() = default;

  virtual absl::Status Run() = 0;

 protected:
  bool HasInput(size_t k) const { return k < node_.inputs.size() && node_.inputs[k] != kNoValue; }
  const RunValue& Input(size_t k) const { return space_.values[node_.inputs[k]]; }
  // The output becomes `value`, in memory of its own. An output that is left out ignores it.
  absl::Status SetOutput(size_t k, const RunValue& value);

  const Node& node_;
  Workspace& space_;
};

// As a rule sees it, without its elements.
TensorInfo TypeOf(const RunValue& value);

using RunnerOrError = absl::StatusOr<std::unique_ptr<NodeRunner>>;

RunnerOrError MakeRuleRunner(const Step& step, const NodeRole& role, Workspace& space);
RunnerOrError MakeContainerRunner(const Node& node, const NodeRole& role, Workspace& space);
RunnerOrError MakeIfRunner(const Node& node, const CompiledBody& yes, const CompiledBody& no);
RunnerOrError MakeLoopRunner(const Node& node, const control::Signature& signature,
                             const CompiledBody& body);
RunnerOrError MakeScanRunner(const Node& node, const control::Signature& signature,
                             const CompiledBody& body);
RunnerOrError MakeSequenceMapRunner(const Node& node, const CompiledBody& body);

}  // namespace shapeproof
