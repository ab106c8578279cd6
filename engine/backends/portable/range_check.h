#pragma once

#include <cstdint>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "engine/backends/device.h"
#include "engine/backends/portable/element.h"

namespace shapeproof {

// ElementRanges applied to a tensor, with every pointer in one device's memory.
struct RangeCheck {
  DType dtype;
  const void* data;
  const int64_t* low;
  const int64_t* high;
  int64_t period;
  bool forbidden;

  SP_HOST_DEVICE bool Violates(int64_t i) const {
    const int64_t range = period == 1 ? 0 : i % period;
    const auto value = LoadAs<int64_t>(dtype, data, i);
    // A u64 that wrapped is above every range.
    const bool wrapped = dtype == DType::kU64 && value < 0;
    return (!wrapped && low[range] <= value && value <= high[range]) == forbidden;
  }
};

inline absl::Status CheckRangeDType(DType dtype) {
  if (IsIntegral(dtype) && IsConvertible(dtype)) return absl::OkStatus();
  return absl::UnimplementedError(
      absl::StrCat("no range check for elements of ", DTypeName(dtype)));
}

}  // namespace shapeproof
