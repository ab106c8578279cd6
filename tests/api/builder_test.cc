#include "tests/api/helpers.h"

namespace shapeproof::api {
namespace {

TEST(Builder, FindingsPointAtTheCallersLineAlsoAfterSaving) {
  Builder b;
  const Value x = b.Input("x", kF32, {Dim("n")}), w = b.Input("w", kF32, {Dim("m")});
  const int line = __LINE__ + 1;
  b.Output("y", x + w);
  b.Output("z", b.Op("Gather", {x, 5}));
  b.Output("v", b.Op("Gather", {w, 9}, {}, {"kernel.dsl", 7}));
  for (const Model& model : {b.Build(), Model::Parse(b.Build().Bytes())}) {
    std::map<std::string, std::string> places;
    for (const Finding& finding : Check(model).findings()) {
      places[finding.node] = finding.file + ":" + std::to_string(finding.line);
    }
    EXPECT_EQ(places["Add_0"], __FILE__ ":" + std::to_string(line));
    EXPECT_EQ(places["Gather_1"], __FILE__ ":" + std::to_string(line + 1));
    EXPECT_EQ(places["Gather_2"], "kernel.dsl:7");
  }
}

TEST(Builder, AssumptionsAreProvedWithSavedAndEnforced) {
  const Dim past("past", 0, 100), seq("seq"), total("total");
  Builder b;
  const Value joined =
      b.Op("Concat", {b.Input("old", kF32, {past}), b.Input("new", kF32, {seq})}, {{"axis", 0}});
  b.Output("y", joined + b.Input("mask", kF32, {total}) + b.Input("bias", kF32, {past + seq}));
  EXPECT_EQ(Check(b.Build()).verdict(), Verdict::kRefuted);
  b.Assume(total == past + seq);
  const Model model = Model::Parse(b.Build().Bytes());
  EXPECT_THAT(model.domain().dims, ElementsAre("past=0..100"));
  EXPECT_THAT(model.domain().assume, ElementsAre("total == past + seq"));
  EXPECT_EQ(Check(model).verdict(), Verdict::kProved);
  const Tensor one(kF32, {1}), two(kF32, {2});
  const CheckFailure failure =
      FailureOf(Session(model), {{"old", one}, {"new", one}, {"mask", one}, {"bias", two}});
  EXPECT_EQ(failure.constraint, "domain");
  EXPECT_THAT(failure.message, HasSubstr("total == past + seq"));
}

TEST(Builder, FormulasAsOperandsMeanWhatTheyMeanInAssumptions) {
  const Dim n("n");
  Builder b;
  b.Input("x", kF32, {n});
  b.Output("y", {(1 - n) / 2, (1 - n) % 4, -n * 2, Min(n, 3), Max(n, 3) + 1, 7});
  b.Output("truths", {n > 4 || !(n <= 4), n >= 4 && n != 3, n < 4, n == 4, true});
  const Tensors outputs = Session(b.Build()).Run({{"x", Tensor(kF32, {4})}}).outputs;
  EXPECT_THAT(Elements<int64_t>(outputs.at("y")), ElementsAre(-2, 1, -8, 3, 5, 7));
  EXPECT_THAT(Elements<bool>(outputs.at("truths")), ElementsAre(false, true, false, true, true));
}

TEST(Builder, SymbolicShapesReachTheProof) {
  const Dim batch("batch"), seq("seq");
  Builder b;
  const Value x = b.Input("x", kF32, {batch, seq, 6});
  b.Output("y", b.Op("Reshape", {x, {batch * seq, 2, -1}}));
  const Report report = Check(b.Build(), {.dims = {"batch=1..64", "seq=1..512"}});
  EXPECT_EQ(report.verdict(), Verdict::kProved);
  EXPECT_TRUE(report.findings().empty());
  EXPECT_THAT(*report.outputs()[0].shape, ElementsAre("batch * seq", "2", "3"));
}

TEST(Builder, ABranchIsProvedUnderItsCondition) {
  const auto guarded_by = [](int least) {
    const Dim n("n");
    Builder b;
    const Value x = b.Input("x", kF32, {n});
    const auto third = [&]() -> std::vector<Operand> { return {b.Op("Gather", {x, 2})}; };
    b.Output("y", b.If(n >= least, third, []() -> std::vector<Operand> { return {-1}; })[0]);
    return b.Build();
  };
  EXPECT_EQ(Check(guarded_by(2)).verdict(), Verdict::kRefuted);
  EXPECT_EQ(Check(guarded_by(3)).verdict(), Verdict::kProved);
  EXPECT_THAT(Y<float>(guarded_by(3), {{"x", Vector<float>({5, 6, 7})}}), ElementsAre(7));
  EXPECT_THAT(Y<float>(guarded_by(3), {{"x", Vector<float>({5})}}), ElementsAre(-1));
}

TEST(Builder, ALoopsTripsBoundItsIndex) {
  const auto sums = [](int extra) {
    const Dim n("n");
    Builder b;
    const Value x = b.Input("x", kF32, {n});
    const auto add = [&](const Value& trip, const std::vector<Value>& carried) {
      const Value sum = carried[0] + b.Op("Gather", {x, trip});
      return Step{.carried = {sum}, .stacked = {sum}};
    };
    b.Output("y", b.Loop(n + extra, true, {0.0}, add)[1]);
    return b.Build();
  };
  EXPECT_EQ(Check(sums(0)).verdict(), Verdict::kProved);
  EXPECT_THAT(Y<float>(sums(0), {{"x", Vector<float>({1, 2, 3})}}), ElementsAre(1, 3, 6));
  EXPECT_EQ(Check(sums(1)).findings().at(0).constraint, "Gather.index_in_bounds");
}

TEST(Builder, RaggedOperandsMustShareTheirOffsets) {
  const auto product = [](bool shared) {
    Builder b;
    const Value x = b.Input("x", kF32, {3}), ends = b.Input("ends", kI64, {3});
    const Value other_ends = b.Input("other_ends", kI64, {3});
    const Value nested = b.AsNested(x, ends) * b.AsNested(x, shared ? ends : other_ends) + 1;
    b.Output("y", b.Unnest(nested).first);
    b.Output("nested", nested);
    return Session(Model::Parse(b.Build().Bytes()));
  };
  const Tensors inputs = {{"x", Vector<float>({1, 2, 3})},
                          {"ends", Vector<int64_t>({0, 1, 3})},
                          {"other_ends", Vector<int64_t>({0, 2, 3})}};
  const Tensors outputs = product(true).Run(inputs).outputs;
  EXPECT_THAT(Elements<float>(outputs.at("y")), ElementsAre(2, 5, 10));
  EXPECT_THAT(Elements<int64_t>(outputs.at("nested.offsets")), ElementsAre(0, 1, 3));
  EXPECT_TRUE(FailureOf(product(false), inputs).node.starts_with("Mul_"));
}

TEST(Builder, MadeUpNamesGiveWayToTheUsers) {
  Builder b;
  const Value x = b.Input("Neg_0", kI32, {1});
  const Value y = -(-x);
  for (const char* name : {"y", "again"}) b.Output(name, y);
  b.Output("same", x);
  const Session session(Model::Parse(b.Build().Bytes()));
  const Tensors outputs = session.Run({{"Neg_0", Vector<int32_t>({4})}}).outputs;
  ASSERT_EQ(outputs.size(), 3);
  for (const auto& [name, tensor] : outputs) EXPECT_THAT(Elements<int32_t>(tensor), ElementsAre(4));
}

TEST(Builder, AConstantIsCopied) {
  const Tensor index = Vector<int64_t>({1});
  Builder b;
  b.Output("y", b.Op("Gather", {{10, 20}, b.Constant(index)}));
  index.elements<int64_t>()[0] = 1000;
  EXPECT_THAT(Y<int64_t>(b.Build()), ElementsAre(20));
}

TEST(Builder, AForeignOperatorIsUnknown) {
  Builder b;
  const Value y = b.Op("com.other.Mystery", {b.Input("x", kF32, {2}), 1});
  EXPECT_THAT(ErrorOf([&] { y + 1; }), HasSubstr("dtype is not known"));
  b.Output("y", y);
  EXPECT_EQ(Check(Model::Parse(b.Build().Bytes())).verdict(), Verdict::kUnknown);
}

TEST(Builder, WrongCallsThrowAtOnce) {
  Builder b, other;
  const Value x = b.Input("x", kF32, {Dim("n")});
  EXPECT_THAT(ErrorOf([&] { b.Build(); }), HasSubstr("no outputs"));
  EXPECT_THAT(ErrorOf([&] { b.Op("relu", {x}); }), HasSubstr("similar: Relu"));
  EXPECT_THAT(ErrorOf([&] { b.Op("Relu", {x, x}); }), HasSubstr("builder_test.cc:"));
  EXPECT_THAT(ErrorOf([&] { b.Op("Softmax", {x}, {{"axes", 1}}); }), HasSubstr("'axes'"));
  EXPECT_THAT(ErrorOf([&] { b.Op("Swish", {x}); }), HasSubstr("needs opset"));
  EXPECT_THAT(ErrorOf([&] { other.Op("Relu", {x}); }), HasSubstr("another builder"));
  EXPECT_THAT(ErrorOf([&] { b.Input("x", kF32, {}); }), HasSubstr("'x' is taken"));
  EXPECT_THAT(ErrorOf([&] { b.Input("a\nb", kF32, {}); }), HasSubstr("cannot name"));
  EXPECT_THAT(ErrorOf([&] { b.Input("w", kF32, {-1}); }), HasSubstr("the size -1"));
  EXPECT_THAT(ErrorOf([&] { b.Input("w", kF32, {"n"}); }), HasSubstr("is a string"));
  EXPECT_THAT(ErrorOf([&] { b.Assume(Dim("n") + 1); }), HasSubstr("a condition is needed"));
  EXPECT_THAT(ErrorOf([&] { b.AssumeValues(-x, 0, 1); }), HasSubstr("builder's inputs"));
  EXPECT_THAT(ErrorOf([] { Dim("a b"); }), HasSubstr("identifier"));
  EXPECT_THAT(ErrorOf([] { Builder(12); }), HasSubstr("13.."));

  std::optional<Value> leaked;
  const auto leak = [&]() -> std::vector<Operand> { return {leaked.emplace(-x)}; };
  const auto none = [] { return std::vector<Operand>(); };
  EXPECT_THAT(ErrorOf([&] { b.If(true, leak, none); }), HasSubstr("give 1 and 0 values"));
  EXPECT_THAT(ErrorOf([&] { b.Output("y", *leaked); }), HasSubstr("outside the body"));

  // None of that has spoilt it.
  b.Output("y", -x);
  EXPECT_THAT(Y<float>(b.Build(), {{"x", Vector<float>({1})}}), ElementsAre(-1));
  b.Input("twice", kF32, {2 * Dim("k")});
  EXPECT_THAT(ErrorOf([&] { b.Build(); }), HasSubstr("no input has the dim 'k'"));
}

}  // namespace
}  // namespace shapeproof::api
