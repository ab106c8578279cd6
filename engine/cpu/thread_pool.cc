#include "engine/cpu/thread_pool.h"

#include <pthreadpool.h>
#include <sched.h>

#include <algorithm>
#include <thread>

#include "absl/strings/str_cat.h"

namespace shapeproof {
namespace {

// pthreadpool waits for ever for a thread that the system refused to start.
constexpr int kMaxThreads = 1024;
// A task should outlast the microsecond that it takes to hand it over.
constexpr double kWorkPerTask = 16384;
// Spare tasks let an idle thread steal from one that was held up.
constexpr int kTasksPerThread = 4;

int AvailableCpus() {
#ifdef __linux__
  cpu_set_t mask;
  if (sched_getaffinity(0, sizeof(mask), &mask) == 0) return CPU_COUNT(&mask);
#endif
  return std::max(1, static_cast<int>(std::thread::hardware_concurrency()));
}

}  // namespace

void ThreadPool::Destroy::operator()(pthreadpool* pool) const { pthreadpool_destroy(pool); }

absl::StatusOr<ThreadPool> ThreadPool::Create(int threads) {
  if (threads < 0 || threads > kMaxThreads) {
    return absl::InvalidArgumentError(
        absl::StrCat("the number of threads must be from 0 to ", kMaxThreads, ", not ", threads));
  }
  ThreadPool pool;
  pool.threads_ = threads > 0 ? threads : AvailableCpus();
  if (pool.threads_ == 1) return pool;
  pool.pool_.reset(pthreadpool_create(pool.threads_));
  if (pool.pool_ == nullptr) {
    return absl::ResourceExhaustedError(absl::StrCat("cannot start ", pool.threads_, " threads"));
  }
  return pool;
}

int64_t ThreadPool::TaskCount(double work) const {
  if (threads_ == 1 || work < 2 * kWorkPerTask) return 1;
  const auto tasks =
      static_cast<int>(std::min<double>(work / kWorkPerTask, threads_ * kTasksPerThread));
  // Equal shares keep each thread on the rows that it wrote in the last launch.
  return tasks > threads_ ? tasks - tasks % threads_ : tasks;
}

void ThreadPool::RunTasks(int64_t tasks, absl::FunctionRef<void(int64_t)> run) const {
  const auto call = [](void* context, size_t task) {
    (*static_cast<absl::FunctionRef<void(int64_t)>*>(context))(static_cast<int64_t>(task));
  };
  pthreadpool_parallelize_1d(pool_.get(), call, &run, tasks, /*flags=*/0);
}

void ThreadPool::ForRanges(int64_t count, int64_t cost,
                           absl::FunctionRef<void(int64_t, int64_t)> run) const {
  if (count == 0) return;
  const int64_t tasks =
      std::min(count, TaskCount(static_cast<double>(count) * static_cast<double>(cost)));
  if (tasks == 1) return run(0, count);
  RunTasks(tasks, [&](int64_t task) { run(count * task / tasks, count * (task + 1) / tasks); });
}

}  // namespace shapeproof
