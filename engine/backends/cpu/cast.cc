// The common casts, as loops that look at the dtypes once.

#include "engine/backends/cpu/cast.h"

#include <bit>
#include <tuple>

#include "engine/backends/cpu/fast_paths.h"

namespace shapeproof {
namespace {

// These have no branches, so their loops are vectorised.

uint32_t Choose(bool first, uint32_t a, uint32_t b) {
  return b ^ ((a ^ b) & -static_cast<uint32_t>(first));
}

uint16_t ToHalf(float value) {
  const uint32_t bits = std::bit_cast<uint32_t>(value), size = bits & 0x7fffffffU;
  // Next to 0.5, floats are as far apart as subnormal halves, so the addition rounds.
  const uint32_t subnormal = std::bit_cast<uint32_t>(std::fabs(value) + 0.5F) - (126U << 23);
  const uint32_t normal = (size - ((127U - 15) << 23) + 0xfff + ((size >> 13) & 1)) >> 13;
  const uint32_t finite =
      Choose(size < 113U << 23, subnormal, Choose(size < 143U << 23, normal, 0x7c00));
  return static_cast<uint16_t>(Choose(size > 255U << 23, 0x7fff, finite) | ((bits >> 16) & 0x8000));
}

uint16_t ToBrain(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  const bool nan = (bits & 0x7fffffffU) > 255U << 23;
  return static_cast<uint16_t>(Choose(nan, 0x7fff, (bits + 0x7fff + ((bits >> 16) & 1)) >> 16));
}

using Converter = void (*)(const void* in, void* out, int64_t begin, int64_t end);

template <typename From, typename To, To (*Function)(From)>
void Map(const void* in, void* out, int64_t begin, int64_t end) {
  for (int64_t i = begin; i < end; ++i)
    static_cast<To*>(out)[i] = Function(static_cast<const From*>(in)[i]);
}

template <typename From, typename To>
constexpr Converter kConvert = Map<From, To, Convert<To, From>>;

template <typename From, typename To>
To IsTrue(From value) {
  return value != 0 ? 1 : 0;
}

// The casts that models and the widening of kernels make most.
Converter FindConverter(DType from, DType to) {
  using enum DType;
  static constexpr std::tuple<DType, DType, Converter> kConverters[] = {
      {kF32, kF16, Map<float, uint16_t, ToHalf>}, {kF32, kBF16, Map<float, uint16_t, ToBrain>},
      {kF32, kF32, kConvert<float, float>},       {kF32, kF64, kConvert<float, double>},
      {kF64, kF32, kConvert<double, float>},      {kU8, kF32, kConvert<uint8_t, float>},
      {kI32, kF32, kConvert<int32_t, float>},     {kI64, kF32, kConvert<int64_t, float>},
      {kI32, kI64, kConvert<int32_t, int64_t>},   {kI64, kI32, kConvert<int64_t, int32_t>},
      {kI64, kI64, kConvert<int64_t, int64_t>},   {kBool, kBool, Map<uint8_t, uint8_t, IsTrue>},
      {kBool, kF32, Map<uint8_t, float, IsTrue>}, {kBool, kI64, Map<uint8_t, int64_t, IsTrue>},
      {kF32, kBool, Map<float, uint8_t, IsTrue>}, {kI64, kBool, Map<int64_t, uint8_t, IsTrue>}};
  for (const auto& [in, out, converter] : kConverters) {
    if (in == from && out == to) return converter;
  }
  return nullptr;
}

template <typename Exact>
bool CastFast(const CpuContext& cpu, const CastFunctor<Exact>& functor) {
  if ((functor.from == DType::kF16 || functor.from == DType::kBF16) && functor.to == DType::kF32) {
    cpu.pool.ForRanges(functor.size, 1, [&](int64_t begin, int64_t end) {
      cpu.gemm.For(functor.from)
          .widen(static_cast<const uint16_t*>(functor.in) + begin,
                 static_cast<float*>(functor.out) + begin, end - begin);
    });
    return true;
  }
  const Converter convert = FindConverter(functor.from, functor.to);
  if (convert == nullptr) return false;
  cpu.pool.ForRanges(functor.size, 1, [&](int64_t begin, int64_t end) {
    convert(functor.in, functor.out, begin, end);
  });
  return true;
}

}  // namespace

void RoundToHalves(DType dtype, const float* in, void* out, int64_t size) {
  FindConverter(DType::kF32, dtype)(in, out, 0, size);
}

bool RunFast(const CpuContext& cpu, const CastFunctor<double>& functor) {
  return CastFast(cpu, functor);
}
bool RunFast(const CpuContext& cpu, const CastFunctor<int64_t>& functor) {
  return CastFast(cpu, functor);
}

}  // namespace shapeproof
