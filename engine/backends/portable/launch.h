#pragma once

// What the portable kernels are built from.
//
// A *functor* is a struct that describes one launch. It has `int64_t count() const` work items,
// which are independent, and `SP_HOST_DEVICE void operator()(int64_t item) const` does one of them.
// If an item is more than a few instructions, `int64_t cost() const` says about how many elements
// it reads.
//
// A *launcher* has `absl::Status Run(const Functor&)`, which does every item. A back end gains a
// fast path by overloading Run for that functor.

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "engine/backends/device.h"
#include "ops/node_attributes.h"

namespace shapeproof {

// Empty where there is no kernel for a request.
using LaunchFunction = std::function<absl::Status(const KernelCall&)>;
using MeasureFunction = std::function<absl::StatusOr<int64_t>(const KernelCall&)>;
using KernelOr = absl::StatusOr<std::unique_ptr<Kernel>>;

// Null if `launch` is empty. `unread_input` is one that the function has already packed.
std::unique_ptr<Kernel> KernelOf(LaunchFunction launch, int unread_input = -1,
                                 MeasureFunction measure = nullptr);
// Outside the standard domain, it starts with the domain.
std::string QualifiedName(const KernelRequest& request);
// Layouts have room for kMaxRank axes.
absl::Status CheckRanks(const KernelCall& call);
absl::Status NoKernelError(const KernelRequest& request);

NodeAttributes AttributesOf(const KernelRequest& request);
// kUnknown for an input that is left out.
DType InputDType(const KernelRequest& request, size_t input);
// Null for an operand that is left out.
const DeviceTensor* OptionalOperand(const std::vector<DeviceTensor>& operands, size_t position);
// Whether each operand from `first` on that is given has this dtype.
bool AllAre(const std::vector<DType>& dtypes, DType dtype, size_t first = 0);
const std::vector<int64_t>& ListParam(const KernelCall& call, const char* name);
int64_t ScalarParam(const KernelCall& call, const char* name);

template <typename T>
T* Elements(const DeviceTensor& tensor) {
  return static_cast<T*>(tensor.data);
}

template <typename T>
T* OptionalElements(const std::vector<DeviceTensor>& operands, size_t position) {
  const DeviceTensor* operand = OptionalOperand(operands, position);
  return operand != nullptr ? Elements<T>(*operand) : nullptr;
}

// For the words that an attribute may hold.
template <typename Value>
std::optional<Value> FindByName(std::string_view name,
                                std::initializer_list<std::pair<const char*, Value>> table) {
  for (const auto& entry : table) {
    if (name == entry.first) return entry.second;
  }
  return std::nullopt;
}

// Runs the functor that `describe` makes of each call.
template <typename Launcher, typename Describe>
LaunchFunction Launching(Launcher& launcher, Describe describe) {
  return [&launcher, describe](const KernelCall& call) {
    return launcher.Run(call.memo.Get([&] { return describe(call); }));
  };
}

template <typename T>
constexpr DType DTypeOf() {
  if (std::is_same_v<T, float>) return DType::kF32;
  if (std::is_same_v<T, double>) return DType::kF64;
  if (std::is_same_v<T, int8_t>) return DType::kI8;
  if (std::is_same_v<T, uint8_t>) return DType::kU8;
  if (std::is_same_v<T, int32_t>) return DType::kI32;
  if (std::is_same_v<T, int64_t>) return DType::kI64;
  if (std::is_same_v<T, uint64_t>) return DType::kU64;
  return DType::kUnknown;
}

template <typename... Types>
struct TypeList {
  // `make(T{})` for the member T that `dtype` names; empty if there is none.
  template <typename Make>
  static LaunchFunction Select(DType dtype, const Make& make) {
    LaunchFunction launch;
    ((dtype == DTypeOf<Types>() ? void(launch = make(Types{})) : void()), ...);
    return launch;
  }

  // Each launch is `run(T{}, call)`, for the T of input 0.
  template <typename Run>
  static LaunchFunction Running(const KernelRequest& request, const Run& run) {
    return Select(InputDType(request, 0), [&]<typename T>(T) -> LaunchFunction {
      return [run](const KernelCall& call) { return run(T{}, call); };
    });
  }

  // Each launch runs the functor `describe(T{}, call)`.
  template <typename Launcher, typename Describe>
  static LaunchFunction Describing(Launcher& launcher, const KernelRequest& request,
                                   const Describe& describe) {
    return Running(request, [&launcher, describe](auto type, const KernelCall& call) {
      return launcher.Run(call.memo.Get([&] { return describe(type, call); }));
    });
  }
};

// Other dtypes are widened to one of these (see widening.h).
using FloatTypes = TypeList<float, double>;
using WideTypes = TypeList<float, double, int32_t, int64_t, uint64_t>;
using NumberTypes = TypeList<float, double, int32_t, int64_t, uint64_t, int8_t, uint8_t>;

}  // namespace shapeproof
