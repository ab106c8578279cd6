#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "engine/graph/constant_evaluator.h"
#include "ops/lang/rule.h"

namespace shapeproof {

class SymbolicState;

// Has the graph's evaluator compute the values that depend on constants alone. Most of those are
// weights and scales, so each waits until it can bear on a shape, an index or a condition.
class ConstantValues {
 public:
  explicit ConstantValues(SymbolicState& state) : state_(state) {}

  // Before a node's rule is applied.
  void EvaluateOperands(const Node& node, const Rule& rule);
  // While it is. Empty unless the node reads only constants.
  std::optional<int64_t> DataSize(const Node& node);
  // Once its outputs are defined.
  void NoteOutputs(const Node& node, const Rule& rule);
  // For values that leave their body.
  void EvaluateSmall(const std::vector<ValueId>& ids);
  // For a value that is defined anew.
  void Forget(ValueId id) {
    if (id < std::ssize(entries_)) entries_[id] = {};
  }

 private:
  struct Entry {
    const Node* waits_for = nullptr;
    int depth = 0;  // Of the nodes that it waits for.
    std::shared_ptr<const BoundedTensor> value = nullptr;
  };

  bool Waits(ValueId id) const;
  bool IsConstant(ValueId id) const;
  bool ReadsOnlyConstants(const Node& node) const;
  absl::StatusOr<BoundedTensor> Load(ValueId id);
  absl::StatusOr<Evaluation> Evaluate(const Node& node);
  void DefineOutputs(const Node& node);
  absl::Status Define(ValueId id, const BoundedTensor& value);

  SymbolicState& state_;
  std::vector<Entry> entries_;  // By ValueId. Empty until a value waits.
  int64_t elements_spent_ = 0;
};

}  // namespace shapeproof
