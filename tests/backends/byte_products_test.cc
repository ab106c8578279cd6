// Holds the 8-bit kernels to their definitions, on each instruction set.

#include <algorithm>
#include <cmath>
#include <random>
#include <tuple>

#include "engine/backends/cpu/cpu_device.h"
#include "engine/backends/portable/element.h"
#include "engine/backends/portable/rounding.h"
#include "engine/backends/quantized_steps.h"
#include "gtest/gtest.h"
#include "hwy/targets.h"
#include "tests/backends/harness.h"

namespace shapeproof {
namespace {

// Elements lie about `spread` from the middle of their dtype's range. A large spread leaves only
// the two ends.
Tensor RandomBytes(std::mt19937& random, DType dtype, const Shape& shape, double spread) {
  std::normal_distribution<double> normal(128, spread);
  std::vector<double> values(ElementCount(shape));
  for (double& value : values)
    value = std::clamp(std::round(normal(random)), 0.0, 255.0) - (dtype == DType::kI8 ? 128 : 0);
  return TensorOf(dtype, shape, values);
}

Tensor Filled(DType dtype, const Shape& shape, double value) {
  return TensorOf(dtype, shape, std::vector(ElementCount(shape), value));
}

double ElementAt(const Tensor& tensor, int64_t i) {
  return LoadAs<double>(tensor.dtype, tensor.data.get(), i % tensor.size());
}

void ExpectOnEachTarget(Case test, const std::vector<Tensor>& expected) {
  static Device* const kDevices[] = {OpenCpuDevice(1).value().release(),
                                     OpenCpuDevice(3).value().release()};
  for (const int64_t best : {HWY_AVX3, HWY_AVX2, HWY_STATIC_TARGET}) {
    if ((hwy::SupportedTargets() & best) == 0) continue;
    SCOPED_TRACE(hwy::TargetName(best));
    hwy::DisableTargets(best - 1);
    for (Device* device : kDevices) {
      test.constant_weights = !test.constant_weights && test.inputs.size() > 1;
      const std::vector<Tensor> actual = RunCase(*device, test).value();
      for (size_t i = 0; i < expected.size(); ++i) ExpectClose(actual[i], expected[i], 0);
    }
    hwy::DisableTargets(0);
  }
}

void ExpectExactProduct(const Tensor& a, const Tensor& b, const Tensor& a_zero,
                        const Tensor& b_zeros) {
  SCOPED_TRACE(ShapeText(a.shape) + ShapeText(b.shape));
  const int64_t rows = a.shape[0], depth = a.shape[1], columns = b.shape[1];
  std::vector<double> sums(rows * columns), right(depth);
  std::vector<double> left(a.size());
  for (int64_t i = 0; i < a.size(); ++i) left[i] = ElementAt(a, i) - ElementAt(a_zero, 0);
  for (int64_t column = 0; column < columns; ++column) {
    for (int64_t k = 0; k < depth; ++k)
      right[k] = ElementAt(b, k * columns + column) - ElementAt(b_zeros, column);
    for (int64_t i = 0; i < a.size(); ++i)
      sums[i / depth * columns + column] += left[i] * right[i % depth];
  }
  const Tensor y = TensorOf(DType::kI32, {rows, columns}, sums);
  ExpectOnEachTarget({"MatMulInteger", {a, b, a_zero, b_zeros}, {{y.dtype, y.shape}}}, {y});
}

TEST(ByteProducts, AreExactAtAnySpreadOfTheOperands) {
  std::mt19937 random(1);
  const auto any = [&](const auto& options) { return options[random() % std::size(options)]; };
  constexpr DType kBytes[] = {DType::kU8, DType::kI8};
  constexpr double kSpreads[] = {3, 15, 25, 40, 90, 1e4};
  constexpr int64_t kRows[] = {1, 2, 3, 7, 18, 101}, kColumns[] = {1, 9, 16, 37, 70};
  constexpr int64_t kDepths[] = {0, 1, 6, 63, 64, 65, 203, 256};
  for (int round = 0; round < 300; ++round) {
    const DType left = any(kBytes), right = any(kBytes);
    const int64_t depth = any(kDepths), columns = any(kColumns);
    const Tensor a = RandomBytes(random, left, {any(kRows), depth}, any(kSpreads));
    const Tensor b = RandomBytes(random, right, {depth, columns}, any(kSpreads));
    const Tensor a_zero = RandomBytes(random, left, {}, any(kSpreads));
    ExpectExactProduct(a, b, a_zero,
                       RandomBytes(random, right, {round % 2 * (columns - 1) + 1}, 50));
  }
}

// Equal elements make a lane's sum as large as its bounds allow. One row of zero points gives the
// others their range.
TEST(ByteProducts, AreExactAroundTheLimitOfSixteenBits) {
  for (const int weight : {-128, -65, -64, -32, -5, 4, 31, 32, 45, 46, 64, 65, 127}) {
    // For the whole chunk, four steps, two steps and one.
    for (const int terms : {32, 8, 4, 2}) {
      const int limit = INT16_MAX / terms / std::abs(weight);
      for (const int step : {limit - 1, limit, limit + 1, limit + 2}) {
        const int distance = std::min(step, 255);
        for (const auto& [value, zero] : {std::pair{255, 255 - distance}, {0, distance}}) {
          const Tensor a = Filled(DType::kU8, {4, 76}, value);
          std::fill_n(a.as<uint8_t>(), a.shape[1], zero);
          ExpectExactProduct(a, Filled(DType::kI8, {76, 64}, weight), Filled(DType::kU8, {}, zero),
                             Filled(DType::kI8, {}, 0));
        }
      }
    }
  }
}

// As after a ReLU, where nothing is taken away from the rows.
TEST(ByteProducts, AreExactWithTheLeastZeroPoint) {
  std::mt19937 random(3);
  for (const double left : {10, 40, 70, 110, 300}) {
    for (const double right : {5, 20, 35, 50, 1000}) {
      const Tensor a = RandomBytes(random, DType::kI8, {22, 150}, left / 2);
      const Tensor rectified = Filled(DType::kU8, a.shape, 0);
      for (int64_t i = 0; i < a.size(); ++i)
        rectified.as<uint8_t>()[i] = std::max(2 * a.as<int8_t>()[i], 0);
      ExpectExactProduct(rectified, RandomBytes(random, DType::kI8, {150, 33}, right),
                         Filled(DType::kU8, {}, 0), Filled(DType::kI8, {}, 0));
    }
  }
}

// One pair, at each place in a tile and a chunk, just saturates or just does not.
TEST(ByteProducts, AreExactWithOneLargePair) {
  const Tensor weights = Filled(DType::kI8, {64, 1}, -128);
  for (int place = 0; place < 9 * 32; ++place) {
    const Tensor a = Filled(DType::kU8, {9, 64}, 0);
    a.as<uint8_t>()[2 * place] = 128, a.as<uint8_t>()[2 * place + 1] = place % 5 == 0 ? 128 : 129;
    ExpectExactProduct(a, weights, Filled(DType::kU8, {}, place % 3), Filled(DType::kI8, {}, 0));
  }
}

TEST(ByteProducts, SumLongDepthwiseFiltersPastWhatFloatsHold) {
  const KernelParams params = {
      {"kernel", {601}}, {"strides", {1}}, {"dilations", {1}}, {"pads_begin", {0}}, {"group", {2}}};
  const Tensor x = Filled(DType::kU8, {1, 2, 602}, 255), w = Filled(DType::kU8, {2, 1, 601}, 255);
  const Tensor y = Filled(DType::kI32, {1, 2, 2}, 601 * 255 * 255);
  ExpectOnEachTarget({"ConvInteger", {x, w}, {{y.dtype, y.shape}}, params, {{"group", int64_t{2}}}},
                     {y});
}

// Winograd's method gives 26 bits of a sum. The inputs are those that its transform makes largest,
// or the sums.
TEST(ByteProducts, ConvolveExactlyAroundTheLimitsOfWinograd) {
  const KernelParams params = {{"kernel", {3, 3}},
                               {"strides", {1, 1}},
                               {"dilations", {1, 1}},
                               {"pads_begin", {0, 0}},
                               {"group", {1}}};
  constexpr int kSigns[] = {1, 0, -1, 0, 1, 0, -1, 0, 1, 0};
  for (const auto& [channels, weight, zero] :
       {std::tuple{112, -128, 0}, {128, 114, 0}, {128, 115, 0}, {48, 127, -128}, {64, -128, 127}}) {
    for (const bool alternates : {false, true}) {
      const Tensor x = Filled(DType::kU8, {1, channels, 10, 10}, 255);
      for (int64_t i = 0; alternates && i < x.size(); ++i)
        x.as<uint8_t>()[i] = kSigns[i % 10] * kSigns[i / 10 % 10] > 0 ? 255 : 0;
      std::vector<double> sums(64);
      for (int i = 0; i < 64; ++i) {
        for (int tap = 0; tap < 9; ++tap)
          sums[i] +=
              ElementAt(x, (i / 8 + tap / 3) * 10 + i % 8 + tap % 3) * channels * (weight - zero);
      }
      const Tensor y = TensorOf(DType::kI32, {1, 1, 8, 8}, sums);
      ExpectOnEachTarget({"ConvInteger",
                          {x, Filled(DType::kI8, {1, channels, 3, 3}, weight),
                           Filled(DType::kU8, {}, 0), Filled(DType::kI8, {}, zero)},
                          {{y.dtype, y.shape}},
                          params},
                         {y});
    }
  }
}

// The scales are powers of two, so that floats are exact.
TEST(ByteProducts, RequantiseAsTheScalarRuleDoes) {
  std::mt19937 random(4);
  for (const DType dtype : {DType::kU8, DType::kI8}) {
    const auto quantized = [&](double steps) -> double {
      return dtype == DType::kU8 ? Quantized<uint8_t>(static_cast<float>(steps), 7)
                                 : Quantized<int8_t>(static_cast<float>(steps), 7);
    };
    const Tensor zero = Filled(dtype, {}, 7), none = Filled(DType::kI8, {}, 0);
    const auto scale = [](double value) { return Filled(DType::kF32, {}, value); };
    for (const double factor : {0x1p-5, 0x1p20}) {
      const int64_t rows = 7, columns = 75;
      const Tensor a = RandomBytes(random, dtype, {rows, 1}, 60),
                   b = RandomBytes(random, DType::kI8, {1, columns}, 60);
      std::vector<double> bytes(rows * columns);
      for (int64_t i = 0; i < rows * columns; ++i)
        bytes[i] = quantized((ElementAt(a, i / columns) - 7) * ElementAt(b, i) * factor);
      const Tensor y = TensorOf(dtype, {rows, columns}, bytes);
      ExpectOnEachTarget({"QLinearMatMul",
                          {a, scale(factor), zero, b, scale(2), none, scale(2), zero},
                          {{dtype, y.shape}}},
                         {y});
    }
    for (const int64_t width : {1, 139}) {
      const Tensor a = RandomBytes(random, dtype, {139}, 60),
                   b = RandomBytes(random, dtype, {width}, 60);
      std::vector<double> sums(a.size());
      for (int64_t i = 0; i < a.size(); ++i)
        sums[i] = quantized((ElementAt(a, i) - 7) / 2 + (ElementAt(b, i) - 7) / 4);
      ExpectOnEachTarget({fused::kQuantizedAdd,
                          {a, scale(2), zero, b, scale(1), zero, scale(4), zero},
                          {{dtype, a.shape}}},
                         {TensorOf(dtype, a.shape, sums)});
    }
  }
}

TEST(ByteProducts, ConvolveAsFloatsDo) {
  struct Layer {
    Shape image, filters, strides, dilations, pads;
  };
  const Layer layers[] = {
      {{2, 3, 9, 11}, {20, 3, 3, 4}, {2, 1}, {1, 1}, {1, 2}},
      {{1, 35, 150}, {33, 35, 5}, {1}, {3}, {6}},
      {{3, 18, 5, 7}, {6, 6, 2, 2}, {1, 2}, {2, 1}, {0, 3}},
      {{2, 37, 8, 9}, {37, 1, 3, 3}, {1, 1}, {1, 1}, {1, 1}},
      {{1, 4, 6, 5}, {8, 1, 3, 2}, {2, 2}, {1, 2}, {1, 0}},
      {{2, 70, 1, 1}, {19, 70, 1, 1}, {1, 1}, {1, 1}, {0, 0}},
      {{1, 2, 3, 4, 5}, {3, 2, 2, 3, 2}, {1, 1, 2}, {1, 1, 1}, {1, 1, 1}},
      // Small images of three channels, and lines that are too long to copy in pieces.
      {{1, 3, 8, 29}, {17, 3, 3, 3}, {2, 2}, {1, 1}, {1, 1}},
      {{1, 3, 9, 30}, {4, 3, 2, 7}, {1, 3}, {3, 1}, {0, 2}},
      {{1, 2, 5, 4, 23}, {3, 2, 2, 2, 3}, {1, 1, 1}, {2, 1, 1}, {1, 0, 1}},
      {{1, 24, 4, 9}, {33, 24, 3, 3}, {1, 1}, {1, 1}, {1, 1}},
      // Winograd: several blocks, slices and panels, and squares that overhang.
      {{2, 16, 14, 27}, {19, 16, 3, 3}, {1, 1}, {1, 1}, {2, 0}},
      {{1, 80, 7, 8}, {35, 80, 3, 3}, {1, 1}, {1, 1}, {1, 1}},
      // Depthwise: several bands and strips, and each layout of a line.
      {{1, 5, 31, 60}, {5, 1, 3, 3}, {1, 1}, {1, 1}, {1, 1}},
      {{2, 32, 9, 12}, {32, 1, 3, 3}, {2, 2}, {1, 1}, {1, 0}},
      {{1, 9, 11, 10}, {9, 1, 5, 5}, {2, 1}, {1, 1}, {2, 6}},
      {{1, 3, 12, 40}, {3, 1, 2, 3}, {3, 4}, {2, 1}, {3, 5}},
      {{1, 3, 7, 9}, {3, 1, 3, 6}, {1, 3}, {3, 1}, {3, 2}},
      {{2, 17, 130}, {17, 1, 3}, {1}, {70}, {70}},
      {{1, 2, 610}, {2, 1, 600}, {1}, {1}, {0}},
      {{1, 3, 4, 5, 6}, {3, 1, 2, 3, 2}, {1, 2, 1}, {2, 1, 2}, {1, 1, 1}},
      {{1, 2, 1, 1}, {2, 1, 3, 3}, {1, 1}, {1, 1}, {1, 1}}};
  std::mt19937 random(2);
  const auto reference = OpenReferenceDevice();
  for (const auto& [image, filters, strides, dilations, pads] : layers) {
    Shape shape = {image[0], filters[0]};
    for (size_t i = 0; i < pads.size(); ++i) {
      const int64_t reach = (filters[i + 2] - 1) * dilations[i] + 1;
      shape.push_back((image[i + 2] + 2 * pads[i] - reach) / strides[i] + 1);
    }
    const int64_t groups = image[1] / filters[1];
    const KernelParams params = {{"kernel", {filters.begin() + 2, filters.end()}},
                                 {"strides", strides},
                                 {"dilations", dilations},
                                 {"pads_begin", pads},
                                 {"group", {groups}}};
    for (const auto& [dtype, spread] : {std::pair{DType::kU8, 12.0}, {DType::kI8, 200.0}}) {
      SCOPED_TRACE(ShapeText(filters));
      std::vector<Tensor> bytes, reals;
      for (const Shape& dims : {image, filters, Shape{}, Shape{filters[0]}})
        bytes.push_back(RandomBytes(random, dtype, dims, spread));
      for (size_t side = 0; side < 2; ++side) {
        const Tensor& tensor = bytes[side];
        std::vector<double> values(tensor.size());
        for (int64_t i = 0; i < tensor.size(); ++i)
          values[i] = ElementAt(tensor, i) -
                      ElementAt(bytes[side + 2], i / (tensor.size() / tensor.shape[0]));
        reals.push_back(TensorOf(DType::kF64, tensor.shape, values));
      }
      const Tensor y =
          RunCase(*reference, {"Conv", reals, {{DType::kF64, shape}}, params}).value()[0];
      ExpectOnEachTarget(
          {"ConvInteger", bytes, {{DType::kI32, shape}}, params, {{"group", groups}}},
          {TensorOf(DType::kI32, shape, {y.as<double>(), y.as<double>() + y.size()})});
    }
  }
}

TEST(ByteProducts, QuantiseAsTheScalarRuleDoes) {
  std::vector<double> values = {NAN, INFINITY, -INFINITY, 3e38, -3e38, -0.0};
  for (int i = -701; i <= 701; ++i) values.push_back(i * 0.125);
  const Shape shape = {std::ssize(values)};
  const Tensor x = TensorOf(DType::kF32, shape, values), scale = TensorOf(DType::kF32, {}, {0.25});
  for (const DType dtype : {DType::kU8, DType::kI8}) {
    std::vector<double> bytes, reals;
    for (const double value : values) {
      const float steps = static_cast<float>(value) * 4;
      bytes.push_back(dtype == DType::kU8 ? Quantized<uint8_t>(steps, 7)
                                          : Quantized<int8_t>(steps, 7));
      reals.push_back((bytes.back() - 7) / 4);
    }
    const Tensor zero = TensorOf(dtype, {}, {7}), y = TensorOf(dtype, shape, bytes);
    ExpectOnEachTarget({"QuantizeLinear", {x, scale, zero}, {{dtype, shape}}}, {y});
    ExpectOnEachTarget({"DequantizeLinear", {y, scale, zero}, {{DType::kF32, shape}}},
                       {TensorOf(DType::kF32, shape, reals)});
  }
  ExpectOnEachTarget({"DynamicQuantizeLinear",
                      {TensorOf(DType::kF32, {5}, {NAN, 3, -10, NAN, 500})},
                      {{DType::kU8, {5}}, {DType::kF32, {}}, {DType::kU8, {}}}},
                     {TensorOf(DType::kU8, {5}, {0, 7, 0, 0, 255}), TensorOf(DType::kF32, {}, {2}),
                      TensorOf(DType::kU8, {}, {5})});
}

}  // namespace
}  // namespace shapeproof
