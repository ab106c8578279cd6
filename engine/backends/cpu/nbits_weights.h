#pragma once

#include <cstdint>
#include <memory>

#include "absl/status/statusor.h"
#include "engine/backends/cpu/cpu_context.h"
#include "engine/backends/device.h"

namespace shapeproof {

// The constants of a MatMulNBits, in the panels that simd_nbits.h describes.
struct NBitsWeights {
  // Whether they are constants of f32 and of 4 or 8 bits, and of the sizes that the attributes
  // give. The node's rule has not been checked yet.
  static bool CanPack(const KernelRequest& request);
  static absl::StatusOr<NBitsWeights> Pack(const CpuContext& cpu, const KernelRequest& request);

  uint8_t* Panel(int64_t index) const {
    return static_cast<uint8_t*>(panels.get()) + index * layout.panel_bytes();
  }

  int64_t depth, columns;
  NBitsLayout layout;
  std::shared_ptr<void> panels = nullptr;
  std::shared_ptr<float> bias = nullptr;  // Padded to whole panels. Null if it is left out.
};

}  // namespace shapeproof
