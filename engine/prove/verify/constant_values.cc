#include "engine/prove/verify/constant_values.h"

#include <algorithm>
#include <utility>

#include "base/status_macros.h"
#include "engine/prove/verify/symbolic_state.h"
#include "engine/prove/verify/value_kind.h"
#include "ops/shapes/exact_float.h"
#include "ops/shapes/partial.h"

namespace shapeproof {
namespace {

// Read and made, in one analysis.
constexpr int64_t kEvaluationBudget = 16 * kMaxEvaluatedElements;
// Evaluating a value that waits is a recursion.
constexpr int kMaxWaitingDepth = 64;

// Empty unless it is a plain tensor of a fixed shape that is small enough to evaluate.
std::optional<Shape> EvaluableShape(const TensorInfo& x) {
  if (!x.shape || IsContainer(x) || x.ragged) return std::nullopt;
  Shape shape;
  for (const Expr& dim : *x.shape) {
    if (!dim.constant() || !dim.range().Within({0, kMaxEvaluatedElements})) return std::nullopt;
    shape.push_back(static_cast<int64_t>(*dim.constant()));
  }
  if (!ByteSize(x.dtype, shape).ok() || ElementCount(shape) > kMaxEvaluatedElements) {
    return std::nullopt;
  }
  return shape;
}

bool HasFewElements(const TensorInfo& x) {
  const std::optional<Shape> shape = EvaluableShape(x);
  return shape && ElementCount(*shape) <= kMaxTrackedElements;
}

bool HasConstantElements(const TensorInfo& x) {
  const auto is_constant = [](const Expr& element) { return element.constant().has_value(); };
  return x.contents.elements && std::ranges::all_of(*x.contents.elements, is_constant);
}

// A tracked 0 has no sign, and runtimes may not agree on a half.
bool HasConstantFloats(const TensorInfo& x) {
  const auto is_constant = [](const ExactFloat& element) {
    return !element.in_f32 && NumberOf(element).value_or(0) != 0;
  };
  return x.contents.floats && !IsHalf(x.dtype) &&
         std::ranges::all_of(*x.contents.floats, is_constant);
}

absl::StatusOr<Tensor> TensorOfContents(const TensorInfo& x) {
  const std::optional<Shape> shape = EvaluableShape(x);
  const bool integral = HasConstantElements(x);
  const size_t count = integral ? x.contents.elements->size() : x.contents.floats->size();
  if (!shape || std::cmp_not_equal(count, ElementCount(*shape))) {
    return absl::UnavailableError("its shape is not fixed");
  }
  SP_ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(x.dtype, *shape));
  for (int64_t i = 0; i < tensor.size(); ++i) {
    if (integral) {
      SetIntegerAt(x.dtype, tensor.data.get(), i, *(*x.contents.elements)[i].constant());
    } else if (const double number = *NumberOf((*x.contents.floats)[i]); x.dtype == DType::kF32) {
      tensor.as<float>()[i] = static_cast<float>(number);
    } else {
      tensor.as<double>()[i] = number;
    }
  }
  return tensor;
}

bool IsUntrackedFloat(const TensorInfo& x) {
  return IsFloat(x.dtype) && !x.contents.floats && !x.contents.chain && x.stored == nullptr;
}

}  // namespace

bool ConstantValues::Waits(ValueId id) const {
  return id != kNoValue && !entries_.empty() && entries_[id].waits_for != nullptr;
}

bool ConstantValues::IsConstant(ValueId id) const {
  if (Waits(id) || (!entries_.empty() && entries_[id].value)) return true;
  const TensorInfo& x = state_[id].tensor;
  if (x.stored == nullptr) return HasConstantElements(x) || HasConstantFloats(x);
  // Control flow may pass on an initializer that a feed can replace. Guards allow for small ones.
  const Value& value = state_.graph.values[id];
  return !value.overridable && !IsContainer(x) &&
         ElementCount(x.stored->shape) <=
             (value.constant ? kMaxEvaluatedElements : kMaxTrackedElements);
}

bool ConstantValues::ReadsOnlyConstants(const Node& node) const {
  return state_.graph.evaluator != nullptr && !node.inputs.empty() &&
         std::ranges::all_of(node.inputs,
                             [&](ValueId id) { return id == kNoValue || IsConstant(id); });
}

void ConstantValues::EvaluateOperands(const Node& node, const Rule& rule) {
  if (std::ranges::none_of(node.inputs, [&](ValueId id) { return Waits(id); })) return;
  const bool all_constant = ReadsOnlyConstants(node);
  const bool meets_data = std::ranges::any_of(node.inputs, [&](ValueId id) {
    return id != kNoValue && !Waits(id) && IsUntrackedFloat(state_[id].tensor);
  });
  // Such a rule reads floats only to track them further.
  const bool passes_on = rule.is_elementwise() || rule.is_view() || node.inputs.size() == 1;
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    const ValueId id = node.inputs[i];
    if (!Waits(id)) continue;
    const TensorInfo& x = state_[id].tensor;
    // The rules follow the roundings of halves, which the evaluator only bounds.
    const bool can_wait = all_constant && !IsHalf(x.dtype);
    // Indices and divisors come after the first operand, and narrower integers are weights.
    const bool is_needed =
        IsIntegral(x.dtype)
            ? BitWidth(x.dtype) >= 32 && !x.bounds().attained && (i > 0 || !all_constant)
            : HasFewElements(x) && !(passes_on && (can_wait || meets_data || FloatsOf(x)));
    if (is_needed) DefineOutputs(*entries_[id].waits_for);
  }
}

std::optional<int64_t> ConstantValues::DataSize(const Node& node) {
  if (!ReadsOnlyConstants(node)) return std::nullopt;
  const absl::StatusOr<Evaluation> evaluation = Evaluate(node);
  return evaluation.ok() ? evaluation->data_size : std::nullopt;
}

void ConstantValues::NoteOutputs(const Node& node, const Rule& rule) {
  if (!ReadsOnlyConstants(node) || rule.is_random() || rule.is_internal()) return;
  const auto is_known = [&](ValueId id) {
    return id == kNoValue || (!state_[id].tensor.contents.floats && IsConstant(id));
  };
  const auto is_evaluable = [&](ValueId id) {
    return id == kNoValue || EvaluableShape(state_[id].tensor).has_value();
  };
  if (std::ranges::all_of(node.outputs, is_known) ||
      !std::ranges::all_of(node.outputs, is_evaluable)) {
    return;
  }
  entries_.resize(state_.graph.values.size());
  int depth = 1;
  for (const ValueId id : node.inputs) {
    if (Waits(id)) depth = std::max(depth, entries_[id].depth + 1);
  }
  bool is_needed = depth > kMaxWaitingDepth;
  for (const ValueId id : node.outputs) {
    if (id == kNoValue) continue;
    entries_[id] = {&node, depth};
    is_needed |= state_[id].tensor.TrackableShape().has_value();
  }
  if (is_needed) DefineOutputs(node);
}

void ConstantValues::EvaluateSmall(const std::vector<ValueId>& ids) {
  for (const ValueId id : ids) {
    if (Waits(id) && HasFewElements(state_[id].tensor)) DefineOutputs(*entries_[id].waits_for);
  }
}

absl::StatusOr<BoundedTensor> ConstantValues::Load(ValueId id) {
  if (id == kNoValue) return BoundedTensor();
  if (Waits(id)) DefineOutputs(*entries_[id].waits_for);
  if (!IsConstant(id)) return absl::UnavailableError("an operand could not be evaluated");
  if (!entries_.empty() && entries_[id].value) return *entries_[id].value;
  const TensorInfo& x = state_[id].tensor;
  SP_ASSIGN_OR_RETURN(const Tensor tensor,
                      x.stored != nullptr ? x.stored->load() : TensorOfContents(x));
  return BoundedTensor::Exactly(tensor);
}

absl::StatusOr<Evaluation> ConstantValues::Evaluate(const Node& node) {
  std::vector<BoundedTensor> inputs;
  for (const ValueId id : node.inputs) {
    if (elements_spent_ > kEvaluationBudget) return absl::ResourceExhaustedError("too much work");
    SP_ASSIGN_OR_RETURN(inputs.emplace_back(), Load(id));
    elements_spent_ += inputs.back().low.size();
  }
  SP_ASSIGN_OR_RETURN(Evaluation evaluation,
                      state_.graph.evaluator->Evaluate(state_.graph, node, inputs));
  for (const BoundedTensor& output : evaluation.outputs) elements_spent_ += output.low.size();
  return evaluation;
}

// Whatever cannot be evaluated stays as its rule has it.
void ConstantValues::DefineOutputs(const Node& node) {
  const absl::StatusOr<Evaluation> evaluation = Evaluate(node);
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    const ValueId id = node.outputs[i];
    if (!Waits(id)) continue;
    Forget(id);
    if (evaluation.ok()) Define(id, evaluation->outputs[i]).IgnoreError();
  }
}

absl::Status ConstantValues::Define(ValueId id, const BoundedTensor& value) {
  TensorInfo tensor = state_.analysis.values[id];
  if (tensor.dtype != value.low.dtype || EvaluableShape(tensor) != value.low.shape) {
    return absl::InternalError("the rule gives another type");
  }
  const bool integral = IsIntegral(tensor.dtype);
  Contents contents;
  if (value.is_exact()) {
    tensor.stored = state_.analysis.constants
                        .emplace_back(std::make_unique<StoredTensor>(StoredTensor::Of(value.low)))
                        .get();
    SP_ASSIGN_OR_RETURN(const TensorInfo constant, TensorInfo::OfConstant(*tensor.stored));
    const bool is_read = HasFewElements(tensor) || constant.contents.bounds;
    contents = is_read ? constant.contents : tensor.contents;
  } else {
    const bool is_tracked = tensor.contents.elements || FloatsOf(tensor);
    contents = is_tracked ? tensor.contents : BetweenTensors(value.low, value.high);
  }
  if (integral) contents.chain = tensor.contents.chain;
  tensor.contents = std::move(contents);
  state_.Set(id, {std::move(tensor), false});
  // Bounds on integers are for the rules to carry on.
  if (value.is_exact() || !integral) entries_[id].value = std::make_shared<BoundedTensor>(value);
  return absl::OkStatus();
}

}  // namespace shapeproof
