#include <limits>

#include "engine/cpu/simd_targets.h"
#include "engine/guard/element_scan.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/guard/simd_scan.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace shapeproof::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// Whether `breaks` holds in any lane. There must be a whole vector of elements: the last one is
// read from the end, and may overlap those before it.
template <typename T, typename Test>
HWY_INLINE bool AnyLane(const char* bytes, int64_t count, const Test& breaks) {
  const hn::ScalableTag<T> tag;
  const auto lanes = static_cast<int64_t>(hn::Lanes(tag));
  const T* data = reinterpret_cast<const T*>(bytes);
  const auto at = [&](int64_t i) HWY_ATTR { return breaks(hn::LoadU(tag, data + i)); };
  auto any = at(count - lanes);
  int64_t i = 0;
  for (; i + 4 * lanes <= count; i += 4 * lanes) {
    any = hn::Or(
        any, hn::Or(hn::Or(at(i), at(i + lanes)), hn::Or(at(i + 2 * lanes), at(i + 3 * lanes))));
  }
  for (; i + lanes <= count; i += lanes) any = hn::Or(any, at(i));
  return !hn::AllFalse(tag, any);
}

// AVX2 compares only signed integers, so the arc is turned to start at the least of them.
template <typename T>
bool AnyIntegerOutside(const Arc& arc, const char* data, int64_t count) {
  const hn::ScalableTag<T> tag;
  const auto least = static_cast<uint64_t>(std::numeric_limits<T>::min());
  const auto turn = hn::Set(tag, static_cast<T>(least - arc.start));
  const auto end = hn::Set(tag, static_cast<T>(least + arc.span));
  return arc.empty ||
         AnyLane<T>(data, count, [&](auto x) HWY_ATTR { return hn::Gt(hn::Add(x, turn), end); });
}

template <typename T>
bool AnyFloatOutside(const ElementScan& scan, const char* data, int64_t count) {
  const hn::ScalableTag<T> tag;
  const auto low = hn::Set(tag, static_cast<T>(scan.low));
  const auto high = hn::Set(tag, static_cast<T>(scan.high));
  return AnyLane<T>(data, count, [&](auto x) HWY_ATTR {
    return hn::Not(hn::And(hn::Ge(x, low), hn::Le(x, high)));
  });
}

bool AnyViolationForTarget(const ElementScan& scan, const Arc& arc, const char* data,
                           int64_t count) {
  const int bytes = scan.elements.bytes;
  if (count * bytes < static_cast<int64_t>(hn::Lanes(hn::ScalableTag<int8_t>()))) {
    bool any = false;
    for (int64_t i = 0; i < count; ++i) any |= scan.Breaks(data + i * bytes, arc);
    return any;
  }
  if (scan.is_float) {
    return (bytes == 4 ? AnyFloatOutside<float> : AnyFloatOutside<double>)(scan, data, count);
  }
  if (bytes == 8) return AnyIntegerOutside<int64_t>(arc, data, count);
  if (bytes == 4) return AnyIntegerOutside<int32_t>(arc, data, count);
  return (bytes == 2 ? AnyIntegerOutside<int16_t> : AnyIntegerOutside<int8_t>)(arc, data, count);
}

}  // namespace
}  // namespace shapeproof::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace shapeproof {

HWY_EXPORT(AnyViolationForTarget);

bool AnyAdjacentViolation(const ElementScan& scan, const Arc& arc, const char* data,
                          int64_t count) {
  return HWY_DYNAMIC_DISPATCH(AnyViolationForTarget)(scan, arc, data, count);
}

}  // namespace shapeproof
#endif
