#include "engine/runtime/session.h"

#include <gtest/gtest.h>

#include <algorithm>

#include "engine/cpu/cpu_device.h"
#include "engine/verify/verifier.h"

namespace shapeproof {
namespace {

template <typename T>
Tensor Vector(DType dtype, const std::vector<T>& elements) {
  Tensor tensor = *Tensor::Allocate(dtype, {std::ssize(elements)});
  std::copy(elements.begin(), elements.end(), tensor.as<T>());
  return tensor;
}

// picked = -(-table)[ids], through a view; size = Shape(table).
class SessionTest : public testing::TestWithParam<Checks> {
 protected:
  void SetUp() override {
    const auto input = [](const char* name, DType dtype, const char* dim) {
      return Value{name, {dtype, std::vector<DeclaredDim>{dim}}, {}};
    };
    graph.values = {input("table", DType::kF32, "rows"), input("ids", DType::kI64, "count")};
    for (const char* name : {"negated", "view", "gathered", "picked", "size"}) {
      graph.values.push_back({name, {}, {}});
    }
    graph.nodes = {{"n0", "", "Neg", 18, {0}, {2}, {}},
                   {"n1", "", "Identity", 18, {2}, {3}, {}},
                   {"n2", "", "Gather", 18, {3, 1}, {4}, {}},
                   {"n3", "", "Neg", 18, {4}, {5}, {}},
                   {"n4", "", "Shape", 18, {0}, {6}, {}}};
    graph.inputs = {0, 1};
    graph.outputs = {5, 6, 3};
    analysis = *Verify(graph, {});
    session = *Session::Create(graph, analysis, *OpenCpuDevice(1), {GetParam()});
  }

  // The outputs in one list, or nothing if the run is refused.
  std::vector<float> Run(const std::vector<float>& table, const std::vector<int64_t>& ids) {
    const auto result =
        session->Run({{"table", Vector(DType::kF32, table)}, {"ids", Vector(DType::kI64, ids)}});
    status = result.status();
    if (!result.ok()) return {};
    const Tensor& picked = result->outputs[0].tensor;
    std::vector<float> all(picked.as<float>(), picked.as<float>() + picked.size());
    all.push_back(static_cast<float>(*result->outputs[1].tensor.as<int64_t>()));
    all.push_back(*result->outputs[2].tensor.as<float>());
    return all;
  }

  Graph graph;
  Analysis analysis;
  std::unique_ptr<Session> session;
  absl::Status status;
};

TEST_P(SessionTest, RunsAtChangingShapesAndAfterRefusals) {
  using Floats = std::vector<float>;
  EXPECT_EQ(Run({5, 6, 7}, {2, -3}), (Floats{7, 5, 3, -5}));
  EXPECT_EQ(Run({1, 2, 3}, {1, 1}), (Floats{2, 2, 3, -1}));
  EXPECT_EQ(Run({1, 2, 3}, {1, 3}), Floats());
  EXPECT_EQ(status.message(),
            "node 'n2' breaks Gather.index_in_bounds: every element of ids must lie in -3..2, but "
            "the one at [1] is 3");
  EXPECT_EQ(Run({1, 2, 3, 4}, {3}), (Floats{4, 4, -1}));
  EXPECT_EQ(Run({8, 9}, {}), (Floats{2, -8}));
  EXPECT_EQ(Run({1, 2, 3, 4}, {0}), (Floats{1, 4, -1}));
}

TEST_P(SessionTest, OnlyAllChecksNoticesAWrongProof) {
  analysis.values[6].contents = Contents::Of({99});
  Run({1}, {0});
  EXPECT_EQ(absl::IsInternal(status), GetParam() == Checks::kAll) << status;
}

INSTANTIATE_TEST_SUITE_P(, SessionTest, testing::Values(Checks::kUnproven, Checks::kAll));

}  // namespace
}  // namespace shapeproof
