#pragma once

#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "engine/device/device.h"
#include "engine/runtime/checker.h"
#include "engine/runtime/input_binding.h"
#include "engine/runtime/plan.h"
#include "engine/verify/analysis.h"

namespace shapeproof {

enum class Checks : uint8_t { kUnproven, kAll };

struct RunResult {
  std::vector<NamedTensor> outputs;
  int checks_skipped = 0;
  int checks_executed = 0;
};

// Runs a verified graph at any allowed shape, without the solver. One thread at a time may use it.
class Session {
 public:
  // The graph and the analysis must outlive the session.
  static absl::StatusOr<std::unique_ptr<Session>> Create(const Graph& graph,
                                                         const Analysis& analysis,
                                                         std::unique_ptr<Device> device,
                                                         Checks checks);

  // kFailedPrecondition if the inputs fail a check. The session works afterwards.
  absl::StatusOr<RunResult> Run(absl::Span<const NamedTensor> inputs);

 private:
  // Grows to the largest size that is asked of it.
  struct Buffer {
    std::shared_ptr<void> memory;
    size_t bytes = 0;
  };

  struct Step {
    std::unique_ptr<Kernel> kernel;  // Null for a view, and for what only reads shapes.
    KernelCall call;
  };

  Session(const Graph& graph, const Analysis& analysis, Plan plan, std::unique_ptr<Device> device,
          Checks checks);

  absl::Status MakeKernels();
  absl::Status LoadConstants();
  absl::Status Place(const Tensor& host, Buffer& buffer, DeviceTensor& value);
  absl::Status Reserve(Buffer& buffer, DeviceTensor& tensor);

  absl::Status RunSteps(const InputBinding& binding, RunResult& result);
  absl::Status RunFromFormulas(size_t index, bool new_shapes, RunResult& result);
  absl::Status RunFromRule(size_t index, RunResult& result);
  absl::Status Evaluate(const Exprs& formulas, std::vector<int64_t>& values);
  absl::Status SetOutput(size_t index, size_t position, const TensorInfo& type);
  absl::Status WriteElements(ValueId id, const Exprs& elements);
  absl::Status Launch(size_t index);
  absl::StatusOr<Tensor> Download(const DeviceTensor& tensor);

  const Graph& graph_;
  const Analysis& analysis_;
  const Plan plan_;
  const Checks checks_;
  const std::unique_ptr<Device> device_;
  Evaluator evaluator_;
  Checker checker_;
  std::vector<Step> steps_;
  std::vector<Buffer> buffers_;       // Those of the plan.
  std::vector<Buffer> held_;          // By ValueId: constants and inputs.
  std::vector<Buffer> unnamed_;       // By position: outputs that a node leaves out.
  std::vector<DeviceTensor> values_;  // By ValueId.
  // The input dims that the shapes in `values_` and the params in `steps_` were worked out for.
  std::optional<std::vector<int64_t>> shaped_for_;
};

}  // namespace shapeproof
