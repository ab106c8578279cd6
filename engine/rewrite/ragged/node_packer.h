#pragma once

#include <map>
#include <vector>

#include "absl/status/status.h"
#include "engine/rewrite/ragged/writer.h"
#include "ops/lang/instance.h"

namespace shapeproof::ragged {

// A ragged value keeps its id and its rank in the packed graph. It has 1 on the component axis and
// all components' rows on the ragged axis, so most nodes work on it as they are.
struct Packing {
  ValueId offsets = kNoValue;
  // The node that gave it these offsets. Values that share it have one formula for their total.
  const Node* origin = nullptr;
};
using Packings = std::map<ValueId, Packing>;

// Rewrites one node that reads or makes a ragged tensor.
class NodePacker {
 public:
  // `types` are by ValueId, and `instance` is the rule applied to them.
  NodePacker(Writer& writer, const Rule& rule, const Instance& instance,
             const std::vector<TensorInfo>& types, Packings& packings);

  absl::Status Run();

 private:
  bool HasInput(size_t input) const;
  const TensorInfo& Type(size_t input) const { return types_[node_.inputs[input]]; }
  ValueId OffsetsOf(size_t input) const { return packings_.at(node_.inputs[input]).offsets; }
  ValueId TotalOf(size_t input);
  ValueId Output(size_t position) const;
  void NoteOutputs(const Packing& packing);

  // The operators of the ragged domain, in conversions.cc.
  void AsNested();
  void Unnest();
  void ToPadded();
  void FromPadded();
  // A size that the offsets decide, as a list of one.
  ValueId Measured(ValueId offsets, bool last, ValueId most);

  // Each gives an input in a form that can be laid against the first ragged one.
  ValueId Matched(size_t input);
  ValueId Spread(size_t input);

  void Broadcast();
  void MatMul();
  void OverComponents(const Ints& axes);
  void Gather();

  Writer& writer_;
  const Node& node_;
  const Rule& rule_;
  const Instance& instance_;
  const std::vector<TensorInfo>& types_;
  Packings& packings_;
  size_t lead_ = 0;  // The first ragged input.
};

// The attributes that name the two axes of a ragged type.
Attributes AxesOf(const TensorInfo& type);

}  // namespace shapeproof::ragged
