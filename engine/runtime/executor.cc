// The part of an executor that works in every run.

#include "engine/runtime/executor.h"

#include <algorithm>
#include <chrono>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "engine/backends/transfer.h"
#include "engine/runtime/container_transfer.h"
#include "engine/runtime/run_stop.h"

namespace shapeproof {

absl::Status Executor::Run(const InputBinding& inputs, RunResult& result,
                           const RunOptions& options) {
  runs_without_growth_ = std::max(runs_without_growth_ - 1, 0);
  const size_t times_before = options.times != nullptr ? options.times->size() : 0;
  absl::Status status = RunOnce(inputs, result, options);
  if (runs_without_growth_ < kRunsWithoutGrowth) return status;
  result.containers.clear();
  if (options.times != nullptr) options.times->resize(times_before);
  return RunOnce(inputs, result, options);
}

absl::Status Executor::RunOnce(const InputBinding& inputs, RunResult& result,
                               const RunOptions& options) {
  BeginRun();
  grows_caches_ = options.grows_caches && runs_without_growth_ == 0 &&
                  (options.outputs_on_device || plan_.device.SharesHostMemory());
  placed_ = replays_ && options.times == nullptr;
  absl::Status status = TakeInputs(inputs);
  if (status.ok() && claims_) status = claims_->Start(dims_);
  if (status.ok()) {
    status = placed_ ? RunOrReplay() : RunTasks(main_, options.times);
  }
  if (status.ok()) status = HandOver(result, options.outputs_on_device);
  if (stream_ != nullptr) status = Finish(status);
  EndRun(status.ok());
  GiveBackUnusualMemory();
  result.checks_skipped = plan_.checks_skipped;
  result.checks_executed = space_.checks_executed;
  return status;
}

void Executor::BeginRun() {
  space_.checks_executed = std::ssize(plan_.preconditions.checks);
  sizes_found_ = 0;
  if (sizes_changed_ && !found_sizes_.empty()) BindSizes(0);
  arena_demand_ = std::max(arena_demand_, layout_bytes_);
}

void Executor::EndRun(bool succeeded) {
  if (succeeded && !placed_) {
    for (const ValueId id : plan_.program.released) space_.values[id].Release();
  } else {
    for (RunValue& value : space_.values) value.Release();
  }
  if (succeeded) sizes_changed_ = false;
  has_kept_results_ |= succeeded && layout_.keeps();
}

absl::Status Executor::TakeInputs(const InputBinding& inputs) {
  bool follows_caller = false;
  for (size_t i = 0; i < inputs.tensors.size(); ++i) {
    const Tensor& given = *inputs.tensors[i];
    RunValue& value = space_.values[plan_.program.inputs[i]];
    value.tensor.shape = given.shape;
    value.tensor.data = given.data.get();
    value.tensor.room = inputs.rooms[i];
    if (IsOnDevice(plan_.device, given)) {
      // The caller's kernels may still be writing it.
      if (!std::exchange(follows_caller, true)) SP_RETURN_IF_ERROR(stream_->FollowCaller());
    } else if (!plan_.device.SharesHostMemory()) {
      SP_RETURN_IF_ERROR(space_.Lease(value));
      if (given.data == nullptr) continue;
      SP_RETURN_IF_ERROR(plan_.device.Upload(given.data.get(), value.tensor.data, given.bytes()));
    }
    if (!may_have_room_[plan_.program.inputs[i]]) SP_RETURN_IF_ERROR(DropRoom(space_, value));
  }
  return TakeContainers(inputs, space_);
}

absl::Status Executor::RunTasks(const Schedule& schedule, std::vector<StepTime>* times) {
  for (Task* task : has_kept_results_ ? schedule.later_runs : schedule.first_run) {
    SP_RETURN_IF_ERROR(RunStop::Check());
    const absl::Status status = times != nullptr ? TimeTask(*task, *times) : RunTask(*task);
    if (!status.ok()) return AtNode(task->step->node, status);
    if (placed_) continue;
    for (const ValueId id : task->step->released) space_.values[id].Release();
  }
  return absl::OkStatus();
}

absl::Status Executor::TimeTask(Task& task, std::vector<StepTime>& times) {
  using Clock = std::chrono::steady_clock;
  const Step& step = *task.step;
  const auto host_launches = [&] { return stream_ != nullptr ? stream_->host_launches() : 0; };
  const int64_t launches_before = host_launches();
  const Clock::time_point start = Clock::now();
  SP_RETURN_IF_ERROR(RunTask(task));
  if (stream_ != nullptr) SP_RETURN_IF_ERROR(Finish(absl::OkStatus()));
  const std::chrono::duration<double, std::milli> took = Clock::now() - start;
  if (step.kind != StepKind::kView && step.kind != StepKind::kFormula) {
    times.push_back({step.op, step.node != nullptr ? step.node->name : step.op, took.count(),
                     host_launches() != launches_before});
  }
  return absl::OkStatus();
}

absl::Status Executor::RunTask(Task& task) {
  const Step& step = *task.step;
  if (step.data_dependent && sizes_changed_) SP_RETURN_IF_ERROR(PrepareDataDependentTask(task));
  if (step.kind == StepKind::kKernel) return Launch(task);
  if (step.kind == StepKind::kConcrete) return RunConcrete(task);
  if (step.kind == StepKind::kView) View(task);
  if (step.kind != StepKind::kCheck) return absl::OkStatus();
  ++space_.checks_executed;
  if (!step.check->elements) return space_.checker.Require(*step.node, *step.check);
  if (CanDefer(task)) return task.goes_with_next ? absl::OkStatus() : Defer(task);
  const DeviceTensor& tensor = space_.values[step.inputs[0]].tensor;
  return space_.checker.Require(*step.node, *step.check, task.ranges, tensor);
}

void Executor::View(const Task& task) {
  const RunValue& input = space_.values[task.step->inputs[0]];
  RunValue& view = space_.values[task.step->outputs[0]];
  view.tensor.data = static_cast<char*>(input.tensor.data) + task.offset_bytes;
  view.lease = input.lease;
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
    if (!placed_)
      SP_RETURN_IF_ERROR(space_.Lease(space_.values[id], plan_.storage.is_transient[id]));
    follow(call.outputs[position], id);
  }
  space_.scratch.Rewind();
  Kernel& kernel = *task.step->kernel;
  if (!placed_ && !task.caches.empty()) SP_RETURN_IF_ERROR(PlaceCaches(task));
  if (task.appends && stream_ != nullptr)
    return stream_->LaunchAppending(task.number, kernel, call);
  const Task* before = stream_ == nullptr || task.number == 0 ? nullptr : &tasks_[task.number - 1];
  if (before != nullptr && before->goes_with_next && CanDefer(*before)) {
    return task.has_elements ? stream_->CheckAndLaunch(Deferred(*before), kernel, call)
                             : Defer(*before);
  }
  return task.has_elements ? kernel.Launch(call) : absl::OkStatus();
}

absl::Status Executor::RunConcrete(Task& task) {
  const Node& node = *task.step->node;
  // An empty scan output takes its shape from formulas, which must not see the last run's sizes.
  if (!node.bodies.empty() && sizes_found_ < found_sizes_.size()) ForgetLaterSizes();
  SP_RETURN_IF_ERROR(task.runner->Run());
  for (const ValueId id : node.outputs) {
    if (id == kNoValue) continue;
    const RunValue& output = space_.values[id];
    SP_RETURN_IF_ERROR(NoteFoundSizes(id));
    // Later steps rely on this type.
    if (plan_.shaped[id]) {
      static const DeviceTensor kNoTensor;
      SP_RETURN_IF_ERROR(space_.checker.ConfirmType(
          node, plan_.analysis.values[id], output.is_tensor() ? output.tensor : kNoTensor));
    }
  }
  if (!claims_ || !task.step->has_claims) return absl::OkStatus();
  space_.checks_executed += std::ranges::count_if(
      node.outputs, [&](ValueId id) { return id != kNoValue && space_.values[id].is_tensor(); });
  return claims_->Confirm(node);
}

void Executor::ForgetLaterSizes() {
  if (!sizes_changed_) BindSizes(sizes_found_);
  sizes_changed_ = true;
}

absl::Status Executor::NoteFoundSizes(ValueId id) {
  const Shape& shape = space_.values[id].tensor.shape;
  for (; sizes_found_ < found_sizes_.size(); ++sizes_found_) {
    const auto& [symbol, value, axis, elements] = plan_.found_sizes[sizes_found_];
    if (value != id) break;
    int64_t size = axis < shape.size() ? shape[axis] : 0;
    if (elements != kNoValue) {
      const DeviceTensor& input = space_.values[elements].tensor;
      const size_t bytes = BitWidth(input.dtype) / 8;
      SP_RETURN_IF_ERROR(
          plan_.device.Download(static_cast<char*>(input.data) + axis * bytes, &size, bytes));
      size = static_cast<int64_t>(IntegerAt(input.dtype, &size, 0));
    }
    if (!sizes_changed_ && size == found_sizes_[sizes_found_]) continue;
    ForgetLaterSizes();
    found_sizes_[sizes_found_] = size;
    space_.evaluator.Bind(symbol, size);
  }
  return absl::OkStatus();
}

absl::Status Executor::HandOver(RunResult& result, bool on_device) {
  result.outputs.resize(plan_.program.outputs.size());
  result.rooms.clear();
  for (size_t i = 0; i < result.outputs.size(); ++i) {
    const ValueId id = plan_.program.outputs[i];
    const RunValue& value = space_.values[id];
    auto& [name, tensor] = result.outputs[i];
    name = plan_.graph.values[id].name;
    if (!value.is_tensor()) {
      SP_RETURN_IF_ERROR(
          HandOverContainer(value, plan_.device, result.outputs[i], result.containers));
      continue;
    }
    if (!plan_.device.SharesHostMemory() && !on_device) {
      SP_ASSIGN_OR_RETURN(tensor, Download(plan_.device, value.tensor));
      continue;
    }
    tensor.dtype = value.tensor.dtype;
    tensor.shape = value.tensor.shape;
    if (value.tensor.room != 0) result.rooms[name] = value.tensor.room;
    if (value.lease != nullptr) {
      tensor.data = {value.lease, value.tensor.data};
      continue;
    }
    const size_t bytes = tensor.bytes();
    SP_ASSIGN_OR_RETURN(tensor.data, space_.pool.Take(bytes));
    SP_RETURN_IF_ERROR(plan_.device.CopyRows(
        {static_cast<const char*>(value.tensor.data), bytes, tensor.as<char>(), bytes, bytes}));
  }
  return absl::OkStatus();
}

}  // namespace shapeproof
