#include "engine/prove/verify/sample_inputs.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "base/status_macros.h"
#include "solver/prover.h"

namespace shapeproof {
namespace {

constexpr double kMaxHalf = 65504;

// For a whole number that fits, rounded towards 0.
uint16_t HalfBits(DType dtype, float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  if (dtype == DType::kBF16 || value == 0) return bits >> 16;
  constexpr uint32_t kBiasDifference = (127 - 15) << 10;
  return (bits >> 16 & 0x8000) | (((bits & 0x7fffffff) >> 13) - kBiasDifference);
}

}  // namespace

Wide AllowedInteger(const InputSpec& input, Wide wanted) {
  const Interval range = input.integer_range.value_or(RangeOf(input.type.dtype));
  return std::clamp(wanted, range.low, range.high);
}

absl::StatusOr<Tensor> FilledInput(const InputSpec& input, const Shape& shape, Wide wanted) {
  const DType dtype = input.type.dtype;
  SP_ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(dtype, shape));
  std::memset(tensor.data.get(), 0, tensor.bytes());
  const FloatLimits limits = input.float_range.value_or(FloatLimits{-kMaxHalf, kMaxHalf});
  const double real = std::clamp(static_cast<double>(wanted), limits.low, limits.high);
  if (IsIntegral(dtype) && BitWidth(dtype) >= 8) {
    const Wide value = AllowedInteger(input, wanted);
    for (int64_t i = 0; i < tensor.size(); ++i) SetIntegerAt(dtype, tensor.data.get(), i, value);
  } else if (dtype == DType::kF32) {
    std::fill_n(tensor.as<float>(), tensor.size(), real);
  } else if (dtype == DType::kF64) {
    std::fill_n(tensor.as<double>(), tensor.size(), real);
  } else if (dtype == DType::kF16 || dtype == DType::kBF16) {
    std::fill_n(tensor.as<uint16_t>(), tensor.size(), HalfBits(dtype, real));
  }
  return tensor;
}

absl::StatusOr<std::vector<NamedTensor>> SampleInputs(const Graph& graph,
                                                      const Analysis& analysis) {
  Z3Backend z3(absl::Seconds(10));
  Prover prover(z3);
  prover.Assume(AllOf(analysis.domain.facts) && AllOf(analysis.contract.conditions));
  const Answer any = prover.Prove(false);
  if (any.kind != Answer::Kind::kRefuted) {
    return absl::InvalidArgumentError("found no shape that works; give --inputs");
  }
  const Assignment least = prover.Minimize(analysis.domain.TotalSize(), true, any.model);
  std::vector<NamedTensor> inputs;
  for (const InputSpec& spec : analysis.domain.inputs) {
    Shape shape;
    for (const Expr& dim : *spec.type.shape) {
      shape.push_back(static_cast<int64_t>(ValueIn(least, dim).value_or(-1)));
    }
    SP_ASSIGN_OR_RETURN(const Tensor tensor, FilledInput(spec, shape, 0));
    inputs.push_back({graph.values[spec.value].name, tensor});
  }
  return inputs;
}

}  // namespace shapeproof
