#pragma once

#include <string>

#include "engine/prove/verify/element_obligation.h"

namespace shapeproof {

// Restate, for a condition that has categories.
Restatement RestateCategories(const Obligation& obligation, const TensorInfo& tensor,
                              const std::string& name);

}  // namespace shapeproof
