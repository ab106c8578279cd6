#pragma once

#include <optional>
#include <string>
#include <vector>

#include "engine/report/report.h"

namespace shapeproof::html {

// A node, an input or a constant, with those that lead to it. One that is in two traces appears in
// each, so that no edges cross.
struct SliceItem {
  std::string kind;  // The operator, "input" or "constant".
  std::string name;
  const Node* node = nullptr;
  // Of the edge that leaves it.
  std::string formula = {};
  std::string number = {};
  std::optional<int> nodes_skipped = 0;  // Empty where the way leads through a body.
  std::vector<SliceItem> sources = {};
};

// The part of a graph that explains a diagnostic, as a tree whose root is the failing node.
struct Slice {
  SliceItem root;
  Outcome outcome = Outcome::kRefuted;
  int operands_left_out = 0;
};

class Slicer {
 public:
  explicit Slicer(const Report& report);

  // For a diagnostic that has a node.
  Slice Cut(const Diagnostic& diagnostic) const;

 private:
  struct Way {
    int nodes_between = 0;
    ValueId operand = kNoValue;
  };

  void AddMakers(const std::vector<Node>& nodes);
  // The shortest way from `value` to an operand of `node`.
  std::optional<Way> FindWay(ValueId value, const Node* node) const;
  SliceItem ItemFor(ValueId value) const;
  // Hangs a trace on `root`, and notes the operands that it arrives by.
  void AddTrace(const Trace& trace, SliceItem& root, std::vector<ValueId>& reached) const;

  const Report& report_;
  std::vector<const Node*> makers_;  // By ValueId.
};

}  // namespace shapeproof::html
