#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "engine/graph/dataflow.h"
#include "ops/types/tensor_info.h"

namespace shapeproof {

class SymbolicState;

// Relates what is known only at run time, by the nodes that made it. One length has one symbol,
// however it reaches the shapes that use it, and one mask has one count.
class DataLineage {
 public:
  explicit DataLineage(SymbolicState& state) : state_(state) {}

  // Formulas for the elements of a small integer tensor that are not tracked, over the symbols of
  // the tensors that it was made from. Empty if it needs symbols of its own.
  std::optional<Exprs> ElementsOf(ValueId id);
  void NoteElements(ValueId id, const Exprs& elements);

  // The count of a NonZero or a Compress, if that of an earlier one gives it. `most` bounds it.
  std::optional<Expr> CountOf(const Node& node, const Expr& most);
  void NoteCount(const Node& node, const Expr& most, const Expr& count);

  // The symbol that stands for `size` times a float, if there is one.
  std::optional<Expr> ScaledSize(const Expr& size, Wide numerator, Wide denominator) const;
  void NoteScaledSize(const Expr& size, Wide numerator, Wide denominator, const Expr& symbol);

  // What all the tensors of a sequence are like, where they differ on one axis.
  struct Pieces {
    Exprs shape;
    size_t axis;
    Interval sizes;  // On that axis.
    bool from_contents;
  };
  const Pieces* PiecesOf(ValueId sequence) const;
  void NotePieces(ValueId sequence, Pieces pieces);

  // What was noted in a scope is forgotten when that ends.
  struct Mark {
    size_t elements;
    size_t counts;
    size_t scaled;
    size_t pieces;
  };
  Mark mark() const { return {elements_.size(), counts_.size(), scaled_.size(), pieces_.size()}; }
  void ForgetSince(const Mark& mark);

 private:
  struct NotedElements {
    ValueId value;
    Exprs elements;
  };
  // A tensor that holds each of the flags of `source` that many times.
  struct Mask {
    ValueId source;
    Expr copies;
  };
  struct NotedCount {
    Mask mask;
    Expr count;
  };
  struct NotedScaling {
    Expr size;
    Wide numerator;
    Wide denominator;
    Expr symbol;
  };

  // Null unless an operator with a rule made the value, from dense tensors of known shapes.
  const Node* MakerOf(ValueId id);
  // Applies the rule of the value's maker again, with symbols for the integers that it reads.
  std::optional<TensorInfo> Remade(ValueId id, int float_steps_left);
  // Whether the two are equal in every run.
  bool AreSame(ValueId a, ValueId b, int steps_left);
  std::optional<Mask> MaskOf(const Node& node, const Expr& most);

  SymbolicState& state_;
  std::optional<Dataflow> dataflow_;  // Made when first needed.
  int depth_ = 0;
  std::vector<NotedElements> elements_;
  std::vector<NotedCount> counts_;
  std::vector<NotedScaling> scaled_;
  std::vector<std::pair<ValueId, Pieces>> pieces_;
};

}  // namespace shapeproof
