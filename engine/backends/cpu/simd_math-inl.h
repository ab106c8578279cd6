// Vector forms of elementary functions. Highway includes this file once for each target.
#if defined(SHAPEPROOF_SIMD_MATH_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SHAPEPROOF_SIMD_MATH_INL_H
#undef SHAPEPROOF_SIMD_MATH_INL_H
#else
#define SHAPEPROOF_SIMD_MATH_INL_H
#endif

#include <cmath>
#include <cstddef>

#include "engine/backends/cpu/simd_vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace shapeproof::HWY_NAMESPACE {

// Coefficients run from the highest power down.
template <size_t N>
HWY_INLINE Floats Polynomial(Floats x, const float (&coefficients)[N]) {
  Floats sum = Splat(coefficients[0]);
  SP_UNROLL
  for (size_t i = 1; i < N; ++i) sum = hn::MulAdd(sum, x, Splat(coefficients[i]));
  return sum;
}

// Adding 1.5 * 2^23 rounds to an integer and leaves it in the low bits.
constexpr float kRounder = 12582912.0F;
constexpr float kLog2E = 1.44269504F;

// x - n * ln 2. The constant is in two parts, the first so short that its product with n is exact.
HWY_INLINE Floats LessMultipleOfLn2(Floats x, Floats n) {
  return hn::NegMulAdd(n, Splat(-2.12194440e-4F), hn::NegMulAdd(n, Splat(0.693359375F), x));
}

// exp(x) = 2^n * exp(r), with n = round(x / ln 2) and |r| <= ln 2 / 2, where the Taylor series of
// degree 7 is exact to float precision. Results too small to be normal become 0.
HWY_INLINE Floats VectorExp(Floats x) {
  const hn::RebindToUnsigned<FloatTag> bits;
  const auto underflows = hn::Lt(x, Splat(-87.33F));
  // Min and Max would lose a NaN.
  x = hn::IfThenZeroElse(underflows, hn::IfThenElse(hn::Gt(x, Splat(89.0F)), Splat(89.0F), x));
  const Floats shifted = hn::MulAdd(x, Splat(kLog2E), Splat(kRounder));
  const Floats r = LessMultipleOfLn2(x, hn::Sub(shifted, Splat(kRounder)));
  constexpr float kTaylor[] = {1.0F / 5040, 1.0F / 720, 1.0F / 120, 1.0F / 24,
                               1.0F / 6,    0.5F,       1,          1};
  // n reaches 128, so 2^n is applied as two factors whose biased exponents add up to n + 254.
  const auto both = hn::Sub(hn::BitCast(bits, shifted), hn::BitCast(bits, Splat(kRounder - 254)));
  const auto first = hn::ShiftRight<1>(both);
  const Floats first_factor = hn::BitCast(FloatTag(), hn::ShiftLeft<23>(first));
  const Floats second_factor = hn::BitCast(FloatTag(), hn::ShiftLeft<23>(hn::Sub(both, first)));
  return hn::IfThenZeroElse(underflows,
                            hn::Mul(hn::Mul(Polynomial(r, kTaylor), first_factor), second_factor));
}

// The same for x <= 0, in two thirds of the steps, with a minimax fit of degree 5. At -88 the
// biased exponent is 0, and so is the result.
HWY_INLINE Floats ExpOfNegative(Floats x) {
  x = AtLeast(x, Splat(-88));
  const Floats rounder = Splat(kRounder + 127);
  const Floats shifted = hn::MulAdd(x, Splat(kLog2E), rounder);
  const Floats r = LessMultipleOfLn2(x, hn::Sub(shifted, rounder));
  constexpr float kFit[] = {0.00829027212F, 0.0418981604F, 0.166676381F,
                            0.499991478F,   0.999999706F,  1};
  const auto power = hn::ShiftLeft<23>(hn::BitCast(hn::RebindToUnsigned<FloatTag>(), shifted));
  return hn::Mul(Polynomial(r, kFit), hn::BitCast(kTag, power));
}

// An odd function that rounds to 1 from `limit` on, as x * P(x^2) / Q(x^2). The coefficients below
// are minimax fits of the relative error on (0, limit], by reweighted least squares.
template <size_t N>
HWY_INLINE Floats SaturatingRational(Floats x, float limit, const float (&numerator)[N],
                                     const float (&denominator)[N]) {
  const Floats square = hn::Mul(x, x);
  const Floats y =
      hn::Div(hn::Mul(x, Polynomial(square, numerator)), Polynomial(square, denominator));
  const auto saturates = hn::Or(hn::Gt(square, Splat(limit * limit)), hn::Gt(hn::Abs(y), Splat(1)));
  return hn::IfThenElse(saturates, hn::CopySignToAbs(Splat(1), x), y);
}

HWY_INLINE Floats VectorErf(Floats x) {
  constexpr float kNumerator[] = {2.06647064e-06F, 0.000285062793F, 0.00373836816F,
                                  0.0526681505F,   0.189667329F,    1.12837911F};
  constexpr float kDenominator[] = {3.82700237e-05F, 0.00115738169F, 0.0149143208F,
                                    0.113819167F,    0.501421094F,   1};
  return SaturatingRational(x, 3.9F, kNumerator, kDenominator);
}

HWY_INLINE Floats VectorTanh(Floats x) {
  constexpr float kNumerator[] = {1.33547138e-08F, 2.06091245e-05F, 0.00349559076F, 0.133810282F,
                                  1};
  constexpr float kDenominator[] = {7.77658101e-07F, 0.00032856391F, 0.0258769933F, 0.467143446F,
                                    1};
  return SaturatingRational(x, 9.0F, kNumerator, kDenominator);
}

// The C library reduces an argument of any size exactly.
template <bool Cosine>
HWY_NOINLINE void SinesOfLanes(float (&lanes)[kLanes]) {
  for (float& lane : lanes) lane = Cosine ? std::cos(lane) : std::sin(lane);
}

// sin(x) = (-1)^n * sin(x - n * pi), and cos(x) = (-1)^n * sin(x - (n - 1/2) * pi). For the nearest
// n, the Taylor series of degree 11 is exact to float precision. Pi is in four parts, the first
// three of 10 bits, so that their products with an n below 2^13 are exact.
template <bool Cosine>
HWY_INLINE Floats VectorSine(Floats x) {
  const Floats turns = hn::MulAdd(x, Splat(0.318309886F), Splat(Cosine ? 0.5F : 0));
  const Floats shifted = hn::Add(turns, Splat(kRounder));
  Floats n = hn::Sub(shifted, Splat(kRounder));
  if (Cosine) n = hn::Sub(n, Splat(0.5F));
  Floats r = x;
  constexpr float kPartsOfPi[] = {0x1.92p+1F, 0x1.fbp-11F, 0x1.51p-21F, 0x1.0b4612p-33F};
  SP_UNROLL
  for (const float part : kPartsOfPi) r = hn::NegMulAdd(n, Splat(part), r);
  constexpr float kTaylor[] = {-1.0F / 39916800, 1.0F / 362880, -1.0F / 5040,
                               1.0F / 120,       -1.0F / 6,     1};
  const Floats sine = Clip(hn::Mul(r, Polynomial(hn::Mul(r, r), kTaylor)), Splat(-1), Splat(1));
  const auto sign = hn::ShiftLeft<31>(hn::BitCast(hn::RebindToUnsigned<FloatTag>(), shifted));
  const Floats near = hn::Xor(sine, hn::BitCast(kTag, sign));
  const auto is_far = hn::Gt(hn::Abs(x), Splat(25000));
  if (HWY_LIKELY(hn::AllFalse(kTag, is_far))) return near;
  float lanes[kLanes];
  StoreFloats(x, lanes);
  SinesOfLanes<Cosine>(lanes);
  return hn::IfThenElse(is_far, LoadFloats(lanes), near);
}

}  // namespace shapeproof::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
