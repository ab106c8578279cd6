#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "engine/formats/onnx/wire_message.h"
#include "engine/graph/graph.h"

namespace shapeproof {

struct ValueInfo {
  std::string name;
  DeclaredType type;
};

// These read a TypeProto and a ValueInfoProto. Malformed wire data throws protozero::exception.
DeclaredType ReadType(std::string_view type);
absl::Status AppendValueInfo(std::string_view message, std::vector<ValueInfo>& infos);

// Writes a ValueInfoProto. It keeps all of the `old` one that is not a name, a dtype or a size.
wire::Message ValueInfoMessage(std::string_view name, const DeclaredType& type,
                               std::string_view old);

}  // namespace shapeproof
