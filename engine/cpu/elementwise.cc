#include "engine/cpu/fast_paths.h"

namespace shapeproof {
namespace {

bool MapAll(const CpuContext& cpu, UnaryRow map, const float* in, float* out, int64_t size,
            int64_t cost) {
  if (map == nullptr) return false;
  cpu.pool.ForRanges(
      size, cost, [&](int64_t begin, int64_t end) { map(in + begin, out + begin, end - begin); });
  return true;
}

}  // namespace

bool RunFast(const CpuContext& cpu, const BinaryBody<float>& body) {
  const BinaryRow combine = cpu.rows.find_binary(body.op);
  if (combine == nullptr) return false;
  // A broadcast operand's innermost stride is 1 or 0.
  const auto& steps = body.layout.inner_strides();
  ForEachRun(cpu, body.layout, 1, [&](int64_t i, const auto& at, int64_t length) {
    combine({body.a + at[0], steps[0] == 0}, {body.b + at[1], steps[1] == 0}, body.out + i, length);
  });
  return true;
}

bool RunFast(const CpuContext& cpu, const PowBody<float>& body) {
  if (body.layout.rank != 1 || body.layout.inner_strides() != Layout<2>::Offsets{1, 0})
    return false;
  const auto exponent = LoadAs<double>(body.exponent_dtype, body.exponent, 0);
  const UnaryRow power = exponent == 2 ? cpu.rows.square : exponent == 3 ? cpu.rows.cube : nullptr;
  return MapAll(cpu, power, body.base, body.out, body.count(), 1);
}

bool RunFast(const CpuContext& cpu, const UnaryBody<float>& body) {
  return MapAll(cpu, cpu.rows.find_unary(body.op), body.in, body.out, body.size, body.cost());
}

}  // namespace shapeproof
