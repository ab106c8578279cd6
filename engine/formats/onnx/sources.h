#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "engine/graph/graph.h"

namespace shapeproof {

// Before it, each initializer is an input too, and no feed may replace one.
inline constexpr int64_t kFirstIrWithOverriding = 4;
inline constexpr SourceId kMainGraph = 0;

// The fields of GraphProto.
namespace graph_field {
enum : uint32_t { kNode = 1, kDense = 5, kInput = 11, kOutput = 12, kValueInfo = 13, kSparse = 15 };
}

// A graph, a node, an initializer or an input, as the reader met it. Those of a function are met
// anew for each call.
struct OnnxPart {
  std::string_view message;    // Empty for a node that the reader made up.
  uint32_t field = 0;          // 0 for a graph.
  SourceId graph = kNoSource;  // That it lies in.
  SourceId call = kNoSource;   // The outermost call that it lies in, or is.
  // Of a node in a call, its AttributeProtos by name, with what the call gives in place.
  std::vector<std::pair<std::string, std::string_view>> attributes = {};
};

// Where in its file each part of a Graph came from.
struct OnnxSources {
  // An empty part if there is none.
  const OnnxPart& operator[](SourceId id) const {
    static const OnnxPart kNone;
    return id >= 0 && id < std::ssize(parts) ? parts[id] : kNone;
  }
  SourceId Of(ValueId id) const { return id < std::ssize(makers) ? makers[id] : kNoSource; }
  bool LiesInCall(SourceId id) const {
    return (*this)[id].call != kNoSource && (*this)[id].call != id;
  }

  int64_t ir_version = 0;
  std::vector<OnnxPart> parts;   // The nodes of a graph are in the file's order.
  std::vector<SourceId> makers;  // By ValueId.
  // The values that each graph outside functions has names for.
  std::map<SourceId, std::vector<ValueId>> named;
};

}  // namespace shapeproof
