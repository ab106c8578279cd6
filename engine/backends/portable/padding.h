#pragma once

// Pad, CenterCropPad, and Tile as a Pad that wraps.

#include <array>
#include <cstdint>

#include "engine/backends/portable/element.h"
#include "engine/backends/portable/launch.h"

namespace shapeproof {

enum class PadMode : uint8_t { kConstant, kEdge, kReflect, kWrap };

struct PaddedAxis {
  int64_t size;    // In the output.
  int64_t before;  // How many places come before the kept elements.
  int64_t kept;    // How many elements are left once pads below 0 have cropped the axis.
  int64_t stride;  // In the input.

  // Which kept element a place holds, or -1 for the constant.
  SP_HOST_DEVICE int64_t Source(PadMode mode, int64_t place) const {
    const int64_t at = place - before;
    if (at >= 0 && at < kept) return at;
    if (mode == PadMode::kConstant) return -1;
    if (mode == PadMode::kEdge) return at < 0 ? 0 : kept - 1;
    if (mode == PadMode::kReflect) return at < 0 ? -at : 2 * (kept - 1) - at;
    return FlooredRemainder(at, kept);
  }
};

struct PadFunctor {
  std::array<PaddedAxis, kMaxRank> axes;
  int rank;  // At least 1. Neighbours that are left as they are count as one axis.
  PadMode mode;
  const void* in;        // The first kept element.
  const void* constant;  // If null, it is `otherwise`.
  std::array<uint64_t, 2> otherwise;
  void* out;
  int64_t size;
  int bytes;

  int64_t count() const { return size; }

  // The input's offset for a position in the first `outer` axes, or -1 for the constant.
  SP_HOST_DEVICE int64_t Source(int64_t position, int outer) const {
    int64_t offset = 0;
    for (int axis = outer - 1; axis >= 0; --axis) {
      const int64_t source = axes[axis].Source(mode, position % axes[axis].size);
      if (source < 0) return -1;
      offset += source * axes[axis].stride;
      position /= axes[axis].size;
    }
    return offset;
  }

  SP_HOST_DEVICE void Write(int64_t i, int64_t source) const {
    if (source >= 0) return CopyElement(bytes, in, source, out, i);
    CopyElement(bytes, constant != nullptr ? constant : otherwise.data(), 0, out, i);
  }

  SP_HOST_DEVICE void operator()(int64_t i) const { Write(i, Source(i, rank)); }
};

PadFunctor PlanCenterCropPad(const KernelCall& call);
PadFunctor PlanPad(const KernelCall& call, const NodeAttributes& attributes);
PadFunctor PlanTile(const KernelCall& call);

}  // namespace shapeproof
