#pragma once

#include <string_view>

#include "engine/graph/graph.h"

namespace shapeproof {

// What PyTorch's exporters write on a NodeProto about where it came from. It points into the file.
struct OriginRecord {
  // Takes note of one of the node's metadata_props. A damaged one is passed over.
  void AddProperty(std::string_view message);

  std::string_view name;
  std::string_view doc_string;
  std::string_view stack_trace = {};
  std::string_view name_scopes = {};
};

// Text in no known form, or of an absurd length, gives empty fields.
Origin ReadOrigin(const OriginRecord& record);

// Fills what a node of a function lacks from the origin of the call.
void InheritOrigin(const Origin& call, Origin& origin);

}  // namespace shapeproof
