#include <gtest/gtest.h>

#include <set>

#include "ops/lang/instance.h"
#include "ops/lang/pattern.h"
#include "ops/node_attributes.h"
#include "ops/registry.h"
#include "solver/printer.h"

namespace shapeproof {
namespace {

const Rule& RuleFor(const char* op) { return **Registry::BuiltIn().Find("", op, kNewestOpset); }

TEST(TermTest, PrintsAsReadableText) {
  const Term x = Input(0, "x");
  const Term term = ForAxesExcept(x, IntAttr("axis", 0), [&](const Term& d) {
    return (x.dim(d) + 1) * 2 <= 8 || OneOf(x.dtype(), DType::kI32 | DType::kI64);
  });
  EXPECT_EQ(ToString(term),
            "for 0 <= d < x.rank: if d != axis then (x.shape[d] + 1) * 2 <= 8 || "
            "x.dtype in {i32, i64}");
}

TEST(TermTest, Simplifies) {
  const Term rank = Input(0, "x").rank();
  EXPECT_EQ(ToString(Simplify(true && !(rank + 0 < 2) && (rank >= 2 && If(Term(1) > 2, false)))),
            "x.rank >= 2");
  EXPECT_EQ(ToString(Simplify(OneOf(rank, {Term(1) + 2}))), "x.rank == 3");
}

TEST(TermTest, IsSearchedByPattern) {
  const Term a = Input(0, "a");
  const Term b = Input(1, "b");
  const Term term = a.rank() == b.rank() && (a.dtype() == b.dtype() || a.rank() == a.rank());
  const std::vector<Bindings> found = Search(Wildcard("x").dtype() == Wildcard("y").dtype(), term);
  ASSERT_EQ(found.size(), 1);
  EXPECT_EQ(ToString(found[0].at("y")), "b");
  EXPECT_EQ(Search(Wildcard("x") == Wildcard("y"), term).size(), 3);
  EXPECT_EQ(Search(Wildcard("x") == Wildcard("x"), term).size(), 1);
}

TEST(InstanceTest, OneDeclarationGivesFormulasAndNumbers) {
  const auto open_conditions = [](const Expr& rows) {
    const Attributes attributes = {{"axis", int64_t{1}}};
    const TensorInfo data = {DType::kF32, Exprs{4, 9}};
    const TensorInfo indices = {DType::kI64, Exprs{rows, 20}};
    std::string text;
    for (const Obligation& obligation :
         Instantiate(RuleFor("GatherElements"), {{&data, &indices}, &attributes}).obligations) {
      if (!obligation.condition.IsTrue())
        text += obligation.id + ": " + ToString(obligation.condition);
    }
    return text;
  };
  ExprPool pool;
  EXPECT_EQ(open_conditions(pool.Symbol("n", {1, 100})), "GatherElements.extent: n <= 4");
  EXPECT_EQ(open_conditions(4), "");
  EXPECT_EQ(open_conditions(5), "GatherElements.extent: false");
}

TEST(RegistryTest, EveryRuleHasDistinctIdsAndDefinesItsOutputs) {
  const Registry& registry = Registry::BuiltIn();
  for (const std::string& op : registry.Names()) {
    std::vector versions = {registry.FindNewest(op)};
    ASSERT_TRUE(versions[0].ok()) << op;
    for (const int opset : {7, 11, 13, 18}) versions.push_back(registry.Find("", op, opset));
    for (const absl::StatusOr<const Rule*>& rule : versions) {
      if (!rule.ok()) continue;
      std::set<std::string> ids;
      for (const auto* list : {&(*rule)->requirements(), &(*rule)->guarantees()}) {
        for (const Constraint& each : *list) {
          // A TOSA rule uses one id for a demand on each of its operands.
          EXPECT_TRUE(ids.insert(each.id).second || op.starts_with("tosa.")) << each.id;
        }
      }
      EXPECT_FALSE((*rule)->outputs().empty()) << op;
      for (const OutputDefinition& output : (*rule)->outputs()) {
        EXPECT_TRUE(output.dtype && (output.shape || output.whole)) << op;
      }
    }
  }
}

TEST(RegistryDeathTest, TakesAnOperatorOnce) {
  Registry registry;
  registry.Add("Relu", 1, nullptr);
  registry.Add("com.example.Relu", 1, nullptr);
  EXPECT_DEATH(registry.Add("Relu", 17, nullptr), "Relu is in the table twice");
}

TEST(NodeAttributesTest, FillsInTheDefaults) {
  const Attributes given = {{"beta", 3.0F}};
  const NodeAttributes gate("", "HardSigmoid", 13, &given);
  EXPECT_EQ(gate.Float("alpha"), 0.2F);
  EXPECT_EQ(gate.Float("beta"), 3.0F);
  EXPECT_EQ(gate.Find<float>("gamma"), nullptr);
  EXPECT_EQ(NodeAttributes("", "Softmax", 11, nullptr).Int("axis"), 1);
  EXPECT_EQ(NodeAttributes("", "Softmax", 13, nullptr).Int("axis"), -1);
  // Opset 24 brought this one.
  EXPECT_EQ(NodeAttributes("", "Cast", 13, nullptr).Text("round_mode"), "up");
}

TEST(RegistryTest, KnowsNothingOfLaterOpsets) {
  EXPECT_TRUE(
      absl::IsUnimplemented(Registry::BuiltIn().Find("", "Add", kNewestOpset + 1).status()));
  EXPECT_TRUE(absl::IsInvalidArgument(Registry::BuiltIn().Find("", "Range", 10).status()));
}

}  // namespace
}  // namespace shapeproof
