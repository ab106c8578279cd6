#include "tests/api/helpers.h"

namespace shapeproof::api {
namespace {

const SessionOptions kOnGpu = {.device = Device::kCuda};

class CudaSession : public testing::Test {
 protected:
  void SetUp() override {
    Builder b;
    b.Output("y", b.Input("x", kI64, {Dim("n")}) + 1);
    try {
      increment_.emplace(b.Build(), Domain(), kOnGpu);
    } catch (const Error& error) {
      GTEST_SKIP() << "needs a GPU: " << error.what();
    }
  }

  // One more than each element, in the GPU's memory, and as another library would hand it over.
  Tensor Incremented(const std::vector<int64_t>& elements) const {
    const RunResult run = increment_->Run({{"x", Vector(elements)}}, {.outputs_on_device = true});
    return Tensor::FromDLPack(run.outputs.at("y").ToDLPack());
  }

  std::optional<Session> increment_;
};

TEST_F(CudaSession, TakesAndGivesTensorsInGpuMemory) {
  const Tensor ids = Incremented({1, -1}), bad_ids = Incremented({0, 2});
  increment_.reset();
  EXPECT_EQ(ids.device().device_type, kDLCUDA);
  EXPECT_THAT(ErrorOf([&] { ids.elements<int64_t>(); }), HasSubstr("CUDA memory"));

  Builder b;
  b.Output("y", b.Op("Gather", {{10.0, 20.0, 30.0}, b.Input("ids", kI64, {Dim("n")})}));
  const Session lookup(b.Build(), {}, kOnGpu);
  const CheckFailure failure = FailureOf(lookup, {{"ids", bad_ids}});
  EXPECT_EQ(failure.constraint, "Gather.index_in_bounds");
  EXPECT_THAT(failure.message, HasSubstr("the one at [1] is 3"));
  EXPECT_THAT(Elements<float>(lookup.Run({{"ids", ids}}).outputs.at("y")), ElementsAre(30, 10));
  EXPECT_THAT(ErrorOf([&] { Y<float>(b.Build(), {{"ids", ids}}); }), HasSubstr("on a GPU"));
}

TEST_F(CudaSession, RunsAUsersKernelOnTheHostOnceItsCheckHasPassed) {
  static int launches = 0;
  Operator op("test.cuda.Abs");
  const Term x = op.Input("x"), y = op.Output("y");
  op.Require("digits", x.dtype() == kI64 && AllWithin(x, 0, 9))
      .Guarantee("y", y.dtype() == kI64 && y.shape() == x.shape())
      .CpuKernel([](const KernelCall& call) {
        ++launches;
        std::ranges::transform(call.inputs[0].elements<int64_t>(),
                               call.outputs[0].elements<int64_t>().begin(),
                               [](int64_t digit) { return 9 - digit; });
      })
      .Register();
  Builder b;
  b.Output("y", b.Op("test.cuda.Abs", {b.Input("x", kI64, {Dim("n")})}) * 2);
  const Session session(b.Build(), {}, kOnGpu);
  for (int64_t i = 0; i < 5; ++i) {
    const Tensor result = session.Run({{"x", Incremented({i, 7})}}).outputs.at("y");
    EXPECT_THAT(Elements<int64_t>(result), ElementsAre(16 - 2 * i, 2));
  }
  EXPECT_EQ(FailureOf(session, {{"x", Incremented({0, 9})}}).constraint, "test.cuda.Abs.digits");
  EXPECT_EQ(launches, 5);
}

}  // namespace
}  // namespace shapeproof::api
