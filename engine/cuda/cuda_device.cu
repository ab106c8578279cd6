#include <cuda_runtime.h>

#include <algorithm>
#include <limits>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "engine/cuda/cuda_device.h"
#include "engine/cuda/kernels.cuh"
#include "engine/device/portable_kernels.h"
#include "engine/device/range_check.h"
#include "engine/device/widening.h"

namespace shapeproof {
namespace {

constexpr int kOldestComputeCapability = 75;
// Enough to fill a multiprocessor several times over; grid-stride loops cover the rest.
constexpr int kBlocksPerMultiprocessor = 32;

absl::Status Checked(cudaError_t error, const char* action) {
  if (error == cudaSuccess) return absl::OkStatus();
  // The runtime would otherwise report this error again after the next launch.
  static_cast<void>(cudaGetLastError());
  return absl::Status(error == cudaErrorMemoryAllocation ? absl::StatusCode::kResourceExhausted
                                                         : absl::StatusCode::kInternal,
                      absl::StrCat("CUDA failed to ", action, ": ", cudaGetErrorString(error)));
}

// Every call goes to one stream on device 0, which is each host thread's default device.
class CudaDevice final : public Device {
 public:
  CudaDevice(cudaStream_t stream, int multiprocessors)
      : stream_(stream), max_blocks_(multiprocessors * kBlocksPerMultiprocessor) {}
  CudaDevice(const CudaDevice&) = delete;
  CudaDevice& operator=(const CudaDevice&) = delete;
  // Releases have nobody to report to.
  ~CudaDevice() override { Checked(cudaStreamDestroy(stream_), "destroy a stream").IgnoreError(); }

  bool SharesHostMemory() const override { return false; }

  absl::StatusOr<std::shared_ptr<void>> Allocate(size_t bytes) override {
    void* memory = nullptr;
    SP_RETURN_IF_ERROR(Checked(cudaMalloc(&memory, std::max<size_t>(bytes, 1)), "allocate memory"));
    // cudaFree waits for the kernels that may still use the memory.
    return std::shared_ptr<void>(
        memory, [](void* owned) { Checked(cudaFree(owned), "free memory").IgnoreError(); });
  }

  absl::Status Upload(const void* host, void* device, size_t bytes) override {
    return Copy(host, device, bytes, cudaMemcpyHostToDevice);
  }

  absl::Status Download(const void* device, void* host, size_t bytes) override {
    return Copy(device, host, bytes, cudaMemcpyDeviceToHost);
  }

  absl::StatusOr<std::unique_ptr<Kernel>> CreateKernel(const KernelRequest& request) override {
    return CreateOrWiden(
        [this](const KernelRequest& exact) { return CreatePortableKernel(*this, exact); }, request);
  }

  absl::StatusOr<std::optional<int64_t>> FindViolation(const DeviceTensor& tensor,
                                                       const ElementRanges& ranges) override {
    SP_RETURN_IF_ERROR(CheckRangeDType(tensor.dtype));
    const int64_t count = ElementCount(tensor.shape);
    const int64_t period = std::ssize(ranges.low);
    if (count == 0 || period == 0) return std::nullopt;

    // The answer, the low ends and the high ends go up in one copy.
    std::vector<int64_t> words = {count};
    words.insert(words.end(), ranges.low.begin(), ranges.low.end());
    words.insert(words.end(), ranges.high.begin(), ranges.high.end());
    const size_t bytes = words.size() * sizeof(int64_t);
    if (bytes > scratch_bytes_) {
      SP_ASSIGN_OR_RETURN(scratch_, Allocate(bytes));
      scratch_bytes_ = bytes;
    }
    SP_RETURN_IF_ERROR(Upload(words.data(), scratch_.get(), bytes));
    const int64_t* low = static_cast<const int64_t*>(scratch_.get()) + 1;
    const RangeCheck check = {tensor.dtype, tensor.data, low,
                              low + period, period,      ranges.forbidden};
    SP_RETURN_IF_ERROR(Launch(FindFirstViolation, CeilDiv(count, kBlockThreads), check, count,
                              static_cast<unsigned long long*>(scratch_.get())));
    int64_t first = count;
    SP_RETURN_IF_ERROR(Download(scratch_.get(), &first, sizeof(first)));
    return first < count ? std::optional<int64_t>(first) : std::nullopt;
  }

  // The launcher for the portable kernels.
  template <typename Body>
  absl::Status Run(const Body& body) {
    static_assert(sizeof(Body) < 4000, "a kernel's parameters must fit in 4 KiB");
    return Launch(RunItems<Body>, CeilDiv(body.count(), kBlockThreads), body, body.count());
  }

  absl::Status Run(const MatMulBody<float>& body) {
    return Launch(MultiplyTiles, TileCount(body.shape), body);
  }

 private:
  template <typename Function, typename... Arguments>
  absl::Status Launch(Function kernel, int64_t blocks, const Arguments&... arguments) {
    if (blocks == 0) return absl::OkStatus();
    const auto grid = static_cast<unsigned>(std::min(blocks, max_blocks_));
    kernel<<<grid, kBlockThreads, 0, stream_>>>(arguments...);
    return Checked(cudaGetLastError(), "launch a kernel");
  }

  absl::Status Copy(const void* source, void* target, size_t bytes, cudaMemcpyKind kind) {
    if (bytes == 0) return absl::OkStatus();
    SP_RETURN_IF_ERROR(
        Checked(cudaMemcpyAsync(target, source, bytes, kind, stream_), "copy memory"));
    return Checked(cudaStreamSynchronize(stream_), "finish its work");
  }

  cudaStream_t stream_;
  int64_t max_blocks_;
  std::shared_ptr<void> scratch_;
  size_t scratch_bytes_ = 0;
};

absl::Status Unavailable(const std::string& reason) {
  return absl::UnavailableError("CUDA is unavailable: " + reason);
}

}  // namespace

absl::StatusOr<std::unique_ptr<Device>> OpenCudaDevice() {
  int driver = 0;
  if (cudaDriverGetVersion(&driver) != cudaSuccess || driver == 0) {
    return Unavailable("no NVIDIA driver is installed");
  }
  int gpus = 0;
  const cudaError_t error = cudaGetDeviceCount(&gpus);
  if (error != cudaSuccess) return Unavailable(cudaGetErrorString(error));
  if (gpus == 0) return Unavailable("no GPU was found");

  cudaDeviceProp gpu;
  SP_RETURN_IF_ERROR(Checked(cudaGetDeviceProperties(&gpu, 0), "describe the GPU"));
  if (gpu.major * 10 + gpu.minor < kOldestComputeCapability) {
    return Unavailable(absl::StrCat(gpu.name, " is older than compute capability 7.5"));
  }
  cudaStream_t stream = nullptr;
  SP_RETURN_IF_ERROR(Checked(cudaStreamCreate(&stream), "create a stream"));
  return std::make_unique<CudaDevice>(stream, gpu.multiProcessorCount);
}

}  // namespace shapeproof
