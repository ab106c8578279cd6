#include "engine/prove/explain/failing_inputs.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "engine/prove/explain/inquiry.h"
#include "engine/prove/explain/narrowing.h"
#include "engine/prove/explain/value_ranges.h"
#include "engine/prove/verify/sample_inputs.h"
#include "engine/prove/verify/verifier.h"

namespace shapeproof {
namespace {

constexpr Wide kMaxBytes = Wide{1} << 30;
constexpr size_t kMaxFindingsTried = 8;

// Every element of an input has one value.
struct Guess {
  DimSizes sizes;
  std::vector<Wide> values;  // By input.
};

Guess GuessIn(const CollectedConstraints& collected, const Assignment& model) {
  const Domain& domain = collected.analysis.domain;
  // Ones keep a NonZero or a threshold from emptying a tensor before the node is reached.
  Guess guess = {SizesIn(domain, model), std::vector<Wide>(domain.inputs.size(), 1)};
  for (const OpenRange& range : collected.ranges)
    guess.values[range.input] = *ValueIn(model, range.low);
  return guess;
}

// An engine may take independent branches in any order, and so meet another fault first. The dims
// that only such a fault is about move to a working shape, if this node still fails there.
DimSizes WithoutRivals(const Inquiry& inquiry, const Diagnostic& diagnostic) {
  const Finding& finding = diagnostic.finding;
  const DimSizes& shown = finding.counterexample->dims;
  const Domain& domain = inquiry.analysis.domain;
  const auto is_rival = [&](const Decided& other) {
    if (other.outcome != Outcome::kRefuted || other.node == finding.at ||
        !AtSizes(other.obligation.condition.expr(), domain, shown).Is(0)) {
      return false;
    }
    const std::vector<bool> upstream = inquiry.dataflow.Upstream(other.node->inputs);
    return std::none_of(finding.at->outputs.begin(), finding.at->outputs.end(),
                        [&](ValueId id) { return id != kNoValue && upstream[id]; });
  };
  const std::vector<Decided>& all = inquiry.analysis.obligations;
  if (diagnostic.nearest.empty() || std::none_of(all.begin(), all.end(), is_rival)) return shown;
  const auto& own = RecordOf(inquiry.analysis, finding)->obligation.condition.expr().symbols();
  DimSizes moved = diagnostic.nearest[0];
  for (size_t i = 0; i < moved.size(); ++i) {
    if (std::count(own.begin(), own.end(), domain.dims[i].symbol) > 0) moved[i] = shown[i];
  }
  const std::optional<Analysis> replay = inquiry.ReplayAt(moved);
  const Decided* fatal = replay ? FatalObligation(*replay) : nullptr;
  return fatal != nullptr && fatal->node == finding.at ? SizesIn(replay->domain, {}) : shown;
}

// Contents that get through the checks before the finding's, and for a run-time check break it.
std::optional<Guess> Solve(const Inquiry& inquiry, const Finding& finding, const DimSizes& sizes) {
  const DomainPart part = {inquiry.analysis.dtypes, {sizes.begin(), sizes.end()}};
  const absl::StatusOr<CollectedConstraints> collected =
      CollectConstraints(inquiry.graph, inquiry.flags, part, {.open_ranges = true}, inquiry.z3);
  if (!collected.ok()) return std::nullopt;
  Prover prover = inquiry.Assuming(AllOf(collected->analysis.domain.facts));
  for (const OpenRange& range : collected->ranges) prover.Assume(range.low == range.high);
  for (const Demand& demand : collected->demands) {
    if (!finding.counterexample && demand.node == finding.at &&
        demand.obligation.id == finding.constraint) {
      Wish(prover, !demand.sufficient);
      break;
    }
    Wish(prover, demand.sufficient);
  }
  const std::optional<Assignment> model = LeastPoint(*collected, prover);
  return model ? std::optional(GuessIn(*collected, *model)) : std::nullopt;
}

bool FailsInReplay(const Inquiry& inquiry, const Guess& guess, const Finding& finding) {
  Narrowing narrowing;
  const std::vector<InputSpec>& inputs = inquiry.analysis.domain.inputs;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!IsIntegral(inputs[i].type.dtype)) continue;
    const Wide value = AllowedInteger(inputs[i], guess.values[i]);
    narrowing.SetValues(inquiry.graph.values[inputs[i].value].name, {value, value});
  }
  const DomainFlags flags = narrowing.AddedTo(inquiry.flags);
  const std::optional<Analysis> replay =
      Inquiry{inquiry.graph, flags, inquiry.analysis, inquiry.z3, inquiry.dataflow}.ReplayAt(
          guess.sizes);
  if (!replay || replay->verdict != Verdict::kInvalid) return false;
  const auto first = std::ranges::find_if(
      replay->findings, [](const Finding& one) { return one.outcome != Outcome::kWarning; });
  return first->at == finding.at && first->outcome == Outcome::kRefuted;
}

absl::StatusOr<std::vector<NamedTensor>> TensorsOf(const Inquiry& inquiry, const Guess& guess) {
  const Domain& domain = inquiry.analysis.domain;
  std::vector<NamedTensor> tensors;
  Wide bytes = 0;
  for (size_t i = 0; i < domain.inputs.size(); ++i) {
    const InputSpec& input = domain.inputs[i];
    const Value& value = inquiry.graph.values[input.value];
    if (value.declared.is_sequence || input.type.dtype == DType::kString || !input.type.shape ||
        DTypeFromNumber(static_cast<int>(input.type.dtype)) == DType::kUnknown) {
      return absl::NotFoundError(absl::StrCat("input '", value.name, "' is no numeric tensor"));
    }
    Shape shape;
    for (const Expr& dim : *input.type.shape) {
      shape.push_back(
          static_cast<int64_t>(AtSizes(dim, domain, guess.sizes).constant().value_or(-1)));
    }
    bytes += ByteSize(input.type.dtype, shape).value_or(kMaxBytes + 1);
    if (bytes > kMaxBytes) return absl::NotFoundError("the failing inputs would take over 1 GiB");
    SP_ASSIGN_OR_RETURN(Tensor tensor, FilledInput(input, shape, guess.values[i]));
    tensors.push_back({value.name, std::move(tensor)});
  }
  return tensors;
}

absl::StatusOr<std::vector<NamedTensor>> InputsFor(const Inquiry& inquiry,
                                                   const Diagnostic& diagnostic,
                                                   const FailsAt& fails_at) {
  const Finding& finding = diagnostic.finding;
  const size_t count = inquiry.analysis.domain.inputs.size();
  const DimSizes sizes = finding.counterexample ? WithoutRivals(inquiry, diagnostic) : DimSizes();
  std::optional<Guess> solved = Solve(inquiry, finding, sizes);
  if (!solved && finding.counterexample) solved = {sizes, std::vector<Wide>(count)};
  if (solved) {
    SP_ASSIGN_OR_RETURN(std::vector<NamedTensor> tensors, TensorsOf(inquiry, *solved));
    if (FailsInReplay(inquiry, *solved, finding) || fails_at(tensors, finding)) return tensors;
    // The rules do not track most floats, so these can only be tried.
    for (const Wide value : {0, 1, -1, 1 << 14, -(1 << 14)}) {
      SP_ASSIGN_OR_RETURN(std::vector<NamedTensor> other,
                          TensorsOf(inquiry, {solved->sizes, std::vector(count, value)}));
      if (fails_at(other, finding)) return other;
    }
    // This shape fails whatever the contents, if perhaps at an earlier check on them.
    if (finding.counterexample) return tensors;
  }
  return absl::NotFoundError("no failing contents were found and confirmed");
}

}  // namespace

absl::StatusOr<FailingInputs> FindFailingInputs(const Graph& graph, const DomainFlags& flags,
                                                const Analysis& analysis,
                                                const Explanation& explanation,
                                                const FailsAt& fails_at, Z3Backend& z3) {
  std::vector<const Diagnostic*> candidates;
  for (const Diagnostic& one : explanation.diagnostics) {
    if (one.finding.counterexample || one.finding.outcome == Outcome::kRuntime) {
      candidates.push_back(&one);
    }
  }
  // What ONNX Runtime lets pass comes last among the refutations.
  const auto rank = [](const Diagnostic* one) {
    const Constraint* constraint = ConstraintOf(*one->finding.at, one->finding.constraint);
    return std::pair(!one->finding.counterexample, constraint != nullptr && constraint->tolerated);
  };
  std::ranges::stable_sort(candidates, {}, rank);
  candidates.resize(std::min(candidates.size(), kMaxFindingsTried));
  absl::Status why = absl::NotFoundError("no input is known to fail");
  const Dataflow dataflow(graph);
  const Inquiry inquiry = {graph, flags, analysis, z3, dataflow};
  for (const Diagnostic* candidate : candidates) {
    absl::StatusOr<std::vector<NamedTensor>> tensors =
        InputsFor(inquiry.Of(candidate->finding), *candidate, fails_at);
    if (tensors.ok()) return FailingInputs{*std::move(tensors), &candidate->finding};
    why = tensors.status();
  }
  return why;
}

}  // namespace shapeproof
