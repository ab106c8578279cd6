// Reductions and normalisations whose groups are contiguous rows.

#include "engine/cpu/fast_paths.h"

namespace shapeproof {

bool RunFast(const CpuContext& cpu, const ReduceBody<float>& body) {
  const Grouping& grouping = body.grouping;
  if (!grouping.HasContiguousGroups()) return false;
  cpu.pool.ForRanges(body.count(), body.cost(), [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      body.out[row] =
          cpu.rows.reduce(body.op, body.in + grouping.Start(row), grouping.members.count);
    }
  });
  return true;
}

bool RunFast(const CpuContext& cpu, const SoftmaxBody<float>& body) {
  const Grouping& grouping = body.grouping;
  if (!grouping.HasContiguousGroups()) return false;
  const UnaryRow normalize = body.logarithm ? cpu.rows.log_softmax : cpu.rows.softmax;
  cpu.pool.ForRanges(body.count(), body.cost(), [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      const int64_t start = grouping.Start(row);
      normalize(body.in + start, body.out + start, grouping.members.count);
    }
  });
  return true;
}

bool RunFast(const CpuContext& cpu, const LayerNormBody<float>& body) {
  if (body.row_size == 0) return false;
  const BinaryRow multiply = cpu.rows.find_binary(BinaryOp::kMul);
  const BinaryRow add = cpu.rows.find_binary(BinaryOp::kAdd);
  const auto& steps = body.affine.inner_strides();
  const auto scale_and_shift = [&](int64_t i, const auto& at, int64_t length) {
    float* out = body.out + i;
    multiply({out, false}, {body.scale + at[0], steps[0] == 0}, out, length);
    if (body.bias != nullptr) add({out, false}, {body.bias + at[1], steps[1] == 0}, out, length);
  };
  cpu.pool.ForRanges(body.rows, body.cost(), [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      const int64_t start = row * body.row_size;
      const Moments moments =
          cpu.rows.standardize(body.in + start, body.epsilon, body.out + start, body.row_size);
      ForEachRun(body.affine, start, start + body.row_size, scale_and_shift);
      if (body.means != nullptr) body.means[row] = moments.mean;
      if (body.inverse_deviations != nullptr)
        body.inverse_deviations[row] = moments.inverse_deviation;
    }
  });
  return true;
}

}  // namespace shapeproof
