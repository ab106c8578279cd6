#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "ops/types/dtype.h"

namespace shapeproof {

using Shape = std::vector<int64_t>;

inline constexpr int kMaxRank = 32;
// What "tensors fit in memory" means to a proof. No tensor with more elements is ever made.
inline constexpr int64_t kMaxElements = int64_t{1} << 48;

// The bytes of a dense tensor. An error if a dim is negative or it has over kMaxElements.
absl::StatusOr<size_t> ByteSize(DType dtype, absl::Span<const int64_t> shape);
// For a shape that ByteSize accepts.
int64_t ElementCount(absl::Span<const int64_t> shape);
std::string ShapeText(absl::Span<const int64_t> shape);

// A dense row-major tensor in host memory, aligned for its dtype. Copies share the elements.
struct Tensor {
  DType dtype = DType::kUnknown;
  Shape shape;
  std::shared_ptr<void> data;

  // The elements are not initialised.
  static absl::StatusOr<Tensor> Allocate(DType dtype, Shape shape);

  template <typename T>
  T* as() const {
    return static_cast<T*>(data.get());
  }
  int64_t size() const { return ElementCount(shape); }
  size_t bytes() const { return (static_cast<size_t>(size()) * BitWidth(dtype) + 7) / 8; }
};

struct NamedTensor {
  std::string name;
  Tensor tensor;
};

// A tensor in a model file. Its elements are not touched until `load` is called, and what `load`
// returns may be read-only memory.
struct StoredTensor {
  DType dtype = DType::kUnknown;
  Shape shape;
  std::function<absl::StatusOr<Tensor>()> load;

  static StoredTensor Of(Tensor tensor);
};

}  // namespace shapeproof
