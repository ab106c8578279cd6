// What the proof says of a value, as a list of claims that a run can test one by one.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/runtime/workspace.h"

namespace shapeproof {

struct ValueClaim {
  const char* guarantee;  // "output_shape" or "contents".
  std::string subject;    // "axis 1".
  // It holds if the formula's value lies in `allowed`, which the actual value has given.
  Expr formula;
  Interval allowed;
};

// One that needs no formula, such as a dtype, is listed only if it is false.
absl::StatusOr<std::vector<ValueClaim>> ClaimsOf(const TensorInfo& claimed, const RunValue& actual,
                                                 Device& device);

}  // namespace shapeproof
