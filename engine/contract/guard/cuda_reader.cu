#include <cuda_runtime.h>
#include <shapeproof/guard_cuda.h>

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "engine/contract/guard/c_api.h"

namespace shapeproof {
namespace {

// The type that atomicMin takes.
using Position = unsigned long long;

constexpr int kThreadsPerBlock = 256;
constexpr int64_t kMaxBlocks = 1024;

__global__ void FindViolation(const __grid_constant__ ElementScan scan, Position* first) {
  const int64_t thread = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  const int64_t found = scan.FirstViolation(thread, int64_t{gridDim.x} * blockDim.x);
  if (found < scan.elements.count) atomicMin(first, static_cast<Position>(found));
}

absl::Status StatusOf(cudaError_t error) {
  if (error == cudaSuccess) return absl::OkStatus();
  return absl::InternalError(absl::StrCat("CUDA: ", cudaGetErrorString(error)));
}

class CudaReader : public DeviceReader {
 public:
  CudaReader(cudaStream_t stream, void* scratch)
      : stream_(stream), first_(static_cast<Position*>(scratch)) {}

  bool Reaches(const DLDevice& device) const override {
    int current = 0;
    return device.device_type == kDLCUDAManaged ||
           (device.device_type == kDLCUDA && cudaGetDevice(&current) == cudaSuccess &&
            current == device.device_id);
  }

  absl::StatusOr<int64_t> FirstViolation(const ElementScan& scan) override {
    if (first_ == nullptr || reinterpret_cast<uintptr_t>(first_) % sizeof(Position) != 0) {
      return absl::InvalidArgumentError("the scratch memory is null, or not aligned to 8 bytes");
    }
    const int64_t count = scan.elements.count;
    const dim3 blocks(std::min((count + kThreadsPerBlock - 1) / kThreadsPerBlock, kMaxBlocks));
    void* arguments[] = {const_cast<ElementScan*>(&scan), &first_};
    SP_RETURN_IF_ERROR(StatusOf(cudaMemsetAsync(first_, 0xff, sizeof(Position), stream_)));
    SP_RETURN_IF_ERROR(StatusOf(
        cudaLaunchKernel(FindViolation, blocks, dim3(kThreadsPerBlock), arguments, 0, stream_)));
    Position first = 0;
    SP_RETURN_IF_ERROR(Download(first_, &first, sizeof(first)));
    return static_cast<int64_t>(std::min<Position>(first, count));
  }

  absl::Status Download(const void* from, void* to, int bytes) override {
    SP_RETURN_IF_ERROR(StatusOf(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream_)));
    return StatusOf(cudaStreamSynchronize(stream_));
  }

 private:
  cudaStream_t stream_;
  Position* first_;
};

}  // namespace
}  // namespace shapeproof

shapeproof_status shapeproof_check_cuda(const shapeproof_contract* contract, const DLTensor* inputs,
                                        size_t count, CUstream_st* stream, void* scratch,
                                        shapeproof_report** report) {
  shapeproof::CudaReader reader(stream, scratch);
  return shapeproof::CheckInputs(contract, inputs, count, &reader, report);
}
