// No rule in the registry may drop a ragged dim without saying so.

#include "ops/types/ragged.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <deque>
#include <set>

#include "absl/strings/match.h"
#include "ops/lang/instance.h"
#include "ops/ragged/use.h"
#include "ops/registry.h"
#include "tests/backends/samples.h"

namespace shapeproof {
namespace {

class RaggedRegistry : public testing::Test {
 protected:
  TensorInfo MadeRagged(const TensorInfo& dense, int64_t component_axis, int64_t axis) const {
    TensorInfo x = {dense.dtype, dense.shape};
    (*x.shape)[axis] = dim_;
    x.ragged = std::make_shared<const Ragged>(Ragged{component_axis, axis, 5, {0, 5}});
    return x;
  }

  // A rule that does not mention raggedness refuses it in every input.
  void ExpectRefusals(const Rule& rule) const {
    const TensorInfo dense = {DType::kF32, Exprs{2, 3, 4}}, ragged = MadeRagged(dense, 0, 1);
    const Attributes none;
    const size_t count =
        rule.variadic_inputs() ? std::max(2, rule.required_inputs()) : rule.inputs().size();
    for (size_t position = 0; position < count; ++position) {
      Operands operands = {Tensors(count, &dense), &none};
      operands.inputs[position] = &ragged;
      const Instance instance = Instantiate(rule, operands);
      const Obligation& last = instance.obligations.back();
      // A rule with no output breaks its signature here.
      if (rule.outputs().empty()) continue;
      ASSERT_EQ(last.id, rule.op() + ".ragged") << position;
      EXPECT_TRUE(last.condition.IsFalse()) << rule.op();
      EXPECT_TRUE(absl::StrContains(last.message.Text(), rule.op())) << last.message.Text();
      EXPECT_FALSE(instance.outputs[0].shape) << rule.op();
    }
  }

  // Returns whether the node is accepted.
  bool ExpectKept(const Rule& rule, const Operands& operands, size_t position) const {
    const Instance instance = Instantiate(rule, operands);
    if (!instance.outputs[0].shape) return false;
    const Ragged& given = *operands.inputs[position]->ragged;
    const auto names_it = [&](const char* param) {
      const auto axes = instance.params.find(param);
      return axes != instance.params.end() &&
             std::ranges::any_of(axes->second, [&](const Expr& at) { return at.Is(given.axis); });
    };
    const bool consumes = (rule.ragged_use() == RaggedUse::kReduction && names_it("axes")) ||
                          (rule.op().starts_with("Gather") && names_it("axis")) ||
                          (rule.op() == "CastLike" && position == 1);
    for (const TensorInfo& output : instance.outputs) {
      EXPECT_EQ(output.ragged == nullptr, consumes) << rule.op() << " input " << position;
      for (int64_t axis = 0; axis < std::ssize(*output.shape); ++axis) {
        const Expr& dim = (*output.shape)[axis];
        EXPECT_TRUE(output.ragged && axis == output.ragged->axis ? dim.Is(dim_)
                                                                 : dim.constant().has_value())
            << rule.op() << " gives " << TypeText(output);
      }
    }
    return true;
  }

  ExprPool pool_;
  const Expr dim_ = pool_.Symbol("ragged", {0, kMaxElements});
};

TensorInfo TypeOf(const SampleInput& input, DType dtype) {
  TensorInfo type = {dtype, Exprs(input.shape.begin(), input.shape.end())};
  if (input.values.empty() || !type.TrackableShape()) return type;
  Exprs elements;
  for (int64_t i = 0; i < ElementCount(input.shape); ++i) {
    elements.emplace_back(static_cast<int64_t>(input.values[i % input.values.size()]));
  }
  type.contents = Contents::Of(elements);
  return type;
}

TEST_F(RaggedRegistry, RefusalIsTheDefault) {
  const Registry& registry = Registry::BuiltIn();
  std::set<std::string> refusing;
  for (const std::string& name : registry.Names()) {
    const bool standard = !absl::StrContains(name, '.');
    for (int opset = standard ? 7 : kNewestOpset; opset <= kNewestOpset; opset += 2) {
      const auto rule = standard ? registry.Find("", name, opset) : registry.FindNewest(name);
      if (!rule.ok() || (*rule)->ragged_use()) continue;
      ExpectRefusals(**rule);
      refusing.insert(name);
    }
  }
  for (const char* op : {"Reshape", "Flatten", "Slice", "Concat", "Pad", "Expand", "Tile", "Shape",
                         "ScatterElements", "ScatterND", "SequenceConstruct"}) {
    EXPECT_TRUE(refusing.contains(op)) << op;
  }
}

TEST_F(RaggedRegistry, WhatIsAcceptedStaysRaggedOrNamesTheAxis) {
  std::set<std::string> accepting;
  for (Sample& sample : AllSamples()) {
    const Rule& rule = **Registry::BuiltIn().Find(sample.domain, sample.op, sample.opset);
    for (const auto& [name, variable] : sample.dtype_attributes) {
      sample.attributes[name] = static_cast<int64_t>(sample.usual.at(variable));
    }
    std::deque<TensorInfo> types;
    Operands dense = {{}, &sample.attributes, sample.outputs};
    for (const SampleInput& input : sample.inputs) {
      dense.inputs.push_back(input.variable == 0 ? nullptr
                                                 : &types.emplace_back(TypeOf(
                                                       input, sample.usual.at(input.variable))));
    }
    for (size_t position = 0; position < dense.inputs.size(); ++position) {
      const auto rank = std::ssize(sample.inputs[position].shape);
      for (int64_t pair = 0; pair < rank * rank; ++pair) {
        if (pair / rank >= pair % rank) continue;
        const TensorInfo ragged = MadeRagged(*dense.inputs[position], pair / rank, pair % rank);
        Operands operands = dense;
        operands.inputs[position] = &ragged;
        if (ExpectKept(rule, operands, position)) accepting.insert(sample.op);
      }
    }
  }
  for (const char* op : {"Identity", "Relu", "Gelu", "Cast", "Clip", "Softmax", "Unsqueeze"}) {
    EXPECT_TRUE(accepting.contains(op)) << op;
  }
}

}  // namespace
}  // namespace shapeproof
