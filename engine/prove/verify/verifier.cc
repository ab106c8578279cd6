#include "engine/prove/verify/verifier.h"

#include "base/status_macros.h"
#include "engine/prove/verify/analyzer.h"
#include "engine/prove/verify/contract.h"
#include "engine/prove/verify/deciding_policy.h"
#include "engine/prove/verify/dtype_choices.h"
#include "engine/prove/verify/half_steps.h"

namespace shapeproof {
namespace {

constexpr int64_t kWorkToLoad = 150'000;
// Z3 does not count all of its work.
constexpr absl::Duration kMostTimeToLoad = absl::Milliseconds(500);

}  // namespace

absl::StatusOr<Analysis> Replay(const Graph& graph, const DomainFlags& flags,
                                const DomainPart& point, Z3Backend& z3, const Analysis* general) {
  Analysis analysis;
  ReplayPolicy policy(general);
  SP_RETURN_IF_ERROR(Analyze(graph, flags, point, policy, z3, analysis));
  return analysis;
}

absl::StatusOr<Analysis> Verify(const Graph& graph, const VerifyOptions& options) {
  Z3Backend z3(options.solver_time);
  return Verify(graph, options, z3);
}

absl::StatusOr<Analysis> Verify(const Graph& graph, const VerifyOptions& options, Z3Backend& z3) {
  SP_ASSIGN_OR_RETURN(const std::vector<DTypeChoice> choices,
                      DTypeChoices(graph, options.domain.dtypes, options.fed));
  std::vector<Analysis> analyses;
  for (const DTypeChoice& choice : choices) {
    Analysis analysis;
    const auto confirm = [&](const Counterexample& example) {
      const auto is_small = [&](const auto& dim) {
        return dim.second < options.least_size_of_interest;
      };
      if (!example.dims.empty() && std::ranges::all_of(example.dims, is_small)) return false;
      // Where the solver has given up, the sizes may be no model of anything.
      if (!Allows(analysis.domain, example.dims)) return false;
      const DomainPart point = {
          choice, {example.dims.begin(), example.dims.end()}, options.coverage};
      const absl::StatusOr<Analysis> replay = Replay(graph, options.domain, point, z3, &analysis);
      return replay.ok() && replay->verdict == Verdict::kInvalid;
    };
    DecidingPolicy brief(
        options.keep_proofs, options.progress,
        options.forgets_half_arithmetic ? HalfArithmetic::kUnknown : HalfArithmetic::kRounded);
    VerdictPolicy whole(options.keep_proofs, options.progress, confirm);
    SP_RETURN_IF_ERROR(Analyze(graph, options.domain, {choice, {}, options.coverage},
                               options.gives_verdict ? whole : brief, z3, analysis,
                               options.keeps_formulas_small));
    if (options.gives_verdict && analysis.relies_on_halves) {
      SP_RETURN_IF_ERROR(CompareWithHalvesInF32(graph, options.domain,
                                                {choice, {}, options.coverage}, z3, analysis));
    }
    if (options.shorten_contract) {
      analysis.contract = Shorten(analysis.contract, analysis.domain, z3);
    }
    analyses.push_back(std::move(analysis));
  }
  return MergeChoices(choices, std::move(analyses));
}

absl::StatusOr<Analysis> VerifyBriefly(const Graph& graph, VerifyOptions options) {
  options.shorten_contract = options.keep_proofs = options.gives_verdict = false;
  Z3Backend z3(std::min(options.solver_time, kMostTimeToLoad));
  z3.LimitWork(kWorkToLoad);
  return Verify(graph, options, z3);
}

absl::StatusOr<Analysis> VerifyForSession(const Graph& graph, VerifyOptions options) {
  options.coverage = Coverage::UsualFeeds();
  absl::StatusOr<Analysis> analysis = VerifyBriefly(graph, options);
  if (analysis.ok() && analysis->verdict != Verdict::kInvalid) return analysis;
  options.coverage = Coverage::Everything();
  return VerifyBriefly(graph, options);
}

}  // namespace shapeproof
