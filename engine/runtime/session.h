#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "engine/device/device.h"
#include "engine/graph/graph.h"
#include "engine/runtime/run_result.h"
#include "engine/verify/analysis.h"

namespace shapeproof {

struct Plan;

enum class Checks : uint8_t { kUnproven, kAll };

struct SessionOptions {
  Checks checks = Checks::kUnproven;
  bool fuse = true;  // Whether the passes run.
};

// Runs a verified graph at any allowed shape, without the solver. Many threads may call it at once:
// they share the weights, and each has working memory of its own.
class Session {
 public:
  // The graph and the analysis must outlive the session.
  static absl::StatusOr<std::unique_ptr<Session>> Create(const Graph& graph,
                                                         const Analysis& analysis,
                                                         std::unique_ptr<Device> device,
                                                         const SessionOptions& options);
  ~Session();

  // kFailedPrecondition if the inputs fail a check. The session works afterwards. The outputs are
  // the caller's to keep; once it lets go of them, their memory serves a later run.
  absl::StatusOr<RunResult> Run(absl::Span<const NamedTensor> inputs);
  // The same into the result of an earlier run, which `inputs` must not point into. At a steady
  // shape this allocates nothing. An input may lie in the device's memory; the run then starts
  // after the work on that device's default stream. It has ended when this returns.
  absl::Status Run(absl::Span<const NamedTensor> inputs, RunResult& result,
                   const RunOptions& options = {});

 private:
  struct Lane;

  Session(const Graph& graph, const Analysis& analysis, std::unique_ptr<Device> device,
          Checks checks);

  std::unique_ptr<Lane> TakeLane();
  absl::Status RunIn(Lane& lane, absl::Span<const NamedTensor> inputs, RunResult& result,
                     const RunOptions& options);
  absl::StatusOr<const Plan*> CheckedPlan();

  const Graph& graph_;
  const Analysis& analysis_;
  const Checks checks_;
  const std::unique_ptr<Device> device_;
  std::mutex device_mutex_;  // Held for a whole run, if the device needs that.

  std::unique_ptr<const Plan> proved_plan_;  // Null under Checks::kAll.
  std::mutex checked_plan_mutex_;
  std::unique_ptr<const Plan> checked_plan_;  // Made when it is first needed.

  std::mutex lanes_mutex_;
  std::vector<std::unique_ptr<Lane>> idle_lanes_;
};

}  // namespace shapeproof
