#include "engine/backends/cpu/fused_kernels.h"

namespace shapeproof {

KernelOr CreateFusedRotary(const CpuContext& cpu, const KernelRequest& /*request*/) {
  return KernelOf([&cpu](const KernelCall& call) {
    const Shape& shape = call.outputs[0].shape;
    const Layout<3>& rows = call.memo.Get([&] {
      return Layout<3>::Of(
          {shape.data(), shape.size() - 1},
          {DimsOf(ListParam(call, "data_strides")), DimsOf(ListParam(call, "cos_strides")),
           DimsOf(ListParam(call, "sin_strides"))});
    });
    const std::vector<int64_t>& offsets = ListParam(call, "offsets");
    const auto input = [&](size_t i) { return Elements<float>(call.inputs[i]) + offsets[i]; };
    const int64_t size = shape.back(), half = size / 2;
    ForEachRun(cpu, rows, size, [&](int64_t first, auto at, int64_t length) {
      for (int64_t row = first; row < first + length; ++row) {
        cpu.attention.rotate_halves(input(0) + at[0],
                                    {input(1) + at[1], input(2) + at[2], half, half},
                                    Elements<float>(call.outputs[0]) + row * size);
        for (size_t n = 0; n < at.size(); ++n) at[n] += rows.inner_strides()[n];
      }
    });
    return absl::OkStatus();
  });
}

}  // namespace shapeproof
