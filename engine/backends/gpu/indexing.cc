#include "engine/backends/gpu/kernels/indexing.h"

#include "engine/backends/gpu/sorting.h"
#include "engine/backends/portable/indexing.h"

namespace shapeproof::gpu {
namespace {

bool IsChecked(const Guard& guard) { return guard.period > 0; }

// Its offsets count words of `width` elements.
absl::StatusOr<RowFinder> FinderOf(const KernelCall& call, const GatherRowsFunctor& functor,
                                   const Guard& guard, int width) {
  const IndexTuples& indices = functor.indices;
  if (indices.length > kMaxDeferredRanges || ElementCount(call.inputs[1].shape) > kMaxCount ||
      (guard.period > 1 && guard.period != indices.length)) {
    return Declined();
  }
  Layout<1> base_words = PartOf(functor.rows, 0);
  for (auto& stride : base_words.strides) stride[0] /= width;
  SP_ASSIGN_OR_RETURN(const Walk bases, WalkOf(base_words));
  SP_ASSIGN_OR_RETURN(const Walk tuples, WalkOf(PartOf(functor.rows, 1)));
  RowFinder finder = {guard, bases, tuples, indices.data, indices.is_64_bit, indices.length};
  for (int axis = 0; axis < indices.length; ++axis) {
    finder.dims[axis] = indices.dims[axis];
    finder.strides[axis] = indices.strides[axis] / width;
  }
  return finder;
}

template <bool Checked>
absl::Status Gather(Gpu& gpu, const KernelCall& call, const GatherRowsFunctor& functor,
                    const Guard& guard) {
  // Every stride is a multiple of the row's size.
  int bytes = kVectorBytes;
  while (functor.row_size * functor.bytes % bytes != 0 || !IsAligned(functor.data, bytes) ||
         !IsAligned(functor.out, bytes)) {
    bytes /= 2;
  }
  if (bytes < functor.bytes) return Declined();
  const int width = bytes / functor.bytes;
  const int64_t words = functor.row_size / width;
  // Fewer lanes than this would not fill a line of the cache.
  constexpr int64_t kMinLanes = 8;
  const int64_t lanes =
      std::max(CeilDiv(words, GatherRows<Checked>::kWordsEach), std::min(words, kMinLanes));
  if (words > kMaxCount || functor.rows.count * lanes > kMaxCount) return Declined();
  SP_ASSIGN_OR_RETURN(const RowFinder finder, FinderOf(call, functor, guard, width));
  return gpu.Launch(GatherRows<Checked>{{static_cast<int>(functor.rows.count * lanes)},
                                        finder,
                                        Divisor::Of(lanes),
                                        static_cast<int>(words),
                                        functor.data,
                                        functor.out,
                                        bytes});
}

// A scatter writes to the rows that a gather with its indices would read.
absl::Status Scatter(const Context& context, const KernelCall& call,
                     const GatherRowsFunctor& functor, std::optional<BinaryOp> op,
                     const Guard& guard) {
  const DeviceTensor &data = call.inputs[0], &updates = call.inputs[2], &out = call.outputs[0];
  SP_RETURN_IF_ERROR(CheckFits(call));
  if (CountOf(updates) == 0 || functor.bytes > 8) return Declined();
  SP_ASSIGN_OR_RETURN(const RowFinder finder, FinderOf(call, functor, guard, 1));
  Gpu& gpu = context.gpu;
  const Items rows = {static_cast<int>(functor.rows.count)};
  SP_ASSIGN_OR_RETURN(const Pairs pairs, TakePairs(*call.scratch, rows.count));
  SP_RETURN_IF_ERROR(IsChecked(guard)
                         ? gpu.Launch(FindTargets<true>{rows, finder, pairs.keys, pairs.values})
                         : gpu.Launch(FindTargets<false>{rows, finder, pairs.keys, pairs.values}));
  SP_ASSIGN_OR_RETURN(const Pairs sorted,
                      Sorted(gpu, pairs, rows.count, BitsFor(CountOf(data)), *call.scratch));
  const size_t bytes = static_cast<size_t>(CountOf(data)) * functor.bytes;
  SP_RETURN_IF_ERROR(gpu.Copy({Elements<char>(data), bytes, Elements<char>(out), bytes, bytes}));
  return gpu.Launch(ApplyUpdates{{CountOf(updates)},
                                 context.link.Unchecked(),
                                 sorted.keys,
                                 sorted.values,
                                 rows.count,
                                 Divisor::Of(functor.row_size),
                                 FloatsOf(updates),
                                 FloatsOf(out),
                                 !op,
                                 functor.bytes,
                                 op.value_or(BinaryOp::kAdd)});
}

FastKernel WithUncheckedForm(const Context& context,
                             const decltype(FastKernel::launch_checked)& launch) {
  return {.launch = [&context, launch](
                        const KernelCall& call) { return launch(call, context.link.Unchecked()); },
          .launch_checked = launch};
}

FastKernel MakeFastGather(const Context& context, const KernelRequest& request,
                          GatherDescriber describe) {
  if (!CanIndex(request)) return {};
  return WithUncheckedForm(
      context, [&context, describe](const KernelCall& call, const Guard& guard) {
        return (IsChecked(guard) ? Gather<true> : Gather<false>)(context.gpu, call, describe(call),
                                                                 guard);
      });
}

FastKernel MakeFastScatter(const Context& context, const KernelRequest& request,
                           GatherDescriber describe) {
  const std::string_view reduction = AttributesOf(request).Text("reduction");
  const std::optional<BinaryOp> op = FindScatterReduction(reduction);
  const bool can_reduce = op && IsComputedInF32(InputDType(request, 0));
  if (!CanIndex(request) || !(Overwrites(reduction) || can_reduce)) return {};
  return WithUncheckedForm(context,
                           [&context, describe, op](const KernelCall& call, const Guard& guard) {
                             return Scatter(context, call, describe(call), op, guard);
                           });
}

}  // namespace

void AddIndexingKernels(FastKernels& table) {
  table.Add({"Gather"}, MakeFastGather, DescribeGather);
  table.Add({"GatherElements"}, MakeFastGather, DescribeGatherElements);
  table.Add({"GatherND"}, MakeFastGather, DescribeGatherNd);
  table.Add({"Scatter", "ScatterElements"}, MakeFastScatter, DescribeGatherElements);
  table.Add({"ScatterND"}, MakeFastScatter, DescribeGatherNd);
}

}  // namespace shapeproof::gpu
