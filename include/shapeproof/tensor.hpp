// Tensors, and their exchange through DLPack.
#pragma once

#include <dlpack/dlpack.h>

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <map>
#include <memory>
#include <shapeproof/error.hpp>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <variant>
#include <vector>

namespace shapeproof::api {

// How the library reaches the private parts of these classes.
struct Access;

// The numbers are those of ONNX's TensorProto.DataType.
enum class DType : uint8_t {
  // clang-format off
  kUnknown, kF32, kU8, kI8, kU16, kI16, kI32, kI64, kString, kBool, kF16, kF64, kU32, kU64, kC64,
  kC128, kBF16, kF8E4M3FN, kF8E4M3FNUZ, kF8E5M2, kF8E5M2FNUZ, kU4, kI4, kF4E2M1, kF8E8M0, kU2, kI2,
  kF6E2M3, kF6E3M2,
  // clang-format on
};

// "f32"
std::string ToString(DType dtype);

// A dense row-major tensor, in host or CUDA memory. Copies share the elements.
class Tensor {
 public:
  // No tensor: its dtype is kUnknown.
  Tensor() = default;
  // In host memory, and filled with zeros or empty strings.
  Tensor(DType dtype, std::vector<int64_t> shape);
  // Shares the memory, which `owner` or else the caller keeps alive. A host tensor that is strided
  // or misaligned is copied instead; such a CUDA tensor is an error.
  explicit Tensor(const DLTensor& tensor, const std::shared_ptr<void>& owner = nullptr);

  // These copy the elements into host memory. Strings are UTF-8.
  template <typename T>
  static Tensor Of(std::vector<int64_t> shape, const std::vector<T>& elements) {
    if constexpr (std::is_convertible_v<T, std::string_view>) {
      return OfStrings(std::move(shape), {elements.begin(), elements.end()});
    } else {
      Tensor tensor(DTypeOf<T>(), std::move(shape));
      if (tensor.size() != std::ssize(elements)) throw Error("the elements do not fill the shape");
      std::copy(elements.begin(), elements.end(), tensor.elements<T>().begin());
      return tensor;
    }
  }
  static Tensor OfStrings(std::vector<int64_t> shape, const std::vector<std::string_view>& strings);

  // Takes the tensor over, even if it throws.
  static Tensor FromDLPack(DLManagedTensor* tensor);
  // Shares the elements until the caller calls the result's deleter.
  DLManagedTensor* ToDLPack() const;

  DType dtype() const { return dtype_; }
  const std::vector<int64_t>& shape() const { return shape_; }
  int64_t size() const;
  DLDevice device() const { return device_; }
  void* data() const { return data_.get(); }

  // Throws unless the tensor is in host memory, and T is its dtype.
  template <typename T>
  std::span<T> elements() const {
    return {static_cast<T*>(HostData(DTypeOf<std::remove_const_t<T>>())),
            static_cast<size_t>(size())};
  }
  // The elements of a tensor of strings. They last as long as it, or a copy of it.
  std::vector<std::string_view> strings() const;

 private:
  friend Access;

  template <typename T>
  static constexpr DType DTypeOf() {
    static_assert(std::is_arithmetic_v<T> && sizeof(T) <= 8, "use data() for other dtypes");
    using enum DType;
    if (std::is_same_v<T, bool>) return kBool;
    if (std::is_floating_point_v<T>) return sizeof(T) == 4 ? kF32 : kF64;
    if (sizeof(T) == 1) return std::is_signed_v<T> ? kI8 : kU8;
    if (sizeof(T) == 2) return std::is_signed_v<T> ? kI16 : kU16;
    if (sizeof(T) == 4) return std::is_signed_v<T> ? kI32 : kU32;
    return std::is_signed_v<T> ? kI64 : kU64;
  }

  Tensor(DType dtype, std::vector<int64_t> shape, std::shared_ptr<void> data, DLDevice device);
  void* HostData(DType wanted) const;

  DType dtype_ = DType::kUnknown;
  std::vector<int64_t> shape_;
  std::shared_ptr<void> data_;
  DLDevice device_ = {kDLCPU, 0};
};

// By the names of a model's inputs or outputs.
using Tensors = std::map<std::string, Tensor>;

using Sequence = std::vector<Tensor>;

// `keys` is a list of i64 or of strings. With a list of as many values, this is one map. With a
// table of values, it is a sequence of maps, one for each row, as ZipMap makes.
struct Map {
  Tensor keys;
  Tensor values;
};

// A KV cache with room to grow: of f32, f16 or bf16, or in host memory also of f64. It
// stands for the tensor of the first `length` positions along the last axis but one of `memory`.
// The others are not to be used.
struct Cache {
  Tensor memory;
  int64_t length = 0;
};

// An input or output that is no dense tensor. An optional is what it holds, or else std::monostate.
using Container = std::variant<std::monostate, Sequence, Map, Cache>;
using Containers = std::map<std::string, Container>;

// A node's attribute. ONNX keeps a float in 32 bits, and a dtype as an integer.
struct Attribute : std::variant<int64_t, double, std::string, Tensor, std::vector<int64_t>,
                                std::vector<double>, std::vector<std::string>, DType> {
  using variant::variant;
  // So that {"perm", {1, 0}} is a list.
  Attribute(std::initializer_list<int64_t> list) : variant(std::vector<int64_t>(list)) {}
};
using Attributes = std::map<std::string, Attribute>;

}  // namespace shapeproof::api
