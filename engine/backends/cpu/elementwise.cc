#include <algorithm>

#include "engine/backends/cpu/fast_paths.h"

namespace shapeproof {
namespace {

using fused::Curve;
using fused::Opcode;

constexpr std::pair<BinaryOp, Opcode> kRowOpcodes[] = {
    {BinaryOp::kAdd, Opcode::kAdd}, {BinaryOp::kSub, Opcode::kSub}, {BinaryOp::kMul, Opcode::kMul},
    {BinaryOp::kDiv, Opcode::kDiv}, {BinaryOp::kMax, Opcode::kMax}, {BinaryOp::kMin, Opcode::kMin}};

constexpr std::pair<UnaryOp, Curve> kRowCurves[] = {{UnaryOp::kNeg, Curve::kNeg},
                                                    {UnaryOp::kAbs, Curve::kAbs},
                                                    {UnaryOp::kRelu, Curve::kRelu},
                                                    {UnaryOp::kSigmoid, Curve::kSigmoid},
                                                    {UnaryOp::kTanh, Curve::kTanh},
                                                    {UnaryOp::kErf, Curve::kErf},
                                                    {UnaryOp::kExp, Curve::kExp},
                                                    {UnaryOp::kSin, Curve::kSin},
                                                    {UnaryOp::kCos, Curve::kCos},
                                                    {UnaryOp::kSqrt, Curve::kSqrt},
                                                    {UnaryOp::kReciprocal, Curve::kReciprocal}};

bool MapAll(const CpuContext& cpu, Curve curve, const float* in, float* out, int64_t size,
            int64_t cost) {
  const UnaryRow map = cpu.rows.find_curve(curve);
  cpu.pool.ForRanges(
      size, cost, [&](int64_t begin, int64_t end) { map(in + begin, out + begin, end - begin); });
  return true;
}

}  // namespace

bool RunFast(const CpuContext& cpu, const BinaryFunctor<float>& functor) {
  const auto* op = std::ranges::find(kRowOpcodes, functor.op, &std::pair<BinaryOp, Opcode>::first);
  if (op == std::end(kRowOpcodes)) return false;
  const BinaryRow combine = cpu.rows.find_binary(op->second);
  // A broadcast operand's innermost stride is 1 or 0.
  const auto& steps = functor.layout.inner_strides();
  ForEachRun(cpu, functor.layout, 1, [&](int64_t i, const auto& at, int64_t length) {
    combine({functor.a + at[0], steps[0] == 0}, {functor.b + at[1], steps[1] == 0}, functor.out + i,
            length);
  });
  return true;
}

bool RunFast(const CpuContext& cpu, const PowFunctor<float>& functor) {
  if (functor.layout.rank != 1 || functor.layout.inner_strides() != Layout<2>::Offsets{1, 0})
    return false;
  const auto exponent = LoadAs<double>(functor.exponent_dtype, functor.exponent, 0);
  if (exponent != 2 && exponent != 3) return false;
  return MapAll(cpu, exponent == 2 ? Curve::kSquare : Curve::kCube, functor.base, functor.out,
                functor.count(), 1);
}

bool RunFast(const CpuContext& cpu, const UnaryFunctor<float>& functor) {
  for (const auto& [op, curve] : kRowCurves) {
    if (op == functor.op)
      return MapAll(cpu, curve, functor.in, functor.out, functor.size, functor.cost());
  }
  return false;
}

}  // namespace shapeproof
