#include "engine/verify/verifier.h"

#include "base/status_macros.h"
#include "engine/verify/contract.h"
#include "engine/verify/dtype_choices.h"
#include "engine/verify/walker.h"

namespace shapeproof {
namespace {

absl::StatusOr<Analysis> Analyse(const Graph& graph, const DomainFlags& flags,
                                 const DomainPart& part, bool is_replay, Z3Backend& z3) {
  Analysis analysis;
  analysis.dtypes = part.dtypes;
  analysis.pool = std::make_unique<ExprPool>();
  SP_ASSIGN_OR_RETURN(analysis.domain, MakeDomain(graph, flags, *analysis.pool, part));
  // The rules are applied again to plain numbers, where no simplification can have misled them.
  const auto confirm = [&](const Counterexample& example) {
    if (is_replay) return true;
    const DomainPart point = {part.dtypes, {example.dims.begin(), example.dims.end()}};
    const absl::StatusOr<Analysis> replay = Analyse(graph, flags, point, true, z3);
    return replay.ok() && replay->verdict == Verdict::kInvalid;
  };
  SP_RETURN_IF_ERROR(Walker(graph, z3, analysis, confirm).Run());
  return analysis;
}

}  // namespace

int Analysis::Count(Outcome outcome) const {
  int count = 0;
  for (const Finding& finding : findings) count += finding.outcome == outcome ? 1 : 0;
  if (outcome != Outcome::kProved) return count;
  for (const NodeAnalysis& node : nodes) count += node.proved;
  return count;
}

Verdict Analysis::VerdictOfFindings() const {
  if (Count(Outcome::kRefuted) > 0) return Verdict::kRefuted;
  if (Count(Outcome::kUnknown) > 0) return Verdict::kUnknown;
  return Count(Outcome::kRuntime) > 0 ? Verdict::kGuarded : Verdict::kProved;
}

const Analysis& Analysis::ForChoice(const DTypeChoice& choice) const {
  for (const Analysis& other : other_choices) {
    if (other.dtypes == choice) return other;
  }
  return *this;
}

absl::StatusOr<Analysis> Verify(const Graph& graph, const VerifyOptions& options) {
  Z3Backend z3(options.solver_time);
  SP_ASSIGN_OR_RETURN(const std::vector<DTypeChoice> choices,
                      DTypeChoices(graph, options.domain.dtypes, options.fed));
  std::vector<Analysis> analyses;
  for (const DTypeChoice& choice : choices) {
    SP_ASSIGN_OR_RETURN(Analysis analysis, Analyse(graph, options.domain, {choice}, false, z3));
    if (options.shorten_contract) {
      analysis.contract = Shorten(analysis.contract, analysis.domain, z3);
    }
    analyses.push_back(std::move(analysis));
  }
  return MergeChoices(choices, std::move(analyses));
}

}  // namespace shapeproof
