#include "engine/backends/cpu/thread_pool.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "engine/backends/cpu/cpu_count.h"
#include "engine/backends/cpu/workers.h"

namespace shapeproof {
namespace {

// A task should outlast the microsecond that it takes to hand it over.
constexpr double kWorkPerTask = 16384;
// Spare tasks let an idle thread steal from one that was held up.
constexpr int kTasksPerThread = 4;

}  // namespace

absl::StatusOr<ThreadPool> ThreadPool::Create(int threads) {
  if (threads < 0 || threads > kMaxThreads) {
    return absl::InvalidArgumentError(
        absl::StrCat("the number of threads must be from 0 to ", kMaxThreads));
  }
  const int cpus = AffinityCpus();
  ThreadPool pool;
  pool.threads_ = threads > 0 ? threads : std::min(cpus, CgroupCpus().value_or(cpus));
  // Threads that share a CPU would only take turns.
  if (const int running = std::min(pool.threads_, cpus); running > 1) {
    SP_ASSIGN_OR_RETURN(pool.workers_, Workers::Start(running));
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
  if (tasks > 1 && workers_ != nullptr && workers_->TryRun(tasks, run)) return;
  for (int64_t task = 0; task < tasks; ++task) run(task);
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
