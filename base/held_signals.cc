#include "base/held_signals.h"

#include <pthread.h>

#include <algorithm>
#include <array>

namespace shapeproof {
namespace {

constexpr std::array kEndings = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXCPU, SIGXFSZ};

}  // namespace

HeldSignals::HeldSignals() {
  sigset_t held;
  sigemptyset(&held);
  for (const int number : kEndings) sigaddset(&held, number);
  pthread_sigmask(SIG_BLOCK, &held, &before_);
}

HeldSignals::~HeldSignals() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

bool HeldSignals::Waiting() const {
  sigset_t pending;
  sigpending(&pending);
  return std::any_of(kEndings.begin(), kEndings.end(), [&](int number) {
    struct sigaction action = {};
    return sigismember(&pending, number) == 1 && sigismember(&before_, number) == 0 &&
           sigaction(number, nullptr, &action) == 0 && action.sa_handler != SIG_IGN;
  });
}

}  // namespace shapeproof
