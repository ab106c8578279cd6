#pragma once

#include <condition_variable>
#include <mutex>
#include <string>
#include <thread>

namespace shapeproof::cli {

// Whether standard output is a terminal whose user has not turned colour off.
bool WantsColour();

// A line on standard error that says what is going on. It shows only on a terminal, and only once
// the work has proved long; it is gone when this is.
class Progress {
 public:
  Progress();
  ~Progress();

  void Say(std::string activity);

 private:
  void Show();

  std::mutex mutex_;
  std::condition_variable wake_;
  std::string activity_;
  bool done_ = false;
  std::thread thread_;
};

}  // namespace shapeproof::cli
