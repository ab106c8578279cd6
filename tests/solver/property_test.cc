// Builds random formulas three ways at once: through the shipped simplifier, as an untouched Z3
// term, and as a table of values at every point of a small domain. The three must agree.

#include <gtest/gtest.h>
#include <z3++.h>

#include <cmath>
#include <random>

#include "solver/box_search.h"
#include "solver/evaluator.h"
#include "solver/parser.h"
#include "solver/printer.h"
#include "solver/prover.h"
#include "solver/z3_terms.h"

namespace shapeproof {
namespace {

// A condition is held as 0 or 1.
struct Formula {
  Expr simplified;
  z3::expr raw;
  std::vector<int64_t> table;
};

int64_t Quotient(int64_t a, int64_t b) {
  return b == 0 ? 0 : static_cast<int64_t>(std::floor(static_cast<long double>(a) / b));
}

z3::expr Quotient(const z3::expr& a, const z3::expr& b) {
  return z3::ite(b > 0, a / b, z3::ite(b < 0, -a / -b, a.ctx().int_val(0)));
}

Expr Quotient(const Expr& a, const Expr& b) { return a / b; }
Expr Remainder(const Expr& a, const Expr& b) { return a % b; }
template <typename T>
T Remainder(const T& a, const T& b) {
  return a - b * Quotient(a, b);
}

int64_t Select(bool c, int64_t a, int64_t b) { return c ? a : b; }
z3::expr Select(const z3::expr& c, const z3::expr& a, const z3::expr& b) {
  return z3::ite(c, a, b);
}
template <typename T>
T Min(const T& a, const T& b) {
  return Select(a < b, a, b);
}
template <typename T>
T Max(const T& a, const T& b) {
  return Select(a < b, b, a);
}

class PropertyTest : public testing::Test {
 protected:
  PropertyTest() {
    for (int64_t x = 1; x <= 18; ++x) {
      for (int64_t y = 0; y <= 6; ++y) {
        for (int64_t z = -3; z <= 3; ++z) points.push_back({x, y, z});
      }
    }
  }

  int Between(int low, int high) { return low + static_cast<int>(random() % (high - low + 1)); }

  Formula Constant(int value) {
    return {value, context.int_val(value), std::vector<int64_t>(points.size(), value)};
  }

  template <typename Function>
  Formula Combine(Function function, const Formula& a, const Formula& b, const Formula& c,
                  const Formula& d) {
    Formula result = {function(a.simplified, b.simplified, c.simplified, d.simplified),
                      function(a.raw, b.raw, c.raw, d.raw),
                      {}};
    for (size_t i = 0; i < points.size(); ++i) {
      result.table.push_back(function(a.table[i], b.table[i], c.table[i], d.table[i]));
    }
    return result;
  }

#define FORMULA(text, ...)                                                 \
  Combine([](const auto& a, const auto& b, [[maybe_unused]] const auto& c, \
             [[maybe_unused]] const auto& d) { return text; },             \
          __VA_ARGS__)

  Formula Leaf() {
    const int which = std::max(Between(-2, 4), 0);
    if (which > 2) return Constant(Between(-4, 9));
    Formula leaf = {symbols[which], terms.Number(symbols[which]), {}};
    for (const std::vector<int64_t>& point : points) leaf.table.push_back(point[which]);
    return leaf;
  }

  Formula Number(int depth) {
    if (depth <= 0) return Leaf();
    const Formula x = Number(depth - 1);
    const int choice = Between(0, 11);
    const Formula y = choice < 4 ? Constant(Between(-2, 8)) : Number(depth - Between(1, 3));
    switch (choice) {
      case 0:
      case 4:
        return FORMULA(a * b, x, y, x, x);
      case 1:
      case 2:
      case 5:
        return FORMULA(Quotient(a, b), x, y, x, x);
      case 3:
      case 6:
        return FORMULA(Remainder(a, b), x, y, x, x);
      case 7:
        return FORMULA(a + b, x, y, x, x);
      case 8:
        return FORMULA(a - b, x, y, x, x);
      case 9:
        return FORMULA(Min(a, b), x, y, x, x);
      case 10:
        return FORMULA(Max(a, b), x, y, x, x);
      default:
        return FORMULA(Select(a != b, c, d), Truth(depth - 1), Constant(0), x, y);
    }
  }

  Formula Truth(int depth) {
    const int choice = Between(0, depth > 1 ? 5 : 3);
    const Formula x = choice < 4 ? Number(depth) : Truth(depth - 1);
    const Formula y = choice < 4 ? Number(depth - 2) : Truth(depth - 1);
    const Formula one = Constant(1);
    const Formula zero = Constant(0);
    switch (choice) {
      case 0:
        return FORMULA(Select(a == b, c, d), x, y, one, zero);
      case 1:
        return FORMULA(Select(a != b, c, d), x, y, one, zero);
      case 2:
        return FORMULA(Select(a < b, c, d), x, y, one, zero);
      case 3:
        return FORMULA(Select(a >= b, c, d), x, y, one, zero);
      case 4:
        return FORMULA(Select(a == c && b == c, c, d), x, y, one, zero);
      default:
        return FORMULA(Select(!(a == c) || b == c, c, d), x, y, one, zero);
    }
  }

  int64_t At(size_t point, const Expr& expr) {
    evaluator.Reset();
    for (size_t i = 0; i < symbols.size(); ++i) evaluator.Bind(symbols[i].node(), points[point][i]);
    return static_cast<int64_t>(evaluator.Value(expr).value_or(INT64_MIN));
  }

  std::mt19937 random{2024};
  ExprPool pool;
  const std::vector<Expr> symbols = {pool.Symbol("x", {1, 18}), pool.Symbol("y", {0, 6}),
                                     pool.Symbol("z", {-3, 3})};
  std::vector<std::vector<int64_t>> points;
  z3::context context;
  Z3Terms terms{context};
  Evaluator evaluator;
};

TEST_F(PropertyTest, BruteForceConfirmsNormalFormRangeAndPrintedText) {
  const NameLookup lookup = [&](const std::string& name) { return symbols[name[0] - 'x']; };
  for (int round = 0; round < 1500; ++round) {
    const Formula formula = Number(Between(1, 5));
    const std::string text = ToString(formula.simplified);
    const absl::StatusOr<Expr> reread = ParseExpr(text, lookup);
    ASSERT_TRUE(reread.ok()) << text;
    for (size_t i = 0; i < points.size(); ++i) {
      ASSERT_TRUE(At(i, formula.simplified) == formula.table[i] &&
                  At(i, *reread) == formula.table[i] &&
                  formula.simplified.range().Contains(formula.table[i]))
          << formula.raw << " became " << text;
    }
  }
}

TEST_F(PropertyTest, Z3ConfirmsNormalForm) {
  int confirmed = 0;
  for (int round = 0; round < 250; ++round) {
    const Formula formula = Number(Between(1, 3));
    z3::solver solver(context, z3::solver::simple());
    z3::params params(context);
    params.set("rlimit", 200000U);
    solver.set(params);
    for (const Expr& symbol : symbols) solver.add(terms.InRange(symbol.node()));
    solver.add(formula.raw != terms.Number(formula.simplified));
    const z3::check_result result = solver.check();
    ASSERT_NE(result, z3::sat) << formula.raw << " became " << ToString(formula.simplified);
    confirmed += result == z3::unsat ? 1 : 0;
  }
  EXPECT_GE(confirmed, 240);
}

TEST_F(PropertyTest, BruteForceConfirmsRangesAndCongruencesUnderFacts) {
  for (int round = 0; round < 1000; ++round) {
    const Formula bound = Truth(2);
    const Formula residue = FORMULA(Remainder(a, b) - c, Number(Between(0, 1)),
                                    Constant(Between(2, 8)), Constant(Between(0, 1)), bound);
    Ranges ranges;
    ranges.Assume(bound.simplified == 1 && residue.simplified == 0);
    const Formula formula = Number(Between(1, 4));
    const Interval range = ranges.Of(formula.simplified);
    const Congruence congruence = ranges.CongruenceOf(formula.simplified);
    for (size_t i = 0; i < points.size(); ++i) {
      if (bound.table[i] != 1 || residue.table[i] != 0) continue;
      ASSERT_TRUE(range.Contains(formula.table[i]) &&
                  FloorMod(formula.table[i], congruence.modulus) == congruence.remainder)
          << formula.raw << " given " << bound.raw << " and zero " << residue.raw;
    }
  }
}

TEST_F(PropertyTest, BruteForceConfirmsTheBoxSearch) {
  int unsatisfiable = 0;
  for (int round = 0; round < 1500; ++round) {
    const Formula fact = Truth(Between(1, 2));
    const Formula number = Number(Between(1, 4));
    // One value that occurs, or its neighbour, leaves no room for an enclosure that is too tight.
    const int64_t wanted = number.table[random() % points.size()] + Between(-1, 1);
    const SatResult result = SearchBoxes({fact.simplified == 1, number.simplified == wanted});
    if (result.status == SatResult::Status::kSat) {
      ASSERT_EQ(ValueIn(result.model, fact.simplified), 1) << fact.raw;
      ASSERT_EQ(ValueIn(result.model, number.simplified), wanted) << number.raw;
    }
    if (result.status != SatResult::Status::kUnsat) continue;
    ++unsatisfiable;
    for (size_t i = 0; i < points.size(); ++i) {
      ASSERT_FALSE(fact.table[i] == 1 && number.table[i] == wanted)
          << number.raw << " is " << wanted << " given " << fact.raw;
    }
  }
  EXPECT_GE(unsatisfiable, 500);
}

TEST_F(PropertyTest, BruteForceConfirmsTheProver) {
  Z3Backend z3(absl::Seconds(600));
  int decided = 0;
  for (int round = 0; round < 250; ++round) {
    const Formula fact = Truth(2);
    const Formula goal = Truth(2);
    const Formula number = Number(3);
    Prover prover(z3);
    prover.Assume(fact.simplified == 1);
    const Expr simpler = prover.Simplify(number.simplified);
    bool holds = true;
    for (size_t i = 0; i < points.size(); ++i) {
      if (fact.table[i] == 0) continue;
      holds &= goal.table[i] == 1;
      ASSERT_EQ(At(i, simpler), number.table[i]) << number.raw << " given " << fact.raw;
    }
    const Answer answer = prover.Prove(goal.simplified == 1);
    if (answer.kind == Answer::Kind::kUnknown) continue;
    ++decided;
    ASSERT_EQ(answer.kind == Answer::Kind::kProved, holds) << goal.raw << " given " << fact.raw;
  }
  EXPECT_GE(decided, 245);
}

}  // namespace
}  // namespace shapeproof
