#pragma once

// Reading, writing and copying one element whose dtype is known only at run time.

#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>

#include "base/host_device.h"
#include "engine/backends/portable/narrow.h"
#include "engine/backends/portable/scalar.h"
#include "ops/types/dtype.h"

namespace shapeproof {

// Integers wrap. A float truncates and saturates on its way to an integer, and NaN becomes 0.
template <typename To, typename From>
SP_HOST_DEVICE To Convert(From value) {
  if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    if (IsNan(value)) return 0;
    if (value <= static_cast<From>(Least<To>())) return Least<To>();
    if (value >= static_cast<From>(Greatest<To>())) return Greatest<To>();
  }
  return static_cast<To>(value);
}

// The dtypes that LoadAs and StoreAs know: all but strings and complex numbers.
inline bool IsConvertible(DType dtype) { return IsIntegral(dtype) || IsFloat(dtype); }

SP_HOST_DEVICE SP_OUT_OF_LINE inline double LoadNarrow(DType dtype, const void* data, int64_t i) {
  const NarrowFormat format = FormatOf(dtype);
  return Decode(format, LoadCode(format.bits, data, i));
}

// An integer of under 8 bits keeps the lowest bits of `whole`. If that came from a float and does
// not fit, it becomes 0, as in the onnx package. See also StoreCode.
SP_HOST_DEVICE SP_OUT_OF_LINE inline void StoreNarrow(DType dtype, void* data, int64_t i,
                                                      double real, int64_t whole, bool from_float,
                                                      const NarrowRounding& rounding) {
  const NarrowFormat format = FormatOf(dtype);
  auto code = static_cast<uint32_t>(whole & ((1 << format.bits) - 1));
  if (format.kind < NarrowFormat::kSigned) {
    code = EncodeFloat(format, real, rounding);
  } else if (from_float && Decode(format, code) != std::trunc(real)) {
    code = 0;
  }
  StoreCode(format.bits, data, i, code);
}

template <typename T>
SP_HOST_DEVICE T LoadAs(DType dtype, const void* data, int64_t i) {
  switch (dtype) {
    case DType::kBool:
      return static_cast<const uint8_t*>(data)[i] != 0 ? T{1} : T{0};
    case DType::kI8:
      return Convert<T>(static_cast<const int8_t*>(data)[i]);
    case DType::kU8:
      return Convert<T>(static_cast<const uint8_t*>(data)[i]);
    case DType::kI16:
      return Convert<T>(static_cast<const int16_t*>(data)[i]);
    case DType::kU16:
      return Convert<T>(static_cast<const uint16_t*>(data)[i]);
    case DType::kI32:
      return Convert<T>(static_cast<const int32_t*>(data)[i]);
    case DType::kU32:
      return Convert<T>(static_cast<const uint32_t*>(data)[i]);
    case DType::kI64:
      return Convert<T>(static_cast<const int64_t*>(data)[i]);
    case DType::kU64:
      return Convert<T>(static_cast<const uint64_t*>(data)[i]);
    case DType::kF32:
      return Convert<T>(static_cast<const float*>(data)[i]);
    case DType::kF64:
      return Convert<T>(static_cast<const double*>(data)[i]);
    default:
      return Convert<T>(LoadNarrow(dtype, data, i));
  }
}

template <typename T>
SP_HOST_DEVICE void StoreAs(DType dtype, void* data, int64_t i, T value,
                            const NarrowRounding& rounding = {}) {
  switch (dtype) {
    case DType::kBool:
      static_cast<uint8_t*>(data)[i] = value != 0 ? 1 : 0;
      break;
    case DType::kI8:
      static_cast<int8_t*>(data)[i] = Convert<int8_t>(value);
      break;
    case DType::kU8:
      static_cast<uint8_t*>(data)[i] = Convert<uint8_t>(value);
      break;
    case DType::kI16:
      static_cast<int16_t*>(data)[i] = Convert<int16_t>(value);
      break;
    case DType::kU16:
      static_cast<uint16_t*>(data)[i] = Convert<uint16_t>(value);
      break;
    case DType::kI32:
      static_cast<int32_t*>(data)[i] = Convert<int32_t>(value);
      break;
    case DType::kU32:
      static_cast<uint32_t*>(data)[i] = Convert<uint32_t>(value);
      break;
    case DType::kI64:
      static_cast<int64_t*>(data)[i] = Convert<int64_t>(value);
      break;
    case DType::kU64:
      static_cast<uint64_t*>(data)[i] = Convert<uint64_t>(value);
      break;
    case DType::kF32:
      static_cast<float*>(data)[i] = Convert<float>(value);
      break;
    case DType::kF64:
      static_cast<double*>(data)[i] = Convert<double>(value);
      break;
    default:
      StoreNarrow(dtype, data, i, Convert<double>(value), Convert<int64_t>(value),
                  std::is_floating_point_v<T>, rounding);
  }
}

// 0 unless an element is a whole number of bytes.
inline int ElementBytes(DType dtype) { return BitWidth(dtype) % 8 == 0 ? BitWidth(dtype) / 8 : 0; }

template <typename Word>
SP_HOST_DEVICE void CopyWord(const void* source, int64_t from, void* target, int64_t to) {
#ifdef __CUDA_ARCH__
  // A GPU copies byte by byte unless it knows the alignment.
  static_cast<Word*>(target)[to] = static_cast<const Word*>(source)[from];
#else
  constexpr int64_t kBytes = sizeof(Word);
  std::memcpy(static_cast<char*>(target) + to * kBytes,
              static_cast<const char*>(source) + from * kBytes, kBytes);
#endif
}

SP_HOST_DEVICE inline void CopyElement(int bytes, const void* source, int64_t from, void* target,
                                       int64_t to) {
  switch (bytes) {
    case 1:
      return CopyWord<uint8_t>(source, from, target, to);
    case 2:
      return CopyWord<uint16_t>(source, from, target, to);
    case 4:
      return CopyWord<uint32_t>(source, from, target, to);
    case 8:
      return CopyWord<uint64_t>(source, from, target, to);
    default:
      CopyWord<uint64_t>(source, 2 * from, target, 2 * to);
      CopyWord<uint64_t>(source, 2 * from + 1, target, 2 * to + 1);
  }
}

}  // namespace shapeproof
