#pragma once

#include <optional>
#include <string>
#include <vector>

#include "engine/graph/dataflow.h"
#include "engine/prove/report/report.h"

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
  size_t operand = 0;                    // Where it arrives.
  std::vector<SliceItem> sources = {};   // In the order of the operands.
};

// The part of a graph that explains a diagnostic, as a tree whose root is the failing node.
struct Slice {
  SliceItem root;
  Outcome outcome = Outcome::kRefuted;
  int operands_left_out = 0;
};

class Slicer {
 public:
  explicit Slicer(const Report& report) : report_(report), dataflow_(report.graph) {}

  // For a diagnostic that has a node.
  Slice Cut(const Diagnostic& diagnostic) const;

 private:
  struct Way {
    int nodes_between = 0;
    size_t operand = 0;
  };

  // The shortest way from `value` to an operand of `node`.
  std::optional<Way> FindWay(ValueId value, const Node* node) const;
  SliceItem ItemFor(ValueId value) const;
  void AddTrace(Trace trace, SliceItem& root) const;

  const Report& report_;
  Dataflow dataflow_;
};

}  // namespace shapeproof::html
