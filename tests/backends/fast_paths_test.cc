#include <cmath>

#include "engine/backends/cpu/cpu_device.h"
#include "gtest/gtest.h"
#include "hwy/targets.h"
#include "tests/backends/harness.h"

namespace shapeproof {
namespace {

void ExpectMatchesPortableFunctors(const std::vector<Case>& cases) {
  const auto reference = OpenReferenceDevice();
  ExpectSameResults(*OpenCpuDevice(3).value(), *reference, cases);
  // A device keeps the best instruction set that was allowed when it opened.
  for (const int64_t best : {HWY_AVX3, HWY_AVX2, HWY_NEON, HWY_STATIC_TARGET}) {
    if ((hwy::SupportedTargets() & best) == 0) continue;
    SCOPED_TRACE(hwy::TargetName(best));
    hwy::DisableTargets(best - 1);
    const auto device = OpenCpuDevice(1).value();
    hwy::DisableTargets(0);
    ExpectSameResults(*device, *reference, cases);
  }
}

TEST(CpuFastPaths, Elementwise) { ExpectMatchesPortableFunctors(ElementwiseCases()); }
TEST(CpuFastPaths, Movement) { ExpectMatchesPortableFunctors(MovementCases()); }
TEST(CpuFastPaths, Products) { ExpectMatchesPortableFunctors(ProductCases()); }
TEST(CpuFastPaths, Windows) { ExpectMatchesPortableFunctors(WindowCases()); }
TEST(CpuFastPaths, Reductions) { ExpectMatchesPortableFunctors(ReductionCases()); }

void ExpectAccurate(const char* op, double (*exact)(double), double limit) {
  constexpr int64_t kPoints = 20001;
  std::vector<double> points(kPoints);
  // Cubing crowds the points around 0.
  for (int64_t i = 0; i < kPoints; ++i)
    points[i] = limit * std::pow(2.0 * i / (kPoints - 1) - 1, 3);
  const Tensor x = TensorOf(DType::kF32, {kPoints}, points);
  const Tensor y = RunCase(*OpenCpuDevice(1).value(), {op, {x}, {{x.dtype, x.shape}}}).value()[0];
  for (int64_t i = 0; i < kPoints; ++i) {
    const double want = exact(x.as<float>()[i]);
    ASSERT_NEAR(y.as<float>()[i], want, 5e-7 * std::abs(want)) << op << " of " << points[i];
  }
}

TEST(CpuFastPaths, ApproximationsHaveSmallRelativeError) {
  ExpectAccurate("Exp", std::exp, 87);
  ExpectAccurate("Erf", std::erf, 6);
  ExpectAccurate("Tanh", std::tanh, 12);
}

TEST(CpuDevice, PacksConstantWeights) {
  const auto device = OpenCpuDevice(1).value();
  for (const std::string op : {"MatMul", "Gemm"}) {
    const StoredTensor weights = StoredTensor::Of(TensorOf(DType::kF32, {2, 2}, {1, 2, 3, 4}));
    const auto kernel =
        device
            ->CreateKernel(
                {op, nullptr, {DType::kF32, DType::kF32}, {DType::kF32}, {nullptr, &weights}})
            .value();
    EXPECT_TRUE(kernel->Reads(0)) << op;
    EXPECT_FALSE(kernel->Reads(1)) << op;
  }
}

TEST(CpuDevice, FindsViolations) { ExpectFindsViolations(*OpenCpuDevice(0).value()); }

TEST(CpuDevice, RefusesImpossibleThreadCounts) {
  EXPECT_TRUE(absl::IsInvalidArgument(OpenCpuDevice(-1).status()));
  EXPECT_TRUE(absl::IsInvalidArgument(OpenCpuDevice(1 << 20).status()));
}

}  // namespace
}  // namespace shapeproof
