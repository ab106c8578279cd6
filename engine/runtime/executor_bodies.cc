// The part of an executor that hands a body to the executor of the body's own plan.

#include <algorithm>
#include <functional>
#include <utility>

#include "base/status_macros.h"
#include "engine/backends/transfer.h"
#include "engine/runtime/executor.h"

namespace shapeproof {

absl::StatusOr<Executor::PlannedBody*> Executor::AddBody(Task& task, const BodyPlan& plan,
                                                         const Block& block, Schedule by_rule) {
  SP_ASSIGN_OR_RETURN(auto executor, Create(*plan.plan, /*checks_all=*/false, &space_));
  bodies_.push_back({task, plan, block, std::move(by_rule), std::move(executor), block.inputs});
  std::erase_if(bodies_.back().spent,
                [&](ValueId id) { return std::ranges::count(block.outputs, id) > 0; });
  return &bodies_.back();
}

bool Executor::Fits(PlannedBody& body) const {
  const Domain& domain = body.plan.analysis.domain;
  body.dims.assign(domain.dims.size(), -1);
  for (size_t k = 0; k < domain.inputs.size(); ++k) {
    const InputSpec& input = domain.inputs[k];
    const RunValue& value = space_.values[body.plan.outer_inputs[k]];
    const bool is_sequence = body.plan.graph.values[input.value].declared.is_sequence;
    if (value.tensor.dtype != input.type.dtype || value.has_value ||
        is_sequence != (value.items != nullptr)) {
      return false;
    }
    if (is_sequence) continue;
    const Shape& shape = value.tensor.shape;
    if (shape.size() != input.dims.size()) return false;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (!(*input.type.shape)[axis].range().Contains(shape[axis])) return false;
      if (input.dims[axis] < 0) continue;
      const int64_t earlier = std::exchange(body.dims[input.dims[axis]], shape[axis]);
      if (earlier >= 0 && earlier != shape[axis]) return false;
    }
  }
  return true;
}

absl::Status Executor::RunBody(PlannedBody& body) {
  if (!Fits(body)) return RunBodyByRule(body);
  Executor& inner = *body.executor;
  absl::Status status = inner.Prepare(body.dims);
  // A negative size means that a check inside a concrete step will fail. Only a run can name it.
  if (absl::IsInvalidArgument(status) && HasConcreteStep(inner.plan_)) return RunBodyByRule(body);
  SP_RETURN_IF_ERROR(status);
  const Program& program = inner.plan_.program;
  SP_RETURN_IF_ERROR(DropRooms(body.task, body.pasts));
  inner.BeginRun();
  inner.grows_caches_ = grows_caches_;
  for (size_t k = 0; k < program.inputs.size(); ++k) {
    inner.space_.values[program.inputs[k]] = space_.values[body.plan.outer_inputs[k]];
  }
  for (const ValueId id : body.spent) space_.values[id].Release();
  status = inner.RunTasks(inner.main_, nullptr);
  for (size_t k = 0; k < program.outputs.size() && status.ok(); ++k) {
    RunValue& output = space_.values[body.plan.outer_outputs[k]];
    output = inner.space_.values[program.outputs[k]];
    // The next iteration writes there.
    if (inner.IsInArena(output)) status = space_.Own(output);
  }
  inner.EndRun(status.ok());
  space_.checks_executed += inner.space_.checks_executed;
  return status;
}

absl::Status Executor::RunBodyByRule(PlannedBody& body) {
  SP_RETURN_IF_ERROR(DropRooms(body.task));
  for (const Step& step : body.block.steps) {
    for (const ValueId id : step.inputs) {
      if (id == kNoValue || space_.values[id].tensor.data != nullptr) continue;
      const std::optional<StoredTensor>& constant = plan_.program.values[id].constant;
      if (!constant) continue;
      SP_ASSIGN_OR_RETURN(const Tensor host, constant->load());
      SP_ASSIGN_OR_RETURN(body.constants.emplace_back(), Place(plan_.device, host));
      space_.values[id].tensor.data = body.constants.back().get();
    }
  }
  return RunTasks(body.by_rule, nullptr);
}

bool Executor::IsInArena(const RunValue& value) const {
  const char* const start = static_cast<const char*>(arena_.get());
  const std::less_equal<const void*> precedes;
  return precedes(start, value.tensor.data) && precedes(value.tensor.data, start + arena_bytes_);
}

}  // namespace shapeproof
