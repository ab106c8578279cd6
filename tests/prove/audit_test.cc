// Faults are planted in what the prover did, and the real cvc5 must find them.

#include <gtest/gtest.h>

#include <functional>
#include <set>

#include "engine/prove/audit/auditor.h"
#include "engine/prove/audit/referee.h"
#include "solver/prover.h"

namespace shapeproof {
namespace {

using Kind = Ruling::Kind;
using Op = ProofStep::Op;

class AuditTest : public testing::Test {
 protected:
  void SetUp() override {
    const absl::Status started = cvc5_.Start();
    if (absl::IsNotFound(started)) GTEST_SKIP() << started.message();
    ASSERT_TRUE(started.ok()) << started;
  }

  Kind RuleOn(const ProofStep& step) { return referee_.OnSteps({step})[0].kind; }

  static Decided Claimed(const Cond& condition, const std::vector<Cond>& facts = {}) {
    return {.obligation = {.id = "test", .condition = condition},
            .shared_facts = std::make_shared<std::vector<Cond>>(facts),
            .fact_count = facts.size()};
  }

  // a = Relu(x), b = Add(a, x), c = Relu(b). `plant` runs as the analysis gets to the Add.
  Audit AuditWith(const std::function<void(Journal&)>& plant) {
    graph_ = {};
    graph_.values = {{"x", {}, {}}, {"a", {}, {}}, {"b", {}, {}}, {"c", {}, {}}};
    graph_.values[0].declared = {DType::kF32, std::vector<DeclaredDim>{"n"}};
    graph_.inputs = {0};
    graph_.outputs = {3};
    graph_.nodes = {{"a", "", "Relu", 18, {0}, {1}, {}},
                    {"b", "", "Add", 18, {1, 0}, {2}, {}},
                    {"c", "", "Relu", 18, {2}, {3}, {}}};
    VerifyOptions options;
    options.progress = [&](size_t done) {
      if (done == 1) plant(*Journal::Current());
    };
    Auditor auditor(absl::Seconds(60));
    EXPECT_TRUE(auditor.Start().ok());
    analysis_ = auditor.Verify(graph_, options, z3_).value();
    const Audit audit = auditor.Examine(analysis_);
    EXPECT_EQ(audit.confirmed + audit.undecided + audit.contradicted,
              analysis_.Count(Outcome::kProved));
    return audit;
  }

  Cvc5Process cvc5_{absl::Seconds(60)};
  Referee referee_{cvc5_};
  Z3Backend z3_{absl::Seconds(60)};
  ExprPool pool_;
  Expr n_ = pool_.Symbol("n", {1, 1000});
  Expr m_ = pool_.Symbol("m", {-3, 3});
  Graph graph_;
  Analysis analysis_;
};

TEST_F(AuditTest, EveryKindOfStepIsJournaledAndAWrongResultIsCaught) {
  Journal journal;
  {
    const JournalScope scope(&journal);
    Prover prover(z3_);
    prover.Assume(n_ <= 8 && (n_ > m_ || m_ != 2));
    EXPECT_TRUE(prover.Simplify(Min(n_, 8)).Is(n_));
    EXPECT_TRUE(prover.Implies(n_ < 20));
    EXPECT_TRUE(ExactQuotient(6 * n_, 3));
    Substitute(Select(m_ == 0, Max(m_, 1), (n_ + 9) / 7 - n_ % -3) + 2 * m_, m_.node(), 1);
  }
  std::set<Op> seen;
  for (ProofStep step : journal.steps()) {
    seen.insert(step.op);
    EXPECT_EQ(RuleOn(step), Kind::kConfirmed) << static_cast<int>(step.op);
    const bool is_truth =
        step.op >= Op::kEqual && step.op != Op::kReplace && step.op != Op::kSimplify;
    step.result = is_truth ? (!Cond(step.result)).expr() : step.result + 1;
    EXPECT_EQ(RuleOn(step), Kind::kContradicted) << static_cast<int>(step.op);
  }
  EXPECT_EQ(seen.size(), static_cast<size_t>(Op::kWithin) + 1);
}

TEST_F(AuditTest, ASimplificationNeedsItsFacts) {
  const auto under = [&](const Cond& fact) {
    const auto facts = std::make_shared<const std::vector<Cond>>(1, fact);
    return RuleOn({Op::kSimplify, {Min(n_, 8)}, n_, facts});
  };
  EXPECT_EQ(under(n_ <= 8), Kind::kConfirmed);
  EXPECT_EQ(under(n_ <= 9), Kind::kContradicted);
}

TEST_F(AuditTest, ADivisorThatVariesMayBeZero) {
  EXPECT_EQ(RuleOn({Op::kDivide, {n_ * m_, m_}, Select(m_ == 0, 0, n_)}), Kind::kConfirmed);
  EXPECT_EQ(RuleOn({Op::kDivide, {n_ * m_, m_}, n_}), Kind::kContradicted);
  EXPECT_EQ(RuleOn({Op::kDivide, {5 * n_, m_ * n_}, 5 / m_}), Kind::kConfirmed);
  EXPECT_NE(RuleOn({Op::kDivide, {5 * n_, m_ * n_}, 4 / m_}), Kind::kConfirmed);
}

TEST_F(AuditTest, AnIntervalThatIsTooTightIsCaught) {
  EXPECT_EQ(RuleOn({Op::kWithin, {n_ / 7, 0, 142}, 1}), Kind::kConfirmed);
  EXPECT_EQ(RuleOn({Op::kWithin, {n_ / 7, 0, 141}, 1}), Kind::kContradicted);
  EXPECT_EQ(RuleOn({Op::kWithin, {n_ / 7, 1, 142}, 1}), Kind::kContradicted);
}

TEST_F(AuditTest, AProductsIntervalIsHeldToItsFactors) {
  const Expr cube = n_ * n_ * (n_ / 2);
  EXPECT_EQ(RuleOn({Op::kWithin, {cube, 0, 500'000'000}, 1}), Kind::kConfirmed);
  EXPECT_NE(RuleOn({Op::kWithin, {cube, 0, 499'999'999}, 1}), Kind::kConfirmed);
  EXPECT_EQ(RuleOn({Op::kWithin, {cube, 1, 500'000'000}, 1}), Kind::kContradicted);
  EXPECT_EQ(RuleOn({Op::kWithin, {n_ * m_, -3, 3000}, 1}), Kind::kContradicted);
}

TEST_F(AuditTest, EqualProductsSplitOnlyIfNoFactorCanMakeUpForAnother) {
  const Expr h = pool_.Symbol("h", {1, 1 << 24});
  const Expr w = pool_.Symbol("w", {1, 1 << 24});
  const auto split = [&](const Expr& rows, const Expr& columns) {
    const Cond whole = h * w == 49 * rows * columns;
    return RuleOn({Op::kReplace, {whole.expr()}, (h == 7 * rows && w == 7 * columns).expr()});
  };
  EXPECT_EQ(split((h + 6) / 7, (w + 6) / 7), Kind::kConfirmed);
  EXPECT_NE(split((h + 6) / 7, w / 7), Kind::kConfirmed);
}

TEST_F(AuditTest, AProofIsHeldToAllOfItsFacts) {
  EXPECT_EQ(referee_.OnProof(Claimed(n_ < 5, {n_ <= m_})).kind, Kind::kConfirmed);
  EXPECT_EQ(referee_.OnProof(Claimed(n_ < 3, {n_ <= m_})).kind, Kind::kContradicted);
  EXPECT_EQ(referee_.OnProof(Claimed(Cond(Expr::Overflow()))).kind, Kind::kUndecided);
}

TEST_F(AuditTest, RemaindersAreSplitIntoCases) {
  const Expr h = pool_.Symbol("h", {4, 1 << 24});
  const std::vector<Cond> facts = {h / 4 == 7 * ((h + 24) / 28), (h + 4) / 8 == h / 8};
  EXPECT_EQ(referee_.OnProof(Claimed((h + 4) / 8 == 7 * ((h + 52) / 56), facts)).kind,
            Kind::kConfirmed);
  EXPECT_EQ(referee_.OnProof(Claimed(h % 56 < 3, facts)).kind, Kind::kContradicted);
}

TEST_F(AuditTest, ACounterexampleMustFail) {
  Domain domain;
  domain.dims.push_back({.name = "n", .value = n_, .symbol = n_.node()});
  const auto at = [&](const Cond& condition, Wide size) {
    return referee_.OnRefutation(Claimed(condition), domain, {{"n", size}}).kind;
  };
  EXPECT_EQ(at(n_ <= 8, 9), Kind::kConfirmed);
  EXPECT_EQ(at(n_ <= 8, 8), Kind::kContradicted);
  EXPECT_EQ(at(n_ + m_ <= 8, 9), Kind::kUndecided);
}

TEST_F(AuditTest, ARuntimeCheckMustBeAbleToFailAndToPass) {
  EXPECT_EQ(referee_.OnRuntimeCheck(Claimed(m_ >= 0)).kind, Kind::kConfirmed);
  EXPECT_EQ(referee_.OnRuntimeCheck(Claimed(m_ >= 0, {m_ > 1})).kind, Kind::kUndecided);
  EXPECT_EQ(referee_.OnRuntimeCheck(Claimed(m_ >= 0, {m_ < 0})).kind, Kind::kUndecided);
}

TEST_F(AuditTest, AFalseStepIsNamedAndNothingAfterItIsConfirmed) {
  const Audit clean = AuditWith([](Journal& /*journal*/) {});
  EXPECT_EQ(clean.confirmed, analysis_.Count(Outcome::kProved));
  const Audit audit = AuditWith([](Journal& journal) { journal.Add(Op::kDivide, {-7, 2}, -3); });
  EXPECT_EQ(audit.confirmed, analysis_.nodes[0].proved);
  EXPECT_EQ(audit.contradicted, 1);
  Explanation explanation;
  ApplyAudit(audit, analysis_, explanation);
  EXPECT_EQ(analysis_.verdict, Verdict::kUnknown);
  ASSERT_EQ(explanation.diagnostics.size(), 1);
  EXPECT_EQ(explanation.diagnostics[0].finding.node, "b");
  EXPECT_TRUE(explanation.diagnostics[0].finding.message.starts_with(
      "the step that divide(-7, 2) gives -3"));
}

TEST_F(AuditTest, NothingAfterAnUndecidedStepIsConfirmed) {
  const Audit audit = AuditWith([](Journal& journal) {
    journal.Add(Op::kMultiply, {Expr::Overflow(), 0}, 0);
  });
  EXPECT_EQ(audit.confirmed, analysis_.nodes[0].proved);
  EXPECT_EQ(audit.contradicted, 0);
  EXPECT_GT(audit.undecided, 0);
}

}  // namespace
}  // namespace shapeproof
