// What the rules of the ragged operators share with those that do their work on packed values.
#pragma once

#include "ops/onnx/parameters.h"
#include "ops/shapes/contents.h"

namespace shapeproof::ragged {

inline constexpr TypeSet kElementTypes = onnx::kAllFloats | onnx::kIntegers | onnx::kBool;

inline Term IsOffsets(const Term& offsets) {
  return onnx::IsType(offsets, DType::kI64) && offsets.rank() == 1 &&
         Saying(offsets.dim(0) >= 1, "there are {} offsets, and must be 1 or more",
                {offsets.dim(0)});
}

inline Term IsSize(const Term& x) {
  return onnx::IsType(x, DType::kI64) && onnx::IsSingle(x) &&
         Saying(onnx::OnlyElement(x) >= 0, "{} is {}, and cannot be negative",
                {x.name().c_str(), onnx::OnlyElement(x)});
}

inline Term HasComponents(const Term& padded, const Term& axis, const Term& count) {
  return Saying(padded.dim(axis) == count, "axis {} is {}, but the offsets make {} components",
                {axis, padded.dim(axis), count});
}

inline Term SomeOfOrFiller(const Term& x, const Term& value) {
  return If(value.present(), Call("some_of_either", SomeOfEither, x, value),
            Call("some_of_or_zero", SomeOfOrZero, x));
}

}  // namespace shapeproof::ragged
