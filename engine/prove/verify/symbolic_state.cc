#include "engine/prove/verify/symbolic_state.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "engine/prove/verify/value_kind.h"
#include "ops/shapes/chain.h"

namespace shapeproof {

absl::Status SymbolicState::DefineSources() {
  for (size_t id = 0; id < graph.values.size(); ++id) {
    if (!graph.values[id].constant) continue;
    SP_ASSIGN_OR_RETURN(values_[id].tensor, TensorInfo::OfConstant(*graph.values[id].constant));
  }
  for (const InputSpec& input : analysis.domain.inputs) DefineInput(input);
  analysis.values.reserve(values_.size());
  for (const AbstractValue& value : values_) analysis.values.push_back(value.tensor);
  return absl::OkStatus();
}

void SymbolicState::DefineInput(const InputSpec& input) {
  const Value& value = graph.values[input.value];
  values_[input.value] = {input.type, true};
  TensorInfo& tensor = values_[input.value].tensor;
  if (value.declared.is_sequence)
    tensor.length = NewSymbol(value.name + ".length", 0, INT32_MAX, true);
  if (value.declared.is_optional) {
    tensor.has_value = NewSymbol(value.name + ".has_value", 0, 1, true) == 1;
  }
  if (IsContainer(tensor)) return;
  if (!tensor.shape) {
    judge.MarkInexact();
    analysis.findings.push_back({Outcome::kUnknown, "", "", "rank", NoRankText(value.name)});
    return;
  }
  memory_.NoteTensor(*tensor.shape);
  if (const std::optional<FloatLimits>& range = input.float_range) {
    tensor.contents = FloatsBetween(range->low, range->high, tensor.dtype);
  }
  if (IsInteger(tensor.dtype)) tensor.contents.chain = Chain::Start();
}

void SymbolicState::Set(ValueId id, AbstractValue value) {
  constants.Forget(id);
  analysis.values[id] = value.tensor;
  values_[id] = std::move(value);
}

void SymbolicState::Simplify(AbstractValue& value) {
  TensorInfo& tensor = value.tensor;
  for (std::optional<Exprs>* list : {&tensor.shape, &tensor.contents.elements}) {
    if (!*list) continue;
    for (Expr& item : **list) item = judge.prover().Simplify(item);
  }
  if (std::optional<Bounds>& bounds = tensor.contents.bounds;
      bounds && bounds->attained && !tensor.contents.elements) {
    bounds->low = judge.prover().Simplify(bounds->low);
    bounds->high = judge.prover().Simplify(bounds->high);
  }
  if (tensor.shape && !IsContainer(tensor)) memory_.NoteTensor(*tensor.shape);
  if (const std::optional<Exprs>& elements = tensor.contents.elements) {
    value.from_contents = std::any_of(elements->begin(), elements->end(), [&](const Expr& element) {
      return judge.data_symbols().ContentsDecide(element);
    });
  }
}

bool SymbolicState::AnyInput(const Node& node, bool (*test)(const AbstractValue&)) const {
  return std::any_of(node.inputs.begin(), node.inputs.end(),
                     [&](ValueId id) { return id != kNoValue && test(values_[id]); });
}

bool SymbolicState::ReadsContents(const Node& node) const {
  return AnyInput(node, [](const AbstractValue& value) { return value.from_contents; });
}

bool SymbolicState::HasLostInput(const Node& node) const {
  return AnyInput(node, [](const AbstractValue& value) { return !value.tensor.shape; });
}

Operands SymbolicState::OperandsOf(const Node& node) {
  Operands operands = {{}, &node.attributes, static_cast<int>(node.outputs.size())};
  for (const ValueId id : node.inputs) {
    operands.inputs.push_back(id == kNoValue ? nullptr : &values_[id].tensor);
  }
  operands.unknown_elements = [this, &node](int input) { return Elements(node.inputs[input]); };
  operands.new_size = [this, &node](const std::string& name, const Expr& low, const Expr& high) {
    if (const std::optional<int64_t> size = constants.DataSize(node)) return Expr(*size);
    if (const std::optional<Expr> same = lineage_.CountOf(node, high)) return *same;
    const bool from_contents = ReadsContents(node);
    // The bounds become a fact before the rule's requirements are decided, and may cross without
    // them.
    const Expr least = Max(low, 0);
    const Expr most = Implies(least <= high) ? high : Max(least, high);
    const Expr size = NewSymbol(absl::StrCat(node.name, ".", name), least, most, from_contents);
    lineage_.NoteCount(node, high, size);
    return size;
  };
  operands.new_number = [this, &node](int input, const std::string& name, const Expr& low,
                                      const Expr& high) {
    return NewSymbol(absl::StrCat(node.name, ".", name), judge.prover().Simplify(low),
                     judge.prover().Simplify(high), values_[node.inputs[input]].from_contents);
  };
  operands.stays_within = [this](const Expr& value, const Interval& range) {
    return memory_.Of(value).Within(range) || Implies(value >= range.low && value <= range.high);
  };
  operands.trace_offsets = [this, &node](int input, OffsetsFacts& facts) {
    offsets_.Trace(node.inputs[input], values_[node.inputs[input]].from_contents, facts);
  };
  return operands;
}

Expr SymbolicState::NewSymbol(const std::string& name, const Expr& low, const Expr& high,
                              bool from_contents) {
  if (low.Is(high)) return low;
  const Expr symbol = analysis.pool->Symbol(name, Hull(memory_.Of(low), memory_.Of(high)));
  judge.AddDataSymbol({symbol.node(), low, high, from_contents});
  return symbol;
}

TensorInfo& SymbolicState::Refine(ValueId id) {
  refined_.emplace_back(id, values_[id]);
  return values_[id].tensor;
}

std::optional<Exprs> SymbolicState::Elements(ValueId id) {
  const auto& [tensor, from_contents] = values_[id];
  const std::optional<Shape> shape = tensor.TrackableShape();
  if (tensor.contents.elements || !shape) return tensor.contents.elements;
  const Bounds all = tensor.bounds();
  if (const std::optional<Exprs> related =
          all.low.Is(all.high) ? std::nullopt : lineage_.ElementsOf(id)) {
    // A check may have narrowed the bounds.
    for (const Expr& element : *related) {
      const Cond within = element >= all.low && element <= all.high;
      if (!Implies(within)) judge.Assume(within);
    }
    return Refine(id).contents.elements = related;
  }
  const std::vector<Bounds> each = tensor.ElementBounds();
  const Interval range = RangeOf(tensor.dtype);
  Exprs elements;
  for (int64_t i = 0, count = ElementCount(*shape); i < count; ++i) {
    Bounds bounds = all.attained && count == 1 ? Bounds{all.low, all.low} : each[i];
    const bool is_known = bounds.low.Is(bounds.high);
    if (!is_known) bounds = {Max(bounds.low, all.low), Min(bounds.high, all.high)};
    elements.push_back(is_known ? bounds.low
                                : NewSymbol(absl::StrCat(graph.values[id].name, "[", i, "]"),
                                            Max(bounds.low, range.low),
                                            Min(bounds.high, range.high), from_contents));
    if (elements.back().kind() == ExprKind::kSymbol && !elements.back().Is(bounds.low)) {
      analysis.element_symbols.push_back({elements.back().node(), id, i});
    }
  }
  lineage_.NoteElements(id, elements);
  return Refine(id).contents.elements = elements;
}

Results SymbolicState::Under(const Cond& guard, const std::function<Results()>& analyze) {
  judge.Enter(guard);
  return InScope(analyze);
}

Results SymbolicState::InLoop(const Expr& iteration, const Expr& trips,
                              const std::function<Results()>& analyze) {
  judge.EnterLoop(iteration, trips);
  return InScope(analyze);
}

Results SymbolicState::InScope(const std::function<Results()>& analyze) {
  const MemoryBound memory = memory_;
  const size_t refined = refined_.size();
  const DataLineage::Mark noted = lineage_.mark();
  const auto unreachable = [&] { return judge.ProveUnreachable() == Answer::Kind::kProved; };
  Results results = invalid || unreachable() ? std::nullopt : analyze();
  if (results && unreachable()) results.reset();
  for (; refined_.size() > refined; refined_.pop_back()) {
    values_[refined_.back().first] = refined_.back().second;
  }
  lineage_.ForgetSince(noted);
  memory_ = memory;
  stuck = invalid;
  judge.Leave();
  applications.Clear();
  return results;
}

}  // namespace shapeproof
