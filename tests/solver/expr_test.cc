#include "solver/expr.h"

#include <gtest/gtest.h>

#include "solver/parser.h"
#include "solver/printer.h"

namespace shapeproof {
namespace {

class ExprTest : public testing::Test {
 protected:
  std::string Parse(const std::string& text) const {
    const auto parsed = ParseCond(text, [&](const std::string& name) -> absl::StatusOr<Expr> {
      for (const Expr& symbol : {b, h, w, odd}) {
        if (symbol.node()->name == name) return symbol;
      }
      return absl::NotFoundError("no " + name);
    });
    return parsed.ok() ? ToString(*parsed) : std::string(parsed.status().message());
  }

  ExprPool pool;
  const Expr b = pool.Symbol("b", {1, INT32_MAX});
  const Expr h = pool.Symbol("h", {1, INT32_MAX});
  const Expr w = pool.Symbol("w", {1, INT32_MAX});
  const Expr odd = pool.Symbol("a `b`", {0, 9});
};

TEST_F(ExprTest, EqualFormsAreOneNode) {
  EXPECT_TRUE(((h + w) * (h - w)).Is(h * h - w * w));
  EXPECT_TRUE((h / 2 / 2).Is(h / 4));
  EXPECT_TRUE(((h * w * 6 + h * 6) / (h * 3)).Is(2 * w + 2));
  EXPECT_TRUE(Min(h, h + w).Is(h));
  EXPECT_FALSE((h / 2 * 2).Is(h));
}

TEST_F(ExprTest, PaddedWindowsCancelWithoutASolver) {
  const Expr height = h + (7 - h % 7) % 7;
  const Expr width = w + (7 - w % 7) % 7;
  EXPECT_TRUE((b * (height / 7) * 7 * (width / 7) * 7 == b * height * width).IsTrue());
}

TEST_F(ExprTest, DivisionsRoundAsNamed) {
  EXPECT_TRUE((Expr(-7) / 2).Is(-4));
  EXPECT_TRUE((Expr(-7) % 2).Is(1));
  EXPECT_TRUE((Expr(7) % -2).Is(-1));
  EXPECT_TRUE(TruncatingDiv(-7, 2).Is(-3));
  EXPECT_TRUE(CeilDiv(7, 2).Is(4));
}

TEST_F(ExprTest, NothingIsDecidedOfAnOverflow) {
  const Expr huge = Expr(INT64_MAX) * INT64_MAX * INT64_MAX;
  ASSERT_TRUE(huge.overflowed());
  const Expr other = huge + 1;
  for (const Cond& condition : {huge == other, huge != other, huge >= 0, Min(huge, h) <= h}) {
    EXPECT_TRUE(condition.expr().overflowed());
  }
}

TEST_F(ExprTest, PrintsAsAPersonWouldWrite) {
  EXPECT_EQ(Parse("513 > h"), "h <= 512");
  EXPECT_EQ(Parse("h / 16 * 16 == h"), "h % 16 == 0");
  EXPECT_EQ(Parse("(h - 10) / 5 + 1 >= 3"), "h >= 20");
  EXPECT_EQ(Parse("`a ``b``` + 1 != 4"), "`a ``b``` != 3");
}

TEST_F(ExprTest, ParserNamesTheFault) {
  EXPECT_EQ(Parse("h = 3"), "expected an operator at '= 3'; write == to compare");
  EXPECT_EQ(Parse("(h > 3"), "expected ')' at the end");
  EXPECT_EQ(Parse("x > 3"), "no x");
  EXPECT_EQ(Parse("h % 0 == 1"), "the expression divides by 0");
  EXPECT_EQ(Parse(std::string(5000, '(')), "the expression nests too deeply");
}

TEST_F(ExprTest, ComparisonsChainAsInMathematics) {
  EXPECT_EQ(Parse("2 <= h < 64"), Parse("2 <= h && h < 64"));
  EXPECT_EQ(Parse("64 > h >= w == 4"), Parse("64 > h && h >= w && w == 4"));
  EXPECT_NE(Parse("(2 <= h) < 64"), Parse("2 <= h < 64"));
}

TEST_F(ExprTest, WordsAreReadAsInPython) {
  EXPECT_EQ(Parse("h > 3 and w > 3 or not h == 9"), Parse("h > 3 && w > 3 || !(h == 9)"));
  EXPECT_EQ(Parse("h ≤ 9"), Parse("h <= 9"));
  EXPECT_EQ(Parse("h > 3 android > 3"), "expected an operator at 'android > 3'");
}

TEST_F(ExprTest, WhatCWouldMisreadIsRefused) {
  for (const char* text : {"h == 1 or 2", "!h == 5", "h != w != 3"}) {
    EXPECT_FALSE(ParseCond(text, [](const std::string&) { return Expr(7); }).ok()) << text;
  }
}

TEST(ExprSizeTest, CountsWhatPrintingRepeats) {
  ExprPool pool;
  Expr remainders = pool.Symbol("a", {0, 512});
  Expr quotients = remainders;
  for (int depth = 0; depth < 20; ++depth) {
    const Expr next = pool.Symbol("b", {0, 512});
    remainders = remainders % next;
    quotients = next / quotients;
    ASSERT_LT(ToString(remainders).size() + ToString(quotients).size(), 4 << 20);
  }
  EXPECT_TRUE(remainders.overflowed() && quotients.overflowed());
}

}  // namespace
}  // namespace shapeproof
