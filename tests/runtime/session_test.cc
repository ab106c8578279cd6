#include "engine/runtime/session.h"

#include <gtest/gtest.h>

#include <atomic>
#include <cstdlib>
#include <thread>

#include "tests/runtime/graphs.h"

namespace {

std::atomic<int64_t> allocations = 0;

}  // namespace

// Device memory is counted too, by the control block of its shared pointer.
void* operator new(size_t bytes) {
  allocations.fetch_add(1, std::memory_order_relaxed);
  void* memory = std::malloc(bytes);
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t /*bytes*/) noexcept { std::free(memory); }

namespace shapeproof {
namespace {

// Like a GPU, it shares no memory with the host and serves one thread at a time.
class SeparateDevice final : public Device {
 public:
  bool SharesHostMemory() const override { return false; }
  absl::StatusOr<std::shared_ptr<void>> Allocate(size_t bytes) override {
    return cpu_->Allocate(bytes);
  }
  absl::Status Upload(const void* host, void* device, size_t bytes) override {
    EXPECT_FALSE(in_use_.exchange(true));
    std::this_thread::yield();
    in_use_ = false;
    return cpu_->Upload(host, device, bytes);
  }
  absl::Status Download(const void* device, void* host, size_t bytes) override {
    return cpu_->Download(device, host, bytes);
  }
  absl::StatusOr<std::unique_ptr<Kernel>> CreateKernel(const KernelRequest& request) override {
    return cpu_->CreateKernel(request);
  }
  absl::StatusOr<std::optional<int64_t>> FindViolation(const DeviceTensor& tensor,
                                                       const ElementRanges& ranges) override {
    return cpu_->FindViolation(tensor, ranges);
  }

 private:
  std::unique_ptr<Device> cpu_ = OpenCpuDevice(1).value();
  std::atomic<bool> in_use_ = false;
};

struct Mode {
  Checks checks;
  bool separate_memory;
};

// picked = -(-table)[ids], through a view; size = Shape(table); doubled = picked * 2^2, by a loop.
class SessionTest : public testing::TestWithParam<Mode> {
 protected:
  void SetUp() override {
    model.Input("table", DType::kF32, {"rows"});
    model.Input("ids", DType::kI64, {"count"});
    model.Constant("trips", TensorOf<int64_t>(DType::kI64, {}, {2}));
    model.Add("Neg", {"table"}, {"negated"});
    model.Add("Identity", {"negated"}, {"view"});
    model.Add("Gather", {"view", "ids"}, {"gathered"});
    model.Add("Neg", {"gathered"}, {"picked"});
    model.Add("Shape", {"table"}, {"size"});
    model.Add("Loop", {"trips", "", "picked"}, {"doubled", "history"}).bodies["body"] = {
        {model.MakeNode("Add", {"value", "value"}, {"twice"})},
        model.Ids({"iteration", "go", "value"}),
        model.Ids({"go", "twice", "value"})};
    model.Finish({"picked", "size", "view", "doubled", "history"});
    session = model.Open({GetParam().checks}, GetParam().separate_memory
                                                  ? std::make_unique<SeparateDevice>()
                                                  : OpenCpuDevice(2).value());
  }

  absl::StatusOr<RunResult> Run(const Floats& table, const std::vector<int64_t>& ids) const {
    return session->Run({{"table", F32(table)}, {"ids", I64(ids)}});
  }

  void ExpectRight(const Floats& table, const std::vector<int64_t>& ids) const {
    const absl::StatusOr<RunResult> result = Run(table, ids);
    ASSERT_TRUE(result.ok()) << result.status();
    Floats picked;
    Floats doubled;
    for (const int64_t id : ids) {
      picked.push_back(table[id < 0 ? id + table.size() : id]);
      doubled.push_back(4 * picked.back());
    }
    EXPECT_EQ(FloatsIn(result->outputs[0].tensor), picked);
    EXPECT_EQ(*result->outputs[1].tensor.as<int64_t>(), std::ssize(table));
    EXPECT_EQ(FloatsIn(result->outputs[2].tensor).back(), -table.back());
    EXPECT_EQ(FloatsIn(result->outputs[3].tensor), doubled);
    Floats history = picked;
    for (const float value : picked) history.push_back(2 * value);
    EXPECT_EQ(FloatsIn(result->outputs[4].tensor), history);
  }

  TestModel model;
  std::unique_ptr<Session> session;
};

TEST_P(SessionTest, RunsAtChangingShapesAndAfterRefusals) {
  ExpectRight({5, 6, 7}, {2, -3});
  ExpectRight({1, 2, 3}, {1, 1});
  EXPECT_EQ(Run({1, 2, 3}, {1, 3}).status().message(),
            "node 'gathered' breaks Gather.index_in_bounds: every element of ids must lie in "
            "-3..2, but the one at [1] is 3");
  ExpectRight({1, 2, 3, 4}, {3});
  ExpectRight({8, 9}, {});
  ExpectRight({1, 2, 3, 4}, {0});
}

TEST_P(SessionTest, OnlyAllChecksNoticesAWrongProof) {
  model.analysis.values[model.Id("size")].contents = Contents::Of({99});
  const absl::Status status = Run({1}, {0}).status();
  EXPECT_EQ(absl::IsInternal(status), GetParam().checks == Checks::kAll) << status;
}

TEST_P(SessionTest, OutputsOutliveLaterRunsAndTheSession) {
  const RunResult first = Run({5, 6, 7}, {2, 0}).value();
  for (int run = 0; run < 100; ++run) ExpectRight({1, 2, 3}, {1, 1});
  session.reset();
  EXPECT_EQ(FloatsIn(first.outputs[0].tensor), (Floats{7, 5}));
  EXPECT_EQ(FloatsIn(first.outputs[3].tensor), (Floats{28, 20}));
}

TEST_P(SessionTest, ManyThreadsShareIt) {
  std::vector<std::jthread> threads(4);
  for (int thread = 0; thread < std::ssize(threads); ++thread) {
    threads[thread] = std::jthread([this, thread] {
      for (int run = 0; run < 20; ++run) {
        // Now and then it is large enough for the workers, or outside the proof.
        const Floats table(run % 5 == 0 ? 100'000 : 1 + run + thread, static_cast<float>(thread));
        ExpectRight(table, std::vector<int64_t>(run % 3, -1));
        EXPECT_TRUE(absl::IsFailedPrecondition(Run({1}, {1}).status()));
      }
    });
  }
}

INSTANTIATE_TEST_SUITE_P(, SessionTest,
                         testing::Values(Mode{Checks::kUnproven, false}, Mode{Checks::kAll, false},
                                         Mode{Checks::kUnproven, true}, Mode{Checks::kAll, true}));

using SteadyRunTest = SessionTest;

TEST_P(SteadyRunTest, AllocatesNothing) {
  const std::vector<NamedTensor> inputs = {{"table", F32(Floats(100'000, 1))},
                                           {"ids", I64({4, 2})}};
  RunResult result;
  const auto count_allocations = [&](int runs) {
    const int64_t before = allocations;
    bool ok = true;
    for (int run = 0; run < runs; ++run) ok &= session->Run(inputs, result).ok();
    const int64_t count = allocations - before;
    EXPECT_TRUE(ok);
    return count;
  };
  EXPECT_GT(count_allocations(2), 0);
  EXPECT_EQ(count_allocations(100), 0);
}

INSTANTIATE_TEST_SUITE_P(, SteadyRunTest, testing::Values(Mode{Checks::kUnproven, false}));

}  // namespace
}  // namespace shapeproof
