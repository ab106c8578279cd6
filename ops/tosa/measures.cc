#include "ops/tosa/measures.h"

#include <algorithm>
#include <cstring>

#include "base/status_macros.h"
#include "ops/shapes/chain.h"
#include "ops/shapes/contents.h"
#include "ops/tosa/floats.h"

namespace shapeproof::tosa {
namespace {

// Lists of shifts and multipliers are far shorter than this, and so are most tables of indices.
constexpr int64_t kMaxMeasuredElements = int64_t{1} << 18;

// The sign of an i4 is lost.
absl::StatusOr<double> FirstElement(const StoredTensor& stored) {
  SP_ASSIGN_OR_RETURN(const Tensor tensor, stored.load());
  if (tensor.dtype == DType::kI4) return *tensor.as<uint8_t>() & 0xf;
  if (!IsFloat(tensor.dtype)) {
    return static_cast<double>(IntegerAt(tensor.dtype, tensor.data.get(), 0));
  }
  uint32_t bits = 0;
  std::memcpy(&bits, tensor.data.get(), BitWidth(tensor.dtype) / 8);
  return FloatValue(bits, tensor.dtype);
}

absl::StatusOr<std::vector<Wide>> Integers(const StoredTensor& stored) {
  SP_ASSIGN_OR_RETURN(const Tensor tensor, stored.load());
  std::vector<Wide> elements(tensor.size());
  for (int64_t i = 0; i < std::ssize(elements); ++i) {
    elements[i] = IntegerAt(tensor.dtype, tensor.data.get(), i);
  }
  return elements;
}

Exprs Certainly(bool answer) { return {answer ? 1 : 0, answer ? 1 : 0}; }

}  // namespace

DType DTypeOf(int64_t number) {
  const bool named = number > 0 && number <= static_cast<int64_t>(DType::kOther);
  return named ? static_cast<DType>(number) : DType::kOther;
}

DType Signless(DType dtype) {
  return dtype == DType::kU8 ? DType::kI8 : dtype == DType::kU16 ? DType::kI16 : dtype;
}

Expr Bytes(const Exprs& shape, DType dtype) {
  return Product(shape) * std::max(BitWidth(dtype) / 8, 1);
}

Cond AllPositive(const Exprs& sizes) {
  Cond all = true;
  for (const Expr& size : sizes) {
    if (size.range().low < 1) all = all && size >= 1;
  }
  return all;
}

Cond IsPowerOfTwo(const Expr& size) {
  std::vector<Cond> cases;
  for (int64_t power = 1; power <= kMaxElements; power *= 2) {
    if (size.range().Contains(power)) cases.push_back(size == power);
  }
  return AnyOf(cases);
}

Exprs SplitPairs(const Exprs& pads) {
  Exprs split(pads.size());
  for (size_t i = 0; i < pads.size(); ++i) split[i % 2 * (pads.size() / 2) + i / 2] = pads[i];
  return split;
}

Exprs PaddedShape(const Exprs& shape, const Exprs& padding) {
  Exprs padded = shape;
  for (size_t i = 0; i < padding.size(); ++i) padded[i / 2] = padded[i / 2] + padding[i];
  return padded;
}

Exprs SliceSizes(const Exprs& shape, const Exprs& start, const Exprs& size) {
  Exprs sizes = size;
  for (size_t d = 0; d < shape.size(); ++d) {
    if (size[d].Is(-1)) sizes[d] = shape[d] - start[d];
  }
  return sizes;
}

Exprs ResizeSpans(const Exprs& sizes, const Exprs& scale, const Exprs& offset,
                  const Exprs& border) {
  Exprs spans;
  for (size_t d = 0; d < sizes.size(); ++d) {
    spans.push_back((sizes[d] - 1) * scale[2 * d] - offset[d] + border[d]);
  }
  return spans;
}

absl::StatusOr<Exprs> MayBeNonZero(const TensorInfo& scalar) {
  if (scalar.stored != nullptr) {
    SP_ASSIGN_OR_RETURN(const double element, FirstElement(*scalar.stored));
    return Certainly(element != 0);
  }
  const std::optional<FloatRange> range =
      IsFloat(scalar.dtype) ? FloatRangeOf(scalar) : std::nullopt;
  if (!range) return Exprs{0, 1};
  return Exprs{range->low > 0 || range->high < 0 ? 1 : 0,
               range->low == 0 && range->high == 0 ? 0 : 1};
}

absl::StatusOr<Exprs> MayRepeat(const TensorInfo& indices) {
  const Expr& width = (*indices.shape)[1];
  Exprs unknown = {0, Min(width - 1, 1)};
  std::vector<Wide> elements;
  if (indices.contents.elements) {
    for (const Expr& element : *indices.contents.elements) {
      if (!element.constant()) return unknown;
      elements.push_back(*element.constant());
    }
  } else if (indices.stored != nullptr && indices.contents.bounds) {
    SP_ASSIGN_OR_RETURN(elements, Integers(*indices.stored));
  } else {
    return unknown;
  }
  const auto length = static_cast<int64_t>(width.range().low);
  for (auto row = elements.begin(); row != elements.end(); row += length) {
    std::sort(row, row + length);
    if (std::adjacent_find(row, row + length) != row + length) return Certainly(true);
  }
  return Certainly(false);
}

absl::StatusOr<Cond> AreOrdered(const TensorInfo& low, const TensorInfo& high) {
  SP_ASSIGN_OR_RETURN(const double least, FirstElement(*low.stored));
  SP_ASSIGN_OR_RETURN(const double most, FirstElement(*high.stored));
  return Cond(least <= most);
}

absl::StatusOr<Whole> Constant(const TensorInfo& values) {
  auto whole = std::make_shared<TensorInfo>(values);
  const Shape& shape = values.stored->shape;
  // In other formats, a long list of bytes is a weight.
  if (IsInteger(values.dtype) && BitWidth(values.dtype) >= 8 && !values.contents.bounds &&
      shape.size() == 1 && shape[0] > 0 && shape[0] <= kMaxMeasuredElements) {
    SP_ASSIGN_OR_RETURN(const std::vector<Wide> elements, Integers(*values.stored));
    const auto [least, most] = std::minmax_element(elements.begin(), elements.end());
    whole->contents.bounds = {*least, *most, true};
  }
  return Whole(std::move(whole));
}

Whole Elided(DType dtype, const Exprs& shape) {
  return std::make_shared<TensorInfo>(TensorInfo{dtype, shape});
}

Whole AsDeclared() { return std::make_shared<TensorInfo>(); }

Contents Multiplied(const TensorInfo& a, const TensorInfo& b, const TensorInfo& shift) {
  const bool shifts = !shift.bounds().low.Is(0) || !shift.bounds().high.Is(0);
  return shifts ? Contents() : Computed("Mul", {&a, &b});
}

Contents Clamped(const TensorInfo& x, const TensorInfo& low, const TensorInfo& high) {
  return Clipped({&x, &low, &high});
}

}  // namespace shapeproof::tosa
