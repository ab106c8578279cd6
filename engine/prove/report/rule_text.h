#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace shapeproof {

// An operator's requirements and guarantees at the newest opset, then how each older one differs.
// `name` is one of Registry::Names().
absl::StatusOr<std::string> OperatorText(const std::string& name);

// The same for each of `names`, as a page of Markdown.
absl::StatusOr<std::string> OperatorReference(const std::vector<std::string>& names);

}  // namespace shapeproof
