#include "engine/backends/cpu/cpu_device.h"
#include "engine/backends/gpu/cuda/cuda_device.h"
#include "tests/backends/gpu/test_gpu.h"

namespace shapeproof {

absl::StatusOr<std::unique_ptr<Device>> OpenTestGpu() {
  return OpenCudaDevice(OpenCpuDevice(1).value());
}

}  // namespace shapeproof
