#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <set>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/runtime/cache_growth.h"
#include "engine/runtime/claim_checker.h"
#include "engine/runtime/demand_history.h"
#include "engine/runtime/input_binding.h"
#include "engine/runtime/node_runner.h"
#include "engine/runtime/recordings.h"
#include "engine/runtime/run_result.h"
#include "engine/runtime/workspace.h"

namespace shapeproof {

bool HasConcreteStep(const Plan& plan);

// Carries out a plan, for one run at a time.
class Executor {
 public:
  // With `checks_all`, the outputs of each node are also checked against the proof.
  // `outer` is for the plan of a body.
  static absl::StatusOr<std::unique_ptr<Executor>> Create(const Plan& plan, bool checks_all,
                                                          const Workspace* outer = nullptr);

  // Checks the dims, and works out every shape, param and address for them. It leaves alone what
  // depends only on dims that are those of the last call.
  absl::Status Prepare(const std::vector<int64_t>& dims);
  // For inputs of the dims that were prepared.
  absl::Status Run(const InputBinding& inputs, RunResult& result, const RunOptions& options);

 private:
  // An operand of a kernel whose address may differ in each run.
  struct Moving {
    size_t position;
    ValueId id;
  };

  struct Task {
    const Step* step = nullptr;
    int number = 0;  // Its place in `tasks_`.
    KernelCall call;
    std::vector<Moving> moving_inputs;
    std::vector<Moving> moving_outputs;
    std::vector<CacheGrowth> caches;  // Their operands are in neither list.
    bool appends = false;             // In this run, one of them has room.
    std::set<ValueId> pasts;          // Of an If: those that one of its branches takes with room.
    bool has_elements = false;
    size_t offset_bytes = 0;
    ElementRanges ranges;
    std::unique_ptr<NodeRunner> runner;
    // For a check that the next task's launch makes, if it can be deferred.
    bool goes_with_next = false;
  };

  // The tasks of a block that have work in a run, and those that still have once per-shape results
  // are kept.
  struct Schedule {
    std::vector<Task*> first_run;
    std::vector<Task*> later_runs;
  };

  // A body that has a plan of its own.
  struct PlannedBody {
    Task& task;
    const BodyPlan& plan;
    const Block& block;
    Schedule by_rule;  // For inputs that the plan is not for.
    std::unique_ptr<Executor> executor;
    std::vector<ValueId> spent = {};  // The block's inputs that it does not hand back.
    std::set<ValueId> pasts = {};     // Those of the task that it takes with room.
    std::vector<int64_t> dims = {};
    std::vector<std::shared_ptr<void>> constants = {};  // Loaded for `by_rule`.
  };

  Executor(const Plan& plan, bool checks_all, const Workspace* outer)
      : plan_(plan),
        stream_(plan.device.stream()),
        space_(plan, checks_all, outer),
        replays_(stream_ != nullptr && !HasConcreteStep(plan)) {}

  absl::StatusOr<Schedule> MakeTasks(const Block& block);
  absl::Status MakeRunner(Task& task);
  // Makes the evaluator forget all but the dims and the first `count` found sizes.
  void BindSizes(size_t count);
  absl::Status CheckPreconditions();
  absl::Status ShapeOutputs(const Step& step);
  // Returns whether buffers may have moved.
  absl::StatusOr<bool> LayOutArena(bool may_keep);
  absl::Status PrepareTask(Task& task);
  absl::Status PrepareDataDependentTask(Task& task);

  absl::Status RunOnce(const InputBinding& inputs, RunResult& result, const RunOptions& options);
  void BeginRun();
  void EndRun(bool succeeded);
  absl::Status TakeInputs(const InputBinding& inputs);
  absl::Status RunTasks(const Schedule& schedule, std::vector<StepTime>* times);
  absl::Status TimeTask(Task& task, std::vector<StepTime>& times);
  absl::Status RunTask(Task& task);
  void View(const Task& task);
  absl::Status Launch(Task& task);
  absl::Status RunConcrete(Task& task);
  void ForgetLaterSizes();
  absl::Status NoteFoundSizes(ValueId id);
  absl::Status HandOver(RunResult& result, bool on_device);

  // A cache may have room only if nothing but its attention and the caller read it.
  void FindCaches(const std::vector<ValueId>& outputs_with_room);
  void FindCachesInBranch(PlannedBody& branch, const std::set<ValueId>& pasts,
                          const std::set<ValueId>& presents);
  absl::Status DropRooms(const Task& task, const std::set<ValueId>& kept = {});
  absl::Status PlaceCaches(Task& task);

  absl::StatusOr<PlannedBody*> AddBody(Task& task, const BodyPlan& plan, const Block& block,
                                       Schedule by_rule);
  // Whether the body's plan is for its inputs as they are. If so, it sets the body's dims.
  bool Fits(PlannedBody& body) const;
  absl::Status RunBody(PlannedBody& body);
  absl::Status RunBodyByRule(PlannedBody& body);
  bool IsInArena(const RunValue& value) const;

  // These two include the bodies. The first gives the bytes needed since it was last called.
  size_t TakeArenaDemand();
  void FreeArenas();
  void GiveBackUnusualMemory();

  bool CanDefer(const Task& check) const;
  DeferredCheck Deferred(const Task& check) const;
  bool GoesWithNextLaunch(const Step& check, const Step& next) const;
  absl::Status Defer(const Task& check);
  // The status of the whole run, once the device has done its part.
  absl::Status Finish(const absl::Status& so_far);
  // Gives every value its address for the whole run, and makes `key_` of them.
  absl::Status PlaceMovingValues();
  // Whether the dims are those of the last run with one more token.
  bool IsNextStep();
  absl::Status ReplayStep();
  absl::Status RunOrReplay();

  const Plan& plan_;
  Stream* const stream_;
  Workspace space_;
  std::optional<ClaimChecker> claims_;  // With `checks_all`.
  std::deque<Task> tasks_;              // Those of one block lie together, in its order.
  Schedule main_;
  std::vector<bool> may_have_room_;  // By ValueId.
  bool grows_caches_ = false;        // In this run.
  // A device that finds it cannot append makes the run start again, so it is seldom asked to.
  static constexpr int kRunsWithoutGrowth = 64;
  int runs_without_growth_ = 0;
  std::deque<PlannedBody> bodies_;
  bool has_kept_results_ = false;

  std::vector<int64_t> dims_;
  bool prepared_ = false;
  std::vector<int64_t> found_sizes_;
  size_t sizes_found_ = 0;  // In this run.
  // The data-dependent tasks from here on were prepared for other sizes, or not at all.
  bool sizes_changed_ = true;
  Shape any_shape_;
  std::vector<size_t> buffer_bytes_;
  ArenaLayout layout_;
  std::shared_ptr<void> arena_;
  size_t arena_bytes_ = 0;
  size_t layout_bytes_ = 0;
  size_t arena_demand_ = 0;
  DemandHistory demands_;

  const bool replays_;
  bool placed_ = false;  // In this run, by PlaceMovingValues.
  std::vector<int64_t> key_;
  Recordings recordings_;
  int64_t recorded_scratch_ = 0;
  std::vector<int64_t> last_dims_;
  std::unique_ptr<Recording> step_;  // Serves a decoder's steps, whatever their lengths.
  bool steps_need_host_ = false;
};

}  // namespace shapeproof
