#include "ops/shapes/float_steps.h"

#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "solver/evaluator.h"

namespace shapeproof {
namespace {

TEST(FloatSteps, HalvesRoundToEven) {
  EXPECT_EQ(RoundedTo(2049, kF16Precision), 2048);
  EXPECT_EQ(RoundedTo(2051, kF16Precision), 2052);
  EXPECT_EQ(RoundedTo(259, kBF16Precision), 260);
  EXPECT_EQ(RoundedTo(0x1.8p-24, kF16Precision), 0x1p-23);
}

// ((n + offset) / side) * side, at random places and precisions.
TEST(FloatSteps, LinesAndBoundsAgreeWithEveryNumber) {
  using Op = FloatSteps::Op;
  std::seed_seq seed = {1};
  std::mt19937 random(seed);
  const int precisions[] = {kBF16Precision, kF16Precision, kF32Precision, kF64Precision};
  const double offsets[] = {0, 0.1, 0.5, 0.9, -3.3, 7};
  int lines = 0;
  for (int trial = 0; trial < 400; ++trial) {
    const int precision = precisions[random() % 4];
    const Wide first = Wide{1} << random() % (precision < kF32Precision ? 10 : 26);
    const Wide last = first + 2000;
    const auto side = static_cast<double>(2 + random() % 60);
    const double offset = RoundedTo(offsets[random() % 6], precision);
    ExprPool pool;
    const Expr n = pool.Symbol("n", {first, last});
    const auto steps = FloatSteps::From(n, precision)
                           ->Then({Op::kAdd, offset, precision})
                           ->Then({Op::kDivide, side, precision})
                           ->Then({Op::kMultiply, trial % 2 == 0 ? side : -side, kF32Precision});
    const std::optional<FloatSteps::Line> line = steps->FloorLine();
    ASSERT_TRUE(line);
    lines += line->last == last ? 1 : 0;
    const Interval bounds = steps->FloorOffsets(first, last, line->slope);
    const double limit = steps->At(first + 1000);
    const Cond below = steps->Where([&](double value) { return value < limit; });
    for (Wide at = first; at <= last; ++at) {
      const Wide actual = static_cast<Wide>(std::floor(steps->At(at))) - line->slope * at;
      ASSERT_TRUE(bounds.Contains(actual)) << trial;
      ASSERT_TRUE(at > line->last + 1 || (actual == line->offset) == (at <= line->last)) << trial;
      Evaluator evaluator;
      evaluator.Bind(n.node(), at);
      ASSERT_EQ(evaluator.Holds(below), steps->At(at) < limit) << trial;
    }
  }
  EXPECT_GT(lines, 50);
}

}  // namespace
}  // namespace shapeproof
