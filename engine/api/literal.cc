#include "engine/api/literal.h"

#include <cmath>

#include "engine/backends/portable/element.h"
#include "engine/contract/guard/fed_tensor.h"
#include "ops/types/tensor_info.h"

namespace shapeproof {
namespace {

// Empty unless it is a whole number of a size that some dtype holds.
std::optional<Wide> WholeValue(const Literal& literal) {
  const double* real = std::get_if<double>(&literal);
  if (real != nullptr && !(std::fabs(*real) < 0x1p100 && std::trunc(*real) == *real)) {
    return std::nullopt;
  }
  return std::visit([](auto value) { return static_cast<Wide>(value); }, literal);
}

bool StoreFloat(const Literal& literal, DType dtype, void* data, int64_t i) {
  const double wanted = std::visit([](auto value) { return static_cast<double>(value); }, literal);
  StoreAs(dtype, data, i, wanted, {.saturates = false});
  const auto stored = LoadAs<double>(dtype, data, i);
  if (!std::holds_alternative<double>(literal)) return WholeValue(stored) == WholeValue(literal);
  if (std::isnan(wanted)) return std::isnan(stored);
  // Formats under 8 bits saturate whatever is asked, and rounding never moves a value that far.
  return stored == wanted || std::fabs(stored - wanted) < std::fabs(stored) / 2;
}

}  // namespace

std::string LiteralText(const Literal& literal) {
  if (const auto* real = std::get_if<double>(&literal)) return FloatText(*real, DType::kF64);
  return ToString(*WholeValue(literal));
}

bool StoreLiteral(const Literal& literal, DType dtype, void* data, int64_t i) {
  if (IsFloat(dtype)) return StoreFloat(literal, dtype, data, i);
  const std::optional<Wide> whole = WholeValue(literal);
  if (!IsIntegral(dtype) || !whole || !RangeOf(dtype).Contains(*whole)) return false;
  StoreAs(dtype, data, i, static_cast<int64_t>(*whole));
  return true;
}

}  // namespace shapeproof
