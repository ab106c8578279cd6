// The guard library must say the same of tensors on a GPU as of those on the host.

#include <shapeproof/guard_cuda.h>

#include <array>
#include <cmath>
#include <string>

#include "engine/backends/stream.h"
#include "gtest/gtest.h"
#include "tests/backends/gpu/test_gpu.h"
#include "tests/backends/harness.h"

namespace shapeproof {
namespace {

class GuardOnCuda : public testing::Test {
 protected:
  void SetUp() override {
    auto opened = OpenTestGpu();
    if (absl::IsUnavailable(opened.status())) {
      GTEST_SKIP() << "needs a GPU: " << opened.status().message();
    }
    ASSERT_TRUE(opened.ok()) << opened.status();
    gpu = *std::move(opened);
  }

  // The report's text.
  std::string Check(bool on_gpu) {
    std::vector<std::shared_ptr<void>> memory = {gpu->Allocate(8).value()};
    std::vector<DLTensor> tensors;
    for (Tensor& input : inputs) {
      void* data = input.data.get();
      if (on_gpu) {
        data = memory.emplace_back(gpu->Allocate(input.bytes()).value()).get();
        EXPECT_TRUE(gpu->Upload(input.data.get(), data, input.bytes()).ok());
      }
      const DLDataType dtype =
          input.dtype == DType::kF32 ? DLDataType{kDLFloat, 32, 1} : DLDataType{kDLInt, 64, 1};
      tensors.push_back({data,
                         {on_gpu ? kDLCUDA : kDLCPU, 0},
                         static_cast<int>(input.shape.size()),
                         dtype,
                         input.shape.data(),
                         nullptr,
                         0});
    }
    EXPECT_TRUE(gpu->stream()->Finish().ok());
    shapeproof_contract* contract = shapeproof_contract_load("contract_format_1.json", nullptr);
    shapeproof_report* report = nullptr;
    const shapeproof_status status = shapeproof_check_cuda(contract, tensors.data(), tensors.size(),
                                                           nullptr, memory[0].get(), &report);
    std::string text = shapeproof_report_text(report);
    EXPECT_EQ(status, text.empty() ? SHAPEPROOF_OK : SHAPEPROOF_REFUSED) << text;
    shapeproof_report_free(report);
    shapeproof_contract_free(contract);
    return text;
  }

  std::unique_ptr<Device> gpu;
  std::array<Tensor, 4> inputs = {Int64s({2, 2}, {5, 5, 5, 5}),
                                  TensorOf(DType::kF32, {2, 3}, {0, 0, 0, 0, 0, 0}),
                                  Int64s({3, 2}, {0, 0, 0, 0, -1, -1}), Int64s({1}, {1})};
};

TEST_F(GuardOnCuda, PassesGoodInputs) { EXPECT_EQ(Check(true), ""); }

TEST_F(GuardOnCuda, FindsWhatTheHostFinds) {
  inputs[0].as<int64_t>()[2] = 4242;
  inputs[0].as<int64_t>()[3] = -101;
  inputs[1].as<float>()[4] = NAN;
  inputs[2].as<int64_t>()[3] = 2;
  inputs[3].as<int64_t>()[0] = 3;
  EXPECT_NE(Check(true).find("4242"), std::string::npos);
  EXPECT_EQ(Check(true), Check(false));
}

}  // namespace
}  // namespace shapeproof
