#include "solver/prover.h"

#include <gtest/gtest.h>

#include <array>

namespace shapeproof {
namespace {

using Kind = Answer::Kind;

class ProverTest : public testing::Test {
 protected:
  ExprPool pool;
  const Expr x = pool.Symbol("x", {1, INT32_MAX});
  const Expr y = pool.Symbol("y", {1, INT32_MAX});
  const Expr z = pool.Symbol("z", {1, INT32_MAX});
  Z3Backend z3{absl::Seconds(60)};
  Prover prover{z3};
};

TEST_F(ProverTest, RangesAndCongruencesComeBeforeZ3) {
  prover.Assume(x % 16 == 0 && x <= 512);
  EXPECT_EQ(prover.Prove(x / 4 == 2 * (x / 8)).kind, Kind::kProved);
  EXPECT_EQ(prover.Prove(Min(x, 600) == x).kind, Kind::kProved);
  EXPECT_EQ(prover.Prove(x != 2 * y + 1).kind, Kind::kProved);
  EXPECT_EQ(z3.query_count(), 0);
}

TEST_F(ProverTest, ATableLimitNeedsNoZ3) {
  const Cond fits = y == 1 || y == Min(y, 512);
  const Answer answer = prover.Prove(fits);
  ASSERT_EQ(answer.kind, Kind::kRefuted);
  EXPECT_EQ(ValueIn(prover.Minimize(x + y, !fits, answer.model), x + y), 514);
  prover.Assume(fits);
  EXPECT_TRUE(prover.Proves(y <= 512));
  EXPECT_EQ(z3.query_count(), 0);
}

TEST_F(ProverTest, AmongManyFactsAQuestionStaysLocalAndItsModelMeetsThemAll) {
  for (int i = 0; i < 300; ++i) {
    const Expr count = pool.Symbol("count", {0, INT32_MAX});
    prover.Assume(count <= x);
    const Cond broadcasts = count == x || count == 1;
    const Answer answer = prover.Prove(broadcasts);
    ASSERT_EQ(answer.kind, Kind::kRefuted);
    ASSERT_EQ(ValueIn(answer.model, broadcasts.expr()), 0);
    for (const Cond& fact : prover.facts()) ASSERT_EQ(ValueIn(answer.model, fact.expr()), 1);
    prover.Assume(broadcasts);
  }
  EXPECT_LT(z3.query_count(), 30);
}

TEST_F(ProverTest, Z3DecidesWhatIsLeft) {
  prover.Assume(x < y && y < z);
  EXPECT_EQ(prover.Prove(x + 2 <= z).kind, Kind::kProved);
  EXPECT_EQ(z3.query_count(), 1);
}

TEST_F(ProverTest, AModelMeetsUnrelatedFactsAndCanBeMadeLeast) {
  prover.Assume(y % 7 == 3);
  const Answer answer = prover.Prove(x <= 512);
  ASSERT_EQ(answer.kind, Kind::kRefuted);
  EXPECT_TRUE(answer.model.at(y.node()) % 7 == 3);
  const Assignment least = prover.Minimize(x + y, x > 512, {{x.node(), 90000}, {y.node(), 703}});
  EXPECT_TRUE(least.at(x.node()) == 513 && least.at(y.node()) == 3);
}

TEST_F(ProverTest, FindsContradictoryFacts) {
  prover.Assume(x > y);
  EXPECT_EQ(prover.Prove(false).kind, Kind::kRefuted);
  prover.Assume(y > x + z);
  EXPECT_EQ(prover.Prove(false).kind, Kind::kProved);
}

TEST_F(ProverTest, FindsWhereNoHiddenValueWorks) {
  prover.Assume(z >= 16 && z <= x);
  const Answer answer = prover.ProveSatisfiable({z.node()});
  ASSERT_EQ(answer.kind, Kind::kRefuted);
  EXPECT_TRUE(answer.model.at(x.node()) < 16);
  prover.Assume(x >= 16);
  EXPECT_EQ(prover.ProveSatisfiable({z.node()}).kind, Kind::kProved);
}

TEST_F(ProverTest, SimplifiesOnlyWhatTheFactsDecide) {
  EXPECT_TRUE(prover.Simplify(Min(x, 512)).Is(Min(x, 512)));
  prover.Assume(x <= 512);
  EXPECT_TRUE(prover.Simplify(Select(x == 1, Min(x, 512), x) + 1).Is(x + 1));
}

TEST_F(ProverTest, SplitsAProductOfWindowsIntoItsFactors) {
  const Cond windows = x * y == 21 * CeilDiv(x, 7) * CeilDiv(y, 3);
  const Cond factors = x == 7 * CeilDiv(x, 7) && y == 3 * CeilDiv(y, 3);
  EXPECT_TRUE(prover.Simplify(windows.expr()).Is(factors.expr()));
  // One factor can make up for the other here: 8 * 3 == 24 * 1 * 1.
  const Cond mixed = x * y == 24 * (x / 7) * CeilDiv(y, 3);
  EXPECT_TRUE(prover.Simplify(mixed.expr()).Is(mixed.expr()));

  const Cond whole_windows = x * y == 21 * (x / 7) * (y / 3);
  // The factors on the right may be 0.
  EXPECT_TRUE(prover.Simplify(whole_windows.expr()).Is(whole_windows.expr()));
  prover.Assume(x >= 7 && y >= 3);
  EXPECT_TRUE(prover.Simplify(whole_windows.expr()).Is((x % 7 == 0 && y % 3 == 0).expr()));
}

TEST_F(ProverTest, ASpentDeadlineGivesUnknown) {
  Z3Backend hurried(absl::Milliseconds(50));
  Prover limited(hurried);
  EXPECT_EQ(limited.Prove(x * x * x + y * y * y != z * z * z).kind, Kind::kUnknown);
  Z3Backend spent(absl::ZeroDuration());
  Prover none(spent);
  none.Assume(x < y && y < z);
  EXPECT_EQ(none.Prove(x + 2 <= z).kind, Kind::kUnknown);
}

// Each query has many models, so the one that Z3 picks shows the path of its search.
std::vector<Wide> ModelsInTurn(ExprPool& pool) {
  Z3Backend z3(absl::InfiniteDuration());
  std::vector<Expr> x;
  for (const char* name : {"a", "b", "c", "d", "e"}) x.push_back(pool.Symbol(name, {1, 100'000}));
  std::vector<Wide> values;
  for (int round = 0; round < 12; ++round) {
    SatQuery query;
    for (int i = 0; i < 5; ++i) {
      const Expr mixed = Max(x[(i + 1) % 5] / (2 + i), x[(i + 2 + round % 3) % 5] - round);
      query.conditions.push_back(x[i] > 3 * mixed + 50 || x[i] + 7 * round < mixed - 9);
    }
    const SatResult result = z3.Solve(query);
    for (const Expr& symbol : x) values.push_back(result.model.at(symbol.node()));
  }
  return values;
}

TEST(Z3BackendTest, AnswersDoNotFollowAddresses) {
  std::array<ExprPool, 4> pools;
  const std::vector<Wide> first = ModelsInTurn(pools[0]);
  for (size_t i = 1; i < pools.size(); ++i) EXPECT_TRUE(ModelsInTurn(pools[i]) == first);
}

}  // namespace
}  // namespace shapeproof
