#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "engine/graph/graph.h"

namespace shapeproof {

struct ValueInfo {
  std::string name;
  DeclaredType type;
};

// Reads a ValueInfoProto. Malformed wire data throws protozero::exception.
absl::Status AppendValueInfo(std::string_view message, std::vector<ValueInfo>& infos);

}  // namespace shapeproof
