#pragma once

#include <cstdint>
#include <memory>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"

struct pthreadpool;

namespace shapeproof {

// Workers that are kept between launches, and spin a while before they sleep.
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
  struct Destroy {
    void operator()(pthreadpool* pool) const;
  };

  int threads_ = 1;
  std::unique_ptr<pthreadpool, Destroy> pool_;  // Null for one thread.
};

}  // namespace shapeproof
