#include "engine/prove/verify/verifier.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status_macros.h"
#include "engine/prove/verify/contract.h"
#include "engine/prove/verify/dtype_choices.h"
#include "engine/prove/verify/flag_core.h"
#include "engine/prove/verify/walker.h"
#include "solver/journal.h"

namespace shapeproof {
namespace {

constexpr int64_t kWorkToLoad = 150'000;
// Z3 does not count all of its work.
constexpr absl::Duration kMostTimeToLoad = absl::Milliseconds(500);

absl::Status EmptyDomain(const Graph& graph, const DomainFlags& flags, const DomainPart& part,
                         Z3Backend& z3) {
  const JournalScope paused(nullptr);  // A journal is of one pool.
  const std::vector<std::string> core = FlagTexts(FlagCore(flags, [&](const DomainFlags& fewer) {
    ExprPool pool;
    const absl::StatusOr<Domain> domain = MakeDomain(graph, fewer, pool, part);
    return domain.ok() && Judge(*domain, z3).ProveUnreachable() == Answer::Kind::kProved;
  }));
  return absl::InvalidArgumentError(absl::StrCat(
      "no input is allowed: ", absl::StrJoin(core, " and "),
      core.size() > 1 ? " contradict each other" : " contradicts the ranges of the dims"));
}

absl::Status Walk(const Graph& graph, const DomainFlags& flags, const DomainPart& part,
                  WalkOptions options, Z3Backend& z3, Analysis& analysis) {
  analysis.dtypes = part.dtypes;
  analysis.pool = std::make_unique<ExprPool>();
  const JournalScope journal(options.keep_proofs ? KeepJournals::For(*analysis.pool) : nullptr);
  SP_ASSIGN_OR_RETURN(analysis.domain, MakeDomain(graph, flags, *analysis.pool, part));
  if (Judge(analysis.domain, z3).ProveUnreachable() == Answer::Kind::kProved) {
    return EmptyDomain(graph, flags, part, z3);
  }
  return Walker(graph, z3, analysis, std::move(options)).Run();
}

}  // namespace

int Analysis::Count(Outcome outcome) const {
  int count = 0;
  for (const Finding& finding : findings) count += finding.outcome == outcome ? 1 : 0;
  if (outcome != Outcome::kProved) return count;
  for (const NodeAnalysis& node : nodes) count += node.proved;
  for (const Analysis& other : other_choices) count += other.Count(outcome);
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

absl::StatusOr<Analysis> Replay(const Graph& graph, const DomainFlags& flags,
                                const DomainPart& point, Z3Backend& z3) {
  Analysis analysis;
  SP_RETURN_IF_ERROR(Walk(graph, flags, point, {}, z3, analysis));
  return analysis;
}

absl::StatusOr<Survey> TakeSurvey(const Graph& graph, const DomainFlags& flags,
                                  const DomainPart& part, SurveyOptions options, Z3Backend& z3) {
  Survey survey = {std::move(options)};
  SP_RETURN_IF_ERROR(Walk(graph, flags, part, {.survey = &survey}, z3, survey.analysis));
  return survey;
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
      const DomainPart point = {
          choice, {example.dims.begin(), example.dims.end()}, options.coverage};
      Analysis replay;
      return Walk(graph, options.domain, point, {.general = &analysis}, z3, replay).ok() &&
             replay.verdict == Verdict::kInvalid;
    };
    WalkOptions walk = {.keep_proofs = options.keep_proofs,
                        .progress = options.progress,
                        .gives_verdict = options.gives_verdict,
                        .keeps_formulas_small = options.keeps_formulas_small};
    if (options.gives_verdict) walk.confirm = confirm;
    SP_RETURN_IF_ERROR(
        Walk(graph, options.domain, {choice, {}, options.coverage}, std::move(walk), z3, analysis));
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
