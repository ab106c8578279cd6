#pragma once

#include <string>
#include <vector>

#include "ops/lang/operands.h"

namespace shapeproof {

// What the claims call the ends of the range that elements are checked against.
inline constexpr const char* kLeastAllowed = "the least allowed";
inline constexpr const char* kMostAllowed = "the most allowed";

// A condition on a tensor's elements, restated over the symbols that describe the tensor.
struct Restatement {
  // Each must hold for the condition to.
  std::vector<Obligation> necessary;
  // Once `necessary` holds, this implies the condition. It is true if nothing more is needed.
  Cond sufficient = true;
  // `sufficient`, and the necessary parts that are trivially true. Null if there are neither.
  std::shared_ptr<const Claim> claim;
};

Restatement Restate(const Obligation& obligation, const TensorInfo& tensor,
                    const std::string& name);

// "every element of input_ids must lie in -30522..30521"
Message Describe(const ElementCondition& condition, const std::string& name);

// Tightens the tensor's bounds to what holds once the condition has been checked.
void Narrow(TensorInfo& tensor, const ElementCondition& condition);

}  // namespace shapeproof
