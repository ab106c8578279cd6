// MatMulNBits on repacked weights, on each instruction set, against the kernel that reads the
// weights as they are stored.

#include <algorithm>
#include <cmath>
#include <deque>
#include <limits>
#include <random>
#include <vector>

#include "engine/backends/cpu/cpu_device.h"
#include "engine/backends/fused_steps.h"
#include "gtest/gtest.h"
#include "hwy/targets.h"
#include "tests/backends/harness.h"

namespace shapeproof {
namespace {

struct NBitsCase {
  int64_t bits = 4, block_size = 32, accuracy_level = 4;
  int64_t rows = 1, depth = 64, columns = 16;
  DType zero_points = DType::kUnknown;
  bool half_scales = false, has_epilogue = false;
};

class NBitsProblem {
 public:
  explicit NBitsProblem(const NBitsCase& sizes) : sizes_(sizes) {
    const int64_t n = sizes.columns,
                  blocks = (sizes.depth + sizes.block_size - 1) / sizes.block_size;
    inputs.resize(fused::kNBitsAddend + 1);
    inputs[fused::kNBitsData] = Floats({sizes.rows, sizes.depth}, -1, 1);
    inputs[fused::kNBitsCodes] = Bytes({n, blocks, sizes.block_size * sizes.bits / 8});
    const Tensor& scales = inputs[fused::kNBitsScales] = Floats({n, blocks}, -0.03F, 0.03F);
    for (int64_t i = 0; sizes.half_scales && i < scales.size(); ++i) {
      scales.as<float>()[i] = std::round(scales.as<float>()[i] * 4096) / 4096;
    }
    if (sizes.zero_points == DType::kU8) {
      inputs[fused::kNBitsZeroPoints] = Bytes({n, (blocks * sizes.bits + 7) / 8});
    } else if (sizes.zero_points == DType::kF32) {
      inputs[fused::kNBitsZeroPoints] = Floats({n, blocks}, 0, sizes.bits == 4 ? 15 : 255);
    }
    attributes_ = {{"K", sizes.depth},
                   {"N", n},
                   {"bits", sizes.bits},
                   {"block_size", sizes.block_size},
                   {"accuracy_level", sizes.accuracy_level}};
    if (!sizes.has_epilogue) return;
    inputs[fused::kNBitsBias] = Floats({n}, -1, 1);
    inputs[fused::kNBitsAddend] = Floats({sizes.rows, n}, -1, 1);
    attributes_["low"] = -2.0F;
    attributes_["curve"] = static_cast<int64_t>(fused::Curve::kSilu);
  }

  Tensor Run(Device& device, bool packs) const {
    KernelRequest request = {
        "MatMulNBits", &attributes_, {}, {DType::kF32}, {}, "com.microsoft", 1};
    std::deque<StoredTensor> constants;
    for (const Tensor& input : inputs) {
      request.input_dtypes.push_back(input.dtype);
      const bool offered = packs && input.dtype != DType::kUnknown;
      request.constants.push_back(offered ? &constants.emplace_back(StoredTensor::Of(input))
                                          : nullptr);
    }
    const auto kernel = device.CreateKernel(request).value();
    EXPECT_EQ(kernel->Reads(fused::kNBitsCodes), !packs);
    Tensor out = Tensor::Allocate(DType::kF32, {sizes_.rows, sizes_.columns}).value();
    std::fill_n(out.as<float>(), out.size(), 1e30F);
    Scratch scratch(device);
    KernelCall call = {{}, {{out.dtype, out.shape, out.data.get()}}, {}, &scratch};
    for (const Tensor& input : inputs) {
      const bool is_read = kernel->Reads(static_cast<int>(call.inputs.size()));
      call.inputs.push_back({input.dtype, input.shape, is_read ? input.data.get() : nullptr});
    }
    EXPECT_TRUE(kernel->Launch(call).ok());
    return out;
  }

  // The stored weights by the activations, rounded as the accuracy level says.
  Tensor Expected(Device& device) const {
    NBitsProblem rounded = *this;
    const Tensor& data = inputs[fused::kNBitsData];
    if (sizes_.accuracy_level != 4) return Run(device, false);
    Tensor& copy = rounded.inputs[fused::kNBitsData];
    copy = Tensor::Allocate(data.dtype, data.shape).value();
    for (int64_t i = 0, size = 0; i < data.size(); i += size) {
      size = std::min(sizes_.block_size, sizes_.depth - i % sizes_.depth);
      const float* block = data.as<float>() + i;
      float largest = 1e-30F;
      for (int64_t k = 0; k < size; ++k) largest = std::max(largest, std::abs(block[k]));
      for (int64_t k = 0; k < size; ++k) {
        copy.as<float>()[i + k] = std::nearbyint(block[k] * (127 / largest)) * (largest / 127);
      }
    }
    return rounded.Run(device, false);
  }

  template <typename T>
  void Fill(int input, T value) {
    std::fill_n(inputs[input].as<T>(), inputs[input].size(), value);
  }

  std::vector<Tensor> inputs;

 private:
  Tensor Floats(const Shape& shape, float low, float high) {
    Tensor tensor = Tensor::Allocate(DType::kF32, shape).value();
    std::uniform_real_distribution<float> draw(low, high);
    std::generate_n(tensor.as<float>(), tensor.size(), [&] { return draw(random_); });
    return tensor;
  }

  Tensor Bytes(const Shape& shape) {
    Tensor tensor = Tensor::Allocate(DType::kU8, shape).value();
    std::generate_n(tensor.as<uint8_t>(), tensor.size(), [&] { return random_() % 256; });
    return tensor;
  }

  NBitsCase sizes_;
  Attributes attributes_;
  std::mt19937 random_{7};
};

class NBits : public testing::Test {
 protected:
  NBits() {
    devices_.push_back(OpenCpuDevice(3).value());
    // A device keeps the best instruction set that was allowed when it opened.
    for (const int64_t best : {HWY_AVX3, HWY_AVX2, HWY_STATIC_TARGET}) {
      if ((hwy::SupportedTargets() & best) == 0) continue;
      hwy::DisableTargets(best - 1);
      devices_.push_back(OpenCpuDevice(1).value());
      hwy::DisableTargets(0);
    }
  }

  void ExpectAgree(const NBitsProblem& problem, double tolerance) const {
    const Tensor expected = problem.Expected(*devices_[0]);
    for (const auto& device : devices_)
      ExpectClose(problem.Run(*device, true), expected, tolerance);
  }

  std::vector<std::unique_ptr<Device>> devices_;
};

TEST_F(NBits, MatchesTheStoredWeightsAtAwkwardSizes) {
  std::mt19937 random(1);
  const auto pick = [&]<typename T>(std::initializer_list<T> list) {
    return list.begin()[random() % list.size()];
  };
  for (int turn = 0; turn < 400; ++turn) {
    SCOPED_TRACE(turn);
    const NBitsCase sizes = {pick({4, 8}),
                             pick({16, 32, 64, 128, 256}),
                             pick({0, 4}),
                             pick({1, 1, 2, 3, 4, 7, 16, 19, 70}),
                             pick({1, 15, 32, 100, 257, 512}),
                             pick({1, 9, 16, 33, 83, 200}),
                             pick({DType::kUnknown, DType::kU8, DType::kF32}),
                             pick({false, true}),
                             pick({false, true})};
    ExpectAgree(NBitsProblem(sizes), sizes.bits == 4 ? 2e-5 : 3e-4);
  }
}

TEST_F(NBits, TakesManyRowsManyColumnsAndADepthOfSeveralStretches) {
  for (const int64_t level : {0, 4}) {
    ExpectAgree(NBitsProblem({4, 32, level, 150, 4200, 5, DType::kU8, false, true}), 1e-4);
    ExpectAgree(NBitsProblem({4, 32, level, 1, 40, 4096}), 2e-5);
  }
}

TEST_F(NBits, SumsOfTheLargestCodesAreExact) {
  for (const int64_t bits : {4, 8}) {
    for (const float activation : {127.0F, -127.0F}) {
      for (const int64_t rows : {1, 18}) {
        NBitsProblem problem({bits, 256, 4, rows, 256, 20, DType::kU8});
        problem.Fill(fused::kNBitsData, activation);
        problem.Fill<uint8_t>(fused::kNBitsCodes, 255);
        problem.Fill(fused::kNBitsScales, 1.0F);
        problem.Fill<uint8_t>(fused::kNBitsZeroPoints, 0);
        ExpectAgree(problem, 0);
      }
    }
  }
}

TEST_F(NBits, FloatRowsTakeAnyValue) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  for (const float value : {kInfinity, -kInfinity, std::nanf(""), 1e36F, 1e-42F}) {
    const NBitsProblem problem({4, 32, 0, 2, 70, 20});
    problem.inputs[fused::kNBitsData].as<float>()[75] = value;
    ExpectAgree(problem, 2e-5);
  }
}

TEST_F(NBits, QuantisedRowsThatAreNotFiniteGiveNaN) {
  const NBitsProblem problem({4, 32, 4, 4, 32, 3});
  auto* data = problem.inputs[fused::kNBitsData].as<float>();
  data[5] = std::nanf("");
  data[40] = std::numeric_limits<float>::infinity();
  std::fill_n(data + 64, 32, 0.0F);
  std::fill_n(data + 96, 32, 1e-42F);
  for (const auto& device : devices_) {
    const Tensor out = problem.Run(*device, true);
    for (int i = 0; i < 6; ++i) EXPECT_TRUE(std::isnan(out.as<float>()[i])) << i;
    for (int i = 6; i < 12; ++i) EXPECT_NEAR(out.as<float>()[i], 0, 1e-37) << i;
  }
}

}  // namespace
}  // namespace shapeproof
