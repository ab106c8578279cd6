#include "ops/types/tensor.h"

#include <algorithm>
#include <cstdlib>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status_macros.h"

namespace shapeproof {

absl::StatusOr<size_t> ByteSize(DType dtype, absl::Span<const int64_t> shape) {
  // Zeros are left out of the product, so that no stride of an empty tensor overflows either.
  int64_t extent = 1;
  for (const int64_t dim : shape) {
    if (dim < 0) {
      return absl::InvalidArgumentError(
          absl::StrCat("the shape ", ShapeText(shape), " has a negative dim"));
    }
    if (__builtin_mul_overflow(extent, std::max<int64_t>(dim, 1), &extent) ||
        extent > kMaxElements) {
      return absl::ResourceExhaustedError(
          absl::StrCat("a tensor of shape ", ShapeText(shape), " is too large"));
    }
  }
  return (static_cast<size_t>(ElementCount(shape)) * BitWidth(dtype) + 7) / 8;
}

int64_t ElementCount(absl::Span<const int64_t> shape) {
  int64_t count = 1;
  for (const int64_t dim : shape) count *= dim;
  return count;
}

std::string ShapeText(absl::Span<const int64_t> shape) {
  return absl::StrCat("[", absl::StrJoin(shape, ", "), "]");
}

absl::StatusOr<Tensor> Tensor::Allocate(DType dtype, Shape shape) {
  constexpr size_t kAlignment = 64;
  SP_ASSIGN_OR_RETURN(const size_t bytes, ByteSize(dtype, shape));
  void* memory = std::aligned_alloc(kAlignment, (bytes / kAlignment + 1) * kAlignment);
  if (memory == nullptr) {
    return absl::ResourceExhaustedError(
        absl::StrCat("out of memory for a tensor of shape ", ShapeText(shape)));
  }
  return Tensor{dtype, std::move(shape), std::shared_ptr<void>(memory, std::free)};
}

StoredTensor StoredTensor::Of(Tensor tensor) {
  StoredTensor stored{tensor.dtype, tensor.shape, nullptr};
  stored.load = [tensor = std::move(tensor)]() -> absl::StatusOr<Tensor> { return tensor; };
  return stored;
}

}  // namespace shapeproof
