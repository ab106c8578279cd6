#include <shapeproof/operator_check.hpp>

#include "tests/api/helpers.h"

namespace shapeproof::api {
namespace {

// Each test registers names of its own, as they stay for the rest of the process.
struct Unary {
  explicit Unary(const std::string& name) : op(name), x(op.Input("x")), y(op.Output("y")) {}
  Operator& LikeInput() {
    return op.Guarantee("y", y.dtype() == x.dtype() && y.shape() == x.shape());
  }

  Operator op;
  Term x, y;
};

Model Apply(const std::string& name, DType dtype, const Attributes& attributes = {}) {
  Builder b;
  b.Output("y", b.Op(name, {b.Input("x", dtype, {Dim("n")})}, attributes));
  return b.Build();
}

TEST(Operator, AGuaranteeOfContentsProvesLaterIndices) {
  static int64_t position = 1;
  Unary pick("test.Pick");
  pick.op.Guarantee("type", pick.y.dtype() == kI64 && pick.y.shape() == List({1}))
      .Guarantee("range", AllWithin(pick.y, 0, pick.x.dim(0) - 1))
      .CpuKernel([](const KernelCall& call) { call.outputs[0].elements<int64_t>()[0] = position; })
      .Register();
  Builder b;
  const Value x = b.Input("x", kF32, {Dim("n")});
  b.Output("y", b.Op("Gather", {x, b.Op("test.Pick", {x})}));
  EXPECT_EQ(Check(b.Build()).verdict(), Verdict::kProved);
  const Tensors inputs = {{"x", Vector<float>({5, 6})}};
  EXPECT_THAT(Y<float>(b.Build(), inputs), ElementsAre(6));
  position = 2;
  const std::string error =
      ErrorOf([&] { Session(b.Build(), {}, {.check_all = true}).Run(inputs); });
  EXPECT_THAT(error, HasSubstr("outside the range that test.Pick guarantees"));
}

TEST(Operator, AnOutputsSizeCannotBeNegative) {
  Unary trim("test.Trim");
  const Term count = trim.op.Attr<int64_t>("count");
  trim.op.Guarantee("y", trim.y.dtype() == kF32 && trim.y.shape() == List({trim.x.dim(0) - count}))
      .Register();
  EXPECT_THAT(Check(Apply("test.Trim", kF32, {{"count", 3}})).contract().conditions,
              ElementsAre("n >= 3"));
  EXPECT_EQ(Check(Apply("test.Trim", kF32)).findings().at(0).constraint, "test.Trim.count");
  EXPECT_THAT(ErrorOf([] {
                Session(Apply("test.Trim", kF32, {{"count", 1}}));
              }),
              HasSubstr("no kernel"));
}

TEST(Operator, AttributesAndSmallInputsCanDecideTheOutput) {
  Unary fill("test.Fill");
  const Term to = fill.op.Attr("to", kF32), tail = fill.op.Attr("tail", std::vector<int64_t>{2});
  fill.op.Require("sizes", fill.x.dtype() == kI64 && fill.x.rank() == 1)
      .Guarantee("y", fill.y.dtype() == to && fill.y.shape() == Join(fill.x.elements(), tail))
      .Register();
  const auto check = [](const Attributes& attributes) {
    const Dim n("n");
    Builder b;
    b.Input("x", kF32, {n});
    b.Output("y", b.Op("test.Fill", {{n + 1}}, attributes));
    return Check(b.Build());
  };
  EXPECT_THAT(*check({}).outputs()[0].shape, ElementsAre("n + 1", "2"));
  const ValueType given = check({{"to", kU8}, {"tail", {3, 4}}}).outputs()[0];
  EXPECT_EQ(given.dtype, kU8);
  EXPECT_THAT(*given.shape, ElementsAre("n + 1", "3", "4"));
  EXPECT_EQ(check({{"to", 99}}).findings().at(0).message, "99 is not a dtype");
  EXPECT_EQ(check({{"tail", {-1}}}).verdict(), Verdict::kInvalid);
}

TEST(Operator, SeveralOutputsAreAllRequiredAndBroadcastingIsProved) {
  Unary both("test.SumAndCount");
  const Term &x = both.x, other = both.op.Input("other"), count = both.op.Output("count");
  const Term shape = Broadcast(x.shape(), other.shape());
  both.op.Require("broadcast", Broadcasts(x.shape(), other.shape()))
      .Guarantee("y", both.y.dtype() == x.dtype() && both.y.shape() == shape)
      .Guarantee("count", count.dtype() == kI64 &&
                              count.shape() == List({Product(Part(shape, 1, shape.size()))}))
      .Register();
  const auto check = [](int outputs, const Term& size) {
    Builder b;
    const Value x = b.Input("x", kF32, {2, 1, Dim("n")}), other = b.Input("other", kF32, {3, size});
    b.Output("y", b.MultiOp("test.SumAndCount", outputs, {x, other}).back());
    return Check(b.Build());
  };
  EXPECT_EQ(check(2, 1).verdict(), Verdict::kProved);
  EXPECT_THAT(*check(2, 1).outputs()[0].shape, ElementsAre("3 * n"));
  EXPECT_EQ(check(2, 5).verdict(), Verdict::kRefuted);
  EXPECT_EQ(check(1, 1).findings().at(0).constraint, "test.SumAndCount.output_count");
}

TEST(Operator, OnlyIntegersAreHeldToARange) {
  Unary digits("test.Digits");
  digits.LikeInput().Require("range", AllWithin(digits.x, 0, 9)).Register();
  EXPECT_EQ(Check(Apply("test.Digits", kF32)).verdict(), Verdict::kInvalid);
  EXPECT_EQ(Check(Apply("test.Digits", kU8)).verdict(), Verdict::kGuarded);
  EXPECT_EQ(Check(Apply("test.Digits", kU8), {.values = {"x=0..9"}}).verdict(), Verdict::kProved);
}

TEST(Operator, NestedLoopsKeepTheirVariablesApart) {
  Unary cube("test.Cube");
  const Term& x = cube.x;
  const auto equals_all = [&](const Term& i) {
    return ForAll(0, x.rank(), [&](const Term& j) { return x.dim(i) == x.dim(j); });
  };
  cube.LikeInput().Require("cube", ForAll(0, x.rank(), equals_all)).Register();
  Builder b;
  b.Output("y", b.Op("test.Cube", {b.Input("x", kF32, {Dim("n"), Dim("m")})}));
  EXPECT_EQ(Check(b.Build()).verdict(), Verdict::kRefuted);
  EXPECT_EQ(Check(b.Build(), {.assume = {"n == m"}}).verdict(), Verdict::kProved);
}

TEST(Operator, ARuleThatReadsAMissingAxisProvesNothing) {
  Unary careless("test.Careless");
  careless.LikeInput().Require("wide", careless.x.dim(1) > 0).CpuKernel([](auto&) {}).Register();
  const Model model = Apply("test.Careless", kF32);
  EXPECT_EQ(Check(model).verdict(), Verdict::kUnknown);
  EXPECT_THAT(ErrorOf([&] { Y<float>(model, {{"x", Tensor(kF32, {2})}}); }), HasSubstr("item 1"));
}

TEST(Operator, AKernelGetsDefaultsAndOptionalInputsAndIsNotTakenForABuiltInOne) {
  Unary relu("test.Relu");
  const Term bias = relu.op.OptionalInput("bias"), mode = relu.op.Attr<std::string>("mode", "a");
  relu.op.Attr("scale", 2.0);
  relu.LikeInput()
      .Require("mode", OneOf(mode, {"a", "b"}))
      .Require("bias", If(bias.present(), bias.dtype() == relu.x.dtype() && bias.rank() == 0))
      .CpuKernel([](const KernelCall& call) {
        const bool biased = call.inputs[1].dtype() != kUnknown;
        const auto scale = static_cast<float>(std::get<double>(call.attributes.at("scale")));
        std::ranges::transform(call.inputs[0].elements<float>(),
                               call.outputs[0].elements<float>().begin(), [&](float x) {
                                 return x * scale +
                                        (biased ? call.inputs[1].elements<float>()[0] : 0);
                               });
      })
      .Register();
  Builder b;
  const Value x = b.Input("x", kF32, {Dim("n")});
  b.Output("y", b.Op("test.Relu", {b.Op("test.Relu", {x + 1}), 100}, {{"scale", 3}}) * 1);
  EXPECT_THAT(Y<float>(Model::Parse(b.Build().Bytes()), {{"x", Vector<float>({-2, 1})}}),
              ElementsAre(94, 112));
  EXPECT_EQ(Check(Apply("test.Relu", kF32, {{"mode", "c"}})).verdict(), Verdict::kInvalid);
}

TEST(Operator, NoPassTakesItForTheStandardOneOfItsName) {
  for (const std::string& standard : OperatorNames()) {
    if (standard.find('.') != std::string::npos) continue;
    Unary own("test.own." + standard);
    own.LikeInput()
        .CpuKernel([](auto& call) { call.outputs[0].template elements<float>()[0] = 7; })
        .Register();
    Builder b;
    const Value weight = b.Constant(Tensor::Of<float>({1, 1}, {2}));
    const Value product = b.Op("MatMul", {b.Input("x", kF32, {1, 1}), weight});
    b.Output("y", b.Op("MatMul", {b.Op("test.own." + standard, {product}), weight}) + 1);
    EXPECT_THAT(Y<float>(b.Build(), {{"x", Tensor(kF32, {1, 1})}}), ElementsAre(15)) << standard;
  }
}

TEST(Operator, WhatAKernelThrowsNamesItsNode) {
  Unary broken("test.Broken");
  broken.LikeInput().CpuKernel([](auto&) { throw std::logic_error("not today"); }).Register();
  EXPECT_EQ(ErrorOf([] {
              Y<float>(Apply("test.Broken", kF32), {{"x", Tensor(kF32, {1})}});
            }),
            "node 'Broken_0': its kernel failed: not today");
}

TEST(Operator, RefusesRaggedTensors) {
  Unary("test.Dense").LikeInput().Register();
  Builder b;
  b.Output("y", b.Op("test.Dense", {b.AsNested(b.Input("x", kF32, {3}), {0, 1, 3})}));
  const Report report = Check(b.Build());
  EXPECT_EQ(report.verdict(), Verdict::kInvalid);
  EXPECT_THAT(report.findings().at(0).message, HasSubstr("ragged"));
}

TEST(Operator, IsListedDescribedAndCheckedByItself) {
  Unary even("test.Even");
  even.LikeInput().Require("even", even.x.dim(0) % 2 == 0, "pairs must be whole").Register();
  EXPECT_THAT(OperatorNames(), testing::Contains("test.Even"));
  EXPECT_THAT(OperatorText("test.Even"), HasSubstr("test.Even.even: x.shape[0] % 2 == 0"));
  DLManagedTensor* odd = Tensor(kF32, {3}).ToDLPack();
  const auto result = guard::CheckOperator({"Even", 1, {}, 1, "test"}, {&odd->dl_tensor});
  odd->deleter(odd);
  EXPECT_THAT(result.message, HasSubstr("pairs must be whole"));
  EXPECT_THAT(ErrorOf([&] { even.op.Register(); }), HasSubstr("has a rule already"));
}

TEST(Operator, WrongDeclarationsThrow) {
  EXPECT_THAT(ErrorOf([] { Operator("Gather"); }), HasSubstr("domain"));
  EXPECT_THAT(ErrorOf([] { Unary("com.microsoft.Gelu").LikeInput().Register(); }),
              HasSubstr("has a rule already"));
  Unary wrong("test.Wrong");
  auto& [op, x, y] = wrong;
  const Term foreign = Operator("test.Other").Input("other");
  const auto error = [&](const Term& condition, bool is_guarantee) {
    return ErrorOf([&] {
      is_guarantee ? wrong.op.Guarantee("id", condition) : wrong.op.Require("id", condition);
    });
  };
  EXPECT_THAT(error(x.rank(), false), HasSubstr("'x.rank' is an integer"));
  EXPECT_THAT(error(y.rank() == 1, false), HasSubstr("reads 'y'"));
  EXPECT_THAT(error(foreign.rank() == 1, false), HasSubstr("reads 'other'"));
  EXPECT_THAT(error(x.dim(0) == Dim("n"), false), HasSubstr("reads 'n'"));
  EXPECT_THAT(error(If(x.rank() == 1, y.shape() == x.shape()), true), HasSubstr("is not output"));
  EXPECT_THAT(error(x.shape() == y.shape(), true), HasSubstr("is not output"));
  EXPECT_THAT(ErrorOf([&] { !AllWithin(wrong.x, 0, 1); }), HasSubstr("a condition on elements"));
  EXPECT_THAT(ErrorOf([&] { wrong.x.shape() == kF32; }), HasSubstr("a list is needed"));
  op.Guarantee("type", y.dtype() == kF32);
  EXPECT_THAT(error(y.dtype() == kF16, true), HasSubstr("guaranteed twice"));
  EXPECT_THAT(ErrorOf([&] { wrong.op.Register(); }), HasSubstr("y.shape()"));
}

}  // namespace
}  // namespace shapeproof::api
