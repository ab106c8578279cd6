#include "engine/prove/verify/deciding_policy.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "engine/prove/verify/newer_versions.h"
#include "solver/journal.h"
#include "solver/printer.h"

namespace shapeproof {

void DecidingPolicy::BeginNode(SymbolicState& state, size_t place) {
  result_ = &state.analysis.nodes[place];
  if (progress_) progress_(place);
}

void DecidingPolicy::Decide(SymbolicState& state, const Node& node, Obligation obligation) {
  const size_t assumed = state.judge.prover().facts().size();
  const std::vector<Decision> decisions =
      state.judge.Decide(obligation.condition, state.in_typed_body);
  if (decisions.empty())
    return Record(state, obligation, {.outcome = Outcome::kProved, .at = &node}, assumed);
  for (const Decision& decision : decisions) {
    Finding finding = FindingAt(&node, decision.outcome, obligation.id, obligation.message.Text());
    if (decision.outcome == Outcome::kRefuted) {
      Refute(state.analysis.domain, obligation.message, decision, finding);
    }
    state.invalid |= decision.always;
    Record(state, obligation, std::move(finding), assumed);
  }
  result_->checks.push_back(std::move(obligation));
}

bool DecidingPolicy::DecideElements(SymbolicState& state, const Node& node,
                                    const Obligation& obligation, const Cond& sufficient) {
  const size_t assumed = state.judge.prover().facts().size();
  if (state.judge.Proves(sufficient)) {
    if (obligation.claim)
      Record(state, obligation, {.outcome = Outcome::kProved, .at = &node}, assumed);
    return true;
  }
  // If the shapes alone decide these elements, some shape may fail whatever the contents.
  const bool from_contents = state[node.inputs[obligation.elements->input]].from_contents;
  if (!from_contents) state.judge.MarkInexact();
  const Outcome outcome = from_contents ? Outcome::kRuntime : Outcome::kUnknown;
  Record(state, obligation, FindingAt(&node, outcome, obligation.id, obligation.message.Text()),
         assumed);
  result_->checks.push_back(obligation);
  return false;
}

void DecidingPolicy::Report(SymbolicState& state, const Finding& finding) {
  // After a split, a node is visited once for each branch.
  const std::string words =
      absl::StrCat(static_cast<int>(finding.outcome), finding.constraint, " ", finding.message);
  if (finding.outcome != Outcome::kRefuted && !reported_.emplace(finding.at, words).second) return;
  state.analysis.findings.push_back(finding);
}

void DecidingPolicy::Record(SymbolicState& state, const Obligation& obligation, Finding finding,
                            size_t assumed) {
  const bool is_proved = finding.outcome == Outcome::kProved;
  if (is_proved) ++result_->proved;
  if (is_proved && !keeps_proofs_) return;
  const auto first = state.judge.prover().facts().begin();
  std::vector<Decided>& all = state.analysis.obligations;
  auto facts = all.empty() ? nullptr : all.back().shared_facts;
  const auto same = [](const Cond& a, const Cond& b) { return a.expr().Is(b.expr()); };
  if (!facts ||
      !std::equal(first, first + std::min(assumed, facts->size()), facts->begin(), same)) {
    facts = std::make_shared<std::vector<Cond>>();
  }
  facts->insert(facts->end(), first + std::min(assumed, facts->size()), first + assumed);
  finding.obligation = static_cast<int>(all.size());
  all.push_back({finding.at, obligation, finding.outcome, std::move(facts), assumed,
                 state.judge.IsInScope()});
  if (Journal* const journal = Journal::Current()) journal->Mark();
  if (!is_proved) Report(state, finding);
}

void VerdictPolicy::Start(SymbolicState& state) {
  for (const Finding& warning : WarningsOfNewerVersions(state.graph)) Report(state, warning);
  if (state.judge.ProveUnreachable() == Answer::Kind::kRefuted) return;
  std::vector<Finding>& findings = state.analysis.findings;
  findings.insert(findings.begin(), {Outcome::kUnknown, "", "", "domain",
                                     "the solver found no input that meets the assumptions"});
}

void VerdictPolicy::Refute(const Domain& domain, const Message& message, const Decision& decision,
                           Finding& finding) const {
  Counterexample example = {SizesIn(domain, decision.model), ""};
  const auto number = [&](const Expr& formula) {
    return AtSizes(AtIterations(formula, decision.iterations), domain, example.dims);
  };
  example.message = message.Text(number);
  for (const auto& [iteration, which] : decision.iterations) {
    absl::StrAppend(&example.message, ", when ", QuoteName(iteration->name), " is ",
                    ToString(number(which)));
  }
  // Past this, the numbers say more than the formulas.
  constexpr size_t kMaxReadableMessage = 400;
  if (finding.message.size() > kMaxReadableMessage) finding.message = example.message;
  if (fails_at_(example)) {
    finding.counterexample = std::move(example);
  } else if (!decision.always) {
    finding.outcome = Outcome::kUnknown;
  }
}

bool ReplayPolicy::Varies(ValueId id, size_t axis, const Expr& dim) const {
  if (!dim.constant() || general_ == nullptr) return !dim.constant();
  const std::optional<Exprs>& shape = general_->values[id].shape;
  return shape && axis < shape->size() && !(*shape)[axis].constant();
}

}  // namespace shapeproof
