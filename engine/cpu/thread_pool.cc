#include "engine/cpu/thread_pool.h"

#include <tbb/info.h>
#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>

#include <algorithm>

#include "absl/strings/str_cat.h"

namespace shapeproof {
namespace {

constexpr int kMaxThreads = 1024;
// A task should outlast the microsecond that it takes to hand it over.
constexpr double kWorkPerTask = 16384;
// Spare tasks let an idle thread steal from one that was held up.
constexpr int kTasksPerThread = 4;

}  // namespace

struct ThreadPool::Arena : tbb::task_arena {
  using task_arena::task_arena;
};

absl::StatusOr<ThreadPool> ThreadPool::Create(int threads) {
  if (threads < 0 || threads > kMaxThreads) {
    return absl::InvalidArgumentError(
        absl::StrCat("the number of threads must be from 0 to ", kMaxThreads, ", not ", threads));
  }
  const int cpus = tbb::info::default_concurrency();
  ThreadPool pool;
  pool.threads_ = threads > 0 ? threads : cpus;
  // oneTBB starts no more threads than there are CPUs, and prints a warning if asked to.
  const int running = std::min(pool.threads_, cpus);
  if (running > 1) pool.arena_ = std::make_shared<Arena>(running);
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
  if (arena_ == nullptr) {
    for (int64_t task = 0; task < tasks; ++task) run(task);
    return;
  }
  arena_->execute([&] { tbb::parallel_for(int64_t{0}, tasks, run, tbb::simple_partitioner()); });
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
