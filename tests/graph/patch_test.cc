#include "engine/graph/patch.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "engine/graph/builder.h"

namespace shapeproof {
namespace {

using testing::HasSubstr;

class GraphPatchTest : public testing::Test {
 protected:
  // (x) a=Neg(x) y=Loop(a){(v) w=Add(v,a) u=Abs(w) (u)} z=Mul(a,y) (y,z)
  static Graph Example() {
    GraphBuilder builder;
    const auto add = [&](const char* op, std::vector<ValueName> inputs, const char* output) {
      return builder.AddNode({.name = op, .op = op, .source = 7}, std::move(inputs), {{output}})
          .value();
    };
    EXPECT_TRUE(builder.AddInput({"x"}, {}).ok());
    add("Neg", {{"x"}}, "a");
    const int loop = add("Loop", {{"a"}}, "y");
    add("Mul", {{"a"}, {"y"}}, "z");
    builder.AddOutput({"y"});
    builder.AddOutput({"z"});
    builder.OpenBody();
    EXPECT_TRUE(builder.AddInput({"v"}, {}).ok());
    add("Add", {{"v"}, {"a"}}, "w");
    add("Abs", {{"w"}}, "u");
    builder.AddOutput({"u"});
    EXPECT_TRUE(builder.CloseBody(loop, "body").ok());
    return std::move(builder).Build().value();
  }

  static std::string Text(const Subgraph& graph, const std::vector<Value>& values) {
    const auto list = [&](const std::vector<ValueId>& ids) {
      std::string text;
      for (const ValueId id : ids) text += (text.empty() ? "" : ",") + values[id].name;
      return text;
    };
    std::string text = "(" + list(graph.inputs) + ")";
    for (const Node& node : graph.nodes) {
      text += " " + list(node.outputs) + "=" + node.op + "(" + list(node.inputs) + ")";
      for (const auto& [name, body] : node.bodies) text += "{" + Text(body, values) + "}";
    }
    return text + " (" + list(graph.outputs) + ")";
  }

  // The patched graph, or the error.
  std::string Applied() {
    const absl::StatusOr<Graph> result = std::move(patch_).Apply();
    return result.ok() ? Text(*result, result->values) : result.status().ToString();
  }

  ValueId Id(const std::string& name) const {
    return std::ranges::find(graph_.values, name, &Value::name) - graph_.values.begin();
  }
  ValueId Add(const char* op, std::vector<ValueId> inputs, const char* output) {
    return patch_
        .AddNode({.name = op,
                  .op = op,
                  .inputs = std::move(inputs),
                  .outputs = {patch_.AddValue(output)}})
        .outputs[0];
  }

  const Graph graph_ = Example();
  const Node &neg_ = graph_.nodes[0], &loop_ = graph_.nodes[1], &mul_ = graph_.nodes[2];
  const Subgraph& body_ = loop_.bodies.at("body");
  GraphPatch patch_{graph_};
};

TEST_F(GraphPatchTest, AnEmptyPatchChangesNothing) {
  EXPECT_EQ(Applied(), "(x) a=Neg(x) y=Loop(a){(v) w=Add(v,a) u=Abs(w) (u)} z=Mul(a,y) (y,z)");
}

TEST_F(GraphPatchTest, NodesGoToTheCursorInTheOrderGiven) {
  Add("First", {Id("x")}, "f");
  patch_.MoveToEnd(graph_);
  Add("Last", {Id("z")}, "l");
  patch_.MoveBefore(mul_);
  Add("Before", {Add("Early", {Id("y")}, "e")}, "b");
  patch_.MoveAfter(loop_);
  Add("After", {Id("y")}, "t");
  patch_.MoveToEnd(body_);
  Add("Inner", {Id("u"), Id("x"), patch_.AddConstant("c", {})}, "i");
  EXPECT_EQ(Applied(),
            "(x) f=First(x) a=Neg(x) y=Loop(a){(v) w=Add(v,a) u=Abs(w) i=Inner(u,x,c) (u)} "
            "t=After(y) e=Early(y) b=Before(e) z=Mul(a,y) l=Last(z) (y,z)");
}

TEST_F(GraphPatchTest, AShuntReachesLaterNodesAndTheirBodies) {
  patch_.MoveAfter(neg_);
  patch_.Shunt(Id("a"), Add("Gate", {Id("a")}, "g"));
  patch_.MoveBefore(mul_);
  patch_.Shunt(Id("a"), Add("Gate", {Id("a")}, "h"));
  EXPECT_EQ(
      Applied(),
      "(x) a=Neg(x) g=Gate(a) y=Loop(g){(v) w=Add(v,g) u=Abs(w) (u)} h=Gate(g) z=Mul(h,y) (y,z)");
}

TEST_F(GraphPatchTest, AShuntInABodyEndsWithIt) {
  patch_.MoveBefore(body_.nodes[0]);
  patch_.Shunt(Id("a"), Add("Gate", {Id("a")}, "g"));
  EXPECT_EQ(Applied(),
            "(x) a=Neg(x) y=Loop(a){(v) g=Gate(a) w=Add(v,g) u=Abs(w) (u)} z=Mul(a,y) (y,z)");
}

TEST_F(GraphPatchTest, ShuntsBothWaysMakeNoCycle) {
  patch_.MoveAfter(neg_);
  patch_.Shunt(Id("a"), Id("x"));
  patch_.Shunt(Id("x"), Id("a"));
  EXPECT_THAT(Applied(), HasSubstr("z=Mul(x,y)"));
}

TEST_F(GraphPatchTest, OutputsOutliveTheirNodes) {
  for (const Node* node : {&body_.nodes[1], &mul_}) {
    patch_.Remove(*node);
    patch_.MoveBefore(*node);
    patch_.Shunt(node->outputs[0], node->inputs[0]);
  }
  EXPECT_EQ(Applied(),
            "(x) a=Neg(x) y=Loop(a){(v) w=Add(v,a) u=Identity(w) (u)} z=Identity(a) (y,z)");
}

TEST_F(GraphPatchTest, OnlyUntouchedNodesKeepTheirSource) {
  patch_.Remove(neg_);
  patch_.AddNode(neg_).op = "Sqrt";
  const Graph result = std::move(patch_).Apply().value();
  EXPECT_EQ(result.nodes[0].op, "Sqrt");
  EXPECT_EQ(result.nodes[0].outputs, neg_.outputs);
  EXPECT_EQ(result.nodes[0].source, kNoSource);
  EXPECT_EQ(result.nodes[1].source, 7);
}

TEST_F(GraphPatchTest, ACarriedValueIsAddedAndErased) {
  const ValueId start = patch_.AddConstant("s", {});
  const ValueId carried = patch_.AddValue("c"), last = patch_.AddValue("l");
  patch_.PortsOf(loop_).inputs.push_back(start);
  patch_.PortsOf(loop_).outputs.push_back(last);
  patch_.PortsOf(body_).inputs.push_back(carried);
  patch_.PortsOf(body_).outputs.push_back(carried);
  const Graph more = std::move(patch_).Apply().value();
  EXPECT_THAT(Text(more, more.values), HasSubstr("y,l=Loop(a,s){(v,c) w=Add(v,a) u=Abs(w) (u,c)}"));

  GraphPatch undo(more);
  for (const ValueId id : {start, carried, last}) undo.Erase(id);
  const Graph again = std::move(undo).Apply().value();
  EXPECT_EQ(Text(again, again.values), Text(graph_, graph_.values));
  EXPECT_EQ(again.values[start].name, "");
  EXPECT_FALSE(again.values[start].constant);
}

TEST_F(GraphPatchTest, ALaterValueCannotBeTapped) {
  Add("Early", {Id("a")}, "e");
  EXPECT_THAT(Applied(), HasSubstr("'a' is not in scope at node 'Early'"));
}

TEST_F(GraphPatchTest, AValueOfABodyCannotBeTappedOutsideIt) {
  patch_.MoveAfter(loop_);
  Add("Outer", {Id("w")}, "o");
  EXPECT_THAT(Applied(), HasSubstr("'w' is not in scope at node 'Outer'"));
}

TEST_F(GraphPatchTest, AValueCannotBeMadeTwice) {
  patch_.AddNode(neg_);
  EXPECT_THAT(Applied(), HasSubstr("'a' is made twice"));
}

TEST_F(GraphPatchTest, AnOutputCannotBeLost) {
  patch_.Remove(mul_);
  EXPECT_THAT(Applied(), HasSubstr("'z' is an output"));
}

}  // namespace
}  // namespace shapeproof
