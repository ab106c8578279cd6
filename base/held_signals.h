#pragma once

#include <csignal>

namespace shapeproof {

// While this lives, a signal that asks the process to end waits, so that files can be put in order
// first. It binds this thread only, and for good any thread that this one starts meanwhile.
class HeldSignals {
 public:
  HeldSignals();
  ~HeldSignals();
  HeldSignals(const HeldSignals&) = delete;
  HeldSignals& operator=(const HeldSignals&) = delete;

  // Whether one has come that the process does not ignore.
  bool Waiting() const;

 private:
  sigset_t before_ = {};
};

}  // namespace shapeproof
