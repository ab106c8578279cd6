#include <array>

#include "engine/prove/report/report.h"

namespace shapeproof {

const char* VerdictName(Verdict verdict) {
  constexpr std::array kNames = {"proved", "guarded", "refuted", "invalid", "unknown"};
  return kNames[static_cast<size_t>(verdict)];
}

const char* OutcomeName(Outcome outcome) {
  constexpr std::array kNames = {"proved", "runtime", "refuted", "unknown", "warning"};
  return kNames[static_cast<size_t>(outcome)];
}

}  // namespace shapeproof
