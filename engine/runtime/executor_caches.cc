// The part of an executor that lets KV caches grow in place, also inside the branches of an If.

#include <algorithm>

#include "base/status_macros.h"
#include "engine/runtime/executor.h"

namespace shapeproof {

void Executor::FindCaches(const std::vector<ValueId>& outputs_with_room) {
  const std::vector<int> reads = plan_.program.CountReads();
  const auto read_once = [&](const std::vector<ValueId>& ids) {
    std::set<ValueId> found(ids.begin(), ids.end());
    std::erase_if(found, [&](ValueId id) { return reads[id] != 1; });
    return found;
  };
  const std::set<ValueId> pasts = read_once(plan_.program.inputs),
                          presents = read_once(outputs_with_room);
  may_have_room_.resize(reads.size());
  for (Task* task : main_.first_run) {
    if (task->step->kind != StepKind::kKernel) continue;
    task->caches = CacheGrowth::Of(*task->step, pasts, presents);
    for (const CacheGrowth& cache : task->caches) {
      may_have_room_[cache.past()] = true;
      std::erase_if(task->moving_inputs, [&](Moving one) { return one.id == cache.past(); });
      std::erase_if(task->moving_outputs, [&](Moving one) { return one.id == cache.present(); });
    }
  }
  for (PlannedBody& body : bodies_) {
    const bool is_branch = body.task.step->op == "If";
    if (is_branch && std::ranges::count(main_.first_run, &body.task) > 0)
      FindCachesInBranch(body, pasts, presents);
  }
}

void Executor::FindCachesInBranch(PlannedBody& branch, const std::set<ValueId>& pasts,
                                  const std::set<ValueId>& presents) {
  Executor& inner = *branch.executor;
  const Program& program = inner.plan_.program;
  const std::vector<ValueId>&given = branch.block.outputs, &results = branch.task.step->outputs;
  std::vector<ValueId> outputs_with_room;
  for (size_t k = 0; k < program.outputs.size(); ++k) {
    const ValueId id = branch.plan.outer_outputs[k];
    if (std::ranges::count(given, id) == 1 &&
        presents.contains(results[std::ranges::find(given, id) - given.begin()])) {
      outputs_with_room.push_back(program.outputs[k]);
    }
  }
  inner.FindCaches(outputs_with_room);
  for (size_t k = 0; k < program.inputs.size(); ++k) {
    const ValueId id = branch.plan.outer_inputs[k];
    if (!inner.may_have_room_[program.inputs[k]] || !pasts.contains(id) ||
        std::ranges::count(given, id) > 0)
      continue;
    may_have_room_[id] = true;
    branch.pasts.insert(id);
    branch.task.pasts.insert(id);
  }
}

absl::Status Executor::DropRooms(const Task& task, const std::set<ValueId>& kept) {
  for (const ValueId id : task.pasts) {
    if (!kept.contains(id)) SP_RETURN_IF_ERROR(DropRoom(space_, space_.values[id]));
  }
  return absl::OkStatus();
}

absl::Status Executor::PlaceCaches(Task& task) {
  const bool may_grow = grows_caches_ && task.step->kernel->OnlyAppends(task.call);
  task.appends = false;
  for (CacheGrowth& cache : task.caches) {
    SP_RETURN_IF_ERROR(cache.Place(may_grow, space_, task.call));
    task.appends |= space_.values[cache.present()].tensor.room != 0;
  }
  return absl::OkStatus();
}

}  // namespace shapeproof
