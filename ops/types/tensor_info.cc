#include "ops/types/tensor_info.h"

#include <bit>
#include <cstring>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "ops/types/ragged.h"
#include "solver/printer.h"

namespace shapeproof {
namespace {

// Tables of positions are far smaller than this; larger integer tensors are weights.
constexpr int64_t kMaxScannedElements = int64_t{1} << 18;
constexpr int64_t kMaxColumns = 8;
constexpr int64_t kMaxPrintedItems = 8;

static_assert(std::endian::native == std::endian::little);

Bounds BoundsOfEvery(const Exprs& elements, size_t first, size_t step) {
  Bounds bounds = {elements[first], elements[first], true};
  for (size_t i = first + step; i < elements.size(); i += step) {
    bounds.low = Min(bounds.low, elements[i]);
    bounds.high = Max(bounds.high, elements[i]);
  }
  return bounds;
}

Bounds Scan(const Tensor& tensor, int64_t first, int64_t step) {
  Interval seen = {kInfinity, -kInfinity};
  for (int64_t i = first, size = tensor.size(); i < size; i += step) {
    const Wide element = IntegerAt(tensor.dtype, tensor.data.get(), i);
    seen = Hull(seen, {element, element});
  }
  return {seen.low, seen.high, true};
}

}  // namespace

Contents Contents::Of(Exprs elements) {
  Contents contents;
  if (!elements.empty()) contents.bounds = BoundsOfEvery(elements, 0, 1);
  contents.elements = std::move(elements);
  return contents;
}

absl::StatusOr<TensorInfo> TensorInfo::OfConstant(const StoredTensor& stored) {
  TensorInfo info = {stored.dtype, Exprs(stored.shape.begin(), stored.shape.end()), {}, &stored};
  const int64_t size = ElementCount(stored.shape);
  const int bits = IsIntegral(stored.dtype) ? BitWidth(stored.dtype) : 0;
  if (bits < 8 || size > (bits < 32 ? kMaxTrackedElements : kMaxScannedElements)) return info;
  SP_ASSIGN_OR_RETURN(const Tensor tensor, stored.load());
  if (size <= kMaxTrackedElements) {
    Exprs elements;
    for (int64_t i = 0; i < size; ++i) {
      elements.emplace_back(IntegerAt(tensor.dtype, tensor.data.get(), i));
    }
    info.contents = Contents::Of(std::move(elements));
    return info;
  }
  info.contents.bounds = Scan(tensor, 0, 1);
  for (int64_t i = 0, width = stored.shape.back(); width <= kMaxColumns && i < width; ++i) {
    info.contents.columns.push_back(Scan(tensor, i, width));
  }
  return info;
}

std::optional<Shape> TensorInfo::TrackableShape() const {
  if (!shape || !IsIntegral(dtype) || BitWidth(dtype) < 8) return std::nullopt;
  Shape sizes;
  for (const Expr& dim : *shape) {
    if (!dim.constant() || !dim.range().Within({0, kMaxTrackedElements})) return std::nullopt;
    sizes.push_back(static_cast<int64_t>(dim.range().low));
  }
  if (!ByteSize(dtype, sizes).ok() || ElementCount(sizes) > kMaxTrackedElements) {
    return std::nullopt;
  }
  return sizes;
}

Cond TensorInfo::HasElements() const {
  std::vector<Cond> positive;
  for (const Expr& dim : *shape) positive.push_back(dim > 0);
  if (ragged) positive[ragged->axis] = ragged->total > 0;
  return AllOf(positive);
}

Bounds TensorInfo::bounds() const {
  if (contents.bounds) return *contents.bounds;
  return {RangeOf(dtype).low, RangeOf(dtype).high};
}

Bounds TensorInfo::ColumnBounds(size_t column, size_t count) const {
  if (count == 1) return bounds();
  if (contents.elements && column < contents.elements->size()) {
    return BoundsOfEvery(*contents.elements, column, count);
  }
  if (contents.columns.size() == count) return contents.columns[column];
  const Bounds all = bounds();
  return {all.low, all.high, all.low.Is(all.high)};
}

std::vector<Bounds> TensorInfo::ElementBounds() const {
  const auto count = static_cast<size_t>(ElementCount(*TrackableShape()));
  if (!contents.elements && contents.each.size() == count) return contents.each;
  std::vector<Bounds> each(count, bounds());
  for (size_t i = 0; i < count; ++i) {
    if (contents.elements && contents.elements->size() == count) {
      each[i] = {(*contents.elements)[i], (*contents.elements)[i]};
    } else if (!contents.columns.empty()) {
      each[i] = contents.columns[i % contents.columns.size()];
    }
    each[i].attained = false;
  }
  return each;
}

Interval RangeOf(DType dtype) {
  if (dtype == DType::kBool) return {0, 1};
  if (!IsInteger(dtype)) return {};
  const Wide count = Wide{1} << BitWidth(dtype);
  return IsSignedInteger(dtype) ? Interval{-count / 2, count / 2 - 1} : Interval{0, count - 1};
}

Wide IntegerAt(DType dtype, const void* data, int64_t position) {
  const int bits = BitWidth(dtype);
  uint64_t raw = 0;
  std::memcpy(&raw, static_cast<const char*>(data) + position * (bits / 8), bits / 8);
  const bool negative = IsSignedInteger(dtype) && (raw >> (bits - 1)) != 0;
  return negative ? Wide{raw} - (Wide{1} << bits) : Wide{raw};
}

void SetIntegerAt(DType dtype, void* data, int64_t position, Wide value) {
  const int bytes = BitWidth(dtype) / 8;
  std::memcpy(static_cast<char*>(data) + position * bytes, &value, bytes);
}

Expr Product(const Exprs& factors) {
  Expr product = 1;
  for (const Expr& factor : factors) product = product * factor;
  return product;
}

std::string ToString(const Exprs& list) {
  std::string text;
  for (const Expr& item : list) absl::StrAppend(&text, text.empty() ? "" : ", ", ToString(item));
  return absl::StrCat("[", text, "]");
}

std::string TypeText(const TensorInfo& tensor) {
  std::string text = DTypeName(tensor.dtype);
  if (!IsMap(tensor.dtype)) text += tensor.shape ? ToString(*tensor.shape) : "[*]";
  if (!tensor.shape && !tensor.items.empty() && std::ssize(tensor.items) <= kMaxPrintedItems) {
    text = "sequence(";
    for (const TensorInfo& item : tensor.items) {
      absl::StrAppend(&text, &item == tensor.items.data() ? "" : ", ", TypeText(item));
    }
    text += ")";
  } else if (tensor.length) {
    text = absl::StrCat("sequence(", ToString(*tensor.length), " of ", text, ")");
  }
  return tensor.has_value ? absl::StrCat("optional(", text, ")") : text;
}

}  // namespace shapeproof
