#include "engine/runtime/session.h"

#include <algorithm>
#include <utility>

#include "base/status_macros.h"
#include "engine/runtime/executor.h"

namespace shapeproof {
namespace {

bool HasConcreteStep(const Plan& plan) {
  return std::ranges::count(plan.program.steps, StepKind::kConcrete, &Step::kind) > 0;
}

}  // namespace

// What one caller at a time runs in.
struct Session::Lane {
  InputBinding binding;
  std::unique_ptr<Executor> proved;
  std::unique_ptr<Executor> checked;
};

Session::Session(const Graph& graph, const Analysis& analysis, std::unique_ptr<Device> device,
                 Checks checks)
    : graph_(graph), analysis_(analysis), checks_(checks), device_(std::move(device)) {}

Session::~Session() = default;

absl::StatusOr<std::unique_ptr<Session>> Session::Create(const Graph& graph,
                                                         const Analysis& analysis,
                                                         std::unique_ptr<Device> device,
                                                         const SessionOptions& options) {
  std::unique_ptr<Session> session(new Session(graph, analysis, std::move(device), options.checks));
  // The first lane is made now, so that what cannot run is refused now.
  Lane& lane = *session->idle_lanes_.emplace_back(std::make_unique<Lane>());
  if (options.checks == Checks::kAll) {
    SP_ASSIGN_OR_RETURN(const Plan* plan, session->CheckedPlan());
    SP_ASSIGN_OR_RETURN(lane.checked, Executor::Create(*plan, true));
    return session;
  }
  SP_ASSIGN_OR_RETURN(session->proved_plan_,
                      Plan::Create(graph, analysis, *session->device_,
                                   options.fuse ? PlanKind::kFused : PlanKind::kUnfused));
  SP_ASSIGN_OR_RETURN(lane.proved, Executor::Create(*session->proved_plan_, false));
  return session;
}

absl::StatusOr<const Plan*> Session::CheckedPlan() {
  const std::lock_guard lock(checked_plan_mutex_);
  if (checked_plan_ == nullptr) {
    SP_ASSIGN_OR_RETURN(checked_plan_,
                        Plan::Create(graph_, analysis_, *device_, PlanKind::kChecked));
  }
  return checked_plan_.get();
}

std::unique_ptr<Session::Lane> Session::TakeLane() {
  const std::lock_guard lock(lanes_mutex_);
  if (idle_lanes_.empty()) return std::make_unique<Lane>();
  std::unique_ptr<Lane> lane = std::move(idle_lanes_.back());
  idle_lanes_.pop_back();
  return lane;
}

absl::StatusOr<RunResult> Session::Run(absl::Span<const NamedTensor> inputs) {
  RunResult result;
  SP_RETURN_IF_ERROR(Run(inputs, result));
  return result;
}

absl::Status Session::Run(absl::Span<const NamedTensor> inputs, RunResult& result,
                          const RunOptions& options) {
  std::unique_lock device_lock(device_mutex_, std::defer_lock);
  if (!device_->IsThreadSafe()) device_lock.lock();
  for (NamedTensor& output : result.outputs) output.tensor.data.reset();
  std::unique_ptr<Lane> lane = TakeLane();
  absl::Status status = RunIn(*lane, inputs, result, options);
  if (!status.ok()) result.outputs.clear();
  const std::lock_guard lock(lanes_mutex_);
  idle_lanes_.push_back(std::move(lane));
  return status;
}

absl::Status Session::RunIn(Lane& lane, absl::Span<const NamedTensor> inputs, RunResult& result,
                            const RunOptions& options) {
  InputBinding& binding = lane.binding;
  SP_RETURN_IF_ERROR(BindInputs(graph_, analysis_.domain, inputs, *device_, binding));
  if (proved_plan_ != nullptr && binding.covered) {
    if (lane.proved == nullptr) {
      SP_ASSIGN_OR_RETURN(lane.proved, Executor::Create(*proved_plan_, false));
    }
    absl::Status status = lane.proved->Prepare(binding.dims);
    if (status.ok()) return lane.proved->Run(binding, result, options);
    // A negative size means that a check inside a concrete step will fail. Only a run can name it.
    if (!absl::IsInvalidArgument(status) || !HasConcreteStep(*proved_plan_)) return status;
  }
  if (lane.checked == nullptr) {
    SP_ASSIGN_OR_RETURN(const Plan* plan, CheckedPlan());
    SP_ASSIGN_OR_RETURN(lane.checked, Executor::Create(*plan, checks_ == Checks::kAll));
  }
  SP_RETURN_IF_ERROR(lane.checked->Prepare(binding.dims));
  return lane.checked->Run(binding, result, options);
}

}  // namespace shapeproof
