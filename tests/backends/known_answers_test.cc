// Pins down the portable functors, which every other path is compared with.

#include <cmath>

#include "gtest/gtest.h"
#include "tests/backends/harness.h"

namespace shapeproof {
namespace {

using enum DType;

Tensor F32(const Shape& shape, const std::vector<double>& values) {
  return TensorOf(kF32, shape, values);
}

void Expect(const std::string& op, const std::vector<Tensor>& inputs,
            const std::vector<Tensor>& outputs, const KernelParams& params = {},
            const Attributes& attributes = {}) {
  SCOPED_TRACE(op);
  Case test = {op, inputs, {}, params, attributes};
  for (const Tensor& output : outputs) test.outputs.push_back({output.dtype, output.shape});
  const auto results = RunCase(*OpenReferenceDevice(), test);
  ASSERT_TRUE(results.ok()) << results.status();
  for (size_t i = 0; i < outputs.size(); ++i) ExpectClose((*results)[i], outputs[i], 1e-6);
}

TEST(KnownAnswers, IntegerArithmeticWrapsAndNeverTraps) {
  const Tensor a = Int64s({4}, {INT64_MIN, -7, 7, INT64_MAX});
  const Tensor b = Int64s({4}, {-1, 2, -2, 2});
  Expect("Add", {a, b}, {Int64s({4}, {INT64_MAX, -5, 5, INT64_MIN + 1})});
  Expect("Mul", {a, b}, {Int64s({4}, {INT64_MIN, -14, -14, -2})});
  Expect("Div", {a, b}, {Int64s({4}, {INT64_MIN, -3, -3, INT64_MAX / 2})});
  Expect("Mod", {a, b}, {Int64s({4}, {0, 1, -1, 1})});
  Expect("Mod", {a, b}, {Int64s({4}, {0, -1, 1, 1})}, {}, {{"fmod", int64_t{1}}});
  Expect("Abs", {a}, {Int64s({4}, {INT64_MIN, 7, 7, INT64_MAX})});
  Expect("Pow", {Int64s({4}, {3, -1, 2, 0}), Int64s({4}, {39, -3, -1, 0})},
         {Int64s({4}, {4052555153018976267, -1, 0, 1})});
}

TEST(KnownAnswers, Broadcasting) {
  const Tensor column = F32({2, 1}, {1, NAN});
  const Tensor row = F32({3}, {0, 1, 2});
  Expect("Max", {row, column}, {F32({2, 3}, {1, 1, 2, NAN, NAN, NAN})});
  Expect("Min", {column, row}, {F32({2, 3}, {0, 1, 1, NAN, NAN, NAN})});
  Expect("GreaterOrEqual", {column, row}, {TensorOf(kBool, {2, 3}, {1, 1, 0, 0, 0, 0})});
  Expect("Less", {column, row}, {TensorOf(kBool, {2, 3}, {0, 0, 1, 0, 0, 0})});
  const Tensor flags = TensorOf(kBool, {2, 1}, {0, 1});
  Expect("Where", {flags, row, F32({}, {9})}, {F32({2, 3}, {9, 9, 9, 0, 1, 2})});
  Expect("Xor", {flags, TensorOf(kBool, {2}, {0, 1})}, {TensorOf(kBool, {2, 2}, {0, 1, 1, 0})});
}

TEST(KnownAnswers, Casts) {
  Expect("Cast", {F32({5}, {NAN, 1e30, -1e30, -2.9, 0x1p63})},
         {Int64s({5}, {0, INT64_MAX, INT64_MIN, -2, INT64_MAX})});
  Expect("Cast", {Int64s({3}, {200, 256, -129})}, {TensorOf(kI8, {3}, {-56, 0, 127})});
  Expect("Cast", {F32({4}, {0.25, -0.0, NAN, 256})}, {TensorOf(kBool, {4}, {1, 0, 1, 1})});
  const Tensor halves = TensorOf(kF16, {8}, {1, -2, 65519, 65520, 2049, 2051, 0x1p-24, 0x1p-25});
  EXPECT_EQ(std::vector<int>(halves.as<uint16_t>(), halves.as<uint16_t>() + 8),
            (std::vector<int>{0x3c00, 0xc000, 0x7bff, 0x7c00, 0x6800, 0x6802, 1, 0}));
  Expect("Cast", {halves}, {F32({8}, {1, -2, 65504, INFINITY, 2048, 2052, 0x1p-24, 0})});
}

TEST(KnownAnswers, Movement) {
  const Tensor x = F32({2, 3}, {1, 2, 3, 4, 5, 6});
  const std::vector<Tensor> parts = {F32({2, 1}, {1, 4}), F32({2, 2}, {2, 3, 5, 6})};
  Expect("Transpose", {x}, {F32({3, 2}, {1, 4, 2, 5, 3, 6})}, {{"perm", {1, 0}}});
  Expect("Slice", {x}, {F32({1, 2}, {6, 4})}, {{"starts", {1, 2}}, {"steps", {1, -2}}});
  Expect("Split", {x}, parts, {{"axis", {1}}});
  Expect("Concat", parts, {x}, {{"axis", {1}}});
  Expect("Expand", {parts[0]}, {F32({2, 2}, {1, 1, 4, 4})});
  Expect("ConstantOfShape", {Int64s({1}, {2})}, {F32({2}, {0, 0})});
  Expect("Range", {Int64s({}, {5}), Int64s({}, {0}), Int64s({}, {-2})}, {Int64s({3}, {5, 3, 1})});
}

TEST(KnownAnswers, GatherAndScatter) {
  const Tensor x = F32({2, 3}, {1, 2, 3, 4, 5, 6});
  const Attributes add = {{"reduction", std::string("add")}};
  Expect("Gather", {x, Int64s({2}, {-1, 0})}, {F32({2, 2}, {3, 1, 6, 4})}, {{"axis", {1}}});
  Expect("GatherElements", {x, Int64s({2, 2}, {1, 0, 0, -1})}, {F32({2, 2}, {4, 2, 1, 5})},
         {{"axis", {0}}});
  Expect("GatherND", {x, Int64s({2, 2}, {1, -1, 0, 1})}, {F32({2}, {6, 2})}, {{"batch_dims", {0}}});
  Expect("GatherND", {x, Int64s({2, 1}, {2, 0})}, {F32({2}, {3, 4})}, {{"batch_dims", {1}}});
  const std::vector<Tensor> elements = {x, Int64s({2, 2}, {1, 0, -1, 1}),
                                        F32({2, 2}, {10, 20, 30, 40})};
  Expect("ScatterElements", elements, {F32({2, 3}, {1, 20, 3, 30, 40, 6})}, {{"axis", {0}}});
  Expect("ScatterElements", elements, {F32({2, 3}, {1, 22, 3, 44, 45, 6})}, {{"axis", {0}}}, add);
  Expect("ScatterND", {x, Int64s({2, 1}, {0, -2}), x}, {F32({2, 3}, {4, 5, 6, 4, 5, 6})});
  Expect("ScatterND", {x, Int64s({2, 1}, {0, -2}), x}, {F32({2, 3}, {6, 9, 12, 4, 5, 6})}, {}, add);
  Expect("ScatterND", {x, Int64s({0, 1}, {}), F32({0, 3}, {})}, {x});
}

TEST(KnownAnswers, Products) {
  const Tensor x = F32({2, 3}, {1, 2, 3, 4, 5, 6});
  Expect("MatMul", {x, F32({3}, {1, 0, -1})}, {F32({2}, {-2, -2})});
  Expect("MatMul", {F32({2}, {1, 10}), F32({2, 2, 1}, {1, 2, 3, 4})}, {F32({2, 1}, {21, 43})});
  Expect("MatMul", {F32({1, 0}, {}), F32({0, 2}, {})}, {F32({1, 2}, {0, 0})});
  Expect("Gemm", {x, x, F32({2}, {1, 2})}, {F32({2, 2}, {31, 70, 67, 160})}, {},
         {{"transB", int64_t{1}}, {"alpha", 2.0F}, {"beta", 3.0F}});
  Expect("Gemm", {x, F32({2, 1}, {1, 10})}, {F32({3, 1}, {41, 52, 63})}, {},
         {{"transA", int64_t{1}}});
}

TEST(KnownAnswers, Windows) {
  const KernelParams line = {
      {"kernel", {2}}, {"strides", {2}}, {"dilations", {1}}, {"pads_begin", {1}}, {"group", {1}}};
  const Tensor x = F32({1, 1, 3}, {1, 2, 3});
  const Tensor weights = F32({1, 1, 2}, {10, 1});
  Expect("Conv", {x, weights, F32({1}, {100})}, {F32({1, 1, 2}, {101, 123})}, line);
  Expect("ConvTranspose", {x, weights}, {F32({1, 1, 5}, {1, 20, 2, 30, 3})}, line);
  const KernelParams square = {
      {"kernel", {2, 2}}, {"strides", {2, 2}}, {"dilations", {1, 1}}, {"pads_begin", {0, 0}}};
  const Tensor image = F32({1, 1, 2, 3}, {1, 9, 3, 4, 5, 6});
  const Tensor peaks = F32({1, 1, 1, 2}, {9, 6});
  Expect("MaxPool", {image}, {peaks, Int64s(peaks.shape, {1, 5})}, square);
  Expect("MaxPool", {image}, {peaks, Int64s(peaks.shape, {2, 5})}, square,
         {{"storage_order", int64_t{1}}});
}

TEST(KnownAnswers, Reductions) {
  const Tensor x = F32({2, 2}, {1, 3, 2, 6});
  Expect("ReduceSum", {x}, {F32({2}, {3, 9})}, {{"axes", {0}}});
  Expect("ReduceMean", {x}, {x}, {{"axes", {}}});
  Expect("ReduceMax", {F32({0}, {})}, {F32({}, {-INFINITY})}, {{"axes", {0}}});
  Expect("GlobalAveragePool", {F32({1, 2, 2}, {1, 3, 2, 6})}, {F32({1, 2, 1}, {2, 4})});
  const Tensor logits = F32({2}, {0, std::log(3)});
  Expect("Softmax", {logits}, {F32({2}, {0.25, 0.75})}, {{"axes", {0}}});
  Expect("LogSoftmax", {logits}, {F32({2}, {std::log(0.25), std::log(0.75)})}, {{"axes", {0}}});
  Expect("LayerNormalization", {x, F32({2}, {2, 3}), F32({}, {1})},
         {F32({2, 2}, {-1, 4, -1, 4}), F32({2, 1}, {2, 4}), F32({2, 1}, {1, 0.5})}, {{"axis", {1}}},
         {{"epsilon", 0.0F}});
}

TEST(Kernels, TakeTheHighestRank) {
  Shape shape(kMaxRank, 1);
  shape.front() = shape.back() = 2;
  Expect("Add", {F32(shape, {1, 2, 3, 4}), F32({2}, {10, 20})}, {F32(shape, {11, 22, 13, 24})});
}

TEST(Kernels, SayWhatIsUnimplemented) {
  const auto device = OpenReferenceDevice();
  const absl::Status dtype =
      RunCase(*device, {"Softmax", {Int64s({}, {1})}, {{kI64, {}}}}).status();
  const std::string name = DTypeName(kI64);
  EXPECT_EQ(dtype, absl::UnimplementedError("no kernel for Softmax(" + name + ") -> " + name));
  const Tensor x = F32(Shape(6, 1), {1});
  EXPECT_TRUE(
      absl::IsUnimplemented(RunCase(*device, {"Conv", {x, x}, {{kF32, x.shape}}}).status()));
}

}  // namespace
}  // namespace shapeproof
