#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "ops/types/tensor.h"

namespace shapeproof {

struct RunResult {
  std::vector<NamedTensor> outputs;
  int64_t checks_skipped = 0;
  int64_t checks_executed = 0;
};

// The time that one step took on the calling thread. The names last as long as the session.
struct StepTime {
  std::string_view op;
  std::string_view node;
  double milliseconds = 0;
};

}  // namespace shapeproof
