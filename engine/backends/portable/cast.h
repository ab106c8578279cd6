#pragma once

// Cast, CastLike and Range: operators that write any dtype from a wide number.

#include <cstdint>

#include "engine/backends/portable/element.h"
#include "engine/backends/portable/launch.h"
#include "engine/backends/portable/layout.h"

namespace shapeproof {

// `Exact` holds every value of the input's dtype, so an element is rounded only once.
template <typename Exact>
struct CastFunctor {
  // So many elements of any dtype fill whole bytes.
  static constexpr int64_t kItemSize = 4;

  DType from, to;
  NarrowRounding rounding;
  const void* in;
  void* out;
  int64_t size;

  int64_t count() const { return CeilDiv(size, kItemSize); }
  int64_t cost() const { return kItemSize; }
  SP_HOST_DEVICE void operator()(int64_t item) const {
    const int64_t end = MinOrNan(size, (item + 1) * kItemSize);
    for (int64_t i = item * kItemSize; i < end; ++i) {
      StoreAs(to, out, i, LoadAs<Exact>(from, in, i), rounding);
    }
  }
};

// `Wide` is double or int64_t.
template <typename Wide>
struct RangeFunctor {
  DType dtype;
  const void* start;
  const void* delta;
  void* out;
  int64_t size;

  int64_t count() const { return size; }
  SP_HOST_DEVICE void operator()(int64_t i) const {
    const Wide distance = WrappingMul(static_cast<Wide>(i), LoadAs<Wide>(dtype, delta, 0));
    StoreAs(dtype, out, i, WrappingAdd(LoadAs<Wide>(dtype, start, 0), distance));
  }
};

template <typename Launcher>
LaunchFunction MakeCast(Launcher& launcher, const KernelRequest& request) {
  const DType from = InputDType(request, 0);
  if (!IsConvertible(from) || !IsConvertible(request.output_dtypes[0])) return nullptr;
  const NodeAttributes attributes = AttributesOf(request);
  const std::string_view mode = attributes.Text("round_mode");
  NarrowRounding rounding = {attributes.Flag("saturate")};
  if (mode != "up") rounding.rounds_up_from = mode == "nearest" ? 1.5 : 2;
  const DType exact = IsFloat(from) ? DType::kF64 : from == DType::kU64 ? from : DType::kI64;
  return TypeList<double, int64_t, uint64_t>::Select(exact, [&]<typename Exact>(Exact) {
    return Launching(launcher, [rounding](const KernelCall& call) {
      const DeviceTensor &in = call.inputs[0], &out = call.outputs[0];
      return CastFunctor<Exact>{in.dtype, out.dtype, rounding,
                                in.data,  out.data,  ElementCount(in.shape)};
    });
  });
}

template <typename Wide>
RangeFunctor<Wide> DescribeRange(const KernelCall& call) {
  const DeviceTensor& out = call.outputs[0];
  return {out.dtype, call.inputs[0].data, call.inputs[2].data, out.data, ElementCount(out.shape)};
}

template <typename Launcher>
LaunchFunction MakeRange(Launcher& launcher, const KernelRequest& request) {
  const DType dtype = InputDType(request, 0);
  if (!IsConvertible(dtype)) return nullptr;
  if (IsFloat(dtype)) return Launching(launcher, DescribeRange<double>);
  return Launching(launcher, DescribeRange<int64_t>);
}

}  // namespace shapeproof
