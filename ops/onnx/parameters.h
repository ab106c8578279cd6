// The vocabulary of operators that take weights, scales and other tensors of a prescribed form.
#pragma once

#include "ops/onnx/common.h"

namespace shapeproof::onnx {

inline constexpr TypeSet kAllFloats = kFloats | kBF16;
inline constexpr TypeSet kFloatsUpTo32 = kBF16 | DType::kF16 | DType::kF32;

// If it is given, it has this dtype and this shape.
Term IsParameter(const Term& tensor, const Term& dtype, const Term& shape);
// Both are given, or neither.
Term Together(const Term& a, const Term& b);
// A scalar, or a list of one.
Term IsSingle(const Term& tensor);
// The element of a tensor that has one.
Term OnlyElement(const Term& tensor);
Term SplitsInto(const Term& size, const Term& parts, const char* what);
// Whether every `stride`-th element of a float tensor lies in [low, limit).
Term FloatsInRange(const Term& tensor, const Term& stride, const Term& low, const Term& limit);

// The value of a float tensor that has one element.
absl::StatusOr<double> OnlyFloat(const TensorInfo& tensor);

// The rule of an operator whose one output has the dtype and shape of its one input.
void KeepsShape(Rule& rule, TypeSet types);

}  // namespace shapeproof::onnx
