#include "tests/ops/constraints/trial_node.h"

#include <algorithm>
#include <cstring>
#include <deque>

#include "base/status_macros.h"
#include "ops/lang/categories.h"
#include "ops/lang/instance.h"
#include "ops/ragged/offsets_facts.h"
#include "ops/shapes/containers.h"
#include "ops/types/ragged.h"

namespace shapeproof {
namespace {

using Kind = TrialInput::Kind;

// Larger tensors have no elements, which keeps a trial quick.
constexpr int64_t kMaxFilled = 600;

void MakeRagged(const Ints& lengths, ExprPool& pool, TensorInfo& x) {
  Exprs offsets = {0};
  Bounds bounds = {INT64_MAX, 0, true};
  for (int64_t i = 0; i < std::min<int64_t>(x.stored->shape[0], 8); ++i) {
    const Expr length = std::clamp<int64_t>(lengths[i % lengths.size()], 0, 8);
    offsets.push_back(offsets.back() + length);
    bounds = {Min(bounds.low, length), Max(bounds.high, length), true};
  }
  x = {x.dtype, x.shape};
  (*x.shape)[0] = offsets.size() - 1;
  (*x.shape)[1] = pool.Symbol("length", {0, 8});
  x.ragged = std::make_shared<const Ragged>(
      Ragged{0, 1, offsets.back(), bounds, std::make_shared<const Exprs>(offsets)});
}

absl::StatusOr<TensorInfo> InfoOf(const TrialInput& input, const StoredTensor& stored,
                                  ExprPool& pool) {
  SP_RETURN_IF_ERROR(ByteSize(DType::kU8, input.shape).status());
  if (input.dtype == DType::kIndex && input.shape.size() != 1) {
    return absl::InvalidArgumentError("no file can hold such a list of sizes");
  }
  TensorInfo info = {input.dtype, Exprs(input.shape.begin(), input.shape.end()), {}, &stored};
  if (ElementCount(input.shape) <= kMaxFilled) {
    SP_ASSIGN_OR_RETURN(info, TensorInfo::OfConstant(stored));
  }
  if (input.kind == Kind::kRagged && input.shape.size() >= 2) MakeRagged(input.values, pool, info);
  if (input.kind == Kind::kEmptySequence) return *EmptySequence(input.dtype);
  if (input.kind == Kind::kSequence) {
    const TensorInfo second = {input.dtype, Exprs(input.second.begin(), input.second.end())};
    return *SequenceOf({&info, &second});
  }
  if (input.kind == Kind::kOptional || input.kind == Kind::kEmptyOptional) {
    info.has_value = input.kind == Kind::kOptional;
  }
  return info;
}

bool Holds(const ElementCondition& wanted, const TrialInput& input) {
  for (int64_t i = 0; i < std::min(ElementCount(input.shape), kMaxFilled); ++i) {
    const Expr element = input.values[i % input.values.size()];
    const size_t column = i % wanted.low.size();
    const Cond inside = wanted.low[column] <= element && element <= wanted.high[column];
    if (inside.IsTrue() == wanted.forbidden) return false;
    if (wanted.categories && !wanted.categories->Has(*element.constant())) return false;
  }
  return true;
}

}  // namespace

StoredTensor Filled(DType dtype, const Shape& shape, const Ints& values) {
  return {dtype, shape, [=]() -> absl::StatusOr<Tensor> {
            if (ElementCount(shape) > kMaxFilled) return absl::UnavailableError("it is large");
            SP_ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(dtype, shape));
            std::memset(tensor.data.get(), values[0] != 0 ? 1 : 0, tensor.bytes());
            for (int64_t i = 0; i < tensor.size(); ++i) {
              const int64_t value = values[i % values.size()];
              if (dtype == DType::kF32) tensor.as<float>()[i] = static_cast<float>(value);
              if (dtype == DType::kF64) tensor.as<double>()[i] = static_cast<double>(value);
              if (IsIntegral(dtype) && BitWidth(dtype) >= 8) {
                SetIntegerAt(dtype, tensor.data.get(), i,
                             dtype == DType::kBool ? value != 0 : value);
              }
            }
            return tensor;
          }};
}

TrialNode TrialNode::Of(const Sample& sample) {
  TrialNode node = {{}, sample.attributes, sample.outputs};
  for (const auto& [variable, shape, values] : sample.inputs) {
    TrialInput& input = node.inputs.emplace_back(TrialInput{.shape = shape});
    if (!values.empty()) input.values.assign(values.begin(), values.end());
    if (variable == 0) input.kind = Kind::kLeftOut;
    if (variable != 0) input.dtype = sample.usual.at(variable);
  }
  for (const auto& [name, variable] : sample.dtype_attributes) {
    node.attributes[name] = static_cast<int64_t>(sample.usual.at(variable));
  }
  return node;
}

std::optional<Judgement> Judge(const Rule& rule, const TrialNode& node) {
  ExprPool pool;
  std::deque<StoredTensor> stored;
  std::deque<TensorInfo> infos;
  Operands operands = {{}, &node.attributes, node.outputs};
  for (const TrialInput& input : node.inputs) {
    stored.push_back(Filled(input.dtype, input.shape, input.values));
    absl::StatusOr<TensorInfo> info = InfoOf(input, stored.back(), pool);
    if (!info.ok()) return std::nullopt;
    infos.push_back(*std::move(info));
    operands.inputs.push_back(input.kind == Kind::kLeftOut ? nullptr : &infos.back());
  }
  operands.trace_offsets = [&](int input, OffsetsFacts& facts) {
    const std::optional<Exprs>& elements = infos[input].contents.elements;
    if (elements) facts.elements = std::make_shared<const Exprs>(*elements);
    if (!facts.total) facts.total = elements ? elements->back() : 0;
    facts.dim = pool.Symbol("length", {0, kMaxElements});
  };
  const Instance instance = Instantiate(rule, operands);
  Judgement judgement;
  for (const Obligation& obligation : instance.obligations) {
    const std::optional<ElementCondition>& wanted = obligation.elements;
    if (!obligation.condition.expr().constant()) return std::nullopt;
    if (wanted ? Holds(*wanted, node.inputs[wanted->input]) : obligation.condition.IsTrue()) {
      ++judgement.passed;
    } else if (obligation.advisory) {
      judgement.warned.push_back(obligation.id);
    } else {
      judgement.broken = obligation.id;
      return judgement;
    }
  }
  return instance.has_all_obligations ? std::optional(judgement) : std::nullopt;
}

}  // namespace shapeproof
