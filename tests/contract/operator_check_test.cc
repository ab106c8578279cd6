#include <gtest/gtest.h>

#include <shapeproof/operator_check.hpp>

namespace shapeproof::guard {
namespace {

using Ints = std::vector<int64_t>;

// With no elements given, it is a float tensor whose data may not be read.
struct Fed {
  explicit Fed(Ints dims, Ints values = {}) : shape(std::move(dims)), elements(std::move(values)) {
    const DLDataType dtype =
        elements.empty() ? DLDataType{kDLFloat, 32, 1} : DLDataType{kDLInt, 64, 1};
    tensor = {elements.data(),
              {kDLCPU, 0},
              static_cast<int>(shape.size()),
              dtype,
              shape.data(),
              nullptr,
              0};
  }

  Ints shape;
  Ints elements;
  DLTensor tensor;
};

TEST(OperatorCheckTest, GivesOutputShapes) {
  const Fed data({4, 6});
  Fed sizes({2}, {3, 99, -1});
  int64_t every_other = 2;
  sizes.tensor.strides = &every_other;
  const OperatorResult result = CheckOperator({"Reshape", 18}, {&data.tensor, &sizes.tensor});
  ASSERT_TRUE(result) << result.message;
  EXPECT_EQ(result.output_shapes.at(0), (Ints{3, 8}));

  const OperatorResult by_contents = CheckOperator({"NonZero", 18}, {&data.tensor});
  ASSERT_TRUE(by_contents) << by_contents.message;
  EXPECT_EQ(by_contents.output_shapes.at(0), std::nullopt);
  EXPECT_TRUE(CheckOperator({"Clip", 18}, {&data.tensor, nullptr, nullptr}));
}

TEST(OperatorCheckTest, NamesTheBrokenConstraint) {
  const Fed data({4, 6});
  Fed indices({10, 10}, Ints(100, 5));
  const Operator gather = {"Gather", 18, {{"axis", 1}}};
  EXPECT_TRUE(CheckOperator(gather, {&data.tensor, &indices.tensor}));
  indices.elements[42] = 6;
  const OperatorResult result = CheckOperator(gather, {&data.tensor, &indices.tensor});
  EXPECT_EQ(result.status, SHAPEPROOF_REFUSED);
  EXPECT_EQ(result.constraint, "Gather.index_in_bounds");
  EXPECT_EQ(result.message,
            "every element of indices must lie in -6..5, but the one at [4, 2] is 6");
  EXPECT_EQ(CheckOperator({"Gather", 18}, {&data.tensor}).constraint, "Gather.signature");
  const Fed other({5});
  EXPECT_EQ(CheckOperator({"Add", 18}, {&data.tensor, &other.tensor}).constraint, "Add.broadcast");
}

TEST(OperatorCheckTest, WhatCannotBeCheckedIsAnError) {
  const Fed data({4, 6});
  Fed on_gpu({2}, {2, 12});
  on_gpu.tensor.device.device_type = kDLCUDA;
  EXPECT_EQ(CheckOperator({"Frobnicate", 18}, {&data.tensor}).status, SHAPEPROOF_ERROR);
  for (const char* name : {"Reshape", "Gather"}) {
    EXPECT_EQ(CheckOperator({name, 18}, {&data.tensor, &on_gpu.tensor}).status, SHAPEPROOF_ERROR);
  }
}

}  // namespace
}  // namespace shapeproof::guard
