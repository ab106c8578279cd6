#include <algorithm>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "base/status_macros.h"
#include "engine/prove/explain/fed_indices.h"
#include "engine/prove/explain/narrowing.h"
#include "engine/prove/explain/parts.h"
#include "engine/prove/explain/predicted_sizes.h"
#include "engine/prove/explain/value_ranges.h"
#include "engine/prove/verify/contract.h"
#include "engine/prove/verify/verifier.h"
#include "ops/control_flow.h"

namespace shapeproof {
namespace {

constexpr int kMaxRounds = 4;
// A fault that starts above this size is one of number formats, which any dim may meet.
constexpr Wide kHugeSize = 1 << 20;
constexpr Interval kSmallValues = {-63, 63};
// Nodes that a search by trial may visit in all, and the values that it tries.
constexpr size_t kTrialNodes = 40'000;
constexpr Interval kTrialValues = {-(1 << 24), 1 << 24};

class Suggester {
 public:
  explicit Suggester(const Inquiry& inquiry) : inquiry_(inquiry), graph_(inquiry.graph) {}

  std::optional<Suggestion> Run() {
    KeepDTypesThatRun();
    NoteDimsThatAreNeverEmpty();
    NarrowDims(inquiry_.analysis);
    const FedIndices indices = FindFedIndices(inquiry_);
    Narrowing plain = narrowing_;
    for (const auto& [input, range] : indices.ranges) Hold(*input, range, plain);
    if (indices.are_all_checks) narrowing_ = plain;
    if (!indices.differ_within_an_input && !ComparesCounts() && !ChecksAPredictedSize(inquiry_) &&
        (indices.are_all_checks || NarrowValues(indices))) {
      if (std::optional<Suggestion> proved = Settle(Verdict::kProved)) return proved;
    }
    if (inquiry_.analysis.verdict != Verdict::kRefuted) return std::nullopt;
    narrowing_ = plain;
    return Settle(Verdict::kGuarded);
  }

 private:
  // Narrows further until the verdict is `enough`, or better.
  std::optional<Suggestion> Settle(Verdict enough) {
    for (int round = 0; round < kMaxRounds; ++round) {
      const absl::StatusOr<Analysis> result = Try(narrowing_, true);
      if (!result.ok()) break;
      if (result->verdict == Verdict::kProved || result->verdict == enough) {
        return Suggestion{narrowing_.Words(), result->verdict};
      }
      const bool changed =
          result->verdict == Verdict::kRefuted
              ? NarrowDims(*result)
              : result->verdict == Verdict::kGuarded && (CloseOpenEnds() || SearchByTrial(*result));
      if (!changed) break;
    }
    return std::nullopt;
  }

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

  // No range of the inputs makes two sizes that contents decide agree.
  bool ComparesCounts() const {
    const Analysis& analysis = inquiry_.analysis;
    const auto is_count = [&](const ExprNode* symbol) {
      return !IsOverDims(Expr(symbol), analysis.domain) && symbol->name.ends_with(".count");
    };
    return std::ranges::any_of(analysis.obligations, [&](const Decided& decided) {
      return decided.outcome == Outcome::kRuntime &&
             std::ranges::count_if(decided.obligation.condition.expr().symbols(), is_count) > 1;
    });
  }

  // Where contents pick the branch, a shape that fails in all of them breaks no one condition.
  bool RequireOfEveryBranch(const Analysis& analysis) {
    const auto needs_it = [&](const Decided& decided) {
      return decided.outcome == Outcome::kRefuted && IsInBody(graph_, decided.node);
    };
    if (std::ranges::none_of(analysis.obligations, needs_it)) return false;
    Contract all;
    for (const Decided& decided : analysis.obligations) {
      const Cond& condition = decided.obligation.condition;
      if (decided.outcome != Outcome::kProved && IsInBody(graph_, decided.node) &&
          !condition.expr().constant() && IsOverDims(condition.expr(), analysis.domain)) {
        all.conditions.push_back(condition);
      }
    }
    return narrowing_.Require(Shorten(all, analysis.domain, inquiry_.z3).conditions,
                              analysis.domain, inquiry_.z3);
  }

  // Which lengths a half can hold is no flag to offer. All below the first that it cannot hold do.
  bool StopBeforeRounding(const Analysis& analysis) {
    constexpr int64_t kLongFormula = 100;
    constexpr Wide kLastExactHalf = 256;
    bool changed = false;
    for (const Finding& finding : analysis.findings) {
      const Decided* record = finding.counterexample ? RecordOf(analysis, finding) : nullptr;
      if (record == nullptr) continue;
      const Expr& condition = record->obligation.condition.expr();
      if (condition.symbols().size() != 1 || condition.node()->tree_size < kLongFormula) continue;
      for (size_t i = 0; i < analysis.domain.dims.size(); ++i) {
        const InputDim& dim = analysis.domain.dims[i];
        const Wide size = finding.counterexample->dims[i].second;
        if (dim.symbol != condition.symbols()[0] || size <= kLastExactHalf || size > kHugeSize ||
            size == dim.value.range().low) {
          continue;
        }
        narrowing_.BoundDim(dim, {0, size - 1});
        changed = true;
      }
    }
    return changed;
  }

  bool NarrowDims(const Analysis& analysis) {
    if (StopBeforeRounding(analysis)) return true;
    bool changed = narrowing_.Require(analysis.contract.conditions, analysis.domain, inquiry_.z3);
    if (analysis.contract.exact) return changed;
    if (!changed) changed = RequireOfEveryBranch(analysis);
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

  // Those with which every output is empty too.
  void NoteDimsThatAreNeverEmpty() {
    for (const InputDim& dim : inquiry_.analysis.domain.dims) {
      const auto has_it = [&](ValueId id) {
        const std::optional<Exprs>& shape = inquiry_.analysis.values[id].shape;
        return shape &&
               std::ranges::any_of(*shape, [&](const Expr& one) { return one.Is(dim.value); });
      };
      if (std::ranges::all_of(graph_.outputs, has_it)) narrowing_.NoteNeverEmpty(dim.name);
    }
  }

  // ONNX counts a negative index from the end, but in a feed it is a mistake.
  static Interval FromZero(const Interval& range) {
    const bool is_index =
        range.low < 0 && range.low != -kInfinity && range.high >= 0 && range.high != kInfinity;
    return is_index ? Interval{0, range.high} : range;
  }

  void Hold(const InputSpec& input, const Bounds& range, Narrowing& narrowing) const {
    if (range.low.constant() && range.high.constant()) {
      return narrowing.SetValues(NameOf(input),
                                 FromZero({*range.low.constant(), *range.high.constant()}));
    }
    narrowing.LimitValues(NameOf(input), {Max(range.low, 0), range.high});
  }

  // A range that is no limit of the model's own is of use only if it is wide, or is all of a mask.
  static bool MayAdmitNormalUse(const std::string& name, const Interval& range) {
    constexpr Wide kFewValues = 64;
    const bool is_mask = absl::StrContains(absl::AsciiStrToLower(name), "mask");
    return is_mask ? Interval{0, 1}.Within(range) : range.high >= kFewValues;
  }

  // The inputs of which an element picks a branch. To narrow one is to drop half of the model.
  std::set<const InputSpec*> Switches() const {
    std::set<const InputSpec*> switches;
    for (const Node* node : inquiry_.dataflow.producers()) {
      if (node == nullptr || !IsBranch(node->domain, node->op, node->opset)) continue;
      for (const InputSpec* input : InputsBehind(*node, nullptr)) {
        const std::optional<Shape> shape = input->type.TrackableShape();
        if (IsIntegral(input->type.dtype) && shape && ElementCount(*shape) == 1)
          switches.insert(input);
      }
    }
    return switches;
  }

  absl::StatusOr<CollectedConstraints> CollectUnder(const Narrowing& narrowing) const {
    return CollectConstraints(graph_, narrowing.AddedTo(inquiry_.flags), {inquiry_.analysis.dtypes},
                              {.open_ranges = true}, inquiry_.z3);
  }

  // Sums and products of wide ranges may wrap, and then their bounds are lost.
  absl::StatusOr<CollectedConstraints> CollectKeepingBounds() const {
    SP_ASSIGN_OR_RETURN(CollectedConstraints collected, CollectUnder(narrowing_));
    Narrowing small = narrowing_;
    for (const Demand& demand : collected.demands) {
      if (!demand.sufficient.IsFalse()) continue;
      for (const InputSpec* input : InputsBehind(*demand.node, &demand.obligation)) {
        if (IsInteger(input->type.dtype)) small.SetValues(NameOf(*input), kSmallValues);
      }
    }
    if (small.Words() == narrowing_.Words()) return collected;
    return CollectUnder(small);
  }

  // If the range ends where one dim starts, as the k of a TopK does, it may well end at that dim.
  static std::optional<Expr> EndThatGrows(const CollectedConstraints& collected, size_t range,
                                          Wide high) {
    const Domain& domain = collected.analysis.domain;
    const Expr& end = collected.ranges[range].high;
    for (const InputDim& dim : domain.dims) {
      const Wide offset = high - dim.value.range().low;
      const Cond within = end <= dim.value + offset;
      const auto demands_it = [&](const Demand& demand) {
        const Expr& all = demand.sufficient.expr();
        const auto is_it = [&](const Expr& part) { return part.Is(within.expr()); };
        return is_it(all) || std::ranges::any_of(all.args(), is_it);
      };
      if (dim.symbol != nullptr && std::ranges::any_of(collected.demands, demands_it)) {
        return dim.value + offset;
      }
    }
    return std::nullopt;
  }

  // Returns false if the ranges that give a proof would be of no use.
  bool NarrowValues(const FedIndices& indices) {
    std::set<std::string> limited;
    for (const auto& [input, range] : indices.ranges) {
      if (range.high.constant()) continue;
      Hold(*input, range, narrowing_);
      limited.insert(NameOf(*input));
    }
    for (const InputSpec* input : Switches()) switches_.insert(NameOf(*input));
    const absl::StatusOr<CollectedConstraints> collected = CollectKeepingBounds();
    const std::optional<ValueRanges> found =
        collected.ok() ? WidestRanges(*collected, inquiry_.z3) : std::nullopt;
    if (!found) return true;
    const Domain& domain = collected->analysis.domain;
    // Each branch is fed in its own way, such as with an empty cache.
    const auto relates_dims = [](const Cond& one) { return one.expr().symbols().size() > 1; };
    if (!switches_.empty() && std::ranges::any_of(found->on_dims, relates_dims)) return false;
    narrowing_.Require(Shorten({found->on_dims}, domain, inquiry_.z3).conditions, domain,
                       inquiry_.z3);
    for (size_t i = 0; i < found->ranges.size(); ++i) {
      const Interval limit = collected->ranges[i].low.range();
      const Interval& range = found->ranges[i];
      const std::string& name = NameOf(domain.inputs[collected->ranges[i].input]);
      if (limited.contains(name)) continue;
      if (!found->ends_at_a_limit[i] && range.high < limit.high) {
        if (switches_.contains(name)) return false;
        if (const std::optional<Expr> high = EndThatGrows(*collected, i, range.high)) {
          narrowing_.LimitValues(name, {std::max<Wide>(range.low, 0), *high});
          continue;
        }
        if (!MayAdmitNormalUse(name, range)) return false;
      }
      closed_[name] = range.low == limit.low ? range : FromZero(range);
      // An end that met nothing but the collection's own limit may well be free.
      narrowing_.SetValues(name, FromZero({range.low == limit.low ? -kInfinity : range.low,
                                           range.high == limit.high ? kInfinity : range.high}));
    }
    return true;
  }

  bool CloseOpenEnds() {
    for (const auto& [name, range] : closed_) narrowing_.SetValues(name, range);
    return !std::exchange(closed_, {}).empty();
  }

  // For what constraint collection cannot track with open ranges: floats, and arithmetic that
  // wraps.
  bool SearchByTrial(const Analysis& guarded) {
    std::vector<std::string> names;
    std::vector<Interval> limits;
    for (const InputSpec* input : InputsBehindChecks(guarded)) {
      const DType dtype = input->type.dtype;
      if (!IsIntegral(dtype) && dtype != DType::kF32 && dtype != DType::kF64) continue;
      if (switches_.contains(NameOf(*input))) return false;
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
      for (size_t i = 0; i < names.size(); ++i) {
        // Such as lengths, which would do only for the shortest input.
        if (ranges[i].high <= 1 && !MayAdmitNormalUse(names[i], ranges[i])) return false;
        narrowing_.SetValues(names[i], FromZero(ranges[i]));
      }
      return true;
    }
    return false;
  }

  std::set<const InputSpec*> InputsBehind(const Node& node, const Obligation* obligation) const {
    const bool on_one_operand = obligation != nullptr && obligation->elements;
    const std::vector<bool> upstream = inquiry_.dataflow.Upstream(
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
  Narrowing narrowing_;
  std::map<std::string, Interval> closed_;
  std::set<std::string> switches_;
};

}  // namespace

std::optional<Suggestion> Suggest(const Inquiry& inquiry, const std::vector<std::string>& shapes) {
  const Verdict verdict = inquiry.analysis.verdict;
  if (verdict != Verdict::kRefuted && verdict != Verdict::kGuarded) return std::nullopt;
  if (shapes.empty()) return Suggester(inquiry).Run();

  Narrowing relabelled;
  relabelled.SetShapes(shapes);
  const DomainFlags flags = relabelled.AddedTo(inquiry.flags);
  const absl::StatusOr<Analysis> analysis = Verify(inquiry.graph, {.domain = flags}, inquiry.z3);
  if (!analysis.ok()) return std::nullopt;
  const std::optional<Suggestion> rest =
      Suggest({inquiry.graph, flags, *analysis, inquiry.z3, inquiry.dataflow}, {});
  Suggestion all = {relabelled.Words(), rest ? rest->verdict : analysis->verdict};
  if (rest) all.words.insert(all.words.end(), rest->words.begin(), rest->words.end());
  const bool passes = all.verdict == Verdict::kProved || all.verdict == Verdict::kGuarded;
  return passes ? std::optional(std::move(all)) : std::nullopt;
}

}  // namespace shapeproof
