#include <numeric>
#include <random>

#include "engine/backends/cpu/cpu_device.h"
#include "engine/backends/gpu/kernels/walk.h"
#include "engine/backends/stream.h"
#include "gtest/gtest.h"
#include "tests/backends/gpu/test_gpu.h"
#include "tests/backends/harness.h"

namespace shapeproof {
namespace {

TEST(Divisor, AgreesWithDivision) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 20000; ++trial) {
    const auto any = [&] { return static_cast<int>(random() >> (1 + random() % 31)); };
    const int divisor = std::max(any(), 1);
    for (const int number : {any(), INT32_MAX, divisor - 1, INT32_MAX / divisor * divisor}) {
      int quotient = number;
      ASSERT_EQ(gpu::Divisor::Of(divisor).TakeRemainder(quotient), number % divisor);
      ASSERT_EQ(quotient, number / divisor);
    }
  }
}

class GpuDevice : public testing::Test {
 protected:
  void SetUp() override {
    auto opened = OpenTestGpu();
    if (absl::IsUnavailable(opened.status())) {
      GTEST_SKIP() << "needs a GPU: " << opened.status().message();
    }
    ASSERT_TRUE(opened.ok()) << opened.status();
    gpu = *std::move(opened);
    stream = gpu->stream();
    scratch.emplace(*gpu);
  }

  void Compare(const std::vector<Case>& cases) {
    ExpectSameResults(*gpu, *OpenCpuDevice(1).value(), cases);
    EXPECT_EQ(stream->host_launches(), 0);
  }

  DeviceTensor Put(const Tensor& tensor) {
    memory.push_back(gpu->Allocate(tensor.bytes()).value());
    EXPECT_TRUE(gpu->Upload(tensor.data.get(), memory.back().get(), tensor.bytes()).ok());
    return {tensor.dtype, tensor.shape, memory.back().get()};
  }

  std::vector<int64_t> Get(const DeviceTensor& tensor) {
    std::vector<int64_t> elements(ElementCount(tensor.shape));
    EXPECT_TRUE(
        gpu->Download(tensor.data, elements.data(), elements.size() * sizeof(int64_t)).ok());
    return elements;
  }

  // Of i64, with the same indices for a gather and a scatter.
  std::unique_ptr<Kernel> Indexing(const std::string& op) {
    const std::vector<DType> inputs(op == "Gather" ? 2 : 3, DType::kI64);
    return gpu->CreateKernel({op, nullptr, inputs, {DType::kI64}, {}}).value();
  }

  KernelCall IndexingCall(const std::string& op, const std::vector<int64_t>& indices) {
    const DeviceTensor picks = Put(Int64s({3}, indices));
    KernelCall call = {{Put(Int64s({3}, {10, 11, 12})), picks},
                       {Put(Int64s({3}, {0, 0, 0}))},
                       {{"axis", {0}}},
                       &*scratch};
    if (op != "Gather") call.inputs.push_back(picks);
    return call;
  }

  std::unique_ptr<Device> gpu;
  Stream* stream = nullptr;
  std::optional<Scratch> scratch;
  std::vector<std::shared_ptr<void>> memory;
  const ElementRanges in_bounds = {{-3}, {2}};
};

TEST_F(GpuDevice, Elementwise) { Compare(ElementwiseCases()); }
TEST_F(GpuDevice, Movement) { Compare(MovementCases()); }
TEST_F(GpuDevice, Products) { Compare(ProductCases()); }
TEST_F(GpuDevice, Windows) { Compare(WindowCases()); }
TEST_F(GpuDevice, Reductions) { Compare(ReductionCases()); }
TEST_F(GpuDevice, Violations) { ExpectFindsViolations(*gpu); }

TEST_F(GpuDevice, HasMoreItemsThanThreads) {
  constexpr int64_t kCount = 1100001;
  Compare({{"Range",
            {Int64s({}, {0}), Int64s({}, {kCount}), Int64s({}, {1})},
            {{DType::kI64, {kCount}}}}});
}

TEST_F(GpuDevice, CopiesMoreThanItCanStage) {
  std::vector<int64_t> numbers(2500003);
  std::iota(numbers.begin(), numbers.end(), 0);
  EXPECT_TRUE(Get(Put(Int64s({std::ssize(numbers)}, numbers))) == numbers);
}

TEST_F(GpuDevice, KeepsTheFirstFailureAndHaltsWhatLeansOnIt) {
  for (const std::string op : {"Gather", "ScatterElements"}) {
    SCOPED_TRACE(op);
    const auto kernel = Indexing(op);
    constexpr int64_t kFar = -(int64_t{1} << 40) - 5;
    const KernelCall bad = IndexingCall(op, {1, kFar, 3}), after = IndexingCall(op, {kFar, 0, 0});
    ASSERT_TRUE(stream->CheckAndLaunch({4, in_bounds}, *kernel, bad).ok());
    ASSERT_TRUE(stream->CheckAndLaunch({5, in_bounds}, *kernel, after).ok());
    ASSERT_TRUE(stream->Check(after.inputs[1], {6, in_bounds}).ok());
    // Unchecked, as if proved from the checks above.
    ASSERT_TRUE(kernel->Launch(after).ok());
    int64_t element = 0;
    EXPECT_TRUE(absl::IsAborted(gpu->Download(bad.outputs[0].data, &element, sizeof(element))));
    const std::optional<CheckFailure> failure = stream->Finish().value();
    ASSERT_TRUE(failure.has_value());
    EXPECT_EQ(failure->number, 4);
    EXPECT_EQ(failure->position, 1);
    EXPECT_EQ(failure->bits, kFar);

    const KernelCall good = IndexingCall(op, {2, -3, 1});
    ASSERT_TRUE(stream->CheckAndLaunch({0, in_bounds}, *kernel, good).ok());
    EXPECT_FALSE(stream->Finish().value().has_value());
    EXPECT_EQ(Get(good.outputs[0]),
              (op == "Gather" ? std::vector<int64_t>{12, 10, 11} : std::vector<int64_t>{-3, 1, 2}));
  }
}

TEST_F(GpuDevice, ReplaysWorkAndItsChecks) {
  const auto kernel = Indexing("Gather");
  const KernelCall call = IndexingCall("Gather", {0, 1, 2});
  const auto recording =
      stream->Record([&] {
              return stream->CheckAndLaunch({0, in_bounds}, *kernel, call);
            })
          .value();
  EXPECT_EQ(Get(call.outputs[0]), (std::vector<int64_t>{0, 0, 0}));
  ASSERT_TRUE(recording->Replay().ok());
  EXPECT_EQ(Get(call.outputs[0]), (std::vector<int64_t>{10, 11, 12}));
  const int64_t bad = 3;
  ASSERT_TRUE(gpu->Upload(&bad, call.inputs[1].data, sizeof(bad)).ok());
  ASSERT_TRUE(recording->Replay().ok());
  EXPECT_EQ(stream->Finish().value().value_or(CheckFailure{}).bits, bad);
}

TEST_F(GpuDevice, RecordsNothingThatNeedsTheHost) {
  const DeviceTensor tensor = Put(Int64s({1}, {7}));
  int64_t element = 0;
  const auto fetch = [&] { return gpu->Download(tensor.data, &element, sizeof(element)); };
  EXPECT_TRUE(absl::IsAborted(stream->Record(fetch).status()));
  ASSERT_TRUE(fetch().ok());
  EXPECT_EQ(element, 7);
}

TEST_F(GpuDevice, LeavesOtherOperatorsToTheHost) {
  ExpectSameResults(*gpu, *OpenCpuDevice(1).value(),
                    {{"Det", {TensorOf(DType::kF32, {2, 2}, {1, 2, 3, 4})}, {{DType::kF32, {}}}}});
  EXPECT_EQ(stream->host_launches(), 1);
  EXPECT_TRUE(absl::IsUnimplemented(
      gpu->CreateKernel({"Nothing", nullptr, {DType::kF32}, {DType::kF32}, {nullptr}}).status()));
}

TEST_F(GpuDevice, TakesNoOperatorOfAnotherDomainForTheStandardOneOfItsName) {
  for (const std::string domain : {"com.example", "com.microsoft"}) {
    const std::vector<DType> inputs = {DType::kI64, DType::kI64};
    const auto kernel =
        gpu->CreateKernel({"Gather", nullptr, inputs, {DType::kI64}, {}, domain, 1});
    EXPECT_EQ(kernel.status().message(), "no kernel for " + domain + ".Gather(i64, i64) -> i64");
  }
}

TEST_F(GpuDevice, SaysWhenItIsOutOfMemoryAndGoesOn) {
  const absl::Status status = gpu->Allocate(size_t{1} << 45).status();
  EXPECT_TRUE(absl::IsResourceExhausted(status));
  EXPECT_TRUE(status.message().find("the GPU is out of memory") == 0) << status;
  EXPECT_EQ(Get(Put(Int64s({1}, {7}))), std::vector<int64_t>{7});
}

TEST_F(GpuDevice, KnowsItsOwnMemory) {
  const Tensor host = Int64s({2}, {1, 2});
  EXPECT_TRUE(stream->Holds(static_cast<int64_t*>(Put(host).data) + 1));
  EXPECT_FALSE(stream->Holds(host.data.get()));
  EXPECT_FALSE(stream->Holds(nullptr));
}

}  // namespace
}  // namespace shapeproof
