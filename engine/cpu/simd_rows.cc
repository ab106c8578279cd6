#include "engine/cpu/simd_rows.h"

#include <algorithm>
#include <cmath>

#include "engine/cpu/simd_targets.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/cpu/simd_rows.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "engine/cpu/simd_math-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace shapeproof::HWY_NAMESPACE {
namespace {

constexpr FloatTag kTag;
constexpr int64_t kLanes = hn::MaxLanes(kTag);

// A row's last elements go through a buffer, so that nothing past its end is touched.
HWY_NOINLINE Floats LoadTail(const float* in, int64_t size, float filler) {
  float lanes[kLanes];
  hn::StoreU(Splat(filler), kTag, lanes);
  std::copy_n(in, size, lanes);
  return hn::LoadU(kTag, lanes);
}

HWY_INLINE void StoreTail(Floats values, float* out, int64_t size) {
  float lanes[kLanes];
  hn::StoreU(values, kTag, lanes);
  std::copy_n(lanes, size, out);
}

template <typename Function>
HWY_INLINE void Map(const float* in, float* out, int64_t size, const Function& function) {
  int64_t i = 0;
  for (; i + kLanes <= size; i += kLanes)
    hn::StoreU(function(hn::LoadU(kTag, in + i)), kTag, out + i);
  if (i < size) StoreTail(function(LoadTail(in + i, size - i, in[i])), out + i, size - i);
}

template <BinaryOp Op>
HWY_INLINE Floats Combine(Floats a, Floats b) {
  if constexpr (Op == BinaryOp::kAdd) return hn::Add(a, b);
  if constexpr (Op == BinaryOp::kSub) return hn::Sub(a, b);
  if constexpr (Op == BinaryOp::kMul) return hn::Mul(a, b);
  if constexpr (Op == BinaryOp::kDiv) return hn::Div(a, b);
  const auto a_wins = Op == BinaryOp::kMax ? hn::Gt(a, b) : hn::Lt(a, b);
  return hn::IfThenElse(hn::Or(a_wins, hn::IsNaN(a)), a, b);
}

template <BinaryOp Op>
void CombineRows(RowOperand a, RowOperand b, float* out, int64_t size) {
  if (a.repeats && b.repeats) {
    std::fill_n(out, size, ApplyBinary(Op, *a.data, *b.data));
  } else if (a.repeats) {
    const Floats left = Splat(*a.data);
    Map(b.data, out, size, [&](Floats x) HWY_ATTR { return Combine<Op>(left, x); });
  } else if (b.repeats) {
    const Floats right = Splat(*b.data);
    Map(a.data, out, size, [&](Floats x) HWY_ATTR { return Combine<Op>(x, right); });
  } else {
    int64_t i = 0;
    for (; i + kLanes <= size; i += kLanes) {
      hn::StoreU(Combine<Op>(hn::LoadU(kTag, a.data + i), hn::LoadU(kTag, b.data + i)), kTag,
                 out + i);
    }
    for (; i < size; ++i) out[i] = ApplyBinary(Op, a.data[i], b.data[i]);
  }
}

BinaryRow FindBinary(BinaryOp op) {
  switch (op) {
    case BinaryOp::kAdd:
      return CombineRows<BinaryOp::kAdd>;
    case BinaryOp::kSub:
      return CombineRows<BinaryOp::kSub>;
    case BinaryOp::kMul:
      return CombineRows<BinaryOp::kMul>;
    case BinaryOp::kDiv:
      return CombineRows<BinaryOp::kDiv>;
    case BinaryOp::kMax:
      return CombineRows<BinaryOp::kMax>;
    case BinaryOp::kMin:
      return CombineRows<BinaryOp::kMin>;
    default:
      return nullptr;
  }
}

HWY_INLINE Floats Relu(Floats x) { return hn::IfThenZeroElse(hn::Lt(x, Splat(0)), x); }
HWY_INLINE Floats Sigmoid(Floats x) {
  return hn::Div(Splat(1), hn::Add(Splat(1), VectorExp(hn::Neg(x))));
}
HWY_INLINE Floats Negated(Floats x) { return hn::Neg(x); }
HWY_INLINE Floats Magnitude(Floats x) { return hn::Abs(x); }
HWY_INLINE Floats Root(Floats x) { return hn::Sqrt(x); }
HWY_INLINE Floats Reciprocal(Floats x) { return hn::Div(Splat(1), x); }
HWY_INLINE Floats Square(Floats x) { return hn::Mul(x, x); }
HWY_INLINE Floats Cube(Floats x) { return hn::Mul(Square(x), x); }

template <Floats (*Function)(Floats)>
void MapRow(const float* in, float* out, int64_t size) {
  Map(in, out, size, [](Floats x) HWY_ATTR { return Function(x); });
}

UnaryRow FindUnary(UnaryOp op) {
  switch (op) {
    case UnaryOp::kNeg:
      return MapRow<Negated>;
    case UnaryOp::kAbs:
      return MapRow<Magnitude>;
    case UnaryOp::kRelu:
      return MapRow<Relu>;
    case UnaryOp::kSigmoid:
      return MapRow<Sigmoid>;
    case UnaryOp::kTanh:
      return MapRow<VectorTanh>;
    case UnaryOp::kErf:
      return MapRow<VectorErf>;
    case UnaryOp::kExp:
      return MapRow<VectorExp>;
    case UnaryOp::kReciprocal:
      return MapRow<Reciprocal>;
    // Highway's scalar square root is only an estimate.
    case UnaryOp::kSqrt:
      return HWY_TARGET == HWY_SCALAR ? nullptr : MapRow<Root>;
    default:
      return nullptr;
  }
}

// Combines term(element) over a row. term(filler) must leave a result as it is.
template <BinaryOp Op, typename Term>
HWY_INLINE float Fold(const float* in, int64_t size, float filler, const Term& term) {
  // Two chains hide the latency of each step.
  Floats even = term(Splat(filler));
  Floats odd = even;
  int64_t i = 0;
  for (; i + 2 * kLanes <= size; i += 2 * kLanes) {
    even = Combine<Op>(even, term(hn::LoadU(kTag, in + i)));
    odd = Combine<Op>(odd, term(hn::LoadU(kTag, in + i + kLanes)));
  }
  for (; i < size; i += kLanes) {
    even = Combine<Op>(even, term(LoadTail(in + i, std::min(kLanes, size - i), filler)));
  }
  const Floats total = Combine<Op>(even, odd);
  if constexpr (Op == BinaryOp::kAdd) return hn::GetLane(hn::SumOfLanes(kTag, total));
  if (!hn::AllFalse(kTag, hn::IsNaN(total))) return NAN;
  return hn::GetLane(Op == BinaryOp::kMax ? hn::MaxOfLanes(kTag, total)
                                          : hn::MinOfLanes(kTag, total));
}

// Short stretches are summed in float, and their sums in double, so long rows stay accurate.
template <typename Term>
HWY_INLINE double Sum(const float* in, int64_t size, float filler, const Term& term) {
  constexpr int64_t kStretch = 128 * kLanes;
  double sum = 0;
  for (int64_t i = 0; i < size; i += kStretch) {
    sum += Fold<BinaryOp::kAdd>(in + i, std::min(kStretch, size - i), filler, term);
  }
  return sum;
}

float Reduce(ReduceOp op, const float* in, int64_t size) {
  const auto same = [](Floats x) HWY_ATTR { return x; };
  if (op == ReduceOp::kMax) return Fold<BinaryOp::kMax>(in, size, Least<float>(), same);
  if (op == ReduceOp::kMin) return Fold<BinaryOp::kMin>(in, size, Greatest<float>(), same);
  const double sum = Sum(in, size, 0, same);
  return static_cast<float>(op == ReduceOp::kMean ? sum / static_cast<double>(size) : sum);
}

void Softmax(const float* in, float* out, int64_t size) {
  const Floats peak = Splat(Reduce(ReduceOp::kMax, in, size));
  Map(in, out, size, [&](Floats x) HWY_ATTR { return VectorExp(hn::Sub(x, peak)); });
  const Floats scale = Splat(1 / Reduce(ReduceOp::kSum, out, size));
  Map(out, out, size, [&](Floats x) HWY_ATTR { return hn::Mul(x, scale); });
}

void LogSoftmax(const float* in, float* out, int64_t size) {
  const Floats peak = Splat(Reduce(ReduceOp::kMax, in, size));
  const double sum =
      Sum(in, size, Least<float>(), [&](Floats x) HWY_ATTR { return VectorExp(hn::Sub(x, peak)); });
  const Floats norm = Splat(static_cast<float>(std::log(sum)));
  Map(in, out, size, [&](Floats x) HWY_ATTR { return hn::Sub(hn::Sub(x, peak), norm); });
}

Moments Standardize(const float* in, float epsilon, float* out, int64_t size) {
  const float mean = Reduce(ReduceOp::kMean, in, size);
  const Floats centre = Splat(mean);
  const double squares =
      Sum(in, size, mean, [&](Floats x) HWY_ATTR { return Square(hn::Sub(x, centre)); });
  const auto inverse =
      static_cast<float>(1 / std::sqrt(squares / static_cast<double>(size) + epsilon));
  const Floats scale = Splat(inverse);
  Map(in, out, size, [&](Floats x) HWY_ATTR { return hn::Mul(hn::Sub(x, centre), scale); });
  return {mean, inverse};
}

SimdRows RowsForTarget() {
  return {FindUnary, FindBinary, MapRow<Square>, MapRow<Cube>,
          Softmax,   LogSoftmax, Reduce,         Standardize};
}

}  // namespace
}  // namespace shapeproof::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace shapeproof {

HWY_EXPORT(RowsForTarget);

SimdRows SelectSimdRows() { return HWY_DYNAMIC_DISPATCH(RowsForTarget)(); }

}  // namespace shapeproof
#endif
