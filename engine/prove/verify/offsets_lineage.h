#pragma once

#include <functional>
#include <optional>

#include "engine/graph/dataflow.h"
#include "ops/types/tensor_info.h"
#include "solver/prover.h"

namespace shapeproof {

using TypeLookup = std::function<const TensorInfo&(ValueId)>;

// Reads, off the nodes that made an integer tensor, how it relates to the lengths of components.
class Lineage {
 public:
  // Offsets that are 0 followed by the running sums of `lengths`, taken in the dtype `summed_as`.
  struct Sums {
    ValueId lengths;
    DType summed_as;
  };

  Lineage(const Graph& graph, TypeLookup type_of);

  // Null for an input or a constant.
  const Node* Maker(ValueId id) const { return dataflow_.Producer(id); }
  // The earliest value with the same elements in the same order.
  ValueId Source(ValueId id) const;

  std::optional<Sums> SumsOf(ValueId offsets, Prover& prover) const;
  // The difference between neighbours, if it is always the same and nothing has wrapped.
  std::optional<Expr> StepOf(ValueId id) const;
  // Whether the element at a flat position of `id` is the last of `offsets`, if those are valid.
  bool IsLastOf(ValueId id, int64_t position, ValueId offsets, Prover& prover) const;
  // Whether a size that a node has found is the sum of `lengths`.
  bool IsCountOf(const Expr& size, ValueId lengths, Prover& prover) const;

 private:
  // A list with one more element in front, or behind.
  struct Extended {
    ValueId list;
    ValueId extra;  // kNoValue for a 0.
  };

  // Null unless that standard operator made the value's source.
  const Node* MadeBy(ValueId id, const char* op) const;
  bool IsList(ValueId id) const;
  bool IsZero(ValueId id) const;
  std::optional<Expr> OnlyElement(ValueId id) const;
  std::optional<Extended> Extension(ValueId id, bool in_front) const;
  const Node* RunningSum(ValueId id, bool exclusive) const;
  // The earliest value whose elements have the same sum.
  ValueId SumSource(ValueId id, Prover& prover) const;
  bool IsSumOf(ValueId id, ValueId lengths, Prover& prover) const;
  // The list that `id` is the last element of.
  std::optional<ValueId> ListEndingIn(ValueId id) const;

  TypeLookup type_of_;
  Dataflow dataflow_;
};

}  // namespace shapeproof
