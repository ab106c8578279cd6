#include "engine/prove/audit/referee.h"

#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/str_cat.h"
#include "engine/prove/audit/premises.h"
#include "engine/prove/audit/remainder_cases.h"
#include "engine/prove/audit/step_statement.h"
#include "engine/prove/explain/smt_script.h"

namespace shapeproof {
namespace {

using Kind = Ruling::Kind;

constexpr size_t kStepsInABatch = 48;

bool IsLinear(const Expr& expr) {
  const bool divides = expr.kind() == ExprKind::kDiv || expr.kind() == ExprKind::kMod;
  return !expr.overflowed() && expr.kind() != ExprKind::kProduct &&
         (!divides || expr.args()[1].constant()) && std::ranges::all_of(expr.args(), IsLinear);
}

// Such a step costs less to confirm than to ask.
bool IsEasy(const ProofStep& step) {
  if (step.facts) return false;
  if (step.op <= ProofStep::Op::kLinear) return true;  // An identity of polynomials.
  if (step.op == ProofStep::Op::kSelect && step.operands[0].constant()) return true;
  const auto is_number = [](const Expr& expr) { return expr.constant().has_value(); };
  return is_number(step.result) && std::ranges::all_of(step.operands, is_number);
}

void AppendSubjects(const Claim& claim, std::vector<Expr>& subjects) {
  subjects.push_back(claim.condition.expr());
  for (const Claim::Side& side : claim.sides) subjects.push_back(side.value);
  for (const Claim& part : claim.parts) AppendSubjects(part, subjects);
}

// Those that have no symbol beyond the subjects'.
std::vector<Cond> FactsAbout(const std::vector<Expr>& subjects, std::vector<Cond> facts) {
  std::set<const ExprNode*> symbols;
  for (const Expr& one : subjects) symbols.insert(one.symbols().begin(), one.symbols().end());
  std::erase_if(facts, [&](const Cond& fact) {
    return !std::ranges::all_of(fact.expr().symbols(),
                                [&](const ExprNode* symbol) { return symbols.contains(symbol); });
  });
  return facts;
}

auto StatementOf(const Decided& decided) {
  return [&](SmtLibTerms& terms) { return SmtTerm(ClaimOf(decided.obligation), terms); };
}

// The steps before an obligation lead from its rule's terms to this.
auto SimplifiedStatementOf(const Decided& decided) {
  return [&](SmtLibTerms& terms) {
    return SmtTerm(Claim::Other(decided.obligation.condition), terms);
  };
}

}  // namespace

Referee::Answer Referee::CanBe(bool value, const Statement& statement,
                               const std::vector<Cond>& facts, const Assignment& point) {
  SmtLibTerms terms;
  const std::optional<std::string> goal = statement(terms);
  if (!goal) {
    trouble_ = "a formula is too large to state";
    return Answer::kUnknown;
  }
  std::string assertions;
  for (const Cond& fact : facts) absl::StrAppend(&assertions, "(assert ", terms.Truth(fact), ")\n");
  std::map<int, std::pair<const ExprNode*, Wide>> in_order;
  for (const auto& entry : point) in_order[entry.first->id] = entry;
  for (const auto& [id, entry] : in_order) {
    absl::StrAppend(&assertions, "(assert (= ", terms.Number(Expr(entry.first)), " ",
                    terms.Number(entry.second), "))\n");
  }
  absl::StrAppend(&assertions, "(assert ", value ? *goal : "(not " + *goal + ")", ")\n");
  const Answer answer = cvc5_.Ask(terms.Declarations() + assertions);
  if (answer == Answer::kUnknown) trouble_ = cvc5_.trouble();
  return answer;
}

// Fewer facts make an easier question, and one that other layers share. But only a failure under
// all of them is a contradiction.
Ruling Referee::OnValidity(const Statement& statement, const std::vector<Cond>& facts,
                           const std::vector<Expr>& subjects) {
  if (CanBe(false, statement, FactsAbout(subjects, facts)) == Answer::kUnsat) return {};
  Answer answer = CanBe(false, statement, facts);
  const Statement by_cases = [&](SmtLibTerms& terms) -> std::optional<std::string> {
    const std::optional<std::string> goal = statement(terms);
    if (!goal) return std::nullopt;
    const std::string cases = RemainderCases(subjects, terms);
    return cases.empty() ? *goal : SmtCall("=>", SmtCall("and true", cases), *goal);
  };
  if (answer == Answer::kUnknown && std::ranges::all_of(subjects, IsLinear)) {
    answer = CanBe(false, by_cases, facts);
  }
  if (answer == Answer::kUnknown) return Undecided();
  if (answer == Answer::kUnsat) return {};
  return {Kind::kContradicted, "cvc5 finds values at which it is false"};
}

Ruling Referee::OnStep(const ProofStep& step) {
  // Its parts have rulings of their own, so this only checks how they were put together.
  const bool is_summary = step.op == ProofStep::Op::kSimplify;
  if (is_summary && !IsLinear(step.operands[0])) return {};
  const std::vector<Cond> facts = step.facts ? *step.facts : std::vector<Cond>();
  const Statement premises = [&](SmtLibTerms& terms) { return PremisesOf(step, terms); };
  if (CanBe(false, premises, FactsAbout(step.operands, facts)) == Answer::kUnsat) return {};
  const Statement whole = [&](SmtLibTerms& terms) { return SmtTerm(step, terms); };
  const Ruling ruling = OnValidity(whole, facts, step.operands);
  return is_summary && ruling.kind == Kind::kUndecided ? Ruling() : ruling;
}

std::vector<Ruling> Referee::OnSteps(absl::Span<const ProofStep> steps) {
  std::vector<Ruling> rulings(steps.size());
  std::vector<size_t> batch;
  const Statement all_of_batch = [&](SmtLibTerms& terms) {
    std::string text = "(and true";
    for (const size_t i : batch) text += " " + SmtTerm(steps[i], terms).value_or("false");
    return text + ")";
  };
  for (size_t i = 0; i < steps.size(); ++i) {
    if (IsEasy(steps[i])) {
      batch.push_back(i);
    } else {
      rulings[i] = OnStep(steps[i]);
    }
    if (batch.empty() || (batch.size() < kStepsInABatch && i + 1 < steps.size())) continue;
    if (CanBe(false, all_of_batch, {}) != Answer::kUnsat) {
      for (const size_t one : batch) rulings[one] = OnStep(steps[one]);
    }
    batch.clear();
  }
  return rulings;
}

Ruling Referee::OnProof(const Decided& decided) {
  std::vector<Expr> subjects;
  AppendSubjects(ClaimOf(decided.obligation), subjects);
  Ruling ruling = OnValidity(StatementOf(decided), decided.Facts(), subjects);
  if (ruling.kind != Kind::kUndecided || decided.obligation.elements) return ruling;
  return OnValidity(SimplifiedStatementOf(decided), decided.Facts(),
                    {decided.obligation.condition.expr()});
}

Ruling Referee::OnRefutation(const Decided& decided, const Domain& domain, const DimSizes& sizes) {
  Assignment point;
  for (const auto& [name, size] : sizes) {
    const auto dim = std::ranges::find(domain.dims, name, &InputDim::name);
    if (dim != domain.dims.end() && dim->symbol != nullptr) point[dim->symbol] = size;
  }
  const auto can_be = [&](bool value) {
    const Answer answer = CanBe(value, StatementOf(decided), decided.Facts(), point);
    if (answer != Answer::kUnknown) return answer;
    return CanBe(value, SimplifiedStatementOf(decided), decided.Facts(), point);
  };
  const Answer fails = can_be(false);
  const Answer passes = can_be(true);
  if (fails == Answer::kUnknown || passes == Answer::kUnknown) return Undecided();
  if (fails == passes) {
    // In a loop, some iterations may pass. A declared type binds even where no run gets to it.
    return {Kind::kUndecided, "the dims of its counterexample do not settle it"};
  }
  if (fails == Answer::kSat) return {};
  return {Kind::kContradicted, "cvc5 finds that it holds at the counterexample"};
}

// A check is safe whatever the answers are, so none of them is a contradiction. The claim of one on
// elements is that their known bounds are all allowed, which need not be possible.
Ruling Referee::OnRuntimeCheck(const Decided& decided) {
  for (const bool value : {false, true}) {
    if (value && decided.obligation.elements) break;
    const Answer answer = CanBe(value, StatementOf(decided), decided.Facts());
    if (answer == Answer::kUnknown) return Undecided();
    if (answer == Answer::kUnsat) {
      return {Kind::kUndecided,
              absl::StrCat("cvc5 finds that it never ", value ? "passes" : "fails")};
    }
  }
  return {};
}

}  // namespace shapeproof
