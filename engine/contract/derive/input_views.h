#pragma once

#include <optional>
#include <unordered_map>

#include "engine/contract/file/contract_file.h"
#include "engine/prove/verify/analysis.h"

namespace shapeproof {

// A value whose elements are just those of an input, or of one slice of it.
struct InputView {
  ValueId input = kNoValue;
  std::optional<ContractFile::Slice> slice = {};
  bool in_order = true;  // Each element keeps its row-major position.
};

// Follows values back through reshapes, transposes and casts that lose nothing.
class InputViews {
 public:
  InputViews(const Graph& graph, const Analysis& analysis);

  std::optional<InputView> Of(ValueId id) const;

 private:
  bool KeepsValues(const Node& cast) const;
  std::optional<ContractFile::Slice> SliceOf(const Node& gather) const;

  const Graph& graph_;
  const Analysis& analysis_;
  std::unordered_map<ValueId, size_t> makers_;  // Places in Graph::nodes.
};

}  // namespace shapeproof
