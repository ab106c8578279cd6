#include "engine/backends/cpu/cpu_device.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/status_macros.h"
#include "engine/backends/cpu/cpu_context.h"
#include "engine/backends/cpu/fast_paths.h"
#include "engine/backends/cpu/fused_kernels.h"
#include "engine/backends/cpu/memory.h"
#include "engine/backends/cpu/plain_kernels.h"
#include "engine/backends/portable/portable_kernels.h"
#include "engine/backends/portable/range_check.h"
#include "engine/backends/portable/widening.h"

namespace shapeproof {
namespace {

class CpuDevice final : public Device {
 public:
  explicit CpuDevice(ThreadPool pool) : cpu_{std::move(pool)} {}

  bool SharesHostMemory() const override { return true; }
  bool IsThreadSafe() const override { return true; }
  bool RunsFusedSteps() const override { return true; }

  absl::StatusOr<std::shared_ptr<void>> Allocate(size_t bytes) override {
    return AllocateAligned(bytes);
  }

  absl::Status Upload(const void* host, void* device, size_t bytes) override {
    if (bytes > 0) std::memcpy(device, host, bytes);
    return absl::OkStatus();
  }

  absl::Status Download(const void* device, void* host, size_t bytes) override {
    if (bytes > 0) std::memcpy(host, device, bytes);
    return absl::OkStatus();
  }

  absl::Status CopyRows(const RowCopy& copy) override {
    for (size_t i = 0; i < copy.rows && copy.row_bytes > 0; ++i) {
      std::memcpy(copy.target + i * copy.target_pitch, copy.source + i * copy.source_pitch,
                  copy.row_bytes);
    }
    return absl::OkStatus();
  }

  absl::StatusOr<std::unique_ptr<Kernel>> CreateKernel(const KernelRequest& request) override {
    return CreateOrWiden([this](const KernelRequest& exact) { return CreateExact(exact); },
                         request);
  }

  absl::StatusOr<std::unique_ptr<Kernel>> CreateExact(const KernelRequest& request) {
    for (const auto create : {CreateFusedKernel, CreateConstantMatMul, CreateConvolution}) {
      SP_ASSIGN_OR_RETURN(std::unique_ptr<Kernel> kernel, create(cpu_, request));
      if (kernel != nullptr) return kernel;
    }
    absl::StatusOr<std::unique_ptr<Kernel>> portable = CreatePortableKernel(*this, request);
    if (absl::IsUnimplemented(portable.status())) return CreateCpuKernel(cpu_, request);
    return portable;
  }

  absl::StatusOr<std::optional<int64_t>> FindViolation(const DeviceTensor& tensor,
                                                       const ElementRanges& ranges) override {
    SP_RETURN_IF_ERROR(CheckRangeDType(tensor.dtype));
    const RangeCheck check = {tensor.dtype,           tensor.data,
                              ranges.low.data(),      ranges.high.data(),
                              std::ssize(ranges.low), ranges.forbidden};
    const int64_t count = ranges.low.empty() ? 0 : ElementCount(tensor.shape);
    // The usual check, on indices, mostly passes: this loop has no branch.
    if (tensor.dtype == DType::kI64 && ranges.low.size() == 1 && !ranges.forbidden) {
      const auto* elements = static_cast<const int64_t*>(tensor.data);
      int64_t least = INT64_MAX;
      int64_t most = INT64_MIN;
      for (int64_t i = 0; i < count; ++i) {
        least = std::min(least, elements[i]);
        most = std::max(most, elements[i]);
      }
      if (least >= ranges.low[0] && most <= ranges.high[0]) return std::nullopt;
    }
    for (int64_t i = 0; i < count; ++i) {
      if (check.Violates(i)) return i;
    }
    return std::nullopt;
  }

  // The launcher for the portable kernels.
  template <typename Functor>
  absl::Status Run(const Functor& functor) const {
    if (functor.count() == 0) return absl::OkStatus();
    if constexpr (requires { RunFast(cpu_, functor); }) {
      if (RunFast(cpu_, functor)) return absl::OkStatus();
    }
    RunPortable(functor);
    return absl::OkStatus();
  }

 private:
  template <typename Functor>
  void RunPortable(const Functor& functor) const {
    // An item of a portable functor takes several times as long as a streamed element.
    int64_t cost = 4;
    if constexpr (requires { functor.cost(); }) cost = WrappingMul(cost, functor.cost());
    if constexpr (requires { &Functor::At; }) {
      ForEachRun(cpu_, functor.layout, cost, [&](int64_t first, auto at, int64_t length) {
        const auto steps = functor.layout.inner_strides();
        for (int64_t i = first; i < first + length; ++i) {
          functor.At(i, at);
          for (size_t n = 0; n < at.size(); ++n) at[n] += steps[n];
        }
      });
    } else {
      cpu_.pool.ForRanges(functor.count(), cost, [&](int64_t begin, int64_t end) {
        for (int64_t i = begin; i < end; ++i) functor(i);
      });
    }
  }

  CpuContext cpu_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Device>> OpenCpuDevice(int threads) {
  SP_ASSIGN_OR_RETURN(ThreadPool pool, ThreadPool::Create(threads));
  return std::make_unique<CpuDevice>(std::move(pool));
}

}  // namespace shapeproof
