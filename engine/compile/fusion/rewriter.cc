#include "engine/compile/fusion/rewriter.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "engine/backends/portable/widening.h"

namespace shapeproof::passes {
namespace {

bool IsRewritable(const Step& step) {
  return step.kind == StepKind::kKernel || step.kind == StepKind::kView;
}

}  // namespace

Rewriter::Rewriter(Program& program)
    : program_(program),
      makers_(program.values.size()),
      reads_(program.CountReads()),
      is_formula_(program.values.size()) {}

void Rewriter::Sweep(Program& program, absl::FunctionRef<void(Rewriter&, Step&)> visit) {
  Rewriter rewriter(program);
  for (Step& step : program.steps) {
    std::vector<ValueId> inputs = step.inputs;
    if (IsRewritable(step)) {
      for (const ValueId id : step.outputs) rewriter.makers_[id] = &step;
      visit(rewriter, step);
    }
    rewriter.Emit(std::move(step));
    rewriter.Release(std::move(inputs));
  }
  program.steps.assign(std::make_move_iterator(rewriter.done_.begin()),
                       std::make_move_iterator(rewriter.done_.end()));
  program.DropDeadSteps();
}

bool Rewriter::SameShape(ValueId a, ValueId b) const { return SameDims(ShapeOf(a), ShapeOf(b)); }

bool Rewriter::IsFusable(ValueId id) const {
  const DType dtype = DTypeOf(id);
  return dtype == DType::kF32 ||
         ((dtype == DType::kF16 || dtype == DType::kBF16) && program_.FusesHalves());
}

const StoredTensor* Rewriter::Weights(ValueId id) const {
  if (id == kNoValue) return nullptr;
  const std::optional<StoredTensor>& constant = program_.values[id].constant;
  const bool usable = constant && IsFusable(id) && ElementCount(constant->shape) > 0;
  return usable ? &*constant : nullptr;
}

ValueId Rewriter::NarrowWeights(ValueId id) const {
  const ValueId narrow = Weights(id) != nullptr ? program_.values[id].narrow_form : kNoValue;
  return narrow != kNoValue && program_.values[narrow].constant ? narrow : kNoValue;
}

DType Rewriter::PrecisionOf(ValueId id) const {
  const ValueId narrow = program_.values[id].narrow_form;
  return DTypeOf(narrow != kNoValue ? narrow : id);
}

std::optional<Tensor> Rewriter::Load(ValueId id, DType dtype) const {
  if (id == kNoValue) return std::nullopt;
  const std::optional<StoredTensor>& constant = program_.values[id].constant;
  if (!constant || constant->dtype != dtype) return std::nullopt;
  absl::StatusOr<Tensor> tensor = constant->load();
  return tensor.ok() ? std::optional(*std::move(tensor)) : std::nullopt;
}

std::optional<Tensor> Rewriter::LoadWeights(ValueId id) const {
  const StoredTensor* weights = Weights(id);
  if (weights == nullptr) return std::nullopt;
  absl::StatusOr<Tensor> tensor = LoadConverted(*weights, DType::kF32);
  return tensor.ok() ? std::optional(*std::move(tensor)) : std::nullopt;
}

std::optional<float> Rewriter::Scalar(ValueId id) const {
  const StoredTensor* constant = Weights(id);
  if (constant == nullptr || ElementCount(constant->shape) != 1) return std::nullopt;
  const std::optional<Tensor> tensor = LoadWeights(id);
  return tensor ? std::optional(*tensor->as<float>()) : std::nullopt;
}

std::optional<Expr> Rewriter::Integer(ValueId id) const {
  const DType dtype = DTypeOf(id);
  if ((dtype != DType::kI32 && dtype != DType::kI64) || !Product(ShapeOf(id)).Is(1))
    return std::nullopt;
  if (is_formula_[id]) return program_.values[id].type.contents.elements->front();
  const std::optional<Tensor> tensor = Load(id, dtype);
  return tensor ? std::optional<Expr>(IntegerAt(dtype, tensor->data.get(), 0)) : std::nullopt;
}

const Step* Rewriter::Maker(ValueId id) const { return id == kNoValue ? nullptr : makers_[id]; }

ValueId Rewriter::Emit(Step step, ValueId like, Exprs shape) {
  const ValueId id = AddValue(like, {DTypeOf(like), std::move(shape)});
  step.outputs = {id};
  Emit(std::move(step));
  return id;
}

void Rewriter::Emit(Step step) {
  const Step& kept = done_.emplace_back(std::move(step));
  for (const ValueId id : kept.inputs) {
    if (id != kNoValue) ++reads_[id];
  }
  if (kept.kind == StepKind::kFormula) is_formula_[kept.outputs[0]] = true;
  if (!IsRewritable(kept)) return;
  for (const ValueId id : kept.outputs) makers_[id] = &kept;
}

ValueId Rewriter::AddConstant(ValueId named_after, StoredTensor tensor) {
  const ValueId id =
      AddValue(named_after, {tensor.dtype, Exprs(tensor.shape.begin(), tensor.shape.end())});
  program_.values[id].constant = std::move(tensor);
  return id;
}

// A step that has lost its last reader is not one itself. No later step may read its outputs.
void Rewriter::Release(std::vector<ValueId> ids) {
  while (!ids.empty()) {
    const ValueId id = ids.back();
    ids.pop_back();
    if (id == kNoValue || --reads_[id] > 0) continue;
    const Step* maker = makers_[id];
    if (maker == nullptr ||
        std::ranges::any_of(maker->outputs, [&](ValueId output) { return reads_[output] > 0; }))
      continue;
    ids.insert(ids.end(), maker->inputs.begin(), maker->inputs.end());
  }
}

ValueId Rewriter::AddValue(ValueId named_after, TensorInfo type) {
  program_.values.push_back({program_.values[named_after].name, std::move(type)});
  makers_.push_back(nullptr);
  reads_.push_back(0);
  is_formula_.push_back(false);
  return static_cast<ValueId>(program_.values.size()) - 1;
}

bool IsOp(const Step& step, std::string_view op) {
  return step.kind == StepKind::kKernel && step.op == op &&
         (step.node == nullptr || step.node->op != op || step.node->domain.empty());
}

ValueId InputAt(const Step& step, size_t position) {
  return position < step.inputs.size() ? step.inputs[position] : kNoValue;
}

void Become(Step& step, std::string op, std::vector<ValueId> inputs, Attributes attributes) {
  step = {StepKind::kKernel, std::move(op),         std::move(inputs),
          step.outputs,      std::move(attributes), {},
          step.node};
}

void BecomeView(Step& step, ValueId source, const Expr& offset) {
  step = {.kind = StepKind::kView,
          .op = "view",
          .inputs = {source},
          .outputs = step.outputs,
          .node = step.node,
          .offset = offset};
}

Step CastStep(ValueId from, ValueId to, DType dtype, const Node* node) {
  return {StepKind::kKernel, "Cast", {from}, {to}, {{"to", static_cast<int64_t>(dtype)}}, {}, node};
}

bool SameDims(const Exprs& a, const Exprs& b) {
  return std::ranges::equal(a, b, [](const Expr& x, const Expr& y) { return x.Is(y); });
}

std::optional<Shape> Numbers(const Exprs& list) {
  Shape numbers;
  for (const Expr& item : list) {
    if (!item.constant() || !FitsInt64(*item.constant())) return std::nullopt;
    numbers.push_back(static_cast<int64_t>(*item.constant()));
  }
  return numbers;
}

StoredTensor FloatConstant(Shape shape, std::vector<float> elements) {
  const auto owner = std::make_shared<std::vector<float>>(std::move(elements));
  return StoredTensor::Of({DType::kF32, std::move(shape), {owner, owner->data()}});
}

}  // namespace shapeproof::passes
