#include "engine/rewrite/fix/same_results.h"

#include <gtest/gtest.h>

#include <cmath>

#include "engine/prove/verify/verifier.h"
#include "ops/types/strings.h"

namespace shapeproof {
namespace {

StoredTensor Words(const std::vector<std::string>& list) {
  return StoredTensor::Of(MakeStrings(list).value());
}

Graph Encoder(const std::vector<std::string>& keys, float otherwise, Attributes more = {}) {
  more.insert({{"keys_tensor", Words(keys)},
               {"values_floats", std::vector<float>{1, NAN}},
               {"default_float", otherwise}});
  Graph graph;
  graph.values = {{"x", {DType::kString, std::vector<DeclaredDim>{"n"}}, {}}, {"y", {}, {}}};
  graph.inputs = {0};
  graph.outputs = {1};
  graph.nodes.push_back({"encoder", "ai.onnx.ml", "LabelEncoder", 4, {0}, {1}, std::move(more)});
  return graph;
}

bool AreShownToBeSame(const Graph& old, const Graph& mended) {
  return ProveSameResults({old, Verify(old, {}).value()}, {mended, Verify(mended, {}).value()})
      .ok();
}

TEST(SameResultsTest, ComparesAttributesOfANodeThatHasATensorOfStrings) {
  const Graph old = Encoder({"a", "b"}, 0);
  EXPECT_TRUE(AreShownToBeSame(old, Encoder({"a", "b"}, 0)));
  EXPECT_FALSE(AreShownToBeSame(old, Encoder({"a", "c"}, 0)));
  EXPECT_FALSE(AreShownToBeSame(old, Encoder({"a", "b"}, 1)));
  EXPECT_FALSE(AreShownToBeSame(old, Encoder({"a", "b"}, -0.0F)));
}

TEST(SameResultsTest, RefusesAnAttributeThatWasNotRead) {
  const Graph graph = Encoder({"a", "b"}, 0, {{"unread", Attribute()}});
  EXPECT_FALSE(AreShownToBeSame(graph, graph));
}

}  // namespace
}  // namespace shapeproof
