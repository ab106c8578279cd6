#include "engine/backends/gpu/cuda/errors.h"
#include "engine/backends/gpu/cuda/portable.h"
#include "engine/backends/gpu/cuda/thread.cuh"
#include "engine/backends/gpu/portable.h"

namespace shapeproof::cuda {
namespace {

struct StreamLauncher {
  template <typename K>
  absl::Status Launch(const K& kernel) const {
    void* arguments[] = {const_cast<K*>(&kernel)};
    return Checked(cudaLaunchKernel(reinterpret_cast<const void*>(Run<K>), kernel.blocks(),
                                    K::kThreads, arguments, 0, stream),
                   "launch a kernel");
  }

  cudaStream_t stream;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Kernel>> CreatePortable(const KernelRequest& request,
                                                       const gpu::FailureFlag* flag,
                                                       cudaStream_t stream) {
  return gpu::PortableKernel<StreamLauncher>::Create({stream}, request, flag);
}

}  // namespace shapeproof::cuda
