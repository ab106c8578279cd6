#include "ops/shapes/containers.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "base/status_macros.h"
#include "ops/shapes/axes.h"
#include "ops/shapes/contents.h"

namespace shapeproof {
namespace {

// A longer run of like tensors is tracked only by its length and their one shape.
constexpr int64_t kMaxItems = 1024;
// Each edit copies the list, so a row of edits would cost the square of its length.
constexpr int64_t kMaxEditedItems = 256;

using Items = std::vector<TensorInfo>;

Whole Own(TensorInfo value) { return std::make_shared<const TensorInfo>(std::move(value)); }

absl::Status CheckKindKnown(const TensorInfo& value) {
  if (value.shape || value.length || value.has_value) return absl::OkStatus();
  return NotKnownYet("the type of an input");
}

bool SameShape(const std::optional<Exprs>& a, const std::optional<Exprs>& b) {
  return a && b && std::ranges::equal(*a, *b, &Expr::Is);
}

std::optional<int64_t> SmallCount(const Expr& count) {
  if (!count.constant() || !count.range().Within({0, kMaxItems})) return std::nullopt;
  return static_cast<int64_t>(*count.constant());
}

bool ListsItems(const TensorInfo& sequence) { return sequence.length->Is(sequence.items.size()); }

std::optional<Items> ItemsToEdit(const TensorInfo& sequence) {
  const std::optional<int64_t> count = SmallCount(*sequence.length);
  if (!count || *count > kMaxEditedItems) return std::nullopt;
  if (ListsItems(sequence)) return sequence.items;
  if (!sequence.shape) return std::nullopt;
  return Items(*count, TensorInfo{sequence.dtype, sequence.shape});
}

Whole Listing(DType dtype, Items items) {
  TensorInfo sequence = {.dtype = dtype, .length = items.size()};
  const auto like_first = [&](const TensorInfo& x) { return SameShape(x.shape, items[0].shape); };
  if (!items.empty() && std::all_of(items.begin(), items.end(), like_first)) {
    sequence.shape = items[0].shape;
  }
  sequence.items = std::move(items);
  return Own(std::move(sequence));
}

// The place of a constant position among `count` tensors, if it is at most `last`.
std::optional<int64_t> Place(const Expr& position, int64_t count, int64_t last) {
  if (!position.constant() || !position.range().Within({-count, last})) return std::nullopt;
  return NormalAxis(static_cast<int64_t>(*position.constant()), count);
}

TensorInfo Piece(const TensorInfo& x, int64_t axis, const Expr& start, const Expr& size,
                 bool keeps_axis) {
  const int64_t rank = std::ssize(*x.shape);
  TensorInfo piece = {x.dtype, Replace(*x.shape, axis, size)};
  if (IsIntegral(x.dtype)) {
    piece.contents =
        Sliced(x, Replace(Repeat(0, rank), axis, start), Repeat(1, rank), *piece.shape);
  }
  if (!keeps_axis) {
    const Exprs shape = RemoveAxes(*piece.shape, {axis});
    if (IsIntegral(x.dtype)) piece.contents = Reshaped(piece, shape);
    piece.shape = shape;
  }
  return piece;
}

}  // namespace

absl::StatusOr<Cond> IsTensor(const TensorInfo* value) {
  SP_RETURN_IF_ERROR(CheckKindKnown(*value));
  return Cond(!value->length && !value->has_value);
}

absl::StatusOr<Cond> IsOptional(const TensorInfo* value) {
  SP_RETURN_IF_ERROR(CheckKindKnown(*value));
  return Cond(value->has_value.has_value());
}

absl::StatusOr<Cond> HoldsSequence(const TensorInfo* value) {
  SP_RETURN_IF_ERROR(CheckKindKnown(*value));
  return Cond(value->length.has_value());
}

absl::StatusOr<Whole> Copied(const TensorInfo* value) {
  SP_RETURN_IF_ERROR(CheckKindKnown(*value));
  return Own(*value);
}

Expr LengthOf(const TensorInfo* sequence) { return *sequence->length; }

Expr ShapeCount(const TensorInfo* sequence) {
  return sequence->shape ? Expr(1) : *sequence->length;
}

absl::StatusOr<Exprs> ShapeAt(const TensorInfo* sequence, const Expr& position) {
  if (sequence->shape) return *sequence->shape;
  absl::Status unknown = NotKnownYet("the shape of a tensor in the sequence");
  const Items& items = sequence->items;
  const int64_t count = std::ssize(items);
  if (count == 0) return unknown;
  if (const std::optional<int64_t> place = Place(position, count, count - 1)) {
    if (!items[*place].shape) return unknown;
    return *items[*place].shape;
  }
  if (!items.back().shape) return unknown;
  Exprs shape = *items.back().shape;
  for (int64_t i = count - 2; i >= 0; --i) {
    if (!items[i].shape || items[i].shape->size() != shape.size()) return unknown;
    const Cond chosen = position == i || position == i - count;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      shape[axis] = Select(chosen, (*items[i].shape)[axis], shape[axis]);
    }
  }
  return shape;
}

Contents ContentsAt(const TensorInfo* sequence, const Expr& position) {
  const int64_t count = std::ssize(sequence->items);
  const std::optional<int64_t> place = Place(position, count, count - 1);
  if (place) return sequence->items[*place].contents;
  if (count == 0 || !IsIntegral(sequence->dtype)) return {.bounds = sequence->contents.bounds};
  TensorInfo any = {sequence->dtype, {}, SomeOf(sequence->items[0])};
  for (const TensorInfo& item : sequence->items) any.contents = SomeOfEither(any, item);
  return any.contents;
}

absl::StatusOr<Expr> TotalExtent(const TensorInfo* sequence, int64_t axis) {
  if (sequence->shape) return *sequence->length * (*sequence->shape)[axis];
  int64_t count = 0;
  SP_RETURN_IF_ERROR(Unpack(*sequence->length, count));
  Expr total = 0;
  for (int64_t i = 0; i < count; ++i) {
    SP_ASSIGN_OR_RETURN(const Exprs shape, ShapeAt(sequence, i));
    total = total + shape[axis];
  }
  return total;
}

Contents JoinedContents(const TensorInfo* sequence, int64_t axis, bool new_axis) {
  Items items = sequence->items;
  Tensors parts;
  for (TensorInfo& item : items) {
    if (!item.shape) return {};
    if (new_axis) {
      const Exprs shape = InsertAxes(*item.shape, {axis});
      item.contents = Reshaped(item, shape);
      item.shape = shape;
    }
    parts.push_back(&item);
  }
  return parts.empty() ? Contents() : Concatenated(parts, axis);
}

Whole EmptySequence(DType dtype) { return Listing(dtype, {}); }

Whole SequenceOf(const Tensors& tensors) {
  Items items;
  for (const TensorInfo* tensor : tensors) items.push_back(*tensor);
  return Listing(tensors[0]->dtype, std::move(items));
}

absl::StatusOr<Whole> Inserted(const TensorInfo* sequence, const TensorInfo& tensor,
                               const Expr& position) {
  if (std::optional<Items> items = ItemsToEdit(*sequence)) {
    const int64_t count = std::ssize(*items);
    if (const std::optional<int64_t> place = count == 0 ? 0 : Place(position, count, count)) {
      items->insert(items->begin() + *place, tensor);
      return Listing(tensor.dtype, *std::move(items));
    }
  }
  TensorInfo longer = {.dtype = tensor.dtype, .length = *sequence->length + 1};
  if (SameShape(sequence->shape, tensor.shape)) longer.shape = tensor.shape;
  return Own(std::move(longer));
}

Whole Erased(const TensorInfo* sequence, const Expr& position) {
  if (std::optional<Items> items = ItemsToEdit(*sequence)) {
    const int64_t count = std::ssize(*items);
    if (const std::optional<int64_t> place = Place(position, count, count - 1)) {
      items->erase(items->begin() + *place);
      return Listing(sequence->dtype, *std::move(items));
    }
  }
  return Own({.dtype = sequence->dtype, .shape = sequence->shape, .length = *sequence->length - 1});
}

Whole SplitInto(const TensorInfo& x, int64_t axis, const Exprs& sizes, bool keeps_axis) {
  Items items;
  items.reserve(sizes.size());
  Expr start = 0;
  for (const Expr& size : sizes) {
    items.push_back(Piece(x, axis, start, size, keeps_axis));
    start = start + size;
  }
  return Listing(x.dtype, std::move(items));
}

Whole SplitEvery(const TensorInfo& x, int64_t axis, const Expr& size, bool keeps_axis) {
  const Expr& extent = (*x.shape)[axis];
  const std::optional<Expr> quotient = ExactQuotient(extent, size);
  const Expr length = quotient ? *quotient : CeilDiv(extent, size);
  if (const std::optional<int64_t> count = SmallCount(length)) {
    Exprs sizes = Repeat(size, *count);
    if (*count > 0) sizes.back() = extent - size * (*count - 1);
    return SplitInto(x, axis, sizes, keeps_axis);
  }
  TensorInfo sequence = {.dtype = x.dtype, .contents = SomeOf(x), .length = length};
  if (!keeps_axis) {
    sequence.shape = RemoveAxes(*x.shape, {axis});
  } else if (quotient) {
    sequence.shape = Replace(*x.shape, axis, size);
  }
  return Own(std::move(sequence));
}

DType DTypeIn(const std::string& type) {
  const std::string name = type.starts_with("seq(") ? type.substr(4, type.size() - 5) : type;
  return ParseDType(name).value_or(DType::kUnknown);
}

Whole EmptyOptional(const std::string& type) {
  TensorInfo empty = {.dtype = DTypeIn(type), .has_value = false};
  if (type.starts_with("seq(")) empty.length = 0;
  return Own(std::move(empty));
}

absl::StatusOr<Whole> OptionalOf(const TensorInfo* value) {
  SP_RETURN_IF_ERROR(CheckKindKnown(*value));
  TensorInfo optional = *value;
  optional.has_value = true;
  return Own(std::move(optional));
}

absl::StatusOr<Cond> HasElement(const TensorInfo* value) {
  SP_RETURN_IF_ERROR(CheckKindKnown(*value));
  return value->has_value.value_or(true);
}

absl::StatusOr<Whole> ElementOf(const TensorInfo* value) {
  TensorInfo element = *value;
  element.has_value.reset();
  if (!element.shape && !element.length) return NotKnownYet("the shape of the optional's element");
  return Own(std::move(element));
}

}  // namespace shapeproof
