#include <algorithm>
#include <bit>
#include <cmath>

#include "base/simd_targets.h"
#include "engine/contract/guard/element_scan.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/contract/guard/simd_scan.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace shapeproof::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// Shows `visit` every element, four vectors at a time, and some twice. There must be a whole vector
// of them.
template <typename T, typename Visit>
HWY_INLINE void ForEachFour(const char* bytes, int64_t count, const Visit& visit) {
  const hn::ScalableTag<T> tag;
  const auto lanes = static_cast<int64_t>(hn::Lanes(tag));
  const T* data = reinterpret_cast<const T*>(bytes);
  const auto at = [&](int64_t i) HWY_ATTR { return hn::LoadU(tag, data + i); };
  // Four streams keep enough loads in flight to match a plain read. One does not, even prefetched.
  const int64_t quarter = count / (4 * lanes) * lanes;
#pragma GCC unroll 4
  for (int64_t i = 0; i < quarter; i += lanes) {
    visit(at(i), at(quarter + i), at(2 * quarter + i), at(3 * quarter + i));
  }
  const int64_t i = 4 * quarter;
  const int64_t last = count - lanes;
  visit(at(std::min(i, last)), at(std::min(i + lanes, last)), at(std::min(i + 2 * lanes, last)),
        at(last));
}

template <typename T, typename Test>
HWY_INLINE bool AnyLane(const char* data, int64_t count, const Test& breaks) {
  const hn::ScalableTag<T> tag;
  auto any = hn::FirstN(tag, 0);
  ForEachFour<T>(data, count, [&](auto a, auto b, auto c, auto d) HWY_ATTR {
    any = hn::Or(any, hn::Or(hn::Or(breaks(a), breaks(b)), hn::Or(breaks(c), breaks(d))));
  });
  return !hn::AllFalse(tag, any);
}

template <typename Vector>
HWY_INLINE Vector MaxOf(Vector most, Vector a, Vector b, Vector c, Vector d) {
  return hn::Max(most, hn::Max(hn::Max(a, b), hn::Max(c, d)));
}

// Keeps the greatest distance from the arc's start, which takes two instructions a vector. AVX2 has
// no maximum of 64 bits, but that of each half serves as well while the span fits in one.
template <typename T, typename Part = T>
bool AnyBeyondSpan(const Arc& arc, const char* data, int64_t count) {
  const hn::ScalableTag<T> tag;
  const hn::Repartition<Part, decltype(tag)> parts;
  // Unlike a subtraction from it, an addition takes its element straight from memory.
  const auto turn = hn::Set(tag, static_cast<T>(-arc.start));
  const auto span = hn::BitCast(parts, hn::Set(tag, static_cast<T>(arc.span)));
  const auto distance = [&](auto x) HWY_ATTR { return hn::BitCast(parts, hn::Add(x, turn)); };
  auto most = span;
  ForEachFour<T>(data, count, [&](auto a, auto b, auto c, auto d) HWY_ATTR {
    most = MaxOf(most, distance(a), distance(b), distance(c), distance(d));
  });
  return !hn::AllTrue(parts, hn::Eq(most, span));
}

bool AnyInt64Outside(const Arc& arc, const char* data, int64_t count) {
#if HWY_TARGET != HWY_SCALAR
  if (arc.span <= UINT32_MAX) return AnyBeyondSpan<uint64_t, uint32_t>(arc, data, count);
#endif
  // AVX2 compares only signed integers, so the arc is turned to start at the least of them.
  const hn::ScalableTag<int64_t> tag;
  const auto least = static_cast<uint64_t>(INT64_MIN);
  const auto turn = hn::Set(tag, static_cast<int64_t>(least - arc.start));
  const auto end = hn::Set(tag, static_cast<int64_t>(least + arc.span));
  return AnyLane<int64_t>(data, count,
                          [&](auto x) HWY_ATTR { return hn::Gt(hn::Add(x, turn), end); });
}

// The bits of floats of one sign are ordered as their sizes are, with NaN last. So the signed
// maximum bounds the positive ones, and the unsigned maximum the negative ones.
bool AnySingleOutside(float low, float high, const char* data, int64_t count) {
  const auto bits = [](float value) { return std::bit_cast<uint32_t>(value); };
  if (low > 0 || high < 0) {
    const uint32_t start = std::min(bits(low), bits(high));
    const Arc arc = {start, std::max(bits(low), bits(high)) - start, false};
    return AnyBeyondSpan<uint32_t>(arc, data, count);
  }
  const hn::ScalableTag<uint32_t> tag;
  const hn::ScalableTag<int32_t> signed_tag;
  const auto as_signed = [&](auto x) HWY_ATTR { return hn::BitCast(signed_tag, x); };
  const auto least = hn::Set(tag, bits(-std::abs(low)));
  const auto most = as_signed(hn::Set(tag, bits(std::abs(high))));
  auto negative = least;
  auto positive = most;
  ForEachFour<uint32_t>(data, count, [&](auto a, auto b, auto c, auto d) HWY_ATTR {
    negative = MaxOf(negative, a, b, c, d);
    positive = MaxOf(positive, as_signed(a), as_signed(b), as_signed(c), as_signed(d));
  });
  return !hn::AllTrue(tag, hn::Eq(negative, least)) ||
         !hn::AllTrue(signed_tag, hn::Eq(positive, most));
}

bool AnyDoubleOutside(const ElementScan& scan, const char* data, int64_t count) {
  const hn::ScalableTag<double> tag;
  const auto low = hn::Set(tag, scan.low);
  const auto high = hn::Set(tag, scan.high);
  return AnyLane<double>(data, count, [&](auto x) HWY_ATTR {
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
    if (scan.low > scan.high) return true;
    if (bytes == 8) return AnyDoubleOutside(scan, data, count);
    return AnySingleOutside(static_cast<float>(scan.low), static_cast<float>(scan.high), data,
                            count);
  }
  if (arc.empty) return true;
  if (bytes == 8) return AnyInt64Outside(arc, data, count);
  if (bytes == 4) return AnyBeyondSpan<uint32_t>(arc, data, count);
  return (bytes == 2 ? AnyBeyondSpan<uint16_t> : AnyBeyondSpan<uint8_t>)(arc, data, count);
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
