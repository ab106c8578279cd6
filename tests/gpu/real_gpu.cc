#include "engine/cpu/cpu_device.h"
#include "engine/cuda/cuda_device.h"
#include "tests/gpu/test_gpu.h"

namespace shapeproof {

absl::StatusOr<std::unique_ptr<Device>> OpenTestGpu() {
  return OpenCudaDevice(OpenCpuDevice(1).value());
}

}  // namespace shapeproof
