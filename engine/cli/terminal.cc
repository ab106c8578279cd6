#include "engine/cli/terminal.h"

#include <unistd.h>

#include <chrono>
#include <condition_variable>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <string_view>

#include "base/held_signals.h"

namespace shapeproof::cli {
namespace {

using namespace std::chrono_literals;

std::string_view Environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

bool IsTerminal(int descriptor) { return isatty(descriptor) != 0 && Environment("TERM") != "dumb"; }

}  // namespace

bool WantsColour() { return IsTerminal(STDOUT_FILENO) && Environment("NO_COLOR").empty(); }

Progress::Progress() {
  // Signals go to the main thread, which may have files to put in order.
  const HeldSignals not_for_the_thread;
  if (IsTerminal(STDERR_FILENO)) thread_ = std::jthread(std::bind_front(&Progress::Show, this));
}

void Progress::Say(std::string activity) {
  const std::lock_guard lock(mutex_);
  activity_ = std::move(activity);
}

// From a thread of its own, since one question can keep the solver for seconds.
void Progress::Show(const std::stop_token& stop) {
  const auto start = std::chrono::steady_clock::now();
  std::unique_lock lock(mutex_);
  std::condition_variable_any wake;
  const auto done = [&] { return stop.stop_requested(); };
  int width = 0;
  for (auto pause = 500ms; !wake.wait_for(lock, stop, pause, done); pause = 100ms) {
    const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
    std::fprintf(stderr, "\r%*s\r", width, "");
    width = std::fprintf(stderr, "%s (%.1f s)", activity_.c_str(), took.count());
  }
  if (width > 0) std::fprintf(stderr, "\r%*s\r", width, "");
}

}  // namespace shapeproof::cli
