#include "engine/backends/gpu/kernels/attention.h"

#include <algorithm>

#include "engine/backends/fused_steps.h"
#include "engine/backends/gpu/launching.h"
#include "engine/backends/portable/element.h"
#include "engine/backends/portable/strided_operand.h"

namespace shapeproof::gpu {
namespace {

// The output has the position after the inputs.
absl::StatusOr<Attention::Matrices> MatricesOf(const KernelCall& call, size_t position) {
  auto [offset, dims, strides] = StridedOperand::Of(call, position);
  const size_t rank = dims.size();
  if (position == fused::kKeys) {
    std::swap(dims[rank - 2], dims[rank - 1]);
    std::swap(strides[rank - 2], strides[rank - 1]);
  }
  const Floats floats =
      FloatsOf(position < call.inputs.size() ? call.inputs[position] : call.outputs[0], offset);
  const int64_t width = kVectorBytes / ElementBytes(floats.dtype);
  bool in_vectors =
      IsAligned(floats.data, kVectorBytes) && strides[rank - 1] == 1 && dims[rank - 1] % width == 0;
  for (size_t axis = 0; axis + 1 < rank; ++axis) {
    in_vectors &= dims[axis] == 1 || strides[axis] % width == 0;
  }
  SP_ASSIGN_OR_RETURN(const Walk batches, WalkOf({dims.data(), rank - 2}, strides));
  const auto stride = [&](size_t axis) {
    return dims[axis] > 1 ? static_cast<int>(strides[axis]) : 0;
  };
  return Attention::Matrices{floats, batches, stride(rank - 2), stride(rank - 1), in_vectors};
}

template <typename T>
absl::Status LaunchTiles(Gpu& gpu, const Attention& attention) {
  return std::max(attention.depth, attention.width) <= 64
             ? gpu.Launch(AttendByTiles<T, 64>{attention})
             : gpu.Launch(AttendByTiles<T, 128>{attention});
}

absl::Status Attend(Gpu& gpu, const KernelCall& call, Attention attention) {
  SP_RETURN_IF_ERROR(CheckFits(call));
  const Shape keys = StridedOperand::Of(call, fused::kKeys).dims;
  const Shape out = StridedOperand::Of(call, call.inputs.size()).dims;
  if (std::max(keys.back(), keys.end()[-2]) > kMaxCount) return Declined();
  attention.batch = static_cast<int>(DimProduct(out, 0, out.size() - 2));
  attention.rows = static_cast<int>(out.end()[-2]);
  attention.width = static_cast<int>(out.back());
  attention.depth = static_cast<int>(keys.end()[-2]);
  attention.length = static_cast<int>(keys.back());
  SP_ASSIGN_OR_RETURN(attention.queries, MatricesOf(call, fused::kQueries));
  SP_ASSIGN_OR_RETURN(attention.keys, MatricesOf(call, fused::kKeys));
  SP_ASSIGN_OR_RETURN(attention.values, MatricesOf(call, fused::kValues));
  SP_ASSIGN_OR_RETURN(attention.out, MatricesOf(call, call.inputs.size()));
  for (int i = 0; i < attention.mask_count; ++i) {
    SP_ASSIGN_OR_RETURN(attention.masks[i].at, MatricesOf(call, fused::kFirstMask + i));
  }
  const DType dtype = call.outputs[0].dtype;
  // Tiles read every float at one dtype, and beside halves a constant may be f32.
  const bool mixed = std::ranges::any_of(call.inputs, [&](const DeviceTensor& input) {
    return input.dtype != dtype && input.dtype != DType::kBool;
  });
  if (mixed || !gpu.HasTensorCores() || std::max(attention.depth, attention.width) > 128 ||
      attention.length > kMaxKeysForTiles) {
    return gpu.Launch(AttendByWarps{attention});
  }
  return (dtype == DType::kF32   ? LaunchTiles<float>
          : dtype == DType::kF16 ? LaunchTiles<F16>
                                 : LaunchTiles<BF16>)(gpu, attention);
}

FastKernelOr MakeAttention(const Context& context, const KernelRequest& request) {
  const int masks = static_cast<int>(request.input_dtypes.size()) - fused::kFirstMask;
  if (masks > Attention::kMaxMasks) return FastKernel();
  const NodeAttributes attributes = AttributesOf(request);
  Attention attention;
  attention.scale = attributes.Float("scale");
  attention.zeroes_nan =
      attributes.Int("zeroed_rows") == static_cast<int64_t>(fused::ZeroedRows::kNan);
  attention.mask_count = masks;
  const auto& constants = attributes.List<float>("constants");
  const auto& keeps = attributes.List("keeps");
  for (size_t i = 0; i < keeps.size(); ++i) {
    Attention::Mask& mask = attention.masks[i / 2];
    mask.is_bool = request.input_dtypes[fused::kFirstMask + i / 2] == DType::kBool;
    mask.constants[i % 2] = constants[i];
    mask.keeps[i % 2] = keeps[i] != 0;
  }
  return Calling(context, Attend, attention);
}

}  // namespace

void AddAttentionKernels(FastKernels& table) { table.Add({fused::kAttention}, MakeAttention); }

}  // namespace shapeproof::gpu
