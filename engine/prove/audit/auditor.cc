#include "engine/prove/audit/auditor.h"

#include <algorithm>
#include <map>

#include "absl/strings/str_cat.h"
#include "base/text.h"
#include "engine/prove/audit/referee.h"
#include "engine/prove/audit/step_statement.h"
#include "engine/prove/explain/smt_script.h"

namespace shapeproof {
namespace {

using Kind = Ruling::Kind;

constexpr size_t kMaxQuoted = 160;
// Steps and obligations take turns, so that a timeout leaves the start of the model confirmed.
constexpr size_t kStepsAtOnce = 512;

// The audit of one choice of dtypes.
class Examination {
 public:
  Examination(const Analysis& choice, Referee& referee, Audit& audit)
      : choice_(choice), referee_(referee), audit_(audit) {}

  // `findings` are those of all choices.
  void Run(const Journal& journal, const std::vector<Finding>& findings) {
    std::map<size_t, const Finding*> reported;
    for (const Finding& finding : findings) {
      if (finding.outcome == Outcome::kWarning || finding.dtypes != choice_.dtypes) continue;
      if (finding.obligation >= 0) {
        reported[finding.obligation] = &finding;
      } else {
        ++audit_.undecided;
        Note({Kind::kUndecided, "it has no formula"}, finding.at, finding.constraint);
      }
    }
    for (size_t i = 0; i < choice_.obligations.size(); ++i) {
      const Decided& decided = choice_.obligations[i];
      const Finding* finding = reported[i];
      // After a split, the branches share a finding, which counts once.
      if (decided.outcome != Outcome::kProved && finding == nullptr) continue;
      const bool meets_false_step = PassSteps(journal, journal.marks()[i]);
      const Ruling ruling = RuleOn(decided, finding);
      if (ruling.kind != Kind::kConfirmed) Note(ruling, decided.node, Subject(decided));
      kinds_.push_back(meets_false_step ? Kind::kContradicted
                       : steps_hold_    ? ruling.kind
                                        : std::max(ruling.kind, Kind::kUndecided));
    }
    // The steps after the last obligation give the types of the outputs.
    if (PassSteps(journal, journal.steps().size()) && !kinds_.empty()) {
      kinds_.back() = Kind::kContradicted;
    }
    audit_.confirmed += static_cast<int>(std::ranges::count(kinds_, Kind::kConfirmed));
    audit_.undecided += static_cast<int>(std::ranges::count(kinds_, Kind::kUndecided));
    audit_.contradicted += static_cast<int>(std::ranges::count(kinds_, Kind::kContradicted));
  }

 private:
  static std::string Subject(const Decided& decided) {
    return absl::StrCat(decided.obligation.id, " (",
                        Abridged(ToString(ClaimOf(decided.obligation)), kMaxQuoted), ")");
  }

  // Returns whether one of the steps up to `end` that are new is false.
  bool PassSteps(const Journal& journal, size_t end) {
    bool is_false = false;
    for (; steps_passed_ < end; ++steps_passed_) {
      if (steps_passed_ % kStepsAtOnce == 0) {
        on_steps_ =
            referee_.OnSteps(absl::MakeSpan(journal.steps()).subspan(steps_passed_, kStepsAtOnce));
      }
      const Ruling& ruling = on_steps_[steps_passed_ % kStepsAtOnce];
      if (ruling.kind == Kind::kConfirmed) continue;
      const ProofStep& step = journal.steps()[steps_passed_];
      steps_hold_ = false;
      is_false |= ruling.kind == Kind::kContradicted;
      Note(ruling, static_cast<const Node*>(step.place),
           absl::StrCat("the step that ", Abridged(ToString(step), kMaxQuoted)));
    }
    return is_false;
  }

  Ruling RuleOn(const Decided& decided, const Finding* finding) {
    if (decided.obligation.elements && !decided.obligation.claim) {
      return {Kind::kUndecided, "it has no formula"};
    }
    if (decided.outcome == Outcome::kProved) return referee_.OnProof(decided);
    if (decided.outcome == Outcome::kRuntime) return referee_.OnRuntimeCheck(decided);
    if (decided.outcome != Outcome::kRefuted)
      return {Kind::kUndecided, "the prover left it unknown"};
    const std::optional<Counterexample>& example = finding->counterexample;
    return referee_.OnRefutation(decided, choice_.domain, example ? example->dims : DimSizes());
  }

  void Note(const Ruling& ruling, const Node* node, const std::string& subject) {
    if (ruling.kind == Kind::kContradicted) {
      audit_.contradictions.push_back(FindingAt(node, Outcome::kUnknown, kContradiction,
                                                absl::StrCat(subject, ": ", ruling.why)));
      audit_.contradictions.back().dtypes = choice_.dtypes;
    } else if (audit_.first_doubt.empty()) {
      audit_.first_doubt = absl::StrCat("The first that the audit leaves undecided is ", subject,
                                        node != nullptr ? " at node '" + node->name + "'" : "",
                                        ": ", ruling.why, ".");
    }
  }

  const Analysis& choice_;
  Referee& referee_;
  Audit& audit_;
  std::vector<Kind> kinds_;
  std::vector<Ruling> on_steps_;
  size_t steps_passed_ = 0;
  bool steps_hold_ = true;
};

}  // namespace

absl::StatusOr<Analysis> Auditor::Verify(const Graph& graph, VerifyOptions options, Z3Backend& z3) {
  options.keep_proofs = true;
  const KeepJournals keeping(&journals_);
  return shapeproof::Verify(graph, options, z3);
}

Audit Auditor::Examine(const Analysis& analysis) {
  Audit audit;
  Referee referee(cvc5_);
  const auto examine = [&](const Analysis& choice) {
    Examination(choice, referee, audit).Run(journals_.at(choice.pool.get()), analysis.findings);
  };
  examine(analysis);
  std::ranges::for_each(analysis.other_choices, examine);
  return audit;
}

}  // namespace shapeproof
