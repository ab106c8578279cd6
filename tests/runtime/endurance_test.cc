#include <gtest/gtest.h>
#include <malloc.h>

#include <barrier>
#include <random>
#include <thread>

#include "tests/runtime/graphs.h"

namespace shapeproof {
namespace {

constexpr int64_t kWidth = 16;

// The bytes that malloc has handed out. It is 0 where a sanitizer takes malloc's place.
int64_t HeapBytes() {
  const struct mallinfo2 heap = mallinfo2();
  return static_cast<int64_t>(heap.uordblks + heap.hblkhd);
}

Tensor Filled(const Shape& shape, float value) {
  return TensorOf(DType::kF32, shape, Floats(ElementCount(shape), value));
}

// A look-up, a fused product, and a size that contents decide. Both an index and a dim can fail.
class EnduranceTest : public testing::Test {
 protected:
  void SetUp() override {
    model.Input("table", DType::kF32, {"rows", kWidth});
    model.Input("ids", DType::kI64, {"count"});
    model.Input("bias", DType::kF32, {"width"});
    model.Constant("weight", Filled({kWidth, kWidth}, 1));
    model.Add("Gather", {"table", "ids"}, {"picked"});
    model.Add("MatMul", {"picked", "weight"}, {"product"});
    model.Add("Add", {"product", "bias"}, {"sum"});
    model.Add("Relu", {"sum"}, {"hidden"});
    model.Add("NonZero", {"ids"}, {"places"});
    model.Add("Neg", {"places"}, {"negated"});
    model.Finish({"hidden", "negated"});
  }

  // One run in eight has a bad index and one a bad dim. A few are empty, so outside the proof.
  static void RunOnce(Session& session, std::minstd_rand& random, int64_t most_ids) {
    const int64_t rows = 1 + random() % 64;
    const int64_t count = random() % most_ids;
    const int fault = static_cast<int>(random() % 8);
    std::vector<int64_t> ids(count, rows - 1);
    if (fault == 0) ids.push_back(rows);
    const absl::StatusOr<RunResult> result =
        session.Run({{"table", Filled({rows, kWidth}, static_cast<float>(rows))},
                     {"ids", I64(ids)},
                     {"bias", Filled({fault == 1 ? 2 + rows % 9 : kWidth}, 1)}});
    if (fault <= 1) {
      ASSERT_TRUE(absl::IsFailedPrecondition(result.status())) << result.status();
      return;
    }
    ASSERT_TRUE(result.ok()) << result.status();
    const Tensor& hidden = result->outputs[0].tensor;
    ASSERT_EQ(hidden.size(), count * kWidth);
    ASSERT_TRUE(count == 0 || hidden.as<float>()[hidden.size() - 1] == rows * kWidth + 1);
    ASSERT_EQ(result->outputs[1].tensor.size(), rows > 1 ? count : 0);
  }

  // Caches fill and empty, so the peak of the first fifth is held against the peak of the rest.
  void ExpectNoGrowth(Checks checks, int runs) const {
    const std::unique_ptr<Session> session = model.Open({checks});
    if (HeapBytes() == 0) GTEST_SKIP() << "malloc does not count its bytes";
    std::minstd_rand random;
    int64_t early = 0;
    int64_t late = 0;
    for (int run = 0; run < runs && !HasFailure(); ++run) {
      RunOnce(*session, random, 48);
      int64_t& peak = run < runs / 5 ? early : late;
      if (run % 16 == 0) peak = std::max(peak, HeapBytes());
    }
    RecordProperty("early_peak_bytes", std::to_string(early));
    RecordProperty("late_peak_bytes", std::to_string(late));
    EXPECT_LT(late - early, 64 << 10);
  }

  TestModel model;
};

TEST_F(EnduranceTest, MemoryDoesNotGrow) { ExpectNoGrowth(Checks::kUnproven, 100'000); }

TEST_F(EnduranceTest, MemoryDoesNotGrowWithEveryCheck) { ExpectNoGrowth(Checks::kAll, 5'000); }

// They start together, so that they also race for what is made on first use.
TEST_F(EnduranceTest, ThreadsShareAFreshSessionAndItsWorkers) {
  constexpr int kThreads = 4;
  for (const Checks checks : {Checks::kUnproven, Checks::kAll}) {
    const std::unique_ptr<Session> session = model.Open({checks}, OpenCpuDevice(3).value());
    std::barrier start(kThreads);
    std::vector<std::jthread> threads(kThreads);
    for (int thread = 0; thread < kThreads; ++thread) {
      threads[thread] = std::jthread([&, thread] {
        std::minstd_rand random(1 + thread);
        start.arrive_and_wait();
        for (int run = 0; run < 60; ++run) RunOnce(*session, random, run % 4 == 3 ? 5000 : 2);
      });
    }
  }
}

}  // namespace
}  // namespace shapeproof
