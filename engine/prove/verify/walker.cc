#include "engine/prove/verify/walker.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "engine/prove/verify/annotation.h"
#include "ops/registry.h"
#include "ops/shapes/chain.h"
#include "solver/journal.h"

namespace shapeproof {
namespace {

// Loop bodies and the nodes after a split are visited again, which nesting makes exponential.
constexpr int64_t kVisitsPerValue = 64;
// Each loop at least doubles the walks of the bodies inside it. Typed bodies are spared that.
constexpr int kMaxLoopDepth = 8;

// A float's rounding makes a long formula of one dim, but that does not grow from layer to layer.
bool IsOutOfHand(const Expr& formula) {
  constexpr int64_t kMaxSmallFormula = 200;
  return formula.symbols().size() > 1 && formula.node()->tree_size > kMaxSmallFormula;
}

bool IsFromContents(const Known& value) { return value.from_contents; }
bool HasNoShape(const Known& value) { return !value.tensor.shape; }

bool HasVaryingShape(const Known& value) {
  const std::optional<Exprs>& shape = value.tensor.shape;
  return shape && !std::all_of(shape->begin(), shape->end(),
                               [](const Expr& dim) { return dim.constant().has_value(); });
}

}  // namespace

Walker::Walker(const Graph& graph, Z3Backend& z3, Analysis& analysis, WalkOptions options)
    : graph_(graph),
      analysis_(analysis),
      options_(std::move(options)),
      judge_(analysis.domain, z3, options_.gives_verdict),
      known_(graph.values.size()),
      visits_left_(kVisitsPerValue * (std::ssize(graph.values) + std::ssize(graph.nodes))) {}

absl::Status Walker::Run() {
  SP_RETURN_IF_ERROR(ReadSources());
  analysis_.nodes.resize(graph_.nodes.size());
  Walk(graph_.nodes, graph_.outputs);
  if (LeavesRaggedChecks(analysis_)) judge_.MarkInexact();
  analysis_.contract = invalid_ ? Contract{{false}, true} : judge_.contract();
  analysis_.verdict = invalid_ ? Verdict::kInvalid : analysis_.VerdictOfFindings();
  return absl::OkStatus();
}

absl::Status Walker::ReadSources() {
  if (options_.gives_verdict && judge_.ProveUnreachable() != Answer::Kind::kRefuted) {
    analysis_.findings.push_back({Outcome::kUnknown, "", "", "domain",
                                  "the solver found no input that meets the assumptions"});
  }
  for (size_t id = 0; id < graph_.values.size(); ++id) {
    if (!graph_.values[id].constant) continue;
    SP_ASSIGN_OR_RETURN(known_[id].tensor, TensorInfo::OfConstant(*graph_.values[id].constant));
  }
  for (const InputSpec& input : analysis_.domain.inputs) DefineInput(input);
  for (const Known& value : known_) analysis_.values.push_back(value.tensor);
  return absl::OkStatus();
}

void Walker::DefineInput(const InputSpec& input) {
  const Value& value = graph_.values[input.value];
  known_[input.value] = {input.type, true};
  TensorInfo& tensor = known_[input.value].tensor;
  if (value.declared.is_sequence)
    tensor.length = Hidden(value.name + ".length", 0, INT32_MAX, true);
  if (value.declared.is_optional) {
    tensor.has_value = Hidden(value.name + ".has_value", 0, 1, true) == 1;
  }
  if (tensor.length || tensor.has_value) return;
  if (!tensor.shape) {
    judge_.MarkInexact();
    analysis_.findings.push_back({Outcome::kUnknown, "", "", "rank", NoRankText(value.name)});
    return;
  }
  memory_.NoteTensor(*tensor.shape);
  if (const std::optional<FloatLimits>& range = input.float_range) {
    tensor.contents = FloatsBetween(range->low, range->high, tensor.dtype);
  }
  if (!IsInteger(tensor.dtype)) return;
  if (options_.survey != nullptr && options_.survey->options.open_ranges) OpenRangeOf(input);
  tensor.contents.chain = Chain::Start();
}

// The ends stay well inside the dtype, or the first sum might wrap and all bounds be lost.
void Walker::OpenRangeOf(const InputSpec& input) {
  const Wide most = BitWidth(input.type.dtype) == 64 ? INT32_MAX : 1 << 24;
  const Interval range =
      Intersect(input.integer_range.value_or(RangeOf(input.type.dtype)), {-most, most});
  if (range.low >= range.high) return;
  const std::string& name = graph_.values[input.value].name;
  const Expr low = analysis_.pool->Symbol(name + ".low", range);
  const Expr high = analysis_.pool->Symbol(name + ".high", range);
  judge_.Assume(low <= high);
  if (const std::optional<Bounds>& ends = input.range_over_dims) {
    judge_.Assume(low >= ends->low && high <= ends->high);
  }
  known_[input.value].tensor.contents = Contents::Within({low, high});
  const auto place = static_cast<size_t>(&input - analysis_.domain.inputs.data());
  options_.survey->ranges.push_back({place, low, high});
}

std::optional<Knowns> Walker::Walk(absl::Span<const Node> nodes,
                                   const std::vector<ValueId>& outputs) {
  for (size_t i = 0; i < nodes.size() && !stuck_; ++i) {
    const Node& node = nodes[i];
    const JournalPlace here(&node);
    if (depth_ == 0) {
      const size_t place = &node - graph_.nodes.data();
      result_ = &analysis_.nodes[place];
      if (options_.progress) options_.progress(place);
    }
    if (--visits_left_ < 0 || (!in_typed_body_ && judge_.LoopDepth() > kMaxLoopDepth)) {
      GiveUp(node, "limit", absl::ResourceExhaustedError("control flow nests too deeply"));
      Define(node, {});
    } else if (const ControlFlow* flow = FindControlFlow(node.domain, node.op, node.opset)) {
      if (auto finished = VisitControlFlow(node, *flow, nodes.subspan(i + 1), outputs)) {
        return *finished;
      }
    } else {
      VisitOperator(node);
      for (; forgotten_scopes_ > 0; --forgotten_scopes_) judge_.Leave();
    }
  }
  if (stuck_) return std::nullopt;
  Knowns values;
  values.reserve(outputs.size());
  for (const ValueId id : outputs) values.push_back(known_[id]);
  return values;
}

void Walker::VisitOperator(const Node& node) {
  const absl::StatusOr<const Rule*> rule =
      Registry::BuiltIn().Find(node.domain, node.op, node.opset);
  if (absl::IsInvalidArgument(rule.status())) {
    Require(node, "opset", false, {"{}", {std::string(rule.status().message())}});
    return;
  }
  if (!rule.ok()) {
    GiveUp(node, node.op + ".rule", rule.status());
    return Define(node, {});
  }
  if (!Require(node, "signature", node.bodies.empty(), {"it takes no graph", {}})) return;
  std::optional<Instance> instance = Apply(node, **rule, MakeOperands(node));
  if (!instance) return;
  if (depth_ == 0) {
    for (auto& [name, values] : instance->params) {
      for (Expr& value : values) value = judge_.prover().Simplify(value);
    }
    result_->rule = *rule;
    result_->complete = instance->status.ok();
    result_->params = std::move(instance->params);
  }
  const bool from_contents = AnyInput(node, IsFromContents);
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    Define(node, node.outputs[i], {std::move(instance->outputs[i]), from_contents});
  }
}

std::optional<Instance> Walker::Apply(const Node& node, const Rule& rule,
                                      const Operands& operands) {
  Instance instance = Instantiate(rule, operands);
  std::string warned;
  for (const Obligation& obligation : instance.obligations) {
    if (obligation.condition.IsTrue() && !obligation.elements && !options_.keep_proofs) {
      result_->proved += obligation.advisory || guessing_ ? 0 : 1;  // Most are, so they go quickly.
    } else if (!obligation.advisory) {
      if (!(obligation.elements ? DecideElements(node, obligation) : Decide(node, obligation)))
        return std::nullopt;
    } else if (options_.gives_verdict && obligation.id != warned &&
               !judge_.prover().Implies(obligation.condition)) {
      warned = obligation.id;
      Report(node, {Outcome::kWarning, "", "", obligation.id, obligation.message.Text()});
    }
  }
  // Relu needs no shape to be checked, so a shape that was lost earlier just stays lost.
  const bool passes_on = instance.has_all_obligations && AnyInput(node, HasNoShape);
  if (!instance.status.ok() && !passes_on) GiveUp(node, instance.stopped_at, instance.status);
  return instance;
}

bool Walker::AnyInput(const Node& node, bool (*test)(const Known&)) const {
  return std::any_of(node.inputs.begin(), node.inputs.end(),
                     [&](ValueId id) { return id != kNoValue && test(known_[id]); });
}

Operands Walker::MakeOperands(const Node& node) {
  Operands operands = {{}, &node.attributes, static_cast<int>(node.outputs.size())};
  operands.claim_all = options_.keep_proofs;
  for (const ValueId id : node.inputs) {
    operands.inputs.push_back(id == kNoValue ? nullptr : &known_[id].tensor);
  }
  operands.unknown_elements = [this, &node](int input) { return Elements(node.inputs[input]); };
  operands.new_size = [this, &node](const std::string& name, const Expr& low, const Expr& high) {
    const bool from_contents = AnyInput(node, IsFromContents);
    // The bounds become a fact before the rule's requirements are decided, and may cross without
    // them.
    const Expr least = Max(low, 0);
    const Expr most = judge_.prover().Implies(least <= high) ? high : Max(least, high);
    return Hidden(absl::StrCat(node.name, ".", name), least, most, from_contents);
  };
  operands.stays_within = [this](const Expr& value, const Interval& range) {
    return memory_.Of(value).Within(range) ||
           judge_.prover().Implies(value >= range.low && value <= range.high);
  };
  operands.trace_offsets = [this, &node](int input, OffsetsFacts& facts) {
    offsets_.Trace(node.inputs[input], known_[node.inputs[input]].from_contents, facts);
  };
  return operands;
}

Expr Walker::Hidden(const std::string& name, const Expr& low, const Expr& high,
                    bool from_contents) {
  if (low.Is(high)) return low;
  const Expr symbol = analysis_.pool->Symbol(name, Hull(memory_.Of(low), memory_.Of(high)));
  judge_.AddHidden({symbol.node(), low, high, from_contents});
  return symbol;
}

TensorInfo& Walker::Refine(ValueId id) {
  refined_.emplace_back(id, known_[id]);
  return known_[id].tensor;
}

std::optional<Exprs> Walker::Elements(ValueId id) {
  const auto& [tensor, from_contents] = known_[id];
  const std::optional<Shape> shape = tensor.TrackableShape();
  if (tensor.contents.elements || !shape) return tensor.contents.elements;
  const Bounds bounds = tensor.bounds();
  const Interval range = RangeOf(tensor.dtype);
  Exprs elements;
  for (int64_t i = 0, count = ElementCount(*shape); i < count; ++i) {
    elements.push_back(bounds.attained && count == 1
                           ? bounds.low
                           : Hidden(absl::StrCat(graph_.values[id].name, "[", i, "]"),
                                    Max(bounds.low, range.low), Min(bounds.high, range.high),
                                    from_contents));
    if (elements.back().kind() == ExprKind::kSymbol && !elements.back().Is(bounds.low)) {
      analysis_.element_symbols.push_back({elements.back().node(), id, i});
    }
  }
  return Refine(id).contents.elements = elements;
}

// Outputs beyond those given are unknown.
void Walker::Define(const Node& node, const Knowns& outputs) {
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    Define(node, node.outputs[i], i < outputs.size() ? outputs[i] : Known());
  }
}

void Walker::Define(const Node& node, ValueId id, Known value) {
  if (id == kNoValue) return;
  Bind(node, id, value);
  TensorInfo& tensor = value.tensor;
  for (std::optional<Exprs>* list : {&tensor.shape, &tensor.contents.elements}) {
    if (!*list) continue;
    for (Expr& item : **list) {
      item = judge_.prover().Simplify(item);
      if (IsOutOfHand(item) && !judge_.hidden().OccurIn(item)) CutShort();
    }
  }
  if (std::optional<Bounds>& bounds = tensor.contents.bounds;
      bounds && bounds->attained && !tensor.contents.elements) {
    bounds->low = judge_.prover().Simplify(bounds->low);
    bounds->high = judge_.prover().Simplify(bounds->high);
  }
  if (tensor.shape && !tensor.length && !tensor.has_value) memory_.NoteTensor(*tensor.shape);
  if (const std::optional<Exprs>& elements = tensor.contents.elements) {
    value.from_contents = std::any_of(elements->begin(), elements->end(), [&](const Expr& element) {
      return judge_.hidden().ContentsDecide(element);
    });
  }
  if (options_.gives_verdict) {
    auto fault = AnnotationFault(graph_.values[id], tensor, analysis_.domain, judge_.prover());
    if (fault) Report(node, {Outcome::kWarning, "", "", "annotation", *std::move(fault)});
  }
  analysis_.values[id] = tensor;
  known_[id] = std::move(value);
}

void Walker::CutShort() {
  if (!options_.keeps_formulas_small) return;
  analysis_.cut_short = true;
  visits_left_ = 0;
}

void Walker::GiveUp(const Node& node, const std::string& constraint, const absl::Status& why) {
  if (absl::IsResourceExhausted(why) && constraint != "limit") CutShort();
  judge_.MarkInexact();
  const bool waits = absl::IsUnavailable(why);
  const bool lost = AnyInput(node, HasNoShape);
  // The node that first lost track of a shape stands for those after it.
  const auto is_unknown = [](const Finding& one) { return one.outcome == Outcome::kUnknown; };
  if (waits && lost && std::ranges::any_of(analysis_.findings, is_unknown)) return;
  // With fixed shapes in, only contents can make the node fail.
  const bool only_contents =
      waits && !lost && !AnyInput(node, HasVaryingShape) && AnyInput(node, IsFromContents);
  Report(node, {only_contents ? Outcome::kRuntime : Outcome::kUnknown, "", "", constraint,
                std::string(why.message())});
}

}  // namespace shapeproof
