// The part of an executor that works in every run.

#include "engine/runtime/executor.h"

#include <chrono>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "engine/runtime/transfer.h"

namespace shapeproof {
namespace {

using Clock = std::chrono::steady_clock;

}  // namespace

absl::Status Executor::Run(const InputBinding& inputs, RunResult& result,
                           std::vector<StepTime>* times) {
  space_.checks_executed = std::ssize(plan_.preconditions.checks);
  sizes_found_ = 0;
  if (sizes_changed_ && !found_sizes_.empty()) BindSizes(0);
  absl::Status status = RunSteps(inputs, times);
  if (status.ok()) status = HandOver(result);
  if (status.ok()) {
    sizes_changed_ = false;
    for (const ValueId id : plan_.program.inputs) space_.values[id].Release();
    for (const ValueId id : plan_.program.outputs) space_.values[id].Release();
  } else {
    for (RunValue& value : space_.values) value.Release();
  }
  space_.pool.EndRun();
  has_kept_results_ |= status.ok() && layout_.keeps();
  result.checks_skipped = plan_.checks_skipped;
  result.checks_executed = space_.checks_executed;
  return status;
}

absl::Status Executor::RunSteps(const InputBinding& inputs, std::vector<StepTime>* times) {
  for (size_t i = 0; i < inputs.tensors.size(); ++i) {
    const Tensor& host = *inputs.tensors[i];
    RunValue& value = space_.values[plan_.program.inputs[i]];
    value.tensor.shape = host.shape;
    value.tensor.data = host.data.get();
    if (plan_.device.SharesHostMemory()) continue;
    SP_RETURN_IF_ERROR(space_.Lease(value));
    SP_RETURN_IF_ERROR(plan_.device.Upload(host.data.get(), value.tensor.data, host.bytes()));
  }
  for (Task* task : has_kept_results_ ? later_runs_ : first_run_) {
    const Step& step = *task->step;
    const Clock::time_point start = times != nullptr ? Clock::now() : Clock::time_point();
    const absl::Status status = RunTask(*task, inputs.covered);
    if (!status.ok()) return AtNode(step.node, status);
    for (const ValueId id : task->storage->released) space_.values[id].Release();
    if (times == nullptr || step.kind == StepKind::kView || step.kind == StepKind::kFormula)
      continue;
    const std::chrono::duration<double, std::milli> took = Clock::now() - start;
    times->push_back({step.op, step.node != nullptr ? step.node->name : step.op, took.count()});
  }
  return absl::OkStatus();
}

absl::Status Executor::RunTask(Task& task, bool covered) {
  const Step& step = *task.step;
  if (step.late && sizes_changed_) SP_RETURN_IF_ERROR(PrepareLateTask(task));
  if (step.kind == StepKind::kKernel) return Launch(task);
  if (step.kind == StepKind::kConcrete) return RunConcrete(task, covered);
  if (step.kind == StepKind::kFormula) return absl::OkStatus();
  if (step.kind == StepKind::kCheck) {
    ++space_.checks_executed;
    if (!step.check->elements) return space_.checker.Require(*step.node, *step.check);
    const DeviceTensor& tensor = space_.values[step.inputs[0]].tensor;
    return space_.checker.Require(*step.node, *step.check, task.ranges, tensor);
  }
  const RunValue& input = space_.values[step.inputs[0]];
  RunValue& view = space_.values[step.outputs[0]];
  view.tensor.data = static_cast<char*>(input.tensor.data) + task.offset_bytes;
  view.lease = input.lease;
  return absl::OkStatus();
}

absl::Status Executor::Launch(Task& task) {
  KernelCall& call = task.call;
  const auto follow = [&](DeviceTensor& operand, ValueId id) {
    if (operand.data == space_.values[id].tensor.data) return;
    operand.data = space_.values[id].tensor.data;
    call.memo.CallChanged();
  };
  for (const auto& [position, id] : task.moving_inputs) follow(call.inputs[position], id);
  for (const auto& [position, id] : task.moving_outputs) {
    SP_RETURN_IF_ERROR(space_.Lease(space_.values[id]));
    follow(call.outputs[position], id);
  }
  space_.scratch.Rewind();
  return task.has_elements ? task.kernel->Launch(call) : absl::OkStatus();
}

absl::Status Executor::RunConcrete(Task& task, bool covered) {
  const Node& node = *task.step->node;
  SP_RETURN_IF_ERROR(task.runner->Run());
  const bool confirms =
      space_.checks_all && covered && &node < plan_.graph.nodes.data() + plan_.followed_nodes;
  for (const ValueId id : node.outputs) {
    if (id == kNoValue) continue;
    const RunValue& output = space_.values[id];
    NoteFoundSizes(id);
    // Later steps lean on this type.
    if (plan_.shaped[id]) {
      SP_RETURN_IF_ERROR(
          space_.checker.ConfirmType(node, plan_.analysis.values[id], output.tensor));
    }
    if (!confirms || !output.is_tensor()) continue;
    SP_RETURN_IF_ERROR(space_.checker.Confirm(node, plan_.analysis.values[id], output.tensor));
    ++space_.checks_executed;
  }
  return absl::OkStatus();
}

void Executor::NoteFoundSizes(ValueId id) {
  const Shape& shape = space_.values[id].tensor.shape;
  for (; sizes_found_ < found_sizes_.size(); ++sizes_found_) {
    const auto& [symbol, value, axis] = plan_.found_sizes[sizes_found_];
    if (value != id) return;
    const int64_t size = axis < shape.size() ? shape[axis] : 0;
    if (!sizes_changed_ && size == found_sizes_[sizes_found_]) continue;
    if (!sizes_changed_) BindSizes(sizes_found_);
    sizes_changed_ = true;
    found_sizes_[sizes_found_] = size;
    space_.evaluator.Bind(symbol, size);
  }
}

absl::Status Executor::HandOver(RunResult& result) {
  result.outputs.resize(plan_.program.outputs.size());
  for (size_t i = 0; i < result.outputs.size(); ++i) {
    const ValueId id = plan_.program.outputs[i];
    const RunValue& value = space_.values[id];
    auto& [name, tensor] = result.outputs[i];
    name = plan_.graph.values[id].name;
    if (!value.is_tensor()) {
      return absl::UnimplementedError(absl::StrCat(
          "output '", name, "' is a sequence or an optional, which cannot be returned"));
    }
    if (!plan_.device.SharesHostMemory()) {
      SP_ASSIGN_OR_RETURN(tensor, Download(plan_.device, value.tensor));
      continue;
    }
    tensor.dtype = value.tensor.dtype;
    tensor.shape = value.tensor.shape;
    if (value.lease != nullptr) {
      tensor.data = {value.lease, value.tensor.data};
      continue;
    }
    SP_ASSIGN_OR_RETURN(tensor.data, space_.pool.Take(tensor.bytes()));
    SP_RETURN_IF_ERROR(plan_.device.Download(value.tensor.data, tensor.data.get(), tensor.bytes()));
  }
  return absl::OkStatus();
}

}  // namespace shapeproof
