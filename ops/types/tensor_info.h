#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ops/types/dtype.h"
#include "ops/types/tensor.h"
#include "solver/expr.h"

namespace shapeproof {

using Exprs = std::vector<Expr>;

// Integer tensors up to this size are tracked element by element.
inline constexpr int64_t kMaxTrackedElements = 64;

// Bounds on elements. They say nothing of a tensor that has none, and `low` may then exceed `high`.
struct Bounds {
  Expr low;
  Expr high;
  // Both ends occur among the elements, if there are any. Only then can a bound that is too wide
  // show that a graph fails.
  bool attained = false;
};

struct Chain;
struct ExactFloat;
struct Ragged;

// What is known of the elements of a tensor. A float tensor has only `floats` and `chain`.
struct Contents {
  static Contents Of(Exprs elements);
  static Contents Within(const Bounds& bounds) { return {.bounds = bounds}; }

  std::optional<Exprs> elements = {};  // All of them, in row-major order.
  std::optional<Bounds> bounds = {};
  // Bounds for each position on the last axis, which is how tuples of indices are laid out.
  std::vector<Bounds> columns = {};
  // Bounds for each position on the first axis.
  std::vector<Bounds> rows = {};
  // Bounds for each element of a small tensor, where only some of them are known.
  std::vector<Bounds> each = {};
  // The elements of a small float tensor, in row-major order. Some may be unknown.
  std::shared_ptr<const std::vector<ExactFloat>> floats = nullptr;
  // The element-wise steps that made this very tensor. It does not hold once elements are moved.
  std::shared_ptr<const Chain> chain = nullptr;
};

// A tensor as rules see it. With constant dims and `stored` set, it is a concrete tensor.
struct TensorInfo {
  // Reads the elements only if they are indices or shapes, and few enough.
  static absl::StatusOr<TensorInfo> OfConstant(const StoredTensor& stored);

  // The shape, if all of it is constant and it has few enough elements to track.
  std::optional<Shape> TrackableShape() const;
  // For a known shape.
  Cond HasElements() const;
  // The dtype's own range where nothing better is known.
  Bounds bounds() const;
  // Bounds on the elements at flat positions `column`, `column + count`, and so on.
  Bounds ColumnBounds(size_t column, size_t count) const;
  // Bounds on each element, whose ends are the same if it is known. For a trackable shape.
  std::vector<Bounds> ElementBounds() const;

  DType dtype = DType::kUnknown;
  std::optional<Exprs> shape = {};  // Empty when even the rank is unknown.
  Contents contents = {};
  const StoredTensor* stored = nullptr;

  // Set for a sequence. `shape` is then the one that all its tensors have, if they have one.
  std::optional<Expr> length = {};
  // A sequence's tensors one by one, where that is known.
  std::vector<TensorInfo> items = {};
  // Set for an optional. The other fields describe what it holds when this is true.
  std::optional<Cond> has_value = {};
  // Set for a ragged tensor. Of its contents, only bounds are known.
  std::shared_ptr<const Ragged> ragged = nullptr;
};

// For an integral dtype.
Interval RangeOf(DType dtype);
// For integral dtypes of whole bytes.
Wide IntegerAt(DType dtype, const void* data, int64_t position);
void SetIntegerAt(DType dtype, void* data, int64_t position, Wide value);

Expr Product(const Exprs& factors);
std::string ToString(const Exprs& list);
// "f32[batch, seq, 384]". Every tensor type is printed here.
std::string TypeText(const TensorInfo& tensor);

}  // namespace shapeproof
