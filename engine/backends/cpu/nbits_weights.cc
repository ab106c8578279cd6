#include "engine/backends/cpu/nbits_weights.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "base/status_macros.h"
#include "engine/backends/cpu/memory.h"
#include "engine/backends/fused_steps.h"
#include "engine/backends/portable/launch.h"
#include "engine/backends/portable/narrow.h"

namespace shapeproof {
namespace {

// The kernels add up groups of 16 terms or more in f32, which is good for 4,096 of them.
constexpr int64_t kMaxNBitsDepth = 65536;

const StoredTensor* NBitsConstant(const KernelRequest& request, size_t input) {
  return input < request.constants.size() ? request.constants[input] : nullptr;
}

// Has no dtype if it is left out.
absl::StatusOr<Tensor> LoadNBitsConstant(const KernelRequest& request, size_t input) {
  const StoredTensor* constant = NBitsConstant(request, input);
  return constant != nullptr ? constant->load() : Tensor();
}

// Each column's packed zero points start on a byte.
int64_t ZeroPointBytes(int64_t blocks, int64_t bits) { return CeilDiv(blocks * bits, 8); }

void PlaceNBitsParts(int64_t width, NBitsLayout& layout) {
  using enum NBitsLayout::ZeroPoints;
  const int64_t zero_point_bytes =
      layout.zero_points == kFloats ? 4 : (layout.zero_points == kBytes ? 1 : 0);
  layout.zero_points_at = width * (layout.half_scales ? 2 : 4);
  layout.codes_at = layout.zero_points_at + width * zero_point_bytes;
  layout.block_bytes = layout.codes_at + width * layout.block_size * layout.bits / 8;
}

void PackNBitsZeroPoints(const NBitsLayout& layout, const Tensor& zero_points, int64_t first,
                         int64_t columns, uint8_t* panel) {
  const int64_t blocks = layout.blocks, row_bytes = ZeroPointBytes(blocks, layout.bits);
  for (int64_t block = 0; block < blocks; ++block) {
    uint8_t* out = panel + block * layout.block_bytes + layout.zero_points_at;
    for (int64_t c = 0; c < columns; ++c) {
      if (zero_points.dtype == DType::kU8) {
        const uint8_t* row = zero_points.as<uint8_t>() + (first + c) * row_bytes;
        out[c] = static_cast<uint8_t>(LoadCode(layout.bits, row, block));
      } else {
        std::memcpy(out + c * sizeof(float), zero_points.as<float>() + (first + c) * blocks + block,
                    sizeof(float));
      }
    }
  }
}

}  // namespace

bool NBitsWeights::CanPack(const KernelRequest& request) {
  const NodeAttributes attributes = AttributesOf(request);
  const int64_t depth = attributes.Int("K"), columns = attributes.Int("N");
  const int64_t bits = attributes.Int("bits"), block_size = attributes.Int("block_size");
  if (depth < 1 || depth > kMaxNBitsDepth || columns < 1 || columns > INT32_MAX ||
      (bits != 4 && bits != 8) || block_size < 16 || block_size > 256 ||
      !std::has_single_bit(static_cast<uint64_t>(block_size))) {
    return false;
  }
  const auto absent = [&](size_t input) { return InputDType(request, input) == DType::kUnknown; };
  const auto holds = [&](size_t input, DType dtype, int64_t per_column) {
    const StoredTensor* constant = NBitsConstant(request, input);
    return constant != nullptr && constant->dtype == dtype &&
           ElementCount(constant->shape) == columns * per_column;
  };
  const int64_t blocks = CeilDiv(depth, block_size);
  return InputDType(request, fused::kNBitsData) == DType::kF32 &&
         holds(fused::kNBitsCodes, DType::kU8, blocks * block_size * bits / 8) &&
         holds(fused::kNBitsScales, DType::kF32, blocks) &&
         (absent(fused::kNBitsZeroPoints) || holds(fused::kNBitsZeroPoints, DType::kF32, blocks) ||
          holds(fused::kNBitsZeroPoints, DType::kU8, ZeroPointBytes(blocks, bits))) &&
         absent(fused::kNBitsGroups) &&
         (absent(fused::kNBitsBias) || holds(fused::kNBitsBias, DType::kF32, 1));
}

absl::StatusOr<NBitsWeights> NBitsWeights::Pack(const CpuContext& cpu,
                                                const KernelRequest& request) {
  SP_ASSIGN_OR_RETURN(const Tensor codes, LoadNBitsConstant(request, fused::kNBitsCodes));
  SP_ASSIGN_OR_RETURN(const Tensor scales, LoadNBitsConstant(request, fused::kNBitsScales));
  SP_ASSIGN_OR_RETURN(const Tensor zeros, LoadNBitsConstant(request, fused::kNBitsZeroPoints));
  SP_ASSIGN_OR_RETURN(const Tensor bias, LoadNBitsConstant(request, fused::kNBitsBias));
  const NodeAttributes attributes = AttributesOf(request);
  NBitsWeights weights = {attributes.Int("K"), attributes.Int("N"), {}};
  NBitsLayout& layout = weights.layout;
  layout.bits = static_cast<int>(attributes.Int("bits"));
  layout.block_size = attributes.Int("block_size");
  layout.blocks = CeilDiv(weights.depth, layout.block_size);
  layout.half_scales = cpu.nbits.fit_halves(scales.as<float>(), scales.size());
  if (zeros.dtype == DType::kU8) layout.zero_points = NBitsLayout::ZeroPoints::kBytes;
  if (zeros.dtype == DType::kF32) layout.zero_points = NBitsLayout::ZeroPoints::kFloats;
  const int64_t width = cpu.gemm.panel_width, panels = CeilDiv(weights.columns, width);
  PlaceNBitsParts(width, layout);

  SP_ASSIGN_OR_RETURN(weights.panels, AllocateAligned(panels * layout.panel_bytes()));
  const int64_t row_bytes = layout.padded_depth() * layout.bits / 8;
  cpu.pool.ForEach(panels, layout.panel_bytes(), [&](int64_t index) {
    const int64_t first = index * width, columns = std::min(width, weights.columns - first);
    uint8_t* panel = weights.Panel(index);
    if (columns < width) std::fill_n(panel, layout.panel_bytes(), 0);
    cpu.nbits.pack_scales(layout, scales.as<float>() + first * layout.blocks, columns, panel);
    cpu.nbits.pack_codes(layout, codes.as<uint8_t>() + first * row_bytes, columns, panel);
    if (zeros.dtype != DType::kUnknown) PackNBitsZeroPoints(layout, zeros, first, columns, panel);
  });

  if (bias.dtype == DType::kUnknown) return weights;
  SP_ASSIGN_OR_RETURN(weights.bias, AllocateFloats({panels, width}));
  std::fill_n(weights.bias.get(), panels * width, 0.0F);
  std::copy_n(bias.as<float>(), bias.size(), weights.bias.get());
  return weights;
}

}  // namespace shapeproof
