#pragma once

#include <set>
#include <string>
#include <vector>

#include "engine/graph/patch.h"
#include "ops/lang/datum.h"

namespace shapeproof::ragged {

// Adds the nodes that replace one of the user's at the patch's cursor. They all bear its name.
class Writer {
 public:
  // `unproved` has the ids of the node's constraints that are left to check.
  Writer(GraphPatch& patch, const Node& node, std::set<std::string> unproved);

  const Node& node() const { return node_; }

  ValueId NewValue() { return patch_.AddValue(node_.name + "/packed"); }
  // Each gives its one output: `output`, or a new value.
  ValueId Standard(const char* op, std::vector<ValueId> inputs, Attributes attributes = {},
                   ValueId output = kNoValue);
  ValueId Internal(const char* op, std::vector<ValueId> inputs, Attributes attributes = {},
                   ValueId output = kNoValue);
  // The user's node, with other operands.
  void Copy(std::vector<ValueId> inputs, std::vector<ValueId> outputs);

  ValueId List(const Ints& elements);
  // One dim of `x`, as a list of one.
  ValueId Dim(ValueId x, int64_t axis);

  // The checks, in checks.cc. One that was proved costs nothing, unless every check is on.
  // `total` may be left out.
  void CheckOffsets(ValueId offsets, ValueId total);
  void CheckSameOffsets(ValueId a, const std::string& a_name, ValueId b, const std::string& b_name);
  void CheckNoneEmpty(ValueId offsets);
  void CheckNoneLonger(ValueId offsets, ValueId limit);
  // The arguments are those of SegmentGather.
  void CheckIndices(std::vector<ValueId> inputs, Attributes attributes);

 private:
  ValueId Add(Node node, ValueId output);
  void Check(const char* id, const char* finder, std::vector<ValueId> inputs, Attributes attributes,
             std::vector<std::string> wordings);

  GraphPatch& patch_;
  const Node& node_;
  const std::string op_;  // With its domain.
  const std::set<std::string> unproved_;
};

}  // namespace shapeproof::ragged
