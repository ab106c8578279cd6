#include "engine/contract/derive/entry_conditions.h"

#include <unordered_map>

#include "engine/prove/verify/contract.h"

namespace shapeproof {
namespace {

// Z3 spends long on a larger goal, such as a float's rounding, and seldom confirms it.
constexpr int64_t kMaxSizeForFullEffort = 200;
constexpr int64_t kWorkToShorten = 3'000'000;

// Asks Z3 itself, and not the prover, whose cheaper steps helped to shorten the conditions.
class Referee {
 public:
  Referee(Z3Backend& z3, std::vector<Cond> known) : z3_(z3), known_(std::move(known)) {}

  void Add(const Cond& condition) {
    known_.push_back(condition);
    answers_[condition.expr().node()] = true;
  }

  bool Confirms(const Cond& goal) {
    const ExprNode* node = goal.expr().node();
    if (node == nullptr) return goal.IsTrue();
    if (!answers_.contains(node)) answers_[node] = ConfirmsUnder({}, goal);
    return answers_[node];
  }

  bool ConfirmsUnder(const std::vector<Cond>& facts, const Cond& goal) {
    const Cond broken = !goal;
    if (broken.expr().overflowed()) return false;
    const ExprNode* node = goal.expr().node();
    SatQuery query = {.conditions = known_,
                      .low_effort = node != nullptr && node->tree_size > kMaxSizeForFullEffort};
    query.conditions.insert(query.conditions.end(), facts.begin(), facts.end());
    query.conditions.push_back(broken);
    return z3_.Solve(query).status == SatResult::Status::kUnsat;
  }

 private:
  Z3Backend& z3_;
  std::vector<Cond> known_;
  std::unordered_map<const ExprNode*, bool> answers_;
};

}  // namespace

EntryConditions ChooseEntryConditions(const Analysis& analysis, Z3Backend& z3,
                                      const std::function<bool(const Cond&)>& usable) {
  z3.LimitWork(kWorkToShorten);
  Referee referee(z3, analysis.domain.facts);
  EntryConditions entry;
  const auto take = [&](const Cond& condition) {
    if (!usable(condition)) return false;
    referee.Add(condition);
    entry.conditions.push_back(condition);
    return true;
  };
  const Contract& original = analysis.contract;
  for (const Cond& condition : Shorten(original, analysis.domain, z3).conditions) take(condition);
  for (const Cond& condition : original.conditions) {
    if (!referee.Confirms(condition)) take(condition);
  }
  for (const Decided& decided : analysis.obligations) {
    if (decided.outcome == Outcome::kProved || decided.outcome == Outcome::kWarning) continue;
    // Its facts say which branch or iteration it is in, and what was checked before it. Only a
    // refuted obligation is listed once for each branch that it is met in.
    const Cond& goal = decided.obligation.condition;
    const bool replaced =
        !decided.obligation.elements &&
        (referee.Confirms(goal) || (decided.outcome == Outcome::kRefuted && decided.shared_facts &&
                                    referee.ConfirmsUnder(decided.Facts(), goal)));
    if (!replaced) entry.left.push_back(&decided);
  }
  z3.LimitWork(std::nullopt);
  return entry;
}

ContractFile::Unchecked Describe(const Decided& decided) {
  return {decided.node->name, decided.obligation.id, decided.obligation.message.Text()};
}

std::vector<const Finding*> FindingsWithoutFormula(const Analysis& analysis) {
  std::vector<const Finding*> found;
  for (const Finding& finding : analysis.findings) {
    const bool own = finding.dtypes.empty() || finding.dtypes == analysis.dtypes;
    if (own && finding.obligation < 0 && finding.outcome != Outcome::kWarning) {
      found.push_back(&finding);
    }
  }
  return found;
}

}  // namespace shapeproof
