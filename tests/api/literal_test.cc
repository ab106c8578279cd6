#include <cmath>

#include "tests/api/helpers.h"

namespace shapeproof::api {
namespace {

// The dtype that each literal took, in order.
std::vector<DType> LiteralDTypes(Builder& b, const Value& result) {
  b.Output("y", result);
  std::vector<DType> dtypes;
  for (const ValueType& value : Check(b.Build()).values()) {
    if (value.name.starts_with("constant_")) dtypes.push_back(value.dtype);
  }
  return dtypes;
}

// What a literal becomes beside a tensor of that dtype, or the error.
std::string Beside(DType dtype, const Operand& literal) {
  Builder b;
  const Value zero = b.Constant(Tensor(dtype, {}));
  try {
    b.Output("y", b.Op("Cast", {b.Op("Where", {true, literal, zero})}, {{"to", kF64}}));
  } catch (const Error& error) {
    return std::string(error.what()).ends_with("cannot hold it") ? "lossy" : error.what();
  }
  return testing::PrintToString(Y<double>(b.Build())[0]);
}

TEST(Literal, TakesTheDTypeOfTheTensorsThatItMustEqual) {
  Builder b;
  const Value half = b.Input("half", kF16, {3}), byte = b.Input("byte", kU8, {3});
  b.Op("Max", {1, half, 2.5});
  b.Op("Clip", {byte, {}, 6});
  2 - byte;
  EXPECT_THAT(LiteralDTypes(b, b.Op("Where", {half > 0, 1, byte})),
              ElementsAre(kF16, kF16, kU8, kU8, kF16, kU8));
}

TEST(Literal, WithNoTensorTakesTheUsualDTypeThatIsAllowed) {
  Builder b;
  const Value x = b.Input("x", kF16, {3});
  b.Op("Add", {1, 2});
  b.Op("Add", {1, 2.5});
  b.Op("Sqrt", {4});
  b.Op("Not", {1});
  b.Op("Gather", {x, 1.0});
  EXPECT_THAT(LiteralDTypes(b, b.Op("Pow", {x, 2})),
              ElementsAre(kI64, kI64, kF32, kF32, kF32, kBool, kI64, kI64));
}

TEST(Literal, TensorsAreNeverCast) {
  Builder b;
  b.Output("y", b.Input("x", kF32, {1}) + b.Input("i", kI32, {1}));
  const Report report = Check(b.Build());
  EXPECT_EQ(report.verdict(), Verdict::kInvalid);
  EXPECT_EQ(report.findings().at(0).constraint, "Add.same_type");
}

TEST(Literal, ConditionalConstraintsAreNotUsed) {
  Operator op("test.Conditional");
  const Term x = op.Input("x"), always = op.Input("always"), under_if = op.Input("under_if");
  const Term under_or = op.Input("under_or"), y = op.Output("y");
  op.Require("always", x.dtype() == always.dtype())
      .Require("under_if", If(x.dtype() == kF16, under_if.dtype() == x.dtype()))
      .Require("under_or", under_or.dtype() == x.dtype() || x.rank() == 1)
      .Guarantee("y", y.dtype() == x.dtype() && y.shape() == x.shape())
      .Register();
  Builder b;
  EXPECT_THAT(LiteralDTypes(b, b.Op("test.Conditional", {b.Input("x", kF16, {1}), 1, 1, 1})),
              ElementsAre(kF16, kI64, kI64));
}

TEST(Literal, ALossyCastIsAnError) {
  EXPECT_EQ(Beside(kI32, 2.5), "lossy");
  EXPECT_EQ(Beside(kI32, 2.0), "2");
  EXPECT_EQ(Beside(kI32, int64_t{1} << 31), "lossy");
  EXPECT_EQ(Beside(kI64, NAN), "lossy");
  EXPECT_EQ(Beside(kI64, 0x1p63), "lossy");
  EXPECT_EQ(Beside(kI64, UINT64_MAX), "lossy");
  EXPECT_EQ(Beside(kI8, -128), "-128");
  EXPECT_EQ(Beside(kU8, -1), "lossy");
  EXPECT_EQ(Beside(kU8, 256), "lossy");
  EXPECT_EQ(Beside(kBool, 2), "lossy");
  EXPECT_EQ(Beside(kF32, (1 << 24) + 1), "lossy");
  EXPECT_EQ(Beside(kF64, INT64_MAX), "lossy");
  EXPECT_EQ(Beside(kF16, 1e5), "lossy");
  EXPECT_EQ(Beside(kF16, 1e-12), "lossy");
}

TEST(Literal, AFloatMayBeRounded) {
  EXPECT_EQ(Beside(kF16, 0.1), testing::PrintToString(0.0999755859375));
  EXPECT_EQ(Beside(kF16, -INFINITY), "-inf");
  EXPECT_EQ(Beside(kF32, 0.0), "0");
  EXPECT_EQ(Beside(kF32, true), "1");
}

TEST(Literal, TheErrorNamesTheLineTheValueAndTheDType) {
  Builder b;
  const Value x = b.Input("x", kI32, {1});
  const std::string line = std::to_string(__LINE__ + 1);
  const std::string error = ErrorOf([&] { x * 2.5; });
  EXPECT_EQ(error, __FILE__ ":" + line +
                       ": the literal 2.5 must have the dtype i32, which cannot hold it");
}

}  // namespace
}  // namespace shapeproof::api
