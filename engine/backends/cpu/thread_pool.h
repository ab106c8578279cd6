#pragma once

#include <cstdint>
#include <memory>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"

namespace shapeproof {

class Workers;

// Cuts work into tasks for threads that are kept between launches. Any thread may call it: one that
// finds the workers busy, as a task does, runs all its tasks itself.
class ThreadPool {
 public:
  // `threads` counts the caller; 0 means as many as the affinity mask and the cgroup limit allow.
  static absl::StatusOr<ThreadPool> Create(int threads);

  int threads() const { return threads_; }
  // How many tasks to cut `work` into, where one unit is about one streamed element.
  int64_t TaskCount(double work) const;
  void RunTasks(int64_t tasks, absl::FunctionRef<void(int64_t task)> run) const;
  // Covers `count` items, of `cost` units each, with ranges.
  void ForRanges(int64_t count, int64_t cost,
                 absl::FunctionRef<void(int64_t begin, int64_t end)> run) const;
  // The same, with `run(item)` inlined in the loop over each range.
  template <typename Run>
  void ForEach(int64_t count, int64_t cost, const Run& run) const {
    ForRanges(count, cost, [run](int64_t begin, int64_t end) {
      for (int64_t item = begin; item < end; ++item) run(item);
    });
  }

 private:
  int threads_ = 1;
  std::shared_ptr<Workers> workers_;  // Null if only the caller works.
};

}  // namespace shapeproof
