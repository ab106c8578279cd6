#pragma once

#include <cstdint>
#include <memory>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"

namespace shapeproof {

// Workers that are kept between launches. They are oneTBB's, because a launch there does not wait
// for a worker that has taken no task. pthreadpool and OpenMP do, and on a busy machine that costs
// a scheduler's time slice for every launch.
class ThreadPool {
 public:
  // `threads` counts the caller; 0 means one for each CPU in the affinity mask.
  static absl::StatusOr<ThreadPool> Create(int threads);

  int threads() const { return threads_; }
  // How many tasks to cut `work` into, where one unit is about one streamed element.
  int64_t TaskCount(double work) const;
  void RunTasks(int64_t tasks, absl::FunctionRef<void(int64_t task)> run) const;
  // Covers `count` items, of `cost` units each, with ranges.
  void ForRanges(int64_t count, int64_t cost,
                 absl::FunctionRef<void(int64_t begin, int64_t end)> run) const;

 private:
  struct Arena;

  int threads_ = 1;
  std::shared_ptr<Arena> arena_;  // Null if only the caller works.
};

}  // namespace shapeproof
