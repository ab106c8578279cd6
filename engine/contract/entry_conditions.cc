#include "engine/contract/entry_conditions.h"

#include <unordered_map>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "engine/formats/onnx_editable.h"
#include "engine/verify/contract.h"
#include "solver/printer.h"

namespace shapeproof {
namespace {

// Z3 spends long on a larger goal, such as a float's rounding, and seldom confirms it.
constexpr int64_t kMaxSizeForFullEffort = 200;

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

void NameApart(std::vector<Node>& nodes, std::set<std::string>& taken) {
  for (Node& node : nodes) {
    node.name = TakeName(node.name, taken);
    for (auto& [attribute, body] : node.bodies) NameApart(body.nodes, taken);
  }
}

}  // namespace

absl::StatusOr<Analysis> VerifyUnshortened(Graph& graph, VerifyOptions options, Z3Backend& z3) {
  std::set<std::string> names;
  NameApart(graph.nodes, names);
  options.shorten_contract = false;
  SP_ASSIGN_OR_RETURN(Analysis analysis, Verify(graph, options, z3));
  if (analysis.verdict != Verdict::kInvalid) return analysis;
  std::string cause;
  for (const Finding& finding : analysis.findings) {
    if (finding.outcome != Outcome::kRefuted) continue;
    cause = absl::StrCat(": node '", finding.node, "' breaks ", finding.constraint, ": ",
                         finding.message);
  }
  return absl::FailedPreconditionError("no allowed input can run this model" + cause);
}

EntryConditions ChooseEntryConditions(const Analysis& analysis, Z3Backend& z3,
                                      const std::function<bool(const Cond&)>& usable) {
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
        (referee.Confirms(goal) || (decided.outcome == Outcome::kRefuted && decided.facts &&
                                    referee.ConfirmsUnder(*decided.facts, goal)));
    if (!replaced) entry.left.push_back(&decided);
  }
  return entry;
}

std::vector<std::string> DomainConditions(const Domain& domain) {
  std::vector<std::string> conditions;
  for (const InputDim& dim : domain.dims) {
    const std::string name = QuoteName(dim.name);
    const auto& [low, high] = dim.given;
    if (dim.derived) conditions.push_back(absl::StrCat(name, " == (", dim.name, ")"));
    if (low == high) {
      conditions.push_back(absl::StrCat(name, " == ", ToString(low)));
      continue;
    }
    if (low > 0) conditions.push_back(absl::StrCat(name, " >= ", ToString(low)));
    if (high != kInfinity) conditions.push_back(absl::StrCat(name, " <= ", ToString(high)));
  }
  conditions.insert(conditions.end(), domain.assumptions.begin(), domain.assumptions.end());
  return conditions;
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
