#include "engine/backends/cpu/workers.h"

#include <chrono>
#include <system_error>

#include "absl/strings/str_cat.h"

namespace shapeproof {
namespace {

// Long enough to bridge the serial steps of a run. Waking a sleeper takes tens of microseconds.
constexpr std::chrono::microseconds kSpinTime(1000);
constexpr int kSpinsBetweenYields = 512;
constexpr uint64_t kOneAtTheEnd = uint64_t{1} << 32;

uint32_t First(uint64_t open) { return static_cast<uint32_t>(open); }
uint32_t End(uint64_t open) { return static_cast<uint32_t>(open >> 32); }
bool HasTasks(uint64_t open) { return First(open) < End(open); }

void Pause() {
#if defined(__x86_64__) || defined(__i386__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

// Spins for some microseconds, then offers the CPU to any thread that is waiting for it.
template <typename Ready>
bool SpinBriefly(const Ready& ready) {
  for (int spin = 0; spin < kSpinsBetweenYields; ++spin) {
    if (ready()) return true;
    Pause();
  }
  std::this_thread::yield();
  return false;
}

}  // namespace

absl::StatusOr<std::shared_ptr<Workers>> Workers::Start(int threads) {
  auto workers = std::make_shared<Workers>(threads);
  try {
    for (int i = 1; i < threads; ++i)
      workers->threads_.emplace_back(&Workers::Work, workers.get(), i);
  } catch (const std::system_error& error) {
    return absl::ResourceExhaustedError(
        absl::StrCat("cannot start ", threads, " threads: ", error.what()));
  }
  return workers;
}

Workers::~Workers() {
  stopping_ = true;
  ++alarm_;
  alarm_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

bool Workers::TryRun(int64_t tasks, Task run) {
  if (tasks > INT32_MAX || busy_.exchange(true, std::memory_order_acquire)) return false;
  const uint64_t count = shares_.size();
  const auto boundary = [&](uint64_t share) { return (tasks * share + count - 1) / count; };
  for (size_t i = count; i-- > 0;) {
    shares_[i].run = &run;
    shares_[i].open = boundary(i) + boundary(i + 1) * kOneAtTheEnd;
  }
  // A worker counts itself a sleeper before its last look at its share, so one of us sees the
  // other.
  if (sleepers_ > 0) {
    ++alarm_;
    alarm_.notify_all();
  }
  left_to_workers_ += tasks - Drain(0);
  while (!SpinBriefly(
      [&] { return done_by_workers_.load(std::memory_order_acquire) == left_to_workers_; })) {
  }
  busy_.store(false, std::memory_order_release);
  return true;
}

int64_t Workers::Drain(size_t own) {
  int64_t done = 0;
  for (size_t i = 0; i < shares_.size(); ++i) {
    Share& share = shares_[(own + i) % shares_.size()];
    uint64_t open = share.open.load(std::memory_order_relaxed);
    while (HasTasks(open)) {
      const uint64_t rest = i == 0 ? open + 1 : open - kOneAtTheEnd;
      if (!share.open.compare_exchange_weak(open, rest, std::memory_order_acquire,
                                            std::memory_order_relaxed)) {
        continue;
      }
      (*share.run)(i == 0 ? First(open) : End(rest));
      ++done;
      open = rest;
    }
  }
  return done;
}

void Workers::Work(size_t own) {
  while (AwaitTasks(shares_[own])) {
    if (const int64_t done = Drain(own))
      done_by_workers_.fetch_add(done, std::memory_order_release);
  }
}

bool Workers::AwaitTasks(const Share& share) {
  const auto ready = [&] { return HasTasks(share.open) || stopping_; };
  if (SpinBriefly(ready)) return !stopping_;
  const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  while (std::chrono::steady_clock::now() < deadline) {
    if (SpinBriefly(ready)) return !stopping_;
  }
  const uint32_t alarm = alarm_;
  ++sleepers_;
  if (!ready()) alarm_.wait(alarm);
  --sleepers_;
  return !stopping_;
}

}  // namespace shapeproof
