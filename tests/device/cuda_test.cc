#include "engine/cpu/cpu_device.h"
#include "engine/cuda/cuda_device.h"
#include "gtest/gtest.h"
#include "tests/device/harness.h"

namespace shapeproof {
namespace {

TEST(CudaDevice, OpensOrSaysWhyNot) {
  const absl::Status status = OpenCudaDevice().status();
  if (status.ok()) return;
  EXPECT_TRUE(absl::IsUnavailable(status)) << status;
  EXPECT_EQ(status.message().find('\n'), std::string::npos);
}

class CudaVersusCpu : public testing::Test {
 protected:
  void SetUp() override {
    auto device = OpenCudaDevice();
    if (absl::IsUnavailable(device.status())) GTEST_SKIP() << device.status().message();
    ASSERT_TRUE(device.ok()) << device.status();
    cuda_ = *std::move(device);
  }

  void Compare(const std::vector<Case>& cases) {
    ExpectSameResults(*cuda_, *OpenCpuDevice(0).value(), cases);
  }

  std::unique_ptr<Device> cuda_;
};

TEST_F(CudaVersusCpu, Elementwise) { Compare(ElementwiseCases()); }
TEST_F(CudaVersusCpu, Movement) { Compare(MovementCases()); }
TEST_F(CudaVersusCpu, Products) { Compare(ProductCases()); }
TEST_F(CudaVersusCpu, Windows) { Compare(WindowCases()); }
TEST_F(CudaVersusCpu, Reductions) { Compare(ReductionCases()); }
TEST_F(CudaVersusCpu, Violations) { ExpectFindsViolations(*cuda_); }

TEST_F(CudaVersusCpu, MoreItemsThanTheGridHasThreads) {
  constexpr int64_t kCount = 3000001;
  Compare({{"Range",
            {Int64s({}, {0}), Int64s({}, {kCount}), Int64s({}, {1})},
            {{DType::kI64, {kCount}}}}});
}

}  // namespace
}  // namespace shapeproof
