#pragma once

// What the CPU-only kernels are built from. Each is one function that runs on the host.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "base/status_macros.h"
#include "engine/backends/portable/launch.h"
#include "engine/backends/portable/layout.h"
#include "engine/backends/portable/rounding.h"

namespace shapeproof {

struct CpuContext;

// A tensor of any real dtype as doubles, so that a kernel that is seldom hot is compiled once.
class Reals {
 public:
  explicit Reals(const DeviceTensor& tensor) : dtype_(tensor.dtype), data_(tensor.data) {}

  // False for an operand that is left out.
  explicit operator bool() const { return dtype_ != DType::kUnknown; }

  double operator[](int64_t i) const {
    return dtype_ == DType::kF32 ? static_cast<const float*>(data_)[i] : Load(i);
  }
  double Or(int64_t i, double otherwise) const { return *this ? (*this)[i] : otherwise; }
  // Does nothing for an operand that is left out.
  void Set(int64_t i, double value) const {
    if (dtype_ != DType::kF32) return Store(i, value);
    static_cast<float*>(data_)[i] = static_cast<float>(value);
  }

 private:
  double Load(int64_t i) const;
  void Store(int64_t i, double value) const;

  DType dtype_;
  void* data_;
};

int64_t IntegerOf(const DeviceTensor& tensor, int64_t i);
// One that is left out.
const DeviceTensor& NoOperand();
inline bool IsGiven(const DeviceTensor& tensor) { return tensor.dtype != DType::kUnknown; }

// One launch of a CPU-only kernel.
struct CpuCall : NodeAttributes {
  const CpuContext& cpu;
  const KernelCall& call;
  int opset;
  const void* packed;  // What the kernel's `pack` or `prepare` made, or null.
  uint64_t earlier_launches;

  // An operand that is left out has no dtype and no data.
  const DeviceTensor& In(size_t position) const;
  const DeviceTensor& Out(size_t position) const;
  int64_t Param(const char* name) const { return ScalarParam(call, name); }
  const std::vector<int64_t>& Params(const char* name) const { return ListParam(call, name); }

  // Scratch memory for a tensor of this shape.
  template <typename T>
  absl::StatusOr<T*> Take(std::initializer_list<int64_t> shape) const {
    SP_ASSIGN_OR_RETURN(void* memory, TakeBytes(shape, sizeof(T)));
    return static_cast<T*>(memory);
  }

  // Runs `count` items on every thread. An item reads about `cost` elements.
  void ForEach(int64_t count, int64_t cost, absl::FunctionRef<void(int64_t item)> run) const;
  void ForRanges(int64_t count, int64_t cost,
                 absl::FunctionRef<void(int64_t begin, int64_t end)> run) const;
  // As ForEach, and each item may use `room` elements of scratch memory while it runs.
  template <typename T>
  absl::Status ForEachWith(int64_t room, int64_t count, int64_t cost,
                           absl::FunctionRef<void(int64_t item, T* memory)> run) const {
    return ForEachWithBytes(room, sizeof(T), count, cost, [&](int64_t item, void* memory) {
      run(item, static_cast<T*>(memory));
    });
  }

 private:
  absl::StatusOr<void*> TakeBytes(absl::Span<const int64_t> shape, int64_t element_bytes) const;
  absl::Status ForEachWithBytes(int64_t room, int64_t element_bytes, int64_t count, int64_t cost,
                                absl::FunctionRef<void(int64_t, void*)> run) const;
};

// Each says why it refuses a request. What is refused may still run at wider dtypes.
absl::Status TakesReals(const KernelRequest& request);
absl::Status TakesF32(const KernelRequest& request);          // As every float input.
absl::Status TakesF32OrF64(const KernelRequest& request);     // As input 0.
absl::Status TakesWideNumbers(const KernelRequest& request);  // Of WideTypes, as input 0.
// kUnimplemented, with the operator's name.
absl::Status Unsupported(const KernelRequest& request, std::string_view what);

struct CpuKernel {
  const char* op;  // Its full name.
  absl::Status (*run)(const CpuCall&);
  absl::Status (*accepts)(const KernelRequest&) = TakesReals;
  absl::StatusOr<int64_t> (*measure)(const CpuCall&) = nullptr;
  // Offered input `packed_input` if that is a constant matrix, which is then no longer read.
  absl::StatusOr<std::shared_ptr<void>> (*pack)(const Tensor& matrix) = nullptr;
  int packed_input = -1;
  // Works out what follows from the attributes alone. They are not checked yet, and the node may
  // never be reached, so kInvalidArgument is held back until a launch.
  absl::StatusOr<std::shared_ptr<void>> (*prepare)(const KernelRequest&) = nullptr;
  // That of Kernel, for one of fused::kAttentionOperators.
  bool (*only_appends)(const CpuCall&) = nullptr;
};

KernelOr CreateCpuKernel(const CpuContext& cpu, const KernelRequest& request,
                         const CpuKernel& kernel);

using CpuKernels = std::vector<CpuKernel>;

// Each file in this folder has one list, which cpu_device.cc adds to its table.
CpuKernels AttentionKernels();
CpuKernels BoxKernels();
CpuKernels EinsumKernels();
CpuKernels LinearKernels();
CpuKernels MicrosoftAttentionKernels();
CpuKernels MlFeatureKernels();
CpuKernels MlLinearKernels();
CpuKernels MlTreeKernels();
CpuKernels OffsetKernels();
CpuKernels PackedWeightKernels();
CpuKernels PackingKernels();
CpuKernels QuantizeKernels();
CpuKernels QuantizedActivationKernels();
CpuKernels RandomKernels();
CpuKernels RecurrentKernels();
CpuKernels ResizeKernels();
CpuKernels SamplingKernels();
CpuKernels ScatterKernels();
CpuKernels SelectionKernels();
CpuKernels SignalKernels();
CpuKernels StatisticsKernels();
CpuKernels TokenKernels();

}  // namespace shapeproof
