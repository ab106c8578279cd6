#include <algorithm>
#include <tuple>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "engine/prove/explain/parts.h"
#include "engine/prove/explain/place.h"
#include "ops/lang/claim.h"
#include "solver/printer.h"

namespace shapeproof {
namespace {

using Aspect = Place::Aspect;

constexpr size_t kMaxTraces = 3;
// No one reads the steps behind a larger formula.
constexpr int64_t kMaxTracedSize = 5000;
// Nodes whose rules are probed in one trace.
constexpr int kMaxProbedNodes = 200;

// Whether `formula` is cut off at `size`, as in min(seq, 512).
bool IsLimitedBy(const Expr& formula, const Expr& size) {
  return std::ranges::any_of(formula.args(), [&](const Expr& arg) {
    return (formula.kind() == ExprKind::kMin && arg.Is(size)) || IsLimitedBy(arg, size);
  });
}

bool ShareASymbol(const Expr& a, const Expr& b) {
  return std::ranges::find_first_of(a.symbols(), b.symbols()) != a.symbols().end();
}

bool AreSame(const Claim& a, const Claim& b) {
  const auto same_side = [](const Claim::Side& x, const Claim::Side& y) {
    return x.term == y.term && x.value.Is(y.value);
  };
  return a.condition.expr().Is(b.condition.expr()) &&
         std::equal(a.sides.begin(), a.sides.end(), b.sides.begin(), b.sides.end(), same_side) &&
         std::equal(a.parts.begin(), a.parts.end(), b.parts.begin(), b.parts.end(), AreSame);
}

class Tracer {
 public:
  Tracer(const Graph& graph, const Analysis& analysis, const Dataflow& dataflow, DimSizes sizes)
      : graph_(graph), analysis_(analysis), dataflow_(dataflow), sizes_(std::move(sizes)) {}

  // The most telling place of each operand that the obligation depends on.
  std::vector<Place> Culprits(const Node& node, const Obligation& obligation) const {
    std::vector<Place> places;
    const std::optional<Instance> instance = Reapply(node, analysis_);
    if (const std::optional<size_t> which = instance ? Find(*instance, obligation) : std::nullopt) {
      if (const auto& wanted = instance->obligations[*which].elements) {
        places.push_back(ContentsOf(node.inputs[wanted->input]));
      }
      const std::vector<Place> others = Dependencies(node, analysis_, [&](const Instance& probed) {
        if (*which >= probed.obligations.size()) return Exprs();
        const Obligation& same = probed.obligations[*which];
        return same.elements ? same.elements->high : Exprs{same.condition.expr()};
      });
      places.insert(places.end(), others.begin(), others.end());
    } else {
      places = Sharing(node, obligation.condition.expr());
    }
    // A dim that cancels out of the condition is a bystander.
    const auto blame = [&](const Place& place) {
      return std::pair(At(place).constant() || ShareASymbol(At(place), obligation.condition.expr()),
                       Weight(place));
    };
    std::vector<Place> culprits;
    for (const Place& place : places) {
      const auto same = std::ranges::find(culprits, place.value, &Place::value);
      if (same == culprits.end()) {
        culprits.push_back(place);
      } else if (blame(place) > blame(*same)) {
        *same = place;
      }
    }
    return culprits;
  }

  Trace From(Place place) const {
    Trace trace;
    const Place operand = place;
    for (int probes = 0; probes < kMaxProbedNodes;) {
      const Node* node = dataflow_.Producer(place.value);
      const std::optional<Place> source = node ? Source(*node, place, probes) : std::nullopt;
      if (!source || !PassesOn(*source, place)) trace.push_back(Step(place));
      if (!source) break;
      place = *source;
    }
    std::reverse(trace.begin(), trace.end());
    TraceStep last = Step(operand);
    if (trace.empty() || trace.back().formula != last.formula) trace.push_back(std::move(last));
    return trace;
  }

 private:
  const TensorInfo& TensorOf(const Place& place) const { return analysis_.values[place.value]; }
  Expr At(const Place& place) const { return place.In(TensorOf(place)); }

  static std::optional<size_t> Find(const Instance& instance, const Obligation& wanted) {
    for (size_t i = 0; i < instance.obligations.size(); ++i) {
      const Obligation& one = instance.obligations[i];
      const bool same_claim = one.claim && wanted.claim && AreSame(*one.claim, *wanted.claim);
      if (one.id == wanted.id && (one.elements || same_claim)) return i;
    }
    return std::nullopt;
  }

  Place ContentsOf(ValueId id) const {
    Place best = {id, Aspect::kBounds};
    const std::optional<Exprs>& elements = analysis_.values[id].contents.elements;
    for (size_t i = 0; elements && i < elements->size(); ++i) {
      const Place element = {id, Aspect::kElement, i};
      if (i == 0 || Weight(element) > Weight(best)) best = element;
    }
    return best;
  }

  std::vector<Place> Sharing(const Node& node, const Expr& formula) const {
    std::vector<Place> places = InputPlaces(node, analysis_);
    std::erase_if(places, [&](const Place& place) { return !ShareASymbol(At(place), formula); });
    return places;
  }

  // What varies says more than what does not, and a computed value more than a stored one.
  std::pair<int64_t, bool> Weight(const Place& place) const {
    const ExprNode* formula = At(place).node();
    return {formula != nullptr ? formula->tree_size : 0, !graph_.values[place.value].constant};
  }

  bool PassesOn(const Place& from, const Place& to) const {
    const TensorInfo& before = TensorOf(from);
    const TensorInfo& after = TensorOf(to);
    if (from.aspect == Aspect::kDType) return before.dtype == after.dtype;
    if (from.aspect == Aspect::kRank) {
      return before.shape && after.shape && before.shape->size() == after.shape->size();
    }
    if (from.aspect == Aspect::kBounds && to.aspect == Aspect::kBounds &&
        !before.bounds().low.Is(after.bounds().low)) {
      return false;
    }
    return (from.aspect == Aspect::kBounds) == (to.aspect == Aspect::kBounds) &&
           At(from).Is(At(to));
  }

  // A dtype starts at the node that first gives it. A rank is followed through its changes.
  std::optional<Place> TypeSource(const Node& node, const Place& place) const {
    if (!node.bodies.empty() || node.inputs.empty()) return std::nullopt;
    for (const ValueId id : node.inputs) {
      const Place source = {id, place.aspect};
      if (id != kNoValue && !graph_.values[id].constant && PassesOn(source, place)) return source;
    }
    if (place.aspect == Aspect::kDType || node.inputs[0] == kNoValue) return std::nullopt;
    return Place{node.inputs[0], place.aspect};
  }

  std::optional<Place> Source(const Node& node, const Place& place, int& probes) const {
    if (place.aspect == Aspect::kDType || place.aspect == Aspect::kRank) {
      return TypeSource(node, place);
    }
    const Expr formula = At(place);
    std::vector<Place> sources = Sharing(node, formula);
    // An equal formula is no accident, but an equal number may be.
    std::erase_if(sources, [&](const Place& source) { return !PassesOn(source, place); });
    if (sources.empty()) {
      ++probes;
      const size_t output = std::ranges::find(node.outputs, place.value) - node.outputs.begin();
      sources = Dependencies(node, analysis_, [&](const Instance& probed) {
        return Exprs{place.In(probed.outputs[output])};
      });
    }
    if (sources.empty()) sources = Sharing(node, formula);
    if (sources.empty() && place.aspect == Aspect::kBounds) {
      sources = InputPlaces(node, analysis_);
      std::erase_if(sources, [](const Place& source) { return source.aspect != Aspect::kBounds; });
    }
    if (sources.empty()) return std::nullopt;
    // Where a size is cut off, the news is the constant that cuts it. Among equals, the oldest
    // value is the shortest way back.
    const auto rank = [&](const Place& source) {
      const bool limits = At(source).constant() && IsLimitedBy(formula, At(source));
      const bool passes = PassesOn(source, place);
      return std::tuple(passes, limits, Weight(source), source.aspect == place.aspect,
                        passes ? -source.value : 0);
    };
    return *std::ranges::max_element(sources, {}, rank);
  }

  std::string Text(const Place& place, const DimSizes& sizes) const {
    const TensorInfo& tensor = TensorOf(place);
    const auto number = [&](const Expr& value) { return AtSizes(value, analysis_.domain, sizes); };
    std::string type = TypeAt(tensor, analysis_.domain, sizes);
    if (place.aspect == Aspect::kElement) {
      Exprs elements = *tensor.contents.elements;
      std::ranges::transform(elements, elements.begin(), number);
      return tensor.shape->empty() ? ToString(elements[0]) : ToString(elements);
    }
    if (place.aspect != Aspect::kBounds) return type;
    const Bounds bounds = tensor.bounds();
    const Interval all = RangeOf(tensor.dtype);
    if (bounds.low.Is(all.low) && bounds.high.Is(all.high)) {
      return absl::StrCat(type, " of any values");
    }
    return absl::StrCat(type, " of values ", ToString(number(bounds.low)), "..",
                        ToString(number(bounds.high)));
  }

  TraceStep Step(const Place& place) const {
    TraceStep step = {place.value, dataflow_.Producer(place.value), Text(place, {}),
                      Text(place, sizes_)};
    if (step.number == step.formula) step.number.clear();
    if (place.aspect == Aspect::kElement) {
      step.formula.insert(0, TensorOf(place).shape->empty() ? "the number " : "the list ");
    }
    return step;
  }

  const Graph& graph_;
  const Analysis& analysis_;
  const Dataflow& dataflow_;
  DimSizes sizes_;
};

// A fault of dtype or rank depends on no formula, but its message names the operands.
std::vector<Place> NamedOperands(const Node& node, const std::string& message) {
  const absl::StatusOr<const Rule*> rule = FindRule(node);
  const std::string words = " " + message;
  std::vector<Place> places;
  for (size_t i = 0; rule.ok() && i < node.inputs.size(); ++i) {
    const std::vector<Term>& inputs = (*rule)->inputs();
    if (node.inputs[i] == kNoValue || (i >= inputs.size() && !(*rule)->variadic_inputs())) continue;
    const std::string name =
        (*rule)->variadic_inputs() ? absl::StrCat(inputs[0].name(), "[", i, "]") : inputs[i].name();
    if (absl::StrContains(words, absl::StrCat(" ", name, ".dtype"))) {
      places.push_back({node.inputs[i], Aspect::kDType});
    } else if (absl::StrContains(words, absl::StrCat(" ", name, ".")) ||
               absl::StrContains(words, absl::StrCat(" ", name, " has"))) {
      places.push_back({node.inputs[i], Aspect::kRank});
    }
  }
  return places;
}

}  // namespace

std::vector<Trace> TracesOf(const Inquiry& inquiry, const Finding& finding) {
  const Decided* record = RecordOf(inquiry.analysis, finding);
  if (record == nullptr) return {};
  const Expr& condition = record->obligation.condition.expr();
  if (condition.node() != nullptr && condition.node()->tree_size > kMaxTracedSize) return {};
  const DimSizes sizes = finding.counterexample ? finding.counterexample->dims : DimSizes();
  // After a split, the analysis has lost the ranks that differ. A replay has the right ones.
  const bool is_plain = record->obligation.condition.IsFalse();
  const std::optional<Analysis> replay =
      is_plain && inquiry.analysis.verdict != Verdict::kInvalid && finding.counterexample
          ? inquiry.ReplayAt(sizes)
          : std::nullopt;
  const Tracer tracer(inquiry.graph, replay ? *replay : inquiry.analysis, inquiry.dataflow, sizes);
  const Decided* fatal = replay ? FatalObligation(*replay) : nullptr;
  if (fatal != nullptr && fatal->node == finding.at) record = fatal;
  std::vector<Place> culprits = tracer.Culprits(*finding.at, record->obligation);
  if (culprits.empty() && is_plain) culprits = NamedOperands(*finding.at, finding.message);
  culprits.resize(std::min(culprits.size(), kMaxTraces));
  std::vector<Trace> traces;
  traces.reserve(culprits.size());
  for (const Place& culprit : culprits) traces.push_back(tracer.From(culprit));
  return traces;
}

}  // namespace shapeproof
