// Operators that send each input element to a place in the output.

#include <cstring>

#include "engine/backends/cpu/operators/cpu_kernel.h"
#include "engine/backends/portable/element.h"
#include "engine/backends/portable/indexing.h"
#include "engine/backends/portable/long_sums.h"
#include "engine/backends/portable/window.h"

namespace shapeproof {
namespace {

absl::Status MaxUnpool(const CpuCall& c) {
  const DeviceTensor &x = c.In(0), &y = c.Out(0);
  const int bytes = ElementBytes(x.dtype);
  std::memset(y.data, 0, ElementCount(y.shape) * bytes);
  const auto* indices = Elements<int64_t>(c.In(1));
  for (int64_t i = 0, size = ElementCount(x.shape); i < size; ++i) {
    CopyElement(bytes, x.data, i, y.data, indices[i]);
  }
  return absl::OkStatus();
}

template <typename T>
absl::Status FoldColumns(const CpuCall& c) {
  const Shape &in = c.In(0).shape, &out = c.Out(0).shape;
  const std::vector<int64_t>&kernel = c.Params("kernel"), &strides = c.Params("strides");
  const std::vector<int64_t>&dilations = c.Params("dilations"), &pads = c.Params("pads_begin");
  const std::vector<int64_t>& windows = c.Params("windows");
  const int64_t taps = ElementCount(kernel), size = DimProduct(out, 2, out.size());
  using Sum = SumType<T>;
  return c.ForEachWith<Sum>(
      size, out[0] * out[1], 16 * taps * in[2], [&](int64_t plane, Sum* image) {
        std::fill_n(image, size, 0);
        const T* terms = Elements<T>(c.In(0)) + plane * taps * in[2];
        for (int64_t i = 0; i < taps * in[2]; ++i) {
          int64_t tap = i / in[2], window = i % in[2], target = 0, stride = 1;
          for (int64_t d = std::ssize(kernel) - 1; d >= 0 && target >= 0; --d) {
            const int64_t at =
                window % windows[d] * strides[d] + tap % kernel[d] * dilations[d] - pads[d];
            target = at >= 0 && at < out[d + 2] ? target + at * stride : -1;
            stride *= out[d + 2];
            tap /= kernel[d];
            window /= windows[d];
          }
          if (target >= 0) image[target] = WrappingAdd<Sum>(image[target], terms[i]);
        }
        std::copy_n(image, size, Elements<T>(c.Out(0)) + plane * size);
      });
}

absl::Status Col2Im(const CpuCall& c) {
  SP_RETURN_IF_ERROR(CheckReach(c.call));
  const DType dtype = c.In(0).dtype;
  if (dtype == DType::kF32) return FoldColumns<float>(c);
  if (dtype == DType::kF64) return FoldColumns<double>(c);
  return dtype == DType::kI32 ? FoldColumns<int32_t>(c) : FoldColumns<uint64_t>(c);
}

// Each place that is updated takes the mean of its own value and its updates. Integers round down.
template <typename Sum>
absl::Status ScatterMeanAs(const CpuCall& c, const ScatterPlan& plan) {
  const DeviceTensor &data = c.In(0), &out = c.Out(0);
  const int64_t size = ElementCount(out.shape);
  const auto element = [&](const void* tensor, int64_t i) -> Sum {
    if constexpr (std::is_floating_point_v<Sum>) return LoadAs<double>(data.dtype, tensor, i);
    if (data.dtype == DType::kU64) return static_cast<const uint64_t*>(tensor)[i];
    return LoadAs<int64_t>(data.dtype, tensor, i);
  };
  SP_ASSIGN_OR_RETURN(auto* totals, (c.Take<std::pair<Sum, int64_t>>({size})));
  for (int64_t i = 0; i < size; ++i) totals[i] = {element(data.data, i), 1};
  for (int64_t line = 0; line < plan.lines.count; ++line) {
    const auto at = plan.lines.Locate(line);
    for (int64_t step = 0; step < plan.steps; ++step) {
      auto& [sum, count] = totals[at[0] + plan.indices.Offset(at[1] + step * plan.tuple_stride)];
      sum += element(plan.updates, at[2] + step * plan.update_stride);
      ++count;
    }
  }
  for (int64_t i = 0; i < size; ++i) {
    const auto [sum, count] = totals[i];
    if constexpr (std::is_floating_point_v<Sum>) {
      StoreAs(out.dtype, out.data, i, static_cast<double>(sum / count));
    } else {
      StoreAs(out.dtype, out.data, i,
              static_cast<int64_t>(sum / count - (sum % count < 0 ? 1 : 0)));
    }
  }
  return absl::OkStatus();
}

template <ScatterPlanner Plan>
absl::Status ScatterMean(const CpuCall& c) {
  __extension__ using Exact = __int128;
  return IsFloat(c.In(0).dtype) ? ScatterMeanAs<long double>(c, Plan(c.call))
                                : ScatterMeanAs<Exact>(c, Plan(c.call));
}

absl::Status TakesMean(const KernelRequest& request) {
  const bool mean = AttributesOf(request).Text("reduction") == "mean";
  return mean ? TakesReals(request) : NoKernelError(request);
}

}  // namespace

CpuKernels ScatterKernels() {
  return {{"MaxUnpool", MaxUnpool},
          {"Col2Im", Col2Im, TakesWideNumbers},
          {"ScatterElements", ScatterMean<PlanScatterElements>, TakesMean},
          {"ScatterND", ScatterMean<PlanScatterNd>, TakesMean}};
}

}  // namespace shapeproof
