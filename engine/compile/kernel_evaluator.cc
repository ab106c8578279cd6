#include "engine/compile/kernel_evaluator.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/status_macros.h"
#include "engine/backends/portable/element.h"
#include "engine/backends/portable/widening.h"
#include "engine/compile/accuracy.h"
#include "engine/compile/constant_launch.h"
#include "ops/shapes/exact_float.h"

namespace shapeproof {
namespace {

using BoundedTensors = std::vector<BoundedTensor>;

// Each doubles the launches.
constexpr size_t kMaxInexactInputs = 4;
// For an operator that may pair each element of one tensor with all of another.
constexpr double kMaxPairings = 1 << 26;

absl::Status NotEvaluated(const char* why) { return absl::UnimplementedError(why); }

double NumberAt(const Tensor& x, int64_t i) { return LoadAs<double>(x.dtype, x.data.get(), i); }

bool HasPlainDType(DType dtype) {
  return PrecisionOf(dtype) > 0 || (IsIntegral(dtype) && BitWidth(dtype) >= 8);
}

bool HasNumber(const Tensor& x, bool (*test)(double)) {
  for (int64_t i = 0, size = IsFloat(x.dtype) ? x.size() : 0; i < size; ++i) {
    if (test(NumberAt(x, i))) return true;
  }
  return false;
}

bool TakesLong(const ConstantLaunch& launch, const std::vector<Tensor>& inputs, Accuracy accuracy,
               const std::string& op) {
  if (launch.rule().is_elementwise() || accuracy == Accuracy::kRoundedOnce ||
      (accuracy == Accuracy::kExact && !op.ends_with("Pool") && !op.ends_with("Integer")) ||
      op.starts_with("Reduce") || op.starts_with("Cum")) {
    return false;
  }
  double pairings = 1;
  double largest = 1;
  for (const Tensor& input : inputs) {
    pairings *= static_cast<double>(std::max<int64_t>(input.size(), 1));
    largest = std::max(largest, static_cast<double>(input.size()));
  }
  const auto made = static_cast<double>(ElementCount(launch.outputs()[0].shape));
  return std::max(pairings, largest * made) > kMaxPairings;
}

absl::StatusOr<Tensor> IntegersLike(const Tensor& x, int32_t value) {
  SP_ASSIGN_OR_RETURN(Tensor filled, Tensor::Allocate(DType::kI32, x.shape));
  std::fill_n(filled.as<int32_t>(), filled.size(), value);
  return filled;
}

// Of two updates to one place, either may win. Adding up ones counts them.
absl::Status RequireDistinctPlaces(const ConstantLaunch& launch, const Node& node,
                                   const std::vector<Tensor>& inputs) {
  Attributes counting = node.attributes;
  counting["reduction"] = std::string("add");
  SP_ASSIGN_OR_RETURN(const Tensor zeros, IntegersLike(inputs[0], 0));
  SP_ASSIGN_OR_RETURN(const Tensor ones, IntegersLike(inputs[2], 1));
  SP_ASSIGN_OR_RETURN(const std::vector<Tensor> counts,
                      launch.RunAs({zeros, inputs[1], ones}, DType::kI32, counting));
  const int32_t* first = counts[0].as<int32_t>();
  const bool distinct = std::count(first, first + counts[0].size(), 1) == ones.size();
  return distinct ? absl::OkStatus() : NotEvaluated("a place is updated twice");
}

// The only result, computed in f64. Where that is the same, it is the true one.
absl::StatusOr<Tensor> RunInF64(const ConstantLaunch& launch, const Node& node,
                                std::vector<Tensor> inputs) {
  const DType result = launch.outputs()[0].dtype;
  for (Tensor& input : inputs) {
    if (!IsFloat(input.dtype) && input.dtype != result) continue;
    SP_ASSIGN_OR_RETURN(input, LoadConverted(StoredTensor::Of(input), DType::kF64));
  }
  SP_ASSIGN_OR_RETURN(const std::vector<Tensor> results,
                      launch.RunAs(inputs, DType::kF64, node.attributes));
  return results[0];
}

// `precise` is the result in f64, if one that equals it is the same in every runtime.
absl::StatusOr<BoundedTensor> Widen(const Tensor& result, const Tensor* precise,
                                    const Tolerance& tolerance) {
  BoundedTensor wide;
  SP_ASSIGN_OR_RETURN(wide.low, Tensor::Allocate(result.dtype, result.shape));
  SP_ASSIGN_OR_RETURN(wide.high, Tensor::Allocate(result.dtype, result.shape));
  bool all_exact = true;
  for (int64_t i = 0, size = result.size(); i < size; ++i) {
    const double value = NumberAt(result, i);
    // An f64 has nothing wider to be compared with, but seldom rounds to so few bits.
    const bool is_short = IsFloat(result.dtype) ? RoundedTo(value, kF32Precision) == value
                                                : std::fabs(value) < 0x1p53;
    const bool exact = precise != nullptr && is_short && NumberAt(*precise, i) == value;
    const double error = exact ? 0 : tolerance.relative * std::fabs(value) + tolerance.absolute;
    StoreAs(result.dtype, wide.low.data.get(), i, value - error);
    StoreAs(result.dtype, wide.high.data.get(), i, value + error);
    all_exact &= exact;
  }
  if (all_exact) return BoundedTensor::Exactly(result);
  if (!IsFloat(result.dtype)) return NotEvaluated("a real number is rounded to an integer");
  return wide;
}

absl::StatusOr<BoundedTensors> BoundOutputs(const ConstantLaunch& launch, const Node& node,
                                            const std::vector<Tensor>& inputs) {
  const DType dtype = launch.outputs()[0].dtype;
  Accuracy accuracy = AccuracyOf(node, inputs, dtype);
  if (accuracy == Accuracy::kUnspecified) return NotEvaluated("runtimes differ on its result");
  if (TakesLong(launch, inputs, accuracy, node.op)) return NotEvaluated("it would take long");
  if (node.op.starts_with("Scatter") &&
      AttributeOr<std::string>(node.attributes, "reduction", "none") == "none") {
    SP_RETURN_IF_ERROR(RequireDistinctPlaces(launch, node, inputs));
  }
  const bool rounds_once = accuracy == Accuracy::kRoundedOnce;
  if (rounds_once) accuracy = IsHalf(dtype) ? Accuracy::kFunction : Accuracy::kExact;
  SP_ASSIGN_OR_RETURN(const std::vector<Tensor> results, launch.Run(inputs));
  std::optional<Tensor> precise;
  if (accuracy == Accuracy::kFunction ||
      (accuracy == Accuracy::kSums && (!IsFloat(dtype) || SumsAreExact(inputs, dtype)))) {
    SP_ASSIGN_OR_RETURN(precise, RunInF64(launch, node, inputs));
  }
  // Sum and Mean are element-wise too, but their terms may cancel.
  const bool elementwise = rounds_once || accuracy == Accuracy::kFunction ||
                           (launch.rule().is_elementwise() && inputs.size() == 1);
  BoundedTensors outputs;
  for (size_t i = 0; i < results.size(); ++i) {
    outputs.push_back(BoundedTensor::Exactly(results[i]));
    if (accuracy == Accuracy::kExact || node.outputs[i] == kNoValue) continue;
    SP_ASSIGN_OR_RETURN(outputs.back(), Widen(results[i], precise ? &*precise : nullptr,
                                              ToleranceFor(inputs, results[i], elementwise)));
  }
  return outputs;
}

// Takes each element from one or the other.
absl::StatusOr<Tensor> Extremes(const Tensor& a, const Tensor& b, bool greatest) {
  SP_ASSIGN_OR_RETURN(Tensor result, Tensor::Allocate(a.dtype, a.shape));
  for (int64_t i = 0, size = a.size(); i < size; ++i) {
    const Tensor& source = (NumberAt(a, i) > NumberAt(b, i)) == greatest ? a : b;
    CopyElement(ElementBytes(a.dtype), source.data.get(), i, result.data.get(), i);
  }
  return result;
}

absl::Status Include(const BoundedTensor& other, BoundedTensor& all) {
  SP_ASSIGN_OR_RETURN(all.low, Extremes(all.low, other.low, false));
  SP_ASSIGN_OR_RETURN(all.high, Extremes(all.high, other.high, true));
  if (std::memcmp(all.low.data.get(), all.high.data.get(), all.low.bytes()) == 0)
    all.high = all.low;
  return absl::OkStatus();
}

bool IsMonotonic(const Node& node, const BoundedTensors& inputs, DType result) {
  const Monotony monotony = MonotonyOf(node, result);
  if (monotony != Monotony::kAwayFromZero) return monotony == Monotony::kEverywhere;
  // The powers of a negative number change their sign.
  if (node.op == "Pow" && !inputs[1].is_exact() &&
      (!IsFloat(inputs[0].low.dtype) || HasNumber(inputs[0].low, [](double x) { return x < 0; }))) {
    return false;
  }
  return std::ranges::all_of(inputs, [](const BoundedTensor& x) {
    for (int64_t i = 0, size = x.is_exact() ? 0 : x.low.size(); i < size; ++i) {
      const double low = NumberAt(x.low, i), high = NumberAt(x.high, i);
      if (low != high && low <= 0 && high >= 0) return false;
    }
    return true;
  });
}

}  // namespace

absl::StatusOr<Evaluation> KernelEvaluator::Evaluate(
    const Graph& graph, const Node& node, const std::vector<BoundedTensor>& inputs) const {
  const auto is_nan = [](double x) { return std::isnan(x); };
  const auto is_not_finite = [](double x) { return !std::isfinite(x); };
  std::vector<Tensor> corner;
  std::vector<size_t> inexact;
  for (const BoundedTensor& input : inputs) {
    if (input.low.dtype != DType::kUnknown &&
        (!HasPlainDType(input.low.dtype) || HasNumber(input.low, is_nan))) {
      return NotEvaluated("an input is not plain numbers");
    }
    if (!input.is_exact()) inexact.push_back(corner.size());
    corner.push_back(input.low);
  }
  SP_ASSIGN_OR_RETURN(const ConstantLaunch launch,
                      ConstantLaunch::Prepare(graph, node, corner, *device_));
  if (!std::ranges::all_of(launch.outputs(), HasPlainDType, &DeviceTensor::dtype)) {
    return NotEvaluated("an output is not plain numbers");
  }
  if (inexact.size() > kMaxInexactInputs ||
      (!inexact.empty() && !IsMonotonic(node, inputs, launch.outputs()[0].dtype))) {
    return NotEvaluated("its inputs are not known closely enough");
  }
  Evaluation all = {{}, launch.data_size()};
  for (size_t choice = 0; choice < size_t{1} << inexact.size(); ++choice) {
    for (size_t bit = 0; bit < inexact.size(); ++bit) {
      const BoundedTensor& input = inputs[inexact[bit]];
      corner[inexact[bit]] = (choice >> bit & 1) != 0 ? input.high : input.low;
    }
    SP_ASSIGN_OR_RETURN(const BoundedTensors one, BoundOutputs(launch, node, corner));
    if (choice == 0) all.outputs = one;
    for (size_t i = 0; i < one.size(); ++i) {
      if (node.outputs[i] == kNoValue) continue;
      if (HasNumber(one[i].low, is_not_finite) || HasNumber(one[i].high, is_not_finite)) {
        return NotEvaluated("a result is not finite");
      }
      if (choice > 0) SP_RETURN_IF_ERROR(Include(one[i], all.outputs[i]));
    }
  }
  return all;
}

}  // namespace shapeproof
