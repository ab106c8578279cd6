#include "engine/verify/sample_inputs.h"

#include <algorithm>
#include <cstring>

#include "base/status_macros.h"
#include "solver/prover.h"

namespace shapeproof {
namespace {

void Fill(const Tensor& tensor, const InputSpec& spec) {
  std::memset(tensor.data.get(), 0, tensor.bytes());
  if (const std::optional<Interval>& range = spec.integer_range) {
    const Wide value = std::clamp<Wide>(0, range->low, range->high);
    for (int64_t i = 0; i < tensor.size(); ++i) {
      SetIntegerAt(tensor.dtype, tensor.data.get(), i, value);
    }
  } else if (spec.float_range) {
    const double value = std::clamp(0.0, spec.float_range->low, spec.float_range->high);
    if (tensor.dtype == DType::kF32) std::fill_n(tensor.as<float>(), tensor.size(), value);
    if (tensor.dtype == DType::kF64) std::fill_n(tensor.as<double>(), tensor.size(), value);
  }
}

}  // namespace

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
    SP_ASSIGN_OR_RETURN(const Tensor tensor, Tensor::Allocate(spec.type.dtype, shape));
    Fill(tensor, spec);
    inputs.push_back({graph.values[spec.value].name, tensor});
  }
  return inputs;
}

}  // namespace shapeproof
