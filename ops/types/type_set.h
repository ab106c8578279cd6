#pragma once

#include <cstdint>

#include "ops/types/dtype.h"

namespace shapeproof {

class TypeSet {
 public:
  constexpr TypeSet() = default;
  constexpr TypeSet(DType dtype)  // NOLINT(google-explicit-constructor)
      : bits_(uint64_t{1} << static_cast<int>(dtype)) {}

  constexpr bool Contains(DType dtype) const { return (bits_ & TypeSet(dtype).bits_) != 0; }
  constexpr TypeSet With(TypeSet more) const {
    more.bits_ |= bits_;
    return more;
  }
  // This set if `condition` holds, otherwise the empty one: `kBF16.If(opset >= 13)`.
  constexpr TypeSet If(bool condition) const { return condition ? *this : TypeSet(); }

 private:
  uint64_t bits_ = 0;
};

constexpr TypeSet operator|(TypeSet a, TypeSet b) { return a.With(b); }
constexpr TypeSet operator|(DType a, DType b) { return TypeSet(a).With(b); }

}  // namespace shapeproof
