// Each test plants a false claim in a true proof. A run with every check on must name it.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>

#include "engine/runtime/claim_ledger.h"
#include "ops/shapes/chain.h"
#include "ops/shapes/exact_float.h"
#include "tests/runtime/graphs.h"

namespace shapeproof {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

class ClaimCheckerTest : public testing::Test {
 protected:
  // y is x again, and nothing is known of its elements.
  void Copy(Tensor x) {
    model_.Input("x", x.dtype, {x.shape.begin(), x.shape.end()});
    model_.Add("Identity", {"x"}, {"y"});
    model_.Finish({"y"});
    Claimed("y").contents = {};
    feed_ = {{"x", std::move(x)}};
  }

  void CopyMatrix() { Copy(TensorOf<int64_t>(DType::kI64, {2, 2}, {1, 2, 5, 9})); }

  // Two of x's three elements are not zero, and both y and z have that many columns.
  void CountNonzeros() {
    model_.Input("x", DType::kF32, {"n"});
    model_.Add("NonZero", {"x"}, {"y"});
    model_.Add("Neg", {"y"}, {"z"});
    model_.Finish({"z"});
    feed_ = {{"x", F32({1, 0, 3})}};
  }

  TensorInfo& Claimed(const std::string& name) { return model_.analysis.values[model_.Id(name)]; }
  Expr Symbol(Interval range) const { return model_.analysis.pool->Symbol("planted", range); }
  absl::Status Run() const { return model_.Open({.checks = Checks::kAll})->Run(feed_).status(); }

  void ExpectTrue() const { EXPECT_EQ(Run(), absl::OkStatus()); }
  void ExpectFalse(const std::string& subject) const {
    const absl::Status status = Run();
    EXPECT_EQ(status.code(), absl::StatusCode::kInternal) << status;
    EXPECT_THAT(std::string(status.message()), AllOf(HasSubstr("guarantee"), HasSubstr(subject)));
  }

  TestModel model_;
  std::vector<NamedTensor> feed_;
};

TEST_F(ClaimCheckerTest, Types) {
  CopyMatrix();
  ExpectTrue();
  Claimed("y").shape = {2, 3};
  ExpectFalse("axis 1");
  Claimed("y").shape = Exprs{4};
  ExpectFalse("the rank");
  Claimed("y").shape = {2, 2};
  Claimed("y").length = 1;
  model_.graph.outputs = {model_.Id("x")};
  ExpectFalse("whether it is a sequence");
  Claimed("y").length.reset();
  Claimed("y").has_value = false;
  ExpectFalse("whether it has a value");
}

TEST_F(ClaimCheckerTest, Bounds) {
  CopyMatrix();
  Claimed("y").contents = Contents::Within({1, 9, true});
  ExpectTrue();
  Claimed("y").contents = Contents::Within({2, 9});
  ExpectFalse("the lower bound of the elements");
  Claimed("y").contents = Contents::Within({0, 8});
  ExpectFalse("the upper bound of the elements");
  Claimed("y").contents = Contents::Within({1, 10, true});
  ExpectFalse("the upper bound of the elements");
}

TEST_F(ClaimCheckerTest, ElementsWithoutBounds) {
  CopyMatrix();
  Claimed("y").contents = {.elements = Exprs{1, 2, 5, 9}};
  ExpectTrue();
  Claimed("y").contents = {.elements = Exprs{1, 2, 6, 9}};
  ExpectFalse("element 2");
  Claimed("y").contents = {.elements = Exprs{1, 2, 5}};
  ExpectFalse("the number of elements");
}

TEST_F(ClaimCheckerTest, RowsAndColumns) {
  CopyMatrix();
  Claimed("y").contents = {.columns = {{1, 5}, {2, 9}}, .rows = {{1, 2}, {5, 9}}};
  ExpectTrue();
  Claimed("y").contents = {.columns = {{1, 2}, {2, 9}}};
  ExpectFalse("column 0");
  Claimed("y").contents = {.rows = {{1, 2}, {6, 9}}};
  ExpectFalse("row 1");
  Claimed("y").contents = {.rows = {{1, 9}}};
  ExpectFalse("the number of rows");
}

TEST_F(ClaimCheckerTest, FloatsAreHeldToTheLastBit) {
  Copy(F32({1.0F / 3, -16777216.0F}));
  const auto claim = [&](Wide denominator, Wide second) {
    Claimed("y").contents.floats = std::make_shared<std::vector<ExactFloat>>(
        std::vector<ExactFloat>{{1, denominator, 24}, {second, 1, 24}});
  };
  claim(3, -16777217);  // A tie, which goes to the even neighbour.
  ExpectTrue();
  claim(3, -16777218);
  ExpectFalse("element 1");
  claim(3, -16777215);
  ExpectFalse("element 1");
  claim(4, -16777216);
  ExpectFalse("element 0");
}

TEST_F(ClaimCheckerTest, ARangeOfFloatsExcludesNaN) {
  Copy(F32({0.5F, 2}));
  Claimed("y").contents = FloatsBetween(0.5, 2, DType::kF32);
  ExpectTrue();
  for (const float stray : {0.25F, 3.0F, NAN}) {
    feed_ = {{"x", F32({stray, 2})}};
    ExpectFalse("the range of the elements");
  }
}

TEST_F(ClaimCheckerTest, AConstant) {
  Copy(F32({1, 2}));
  const StoredTensor constant = StoredTensor::Of(F32({1, 3}));
  Claimed("y").stored = &constant;
  ExpectFalse("the constant");
}

TEST_F(ClaimCheckerTest, Sequences) {
  model_.Input("x", DType::kF32, {"n"});
  model_.Add("SequenceConstruct", {"x", "x"}, {"s"});
  model_.Add("SequenceLength", {"s"}, {"y"});
  model_.Finish({"y"});
  feed_ = {{"x", F32({1, 2})}};
  ExpectTrue();
  const TensorInfo truth = Claimed("s");
  Claimed("s").length = 3;
  ExpectFalse("the length");
  Claimed("s") = truth;
  Claimed("s").shape = Exprs{3};
  ExpectFalse("axis 0");
  Claimed("s") = truth;
  Claimed("s").items = {{DType::kF32, Exprs{2}}, {DType::kF64, Exprs{2}}};
  ExpectFalse("the dtype");
}

TEST_F(ClaimCheckerTest, AHiddenSizeKeepsTheValueThatItFirstShows) {
  CountNonzeros();
  ExpectTrue();
  Expr& size = Claimed("z").shape->back();
  size = size + 1;
  ExpectFalse("axis 1");
}

TEST_F(ClaimCheckerTest, AHiddenSizeIsHeldToItsRange) {
  CountNonzeros();
  Claimed("y").shape->back() = Symbol({3, 9});
  ExpectFalse("axis 1");
}

TEST_F(ClaimCheckerTest, AnElementSymbolIsReadFromItsTensor) {
  model_.Input("shape", DType::kI64, {2});
  model_.Add("ConstantOfShape", {"shape"}, {"y"});
  model_.Finish({"y"});
  feed_ = {{"shape", I64({2, 3})}};
  ExpectTrue();
  std::ranges::reverse(*Claimed("y").shape);
  ExpectFalse("axis 0");
}

TEST_F(ClaimCheckerTest, AFormulaThatCannotBeReadIsAFault) {
  CopyMatrix();
  Claimed("y").contents = Contents::Within({0, Symbol({0, 100})});
  ExpectFalse("needs 'planted'");
}

TEST_F(ClaimCheckerTest, AFormulaThatOverflowsDoesNotPass) {
  Copy(I64({INT64_MAX}));
  const Expr x = Symbol({0, INT64_MAX});
  Claimed("y").contents = {.elements = Exprs{x}, .bounds = {{0, x * x * x}}};
  EXPECT_EQ(Run().code(), absl::StatusCode::kResourceExhausted);
}

TEST(ClaimLedgerTest, SolvesForOneSymbolAndNarrowsTheRest) {
  using enum ClaimLedger::Reading;
  ExprPool pool;
  const Expr a = pool.Symbol("a", {0, 10});
  const Expr b = pool.Symbol("b", {0, 10});
  ClaimLedger ledger;
  EXPECT_EQ(ledger.Read(a + b, {12, 12}), kOpen);
  EXPECT_EQ(ledger.Read(3 * a + 1, {5, 5}), kBroken);
  EXPECT_EQ(ledger.Read(Max(3 * a + 1, 2), {4, 4}), kHolds);
  EXPECT_EQ(ledger.Read(a, {1, 1}), kHolds);
  EXPECT_EQ(ledger.Read(a + b, {12, kInfinity}), kBroken);
  EXPECT_EQ(ledger.Read(a + b, {12, 12}), kBroken);
}

}  // namespace
}  // namespace shapeproof
