// The part of an executor that works once for each set of dims.

#include <algorithm>
#include <array>
#include <utility>

#include "base/status_macros.h"
#include "engine/backends/transfer.h"
#include "engine/compile/dim_uses.h"
#include "engine/runtime/executor.h"

namespace shapeproof {

bool HasConcreteStep(const Plan& plan) {
  return std::ranges::count(plan.program.steps, StepKind::kConcrete, &Step::kind) > 0;
}

absl::StatusOr<std::unique_ptr<Executor>> Executor::Create(const Plan& plan, bool checks_all,
                                                           const Workspace* outer) {
  std::unique_ptr<Executor> executor(new Executor(plan, checks_all, outer));
  if (checks_all) executor->claims_.emplace(executor->space_);
  executor->found_sizes_.resize(plan.found_sizes.size());
  SP_ASSIGN_OR_RETURN(executor->main_, executor->MakeTasks(plan.program));
  if (outer == nullptr) executor->FindCaches(plan.program.outputs);
  return executor;
}

absl::StatusOr<Executor::Schedule> Executor::MakeTasks(const Block& block) {
  const std::vector<bool>& moves = plan_.storage.moves;
  const auto moving = [&](const std::vector<ValueId>& ids) {
    std::vector<Moving> found;
    for (size_t k = 0; k < ids.size(); ++k) {
      if (ids[k] != kNoValue && moves[ids[k]]) found.push_back({k, ids[k]});
    }
    return found;
  };
  Schedule schedule;
  int number = static_cast<int>(tasks_.size());
  tasks_.resize(tasks_.size() + block.steps.size());
  for (const Step& step : block.steps) {
    Task& task = tasks_[number];
    task.step = &step;
    task.number = number++;
    task.goes_with_next = &step != &block.steps.back() && GoesWithNextLaunch(step, (&step)[1]);
    if (step.kind == StepKind::kConcrete) {
      SP_RETURN_IF_ERROR(MakeRunner(task));
    } else if (step.kind == StepKind::kKernel) {
      task.moving_inputs = moving(step.inputs);
      task.moving_outputs = moving(step.outputs);
      task.call.inputs.resize(step.inputs.size());
      task.call.outputs.resize(step.outputs.size());
      task.call.scratch = &space_.scratch;
    } else if (step.kind != StepKind::kCheck && !step.data_dependent && !moves[step.outputs[0]]) {
      continue;
    }
    schedule.first_run.push_back(&task);
    if (!step.per_shape) schedule.later_runs.push_back(&task);
  }
  return schedule;
}

absl::Status Executor::MakeRunner(Task& task) {
  Bodies bodies;
  for (const auto& [graph, block] : task.step->bodies) {
    SP_ASSIGN_OR_RETURN(Schedule schedule, MakeTasks(block));
    if (const auto planned = plan_.bodies.find(graph); planned != plan_.bodies.end()) {
      SP_ASSIGN_OR_RETURN(PlannedBody* const body,
                          AddBody(task, *planned->second, block, std::move(schedule)));
      bodies.emplace(graph, CompiledBody{block, space_, [this, body] { return RunBody(*body); }});
      continue;
    }
    const auto run = [this, &task, schedule = std::move(schedule)] {
      SP_RETURN_IF_ERROR(DropRooms(task));
      return RunTasks(schedule, nullptr);
    };
    bodies.emplace(graph, CompiledBody{block, space_, run});
  }
  SP_ASSIGN_OR_RETURN(task.runner, NodeRunner::Create(*task.step, bodies, space_));
  return absl::OkStatus();
}

absl::Status Executor::Prepare(const std::vector<int64_t>& dims) {
  if (prepared_ && dims == dims_) return absl::OkStatus();
  // A recording is found by its dims, so with a stream the layout must follow from them alone.
  bool starts_anew = !prepared_ || stream_ != nullptr;
  DimSet changed = 0;
  for (size_t i = 0; i < dims.size() && !starts_anew; ++i) {
    if (dims[i] != dims_[i]) changed |= OnlyDim(i);
  }
  const auto is_stale = [&](const Step& step) {
    return starts_anew || (step.dims_used & changed) != 0;
  };
  prepared_ = has_kept_results_ = false;
  dims_ = dims;
  sizes_changed_ = true;
  BindSizes(0);
  SP_RETURN_IF_ERROR(CheckPreconditions());
  for (const ValueId id : plan_.program.inputs) {
    const std::optional<Exprs>& shape = plan_.program.values[id].type.shape;
    if (shape) SP_RETURN_IF_ERROR(space_.checker.Evaluate(*shape, space_.values[id].tensor.shape));
  }
  for (const Step& step : plan_.program.steps) {
    if (is_stale(step)) SP_RETURN_IF_ERROR(AtNode(step.node, ShapeOutputs(step)));
  }
  SP_ASSIGN_OR_RETURN(starts_anew, LayOutArena(/*may_keep=*/!starts_anew));
  for (Task& task : tasks_) {
    if (task.step->data_dependent || !is_stale(*task.step)) continue;
    SP_RETURN_IF_ERROR(AtNode(task.step->node, PrepareTask(task)));
  }
  prepared_ = true;
  return absl::OkStatus();
}

void Executor::BindSizes(size_t count) {
  Evaluator& evaluator = space_.evaluator;
  evaluator.Reset();
  BindDims(plan_.analysis.domain, dims_, evaluator);
  for (size_t i = 0; i < count; ++i) evaluator.Bind(plan_.found_sizes[i].symbol, found_sizes_[i]);
}

absl::Status Executor::CheckPreconditions() {
  for (const auto& [node, obligation] : plan_.preconditions.checks) {
    SP_RETURN_IF_ERROR(space_.checker.Require(*node, *obligation));
  }
  for (const auto& [node, type] : plan_.preconditions.sizes) {
    absl::Status status = space_.checker.Evaluate(*type->shape, any_shape_);
    if (status.ok()) status = ByteSize(type->dtype, any_shape_).status();
    if (!status.ok()) return AtNode(node, status);
  }
  return absl::OkStatus();
}

absl::Status Executor::ShapeOutputs(const Step& step) {
  for (const ValueId id : step.outputs) {
    if (id == kNoValue || !plan_.program.values[id].type.shape) continue;
    const TensorInfo& type = plan_.program.values[id].type;
    DeviceTensor& tensor = space_.values[id].tensor;
    tensor.dtype = type.dtype;
    SP_RETURN_IF_ERROR(space_.checker.Evaluate(*type.shape, tensor.shape));
    // The preconditions cover the graph's own values, and a pass may have made a larger one.
    if (id >= std::ssize(plan_.graph.values)) {
      SP_RETURN_IF_ERROR(ByteSize(tensor.dtype, tensor.shape).status());
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<bool> Executor::LayOutArena(bool may_keep) {
  const std::vector<Storage::Buffer>& buffers = plan_.storage.buffers;
  buffer_bytes_.clear();
  for (const Storage::Buffer& buffer : buffers) {
    const DeviceTensor& tensor = space_.values[buffer.value].tensor;
    SP_ASSIGN_OR_RETURN(buffer_bytes_.emplace_back(), ByteSize(tensor.dtype, tensor.shape));
  }
  if (may_keep && layout_.Serves(buffer_bytes_)) return false;
  const size_t needed = stream_ == nullptr ? layout_.ArrangeWithRoom(buffers, buffer_bytes_)
                                           : layout_.Arrange(buffers, buffer_bytes_);
  layout_bytes_ = needed;
  if (arena_ == nullptr || needed > arena_bytes_) {
    // Dims that creep up, as in decoding, should not move the arena each time.
    const size_t bytes = std::max(needed, arena_bytes_ + arena_bytes_ / 4);
    recordings_.Clear();
    arena_.reset();
    arena_bytes_ = 0;
    SP_ASSIGN_OR_RETURN(arena_, plan_.device.Allocate(bytes));
    arena_bytes_ = bytes;
  }
  for (size_t i = 0; i < buffers.size(); ++i) {
    space_.values[buffers[i].value].tensor.data =
        static_cast<char*>(arena_.get()) + layout_.offset(i);
  }
  return true;
}

size_t Executor::TakeArenaDemand() {
  size_t bytes = std::exchange(arena_demand_, 0);
  for (const PlannedBody& body : bodies_) bytes += body.executor->TakeArenaDemand();
  return bytes;
}

void Executor::FreeArenas() {
  prepared_ = false;
  arena_.reset();
  arena_bytes_ = 0;
  for (const PlannedBody& body : bodies_) body.executor->FreeArenas();
}

void Executor::GiveBackUnusualMemory() {
  const size_t demand = space_.pool.EndRun() + space_.scratch.TakeDemand() + TakeArenaDemand();
  // A recording holds addresses.
  if (stream_ != nullptr || !demands_.AddAndAskToFree(demand)) return;
  FreeArenas();
  space_.scratch.Clear();
  space_.pool.Clear();
}

absl::Status Executor::PrepareDataDependentTask(Task& task) {
  for (const ValueId id : task.step->outputs) {
    DeviceTensor& tensor = space_.values[id].tensor;
    const std::optional<Exprs>& shape = plan_.program.values[id].found_shape;
    if (!shape) continue;
    SP_RETURN_IF_ERROR(space_.checker.Evaluate(*shape, tensor.shape));
    SP_RETURN_IF_ERROR(ByteSize(tensor.dtype, tensor.shape).status());
  }
  return PrepareTask(task);
}

absl::Status Executor::PrepareTask(Task& task) {
  const Step& step = *task.step;
  if (step.kind == StepKind::kConcrete || (step.check != nullptr && !step.check->elements)) {
    return absl::OkStatus();
  }
  if (step.kind == StepKind::kCheck)
    return space_.checker.Evaluate(*step.check->elements, task.ranges);
  DeviceTensor& first = space_.values[step.outputs[0]].tensor;
  if (step.kind == StepKind::kFormula) {
    std::array<uint64_t, kMaxTrackedElements> raw;
    const TensorInfo& type = plan_.program.values[step.outputs[0]].type;
    SP_RETURN_IF_ERROR(space_.checker.WriteElements(type, raw.data()));
    return plan_.device.Upload(raw.data(), first.data, BytesOf(first));
  }
  if (step.kind == StepKind::kView) {
    const auto offset = static_cast<size_t>(space_.evaluator.Value(step.offset).value_or(0));
    task.offset_bytes = ElementCount(first.shape) == 0 ? 0 : offset * BitWidth(first.dtype) / 8;
  }
  if (step.shares >= 0 && !plan_.storage.moves[step.outputs[0]]) {
    void* shared = space_.values[step.inputs[step.shares]].tensor.data;
    first.data = static_cast<char*>(shared) + task.offset_bytes;
  }
  if (step.kind == StepKind::kView) return absl::OkStatus();

  KernelCall& call = task.call;
  call.memo.CallChanged();
  for (size_t k = 0; k < step.inputs.size(); ++k) {
    if (step.inputs[k] != kNoValue) call.inputs[k] = space_.values[step.inputs[k]].tensor;
  }
  task.has_elements = false;
  for (size_t k = 0; k < step.outputs.size(); ++k) {
    call.outputs[k] = space_.values[step.outputs[k]].tensor;
    task.has_elements |= ElementCount(call.outputs[k].shape) > 0;
  }
  return space_.checker.Evaluate(step.params, call.params);
}

}  // namespace shapeproof
