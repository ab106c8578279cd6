// The walker's handling of one obligation: it is decided, recorded and reported.

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "engine/prove/verify/element_obligation.h"
#include "engine/prove/verify/walker.h"
#include "ops/lang/claim.h"
#include "ops/registry.h"
#include "solver/journal.h"
#include "solver/printer.h"

namespace shapeproof {
namespace {

// Past this, the numbers say more than the formulas.
constexpr size_t kMaxReadableMessage = 400;

constexpr Wide kWrap = Wide{1} << 32;
constexpr int64_t kMaxSearchedForWraps = 2000;

// A size wraps (size + 2^31) / 2^32 times. If it is a quotient, the two divisions are one.
void AppendWrappedSizes(const Expr& formula, Exprs& sizes) {
  const std::vector<Expr>& args = formula.args();
  for (const Expr& arg : args) AppendWrappedSizes(arg, sizes);
  const Wide divisor = formula.kind() == ExprKind::kDiv ? args[1].constant().value_or(1) : 1;
  if (divisor % kWrap == 0) sizes.push_back((args[0] - divisor / 2) / (divisor / kWrap));
}

// Exporters make up the names of inner values, so the rule's name for the operand says more.
std::string OperandName(const Graph& graph, const Node& node, int input) {
  const ValueId id = node.inputs[input];
  const absl::StatusOr<const Rule*> rule =
      Registry::BuiltIn().Find(node.domain, node.op, node.opset);
  const bool is_input = std::count(graph.inputs.begin(), graph.inputs.end(), id) > 0;
  return is_input || !rule.ok() ? graph.values[id].name : (*rule)->inputs()[input].name();
}

}  // namespace

std::string ConstraintId(const Node& node, const char* name) {
  return absl::StrCat(node.domain, node.domain.empty() ? "" : ".", node.op, ".", name);
}

void Walker::Report(const Node& node, Finding finding) {
  if (guessing_) return;
  finding.node = node.name;
  finding.op = node.op;
  finding.at = &node;
  // After a split, a node is visited once for each branch.
  const std::string words =
      absl::StrCat(static_cast<int>(finding.outcome), finding.constraint, " ", finding.message);
  if (finding.outcome == Outcome::kRefuted || reported_.emplace(&node, words).second) {
    analysis_.findings.push_back(std::move(finding));
  }
}

void Walker::ReportUnproved(const Node& node, const Obligation& obligation, Finding finding,
                            size_t leans_on) {
  if (guessing_) return;
  finding.obligation = static_cast<int>(analysis_.obligations.size());
  Record(node, obligation, finding.outcome, leans_on);
  Report(node, std::move(finding));
}

void Walker::Record(const Node& node, const Obligation& obligation, Outcome outcome,
                    size_t leans_on) {
  if (outcome == Outcome::kProved) {
    ++result_->proved;
    if (!options_.keep_proofs) return;
  }
  const auto first = judge_.prover().facts().begin();
  std::vector<Decided>& all = analysis_.obligations;
  auto facts = all.empty() ? nullptr : all.back().facts;
  const auto same = [](const Cond& a, const Cond& b) { return a.expr().Is(b.expr()); };
  if (!facts || !std::equal(facts->begin(), facts->end(), first, first + leans_on, same)) {
    facts = std::make_shared<const std::vector<Cond>>(first, first + leans_on);
  }
  all.push_back({&node, obligation, outcome, std::move(facts)});
  if (Journal* const journal = Journal::Current()) journal->Mark();
}

void Walker::NoteDemand(const Node& node, const Obligation& obligation, const Cond& condition) {
  if (condition.IsTrue() || judge_.prover().Implies(condition)) return;
  Survey& survey = *options_.survey;
  survey.demands.push_back({&node, obligation, judge_.GuessSufficient(condition)});
  if (condition.IsFalse()) return;
  if (!node.bodies.empty() || !survey.options.forgotten.contains(obligation.id)) {
    return judge_.Assume(condition);
  }
  judge_.Enter(condition);
  ++forgotten_scopes_;
}

bool Walker::Require(const Node& node, const char* id, const Cond& condition,
                     const Message& message) {
  return condition.IsTrue() ||
         Decide(node, {.id = ConstraintId(node, id), .condition = condition, .message = message});
}

// Exporters pass sizes through int32. Where one that does not fit would fail, it is required to
// fit: following what it has wrapped to would make every later formula useless.
bool Walker::RequireUnwrapped(const Node& node, const Cond& condition) {
  const ExprNode* whole = condition.expr().node();
  if (whole == nullptr || whole->tree_size > kMaxSearchedForWraps) return true;
  Exprs sizes;
  AppendWrappedSizes(condition.expr(), sizes);
  return std::ranges::all_of(sizes, [&](const Expr& size) {
    const Cond fits = size <= INT32_MAX;
    if (judge_.prover().Implies(fits)) {
      judge_.Assume(fits);  // As a fact of its own, it lets the wrap be simplified away.
      return true;
    }
    // The last size before it wraps to 0 reads as -1, which often has a meaning.
    const bool matters = !judge_.hidden().OccurIn(size) && memory_.DividesASize(size) &&
                         judge_.prover().Implies(!condition || fits || size >= kWrap - 1);
    return !matters ||
           Require(node, "size_fits", fits,
                   {"the size {} has passed through 32 bits, and must be below 2^31", {size}});
  });
}

bool Walker::Decide(const Node& node, Obligation obligation) {
  if (options_.keep_proofs && !obligation.claim) {
    obligation.claim = std::make_shared<const Claim>(Claim::Other(obligation.condition));
  }
  const auto simplified = [&] {
    return Cond(judge_.prover().Simplify(obligation.condition.expr()));
  };
  if (!RequireUnwrapped(node, simplified())) return false;
  obligation.condition = simplified();
  if (guessing_ || options_.survey != nullptr) {
    guessing_ ? judge_.Assume(obligation.condition)
              : NoteDemand(node, obligation, obligation.condition);
    stuck_ = obligation.condition.IsFalse();
    return !stuck_;
  }
  const size_t leans_on = judge_.prover().facts().size();
  const std::vector<Decision> decisions = judge_.Decide(obligation.condition, in_typed_body_);
  for (const Decision& decision : decisions) {
    Finding finding = {decision.outcome, "", "", obligation.id, obligation.message.Text()};
    if (decision.outcome == Outcome::kRefuted && options_.gives_verdict) {
      Counterexample example = MakeCounterexample(obligation.message, decision);
      if (finding.message.size() > kMaxReadableMessage) finding.message = example.message;
      if (!options_.confirm || options_.confirm(example)) {
        finding.counterexample = std::move(example);
      }
      if (!finding.counterexample && !decision.always) finding.outcome = Outcome::kUnknown;
    }
    invalid_ |= decision.always;
    ReportUnproved(node, obligation, std::move(finding), leans_on);
  }
  stuck_ = invalid_ || obligation.condition.IsFalse();
  if (decisions.empty()) {
    Record(node, obligation, Outcome::kProved, leans_on);
  } else {
    result_->checks.push_back(std::move(obligation));
  }
  return !stuck_;
}

bool Walker::DecideElements(const Node& node, Obligation obligation) {
  const ElementCondition& wanted = *obligation.elements;
  const ValueId id = node.inputs[wanted.input];
  const Restatement restated =
      Restate(obligation, known_[id].tensor, OperandName(graph_, node, wanted.input));
  for (const Obligation& part : restated.necessary) {
    if (!Decide(node, part)) return false;
  }
  obligation.message = Describe(wanted, graph_.values[id].name);
  obligation.claim = restated.claim;
  if (options_.survey != nullptr && !guessing_) {
    NoteDemand(node, obligation, restated.sufficient);
    Narrow(Refine(id), wanted);
    return true;
  }
  const size_t leans_on = judge_.prover().facts().size();
  if (judge_.prover().Prove(restated.sufficient).kind == Answer::Kind::kProved) {
    if (restated.claim && !guessing_) Record(node, obligation, Outcome::kProved, leans_on);
    return true;
  }
  // If the shapes alone decide these elements, some shape may fail whatever the contents.
  if (!known_[id].from_contents) judge_.MarkInexact();
  const Outcome outcome = known_[id].from_contents ? Outcome::kRuntime : Outcome::kUnknown;
  ReportUnproved(node, obligation, {outcome, "", "", obligation.id, obligation.message.Text()},
                 leans_on);
  Narrow(Refine(id), wanted);
  result_->checks.push_back(std::move(obligation));
  return true;
}

Counterexample Walker::MakeCounterexample(const Message& message, const Decision& decision) const {
  Counterexample example = {SizesIn(analysis_.domain, decision.model), ""};
  const auto number = [&](const Expr& formula) {
    return AtSizes(AtIterations(formula, decision.iterations), analysis_.domain, example.dims);
  };
  example.message = message.Text(number);
  for (const auto& [iteration, which] : decision.iterations) {
    absl::StrAppend(&example.message, ", when ", QuoteName(iteration->name), " is ",
                    ToString(number(which)));
  }
  return example;
}

}  // namespace shapeproof
