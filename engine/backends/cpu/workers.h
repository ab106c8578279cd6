#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <thread>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"

namespace shapeproof {

// Threads that help a caller through a list of tasks. Each starts on an equal share, so it meets
// the rows that it wrote last time, and then takes from the far end of the others'. The caller
// waits only for tasks that were started: a worker that has lost its CPU holds nobody up.
class Workers {
 public:
  using Task = absl::FunctionRef<void(int64_t task)>;

  // `threads` counts the caller.
  static absl::StatusOr<std::shared_ptr<Workers>> Start(int threads);
  explicit Workers(int threads) : shares_(threads) {}
  ~Workers();

  // Does nothing and returns false while another call is under way, or for 2^31 tasks or more.
  bool TryRun(int64_t tasks, Task run);

 private:
  // Neighbouring cache lines are fetched in pairs.
  static constexpr size_t kApart = 128;

  struct alignas(kApart) Share {
    // The tasks that nobody has taken: the first in the low half, and the end in the high half.
    std::atomic<uint64_t> open = 0;
    // Whoever has taken a task may read this until it reports the task done.
    const Task* run = nullptr;
  };

  // Returns how many tasks it ran.
  int64_t Drain(size_t own);
  void Work(size_t own);
  // False once the workers are to stop.
  bool AwaitTasks(const Share& share);

  std::vector<Share> shares_;  // The caller's comes first.
  std::vector<std::thread> threads_;
  alignas(kApart) std::atomic<int64_t> done_by_workers_ = 0;
  alignas(kApart) std::atomic<bool> busy_ = false;
  int64_t left_to_workers_ = 0;  // In all calls so far.
  alignas(kApart) std::atomic<int> sleepers_ = 0;
  std::atomic<uint32_t> alarm_ = 0;
  std::atomic<bool> stopping_ = false;
};

}  // namespace shapeproof
