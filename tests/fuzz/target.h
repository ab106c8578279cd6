#pragma once

#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "absl/status/status.h"

namespace shapeproof::fuzz {

// Each target defines this. It returns the parser's answer, and aborts where a promise is broken.
absl::Status Try(std::string_view input);

inline void Require(bool holds, const char* promise) {
  if (holds) return;
  std::fprintf(stderr, "broken promise: %s\n", promise);
  std::abort();
}

}  // namespace shapeproof::fuzz
