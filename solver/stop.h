// Lets another thread end the solver's work, whichever back ends a long call makes on the way.
#pragma once

#include <stop_token>
#include <utility>

namespace shapeproof {

// While this lives, a stop interrupts the queries of this thread, and their answers are unknown.
class StopScope {
 public:
  explicit StopScope(std::stop_token stop) : outer_(std::exchange(Current(), std::move(stop))) {}
  ~StopScope() { Current() = std::move(outer_); }
  StopScope(const StopScope&) = delete;
  StopScope& operator=(const StopScope&) = delete;

  static std::stop_token Token() { return Current(); }

 private:
  static std::stop_token& Current() {
    thread_local std::stop_token current;
    return current;
  }

  std::stop_token outer_;
};

}  // namespace shapeproof
