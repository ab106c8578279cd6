#include "engine/explain/suggestion.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_join.h"
#include "base/status_macros.h"
#include "engine/explain/narrowing.h"
#include "engine/explain/value_ranges.h"
#include "engine/verify/contract.h"
#include "engine/verify/verifier.h"
#include "ops/registry.h"

namespace shapeproof {
namespace {

constexpr int kMaxRounds = 4;
// A fault that starts above this size is one of number formats, which any dim may meet.
constexpr Wide kHugeSize = 1 << 20;
constexpr Interval kSmallValues = {-63, 63};
// Nodes that a search by trial may walk in all, and the values that it tries.
constexpr size_t kTrialNodes = 40'000;
constexpr Interval kTrialValues = {-(1 << 24), 1 << 24};

class Suggester {
 public:
  Suggester(const Inquiry& inquiry, const Dataflow& dataflow)
      : inquiry_(inquiry), graph_(inquiry.graph), dataflow_(dataflow) {}

  std::optional<std::vector<std::string>> Run() {
    KeepDTypesThatRun();
    NarrowDims(inquiry_.analysis);
    if (!NarrowFedIndices()) NarrowValues();
    for (int round = 0; round < kMaxRounds; ++round) {
      const absl::StatusOr<Analysis> result = Try(narrowing_, true);
      if (!result.ok()) break;
      if (result->verdict == Verdict::kProved) return narrowing_.Words();
      const bool changed =
          result->verdict == Verdict::kRefuted
              ? NarrowDims(*result)
              : result->verdict == Verdict::kGuarded && (CloseOpenEnds() || SearchByTrial(*result));
      if (!changed) break;
    }
    return std::nullopt;
  }

 private:
  absl::StatusOr<Analysis> Try(const Narrowing& narrowing, bool shorten) const {
    return Verify(graph_,
                  {.domain = narrowing.AddedTo(inquiry_.flags), .shorten_contract = shorten},
                  inquiry_.z3);
  }

  const std::string& NameOf(const InputSpec& input) const {
    return graph_.values[input.value].name;
  }

  void KeepDTypesThatRun() {
    const auto& choices = inquiry_.analysis.choices;
    const auto fails = [](const auto& choice) { return choice.second == Verdict::kInvalid; };
    if (std::none_of(choices.begin(), choices.end(), fails)) return;
    // Lists for several inputs would allow every mix of them.
    for (const auto& [input, dtype] : inquiry_.analysis.dtypes) {
      std::set<std::string> names = {DTypeName(dtype)};
      for (const auto& choice : choices) {
        if (choice.first.size() == 1 && !fails(choice))
          names.insert(DTypeName(choice.first.at(input)));
      }
      narrowing_.SetDTypes(input, absl::StrJoin(names, ","));
    }
  }

  bool NarrowDims(const Analysis& analysis) {
    bool changed = narrowing_.Require(analysis.contract.conditions, analysis.domain, inquiry_.z3);
    if (analysis.contract.exact) return changed;
    // The contract leaves out what is too long to read, such as the sizes that a float cannot hold.
    for (const Finding& finding : analysis.findings) {
      if (!finding.counterexample) continue;
      Wide largest = 0;
      for (const auto& [name, size] : finding.counterexample->dims)
        largest = std::max(largest, size);
      for (const InputDim& dim : analysis.domain.dims) {
        if (largest <= kHugeSize || dim.symbol == nullptr) continue;
        if (dim.value.range().Contains(largest - 1)) narrowing_.BoundDim(dim, {0, largest - 1});
        changed = true;
      }
    }
    return changed;
  }

  // The input that `id` is, or is a view of.
  const InputSpec* InputSeenAs(ValueId id) const {
    while (const Node* node = dataflow_.Producer(id)) {
      const absl::StatusOr<const Rule*> rule =
          Registry::BuiltIn().Find(node->domain, node->op, node->opset);
      if (!rule.ok() || !(*rule)->is_view()) return nullptr;
      id = node->inputs[0];
    }
    for (const InputSpec& input : inquiry_.analysis.domain.inputs) {
      if (input.value == id) return &input;
    }
    return nullptr;
  }

  // Spares a survey where each check only holds an input to the size of a table, as most do.
  bool NarrowFedIndices() {
    std::map<std::string, Interval> ranges;
    for (const Finding& finding : inquiry_.analysis.findings) {
      if (finding.outcome != Outcome::kRuntime) continue;
      const Decided* record = RecordOf(inquiry_.analysis, finding);
      if (record == nullptr || !record->obligation.elements) return false;
      const ElementCondition& wanted = *record->obligation.elements;
      const InputSpec* input = InputSeenAs(finding.at->inputs[wanted.input]);
      if (input == nullptr || wanted.forbidden || wanted.low.size() != 1 ||
          !wanted.low[0].constant() || !wanted.high[0].constant()) {
        return false;
      }
      Interval& range = ranges[NameOf(*input)];
      range = Intersect(range, {*wanted.low[0].constant(), *wanted.high[0].constant()});
    }
    for (const auto& [name, range] : ranges) narrowing_.SetValues(name, range);
    return true;
  }

  absl::StatusOr<Survey> SurveyUnder(const Narrowing& narrowing) const {
    return TakeSurvey(graph_, narrowing.AddedTo(inquiry_.flags), {inquiry_.analysis.dtypes},
                      {.open_ranges = true}, inquiry_.z3);
  }

  // Sums and products of wide ranges may wrap, and then their bounds are lost.
  absl::StatusOr<Survey> SurveyThatKeepsBounds() const {
    SP_ASSIGN_OR_RETURN(Survey survey, SurveyUnder(narrowing_));
    Narrowing small = narrowing_;
    for (const Demand& demand : survey.demands) {
      if (!demand.sufficient.IsFalse()) continue;
      for (const InputSpec* input : InputsBehind(*demand.node, &demand.obligation)) {
        if (IsInteger(input->type.dtype)) small.SetValues(NameOf(*input), kSmallValues);
      }
    }
    if (small.Words() == narrowing_.Words()) return survey;
    return SurveyUnder(small);
  }

  void NarrowValues() {
    const absl::StatusOr<Survey> survey = SurveyThatKeepsBounds();
    const std::optional<ValueRanges> found =
        survey.ok() ? WidestRanges(*survey, inquiry_.z3) : std::nullopt;
    if (!found) return;
    const Domain& domain = survey->analysis.domain;
    narrowing_.Require(Shorten({found->on_dims}, domain, inquiry_.z3).conditions, domain,
                       inquiry_.z3);
    for (size_t i = 0; i < found->ranges.size(); ++i) {
      const Interval limit = survey->ranges[i].low.range();
      const Interval& range = found->ranges[i];
      const std::string& name = NameOf(domain.inputs[survey->ranges[i].input]);
      closed_[name] = range;
      // An end that met nothing but the survey's own limit may well be free.
      narrowing_.SetValues(name, {range.low == limit.low ? -kInfinity : range.low,
                                  range.high == limit.high ? kInfinity : range.high});
    }
  }

  bool CloseOpenEnds() {
    for (const auto& [name, range] : closed_) narrowing_.SetValues(name, range);
    return !std::exchange(closed_, {}).empty();
  }

  // For what a survey cannot follow with open ranges: floats, and arithmetic that wraps.
  bool SearchByTrial(const Analysis& guarded) {
    std::vector<std::string> names;
    std::vector<Interval> limits;
    for (const InputSpec* input : InputsBehindChecks(guarded)) {
      const DType dtype = input->type.dtype;
      if (!IsIntegral(dtype) && dtype != DType::kF32 && dtype != DType::kF64) continue;
      names.push_back(NameOf(*input));
      limits.push_back(IsIntegral(dtype)
                           ? Intersect(input->integer_range.value_or(RangeOf(dtype)), kTrialValues)
                           : kTrialValues);
    }
    size_t trials_left = kTrialNodes / (graph_.nodes.size() + 1) + 2;
    const auto proves = [&](const std::vector<Interval>& ranges) {
      if (trials_left == 0) return false;
      --trials_left;
      Narrowing trial = narrowing_;
      for (size_t i = 0; i < names.size(); ++i) trial.SetValues(names[i], ranges[i]);
      const absl::StatusOr<Analysis> result = Try(trial, false);
      return result.ok() && result->verdict == Verdict::kProved;
    };
    for (const Wide value : {0, 1}) {
      std::vector<Interval> ranges(names.size(), {value, value});
      if (names.empty() || !proves(ranges)) continue;
      ranges = Widen(ranges, limits, proves);
      for (size_t i = 0; i < names.size(); ++i) narrowing_.SetValues(names[i], ranges[i]);
      return true;
    }
    return false;
  }

  std::set<const InputSpec*> InputsBehind(const Node& node, const Obligation* obligation) const {
    const bool on_one_operand = obligation != nullptr && obligation->elements;
    const std::vector<bool> upstream = dataflow_.Upstream(
        on_one_operand ? std::vector{node.inputs[obligation->elements->input]} : node.inputs);
    std::set<const InputSpec*> inputs;
    for (const InputSpec& input : inquiry_.analysis.domain.inputs) {
      if (upstream[input.value]) inputs.insert(&input);
    }
    return inputs;
  }

  std::set<const InputSpec*> InputsBehindChecks(const Analysis& analysis) const {
    std::set<const InputSpec*> inputs;
    for (const Finding& finding : analysis.findings) {
      if (finding.outcome != Outcome::kRuntime) continue;
      const Decided* record = RecordOf(analysis, finding);
      inputs.merge(InputsBehind(*finding.at, record != nullptr ? &record->obligation : nullptr));
    }
    return inputs;
  }

  const Inquiry& inquiry_;
  const Graph& graph_;
  const Dataflow& dataflow_;
  Narrowing narrowing_;
  std::map<std::string, Interval> closed_;
};

}  // namespace

std::optional<std::vector<std::string>> Suggest(const Inquiry& inquiry, const Dataflow& dataflow) {
  const Verdict verdict = inquiry.analysis.verdict;
  if (verdict != Verdict::kRefuted && verdict != Verdict::kGuarded) return std::nullopt;
  return Suggester(inquiry, dataflow).Run();
}

}  // namespace shapeproof
