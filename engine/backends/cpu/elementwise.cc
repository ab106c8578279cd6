#include <optional>

#include "engine/backends/cpu/fast_paths.h"

namespace shapeproof {
namespace {

using fused::Curve;
using fused::Opcode;

std::optional<Opcode> OpcodeOf(BinaryOp op) {
  switch (op) {
    case BinaryOp::kAdd:
      return Opcode::kAdd;
    case BinaryOp::kSub:
      return Opcode::kSub;
    case BinaryOp::kMul:
      return Opcode::kMul;
    case BinaryOp::kDiv:
      return Opcode::kDiv;
    case BinaryOp::kMax:
      return Opcode::kMax;
    case BinaryOp::kMin:
      return Opcode::kMin;
    default:
      return std::nullopt;
  }
}

std::optional<Curve> CurveOf(UnaryOp op) {
  switch (op) {
    case UnaryOp::kNeg:
      return Curve::kNeg;
    case UnaryOp::kAbs:
      return Curve::kAbs;
    case UnaryOp::kRelu:
      return Curve::kRelu;
    case UnaryOp::kSigmoid:
      return Curve::kSigmoid;
    case UnaryOp::kTanh:
      return Curve::kTanh;
    case UnaryOp::kErf:
      return Curve::kErf;
    case UnaryOp::kExp:
      return Curve::kExp;
    case UnaryOp::kSqrt:
      return Curve::kSqrt;
    case UnaryOp::kReciprocal:
      return Curve::kReciprocal;
    default:
      return std::nullopt;
  }
}

bool MapAll(const CpuContext& cpu, std::optional<Curve> curve, const float* in, float* out,
            int64_t size, int64_t cost) {
  if (!curve) return false;
  const UnaryRow map = cpu.rows.find_curve(*curve);
  cpu.pool.ForRanges(
      size, cost, [&](int64_t begin, int64_t end) { map(in + begin, out + begin, end - begin); });
  return true;
}

}  // namespace

bool RunFast(const CpuContext& cpu, const BinaryFunctor<float>& functor) {
  const std::optional<Opcode> op = OpcodeOf(functor.op);
  if (!op) return false;
  const BinaryRow combine = cpu.rows.find_binary(*op);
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
  return MapAll(cpu, CurveOf(functor.op), functor.in, functor.out, functor.size, functor.cost());
}

}  // namespace shapeproof
