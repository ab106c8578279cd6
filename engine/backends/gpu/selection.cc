// The operators that are built on a sort, a scan or a selection.

#include "engine/backends/gpu/kernels/selection.h"

#include "engine/backends/gpu/sorting.h"
#include "engine/backends/portable/reduce.h"

namespace shapeproof::gpu {
namespace {

// One thread does a shorter line sooner than three launches can.
constexpr int64_t kMinScanLength = 64;

absl::StatusOr<LineItems> LinesAlong(const Shape& shape, int64_t axis, bool reversed = false) {
  const int64_t length = shape[axis], inner = DimProduct(shape, axis + 1, shape.size());
  SP_ASSIGN_OR_RETURN(const Walk offsets, WalkOf({DimProduct(shape, 0, axis), inner, length},
                                                 {length * inner, 1, reversed ? -inner : inner}));
  return LineItems{{static_cast<int>(ElementCount(shape))}, Divisor::Of(length), offsets};
}

// For each line in turn, the places of its elements in sorted order. Ties keep their order.
absl::StatusOr<const int*> SortLines(Gpu& gpu, const KernelCall& call, const DeviceTensor& tensor,
                                     const LineItems& lines, bool descends, bool nan_is_least) {
  SP_ASSIGN_OR_RETURN(const Pairs pairs, TakePairs(*call.scratch, lines.count));
  SP_RETURN_IF_ERROR(gpu.Launch(MakeSortKeys{lines, FloatsOf(tensor), IsFloat(tensor.dtype),
                                             descends, nan_is_least, pairs.keys, pairs.values}));
  SP_ASSIGN_OR_RETURN(const Pairs sorted,
                      Sorted(gpu, pairs, lines.count,
                             32 + BitsFor(lines.count / lines.length.value), *call.scratch));
  return sorted.values;
}

absl::Status TopK(Gpu& gpu, const KernelCall& call, bool largest) {
  SP_RETURN_IF_ERROR(CheckFits(call));
  const DeviceTensor &in = call.inputs[0], &values = call.outputs[0];
  if (values.dtype != in.dtype) return Declined();
  SP_ASSIGN_OR_RETURN(const LineItems all, LinesAlong(in.shape, ScalarParam(call, "axis")));
  SP_ASSIGN_OR_RETURN(const LineItems top, LinesAlong(values.shape, ScalarParam(call, "axis")));
  SP_ASSIGN_OR_RETURN(const int* places, SortLines(gpu, call, in, all, largest, false));
  return gpu.Launch(TakeSorted{top, all.offsets, all.length.value, places, in.data, values.data,
                               OptionalElements<int64_t>(call.outputs, 1), ElementBytes(in.dtype)});
}

template <typename Wide>
absl::Status CumSum(Gpu& gpu, const KernelCall& call, bool exclusive, bool reverse) {
  SP_RETURN_IF_ERROR(CheckFits(call));
  const DeviceTensor& in = call.inputs[0];
  const int64_t axis = ListParam(call, "axes").at(0);
  if (in.shape[axis] < kMinScanLength) return Declined();
  SP_ASSIGN_OR_RETURN(const LineItems lines, LinesAlong(in.shape, axis, reverse));
  const int64_t start = reverse ? (in.shape[axis] - 1) * DenseStrides(in.shape)[axis] : 0;
  SP_ASSIGN_OR_RETURN(Wide * sums, call.scratch->Take<Wide>(lines.count));
  const auto move = [&](const DeviceTensor& tensor, bool back) {
    return gpu.Launch(
        MoveLines<Wide>{lines, in.dtype, FloatsOf(tensor, start).data, sums, back, exclusive});
  };
  SP_RETURN_IF_ERROR(move(in, false));
  SP_RETURN_IF_ERROR(
      gpu.SumAlongLines(DTypeOf<Wide>(), sums, lines.count, lines.length.value, *call.scratch));
  return move(call.outputs[0], true);
}

// An operator whose output is the coordinates of some elements of one input.
struct Selector {
  // Sets a flag for each element. It may also give the last coordinate of each.
  using Flagger = std::function<absl::Status(const KernelCall&, uint8_t* flags, int* last_axis)>;

  struct Found {
    int *count, *positions, *last_axis;
  };

  absl::StatusOr<Found> Find(const KernelCall& call) const {
    const DeviceTensor& in = call.inputs[input];
    if (ElementCount(in.shape) > kMaxCount || CountOf(in) == 0 || in.shape.empty() ||
        in.shape.size() > Walk::kMaxRank) {
      return Declined();
    }
    Found found = {};
    SP_ASSIGN_OR_RETURN(found.count, call.scratch->Take<int>(1));
    SP_ASSIGN_OR_RETURN(found.positions, call.scratch->Take<int>(CountOf(in)));
    if (is_sorted) {
      SP_ASSIGN_OR_RETURN(found.last_axis, call.scratch->Take<int>(CountOf(in)));
    }
    if (call.measured) return found;
    SP_ASSIGN_OR_RETURN(uint8_t * flags, call.scratch->Take<uint8_t>(CountOf(in)));
    SP_RETURN_IF_ERROR(flag(call, flags, found.last_axis));
    SP_RETURN_IF_ERROR(
        context.gpu.Select(flags, CountOf(in), found.positions, found.count, *call.scratch));
    return found;
  }

  absl::StatusOr<int64_t> Measure(const KernelCall& call) const {
    SP_ASSIGN_OR_RETURN(const Found found, Find(call));
    int count = 0;
    SP_RETURN_IF_ERROR(context.link.Download(found.count, &count, sizeof(count)));
    return count;
  }

  absl::Status Launch(const KernelCall& call) const {
    SP_ASSIGN_OR_RETURN(const Found found, Find(call));
    const Shape& shape = call.inputs[input].shape;
    const DeviceTensor& out = call.outputs[0];
    WriteCoordinates kernel = {{static_cast<int>(out.shape[is_sorted ? 0 : 1])},
                               found.positions,
                               found.last_axis,
                               static_cast<int>(shape.size()),
                               {},
                               is_sorted,
                               Elements<int64_t>(out)};
    std::ranges::transform(shape, kernel.dims, Divisor::Of);
    return context.gpu.Launch(kernel);
  }

  FastKernel AsKernel() const {
    return {[*this](const KernelCall& call) { return Launch(call); },
            [*this](const KernelCall& call) { return Measure(call); }};
  }

  const Context& context;
  size_t input;
  // Whether the flags follow a sort along the last axis. The coordinates are then rows.
  bool is_sorted;
  Flagger flag;
};

absl::Status FlagSurvivors(Gpu& gpu, const KernelCall& call, bool centered, uint8_t* flags,
                           int* last_axis) {
  const DeviceTensor& scores = call.inputs[1];
  SP_ASSIGN_OR_RETURN(const LineItems lines, LinesAlong(scores.shape, 2));
  SP_ASSIGN_OR_RETURN(const int* places, SortLines(gpu, call, scores, lines, true, true));
  const size_t bytes = lines.count * sizeof(int);
  SP_RETURN_IF_ERROR(gpu.Copy({reinterpret_cast<const char*>(places), bytes,
                               reinterpret_cast<char*>(last_axis), bytes, bytes}));
  return gpu.Launch(SuppressBoxes{
      lines.count / lines.length.value, static_cast<int>(scores.shape[1]), lines.length.value,
      centered, Elements<float>(call.inputs[0]), Elements<float>(scores),
      OptionalElements<int64_t>(call.inputs, 2), OptionalElements<float>(call.inputs, 3),
      OptionalElements<float>(call.inputs, 4), places, flags});
}

bool IsRealOfBytes(DType dtype) { return IsConvertible(dtype) && ElementBytes(dtype) > 0; }

FastKernel MakeTopK(const Context& context, const KernelRequest& request) {
  const DType dtype = InputDType(request, 0);
  const bool short_integer = IsInteger(dtype) && ElementBytes(dtype) > 0 && BitWidth(dtype) < 32;
  if (!IsComputedInF32(dtype) && dtype != DType::kI32 && !short_integer) return {};
  return Calling(context, TopK, AttributesOf(request).Flag("largest"));
}

FastKernel MakeCumSum(const Context& context, const KernelRequest& request) {
  const DType dtype = InputDType(request, 0);
  if (!IsRealOfBytes(dtype)) return {};
  const NodeAttributes attributes = AttributesOf(request);
  return Calling(context, IsFloat(dtype) ? CumSum<double> : CumSum<int64_t>,
                 attributes.Flag("exclusive"), attributes.Flag("reverse"));
}

FastKernel MakeNonZero(const Context& context, const KernelRequest& request) {
  if (!IsRealOfBytes(InputDType(request, 0))) return {};
  const auto flag = [&context](const KernelCall& call, uint8_t* flags, int* /*last_axis*/) {
    const DeviceTensor& in = call.inputs[0];
    return context.gpu.Launch(FlagNonZero{{CountOf(in)}, in.dtype, in.data, flags});
  };
  return Selector{context, 0, false, flag}.AsKernel();
}

FastKernel MakeSuppression(const Context& context, const KernelRequest& request) {
  if (InputDType(request, 0) != DType::kF32) return {};
  const bool centered = AttributesOf(request).Flag("center_point_box");
  const auto flag = [&context, centered](const KernelCall& call, uint8_t* flags, int* last_axis) {
    return FlagSurvivors(context.gpu, call, centered, flags, last_axis);
  };
  return Selector{context, 1, true, flag}.AsKernel();
}

}  // namespace

void AddSelectionKernels(FastKernels& table) {
  table.Add({"CumSum"}, MakeCumSum);
  table.Add({"NonMaxSuppression"}, MakeSuppression);
  table.Add({"NonZero"}, MakeNonZero);
  table.Add({"TopK"}, MakeTopK);
}

}  // namespace shapeproof::gpu
