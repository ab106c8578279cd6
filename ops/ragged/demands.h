#pragma once

#include <string>
#include <vector>

#include "ops/lang/operands.h"
#include "ops/lang/rule.h"
#include "ops/ragged/offsets_facts.h"
#include "ops/types/ragged.h"

namespace shapeproof::ragged {

inline const Expr& ComponentCount(const TensorInfo& x) {
  return (*x.shape)[x.ragged->component_axis];
}

// The two axes of a ragged tensor, counted from the end, where broadcasting leaves them.
struct EndAxes {
  explicit EndAxes(const TensorInfo& x)
      : component(x.ragged->component_axis - std::ssize(*x.shape)),
        ragged(x.ragged->axis - std::ssize(*x.shape)) {}
  bool operator==(const EndAxes&) const = default;

  int64_t component;
  int64_t ragged;
};

// On an axis counted from the end; 1 if the tensor has no such axis.
inline Expr DimFromEnd(const TensorInfo& x, int64_t axis) {
  return -axis <= std::ssize(*x.shape) ? x.shape->end()[axis] : Expr(1);
}

// As the rule names it.
std::string OperandName(const Rule& rule, size_t input);

// Adds a node's obligations on ragged tensors. Nothing is added after one that is trivially false.
class Demands {
 public:
  Demands(const Rule& rule, const Operands& operands, std::vector<Obligation>& obligations)
      : rule_(rule), operands_(operands), obligations_(obligations) {}

  bool failed() const { return EndsInFailure(obligations_); }
  void Add(const Obligation& obligation);
  void Require(const char* id, const Cond& condition, const Message& message);
  void Refuse(const std::string& reason);

  // Returns the ragged dim that they make, but for its axes.
  Ragged ValidOffsets(const OffsetsFacts& facts);
  // The arguments are positions of inputs.
  void SameComponents(const char* id, size_t a, size_t b);
  void SameOffsets(size_t a, size_t b);
  // The dense input is laid against the ragged one, with their ends aligned.
  void OnePerComponent(size_t dense, size_t ragged);
  void OneOnRaggedAxis(size_t dense, size_t ragged);

  void NoneEmpty(const TensorInfo& x);
  void NoneLonger(const TensorInfo& x, const Expr& limit);
  // If `shared`, every index is used in every component.
  void IndicesInBounds(const TensorInfo& data, const TensorInfo& indices, bool shared);

 private:
  const TensorInfo& Input(size_t position) const { return *operands_.inputs[position]; }
  // For a demand that holds where `sufficient` does, and elsewhere takes a check at run time.
  void RequireOrCheck(const char* id, const Cond& sufficient, const Message& message);
  void OnLengths(const char* id, const TensorInfo& x, const Cond& of_bounds,
                 const Message& message);
  Bounds KnownOffsets(const Exprs& offsets, const Expr& total);
  void KnownIndices(const TensorInfo& data, const TensorInfo& indices);

  const Rule& rule_;
  const Operands& operands_;
  std::vector<Obligation>& obligations_;
};

}  // namespace shapeproof::ragged
