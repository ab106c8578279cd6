#include "engine/backends/cpu/activated.h"

#include "engine/backends/cpu/fast_paths.h"
#include "engine/backends/cpu/operators/cpu_kernel.h"
#include "ops/registry.h"

namespace shapeproof {
namespace {

// FusedConv's Z, which the kernels of Conv do not read.
constexpr size_t kAddendInput = 3;

class ActivatedKernel final : public Kernel {
 public:
  ActivatedKernel(const CpuContext& cpu, const NodeAttributes& attributes,
                  std::unique_ptr<Kernel> plain)
      : cpu_(cpu), plain_(std::move(plain)) {
    using enum UnaryOp;
    const std::string_view name = attributes.Text("activation");
    const std::vector<float>& listed = attributes.List<float>("activation_params");
    alpha_ = listed.empty() ? attributes.Float("activation_alpha") : listed[0];
    beta_ = listed.size() < 2 ? attributes.Float("activation_beta") : listed[1];
    if (name == "Elu") beta_ = 1;
    if (name == "Selu") beta_ = attributes.Float("activation_gamma");
    clips_ = name == "Clip";
    op_ = FindByName<UnaryOp>(name, {{"Elu", kSelu},
                                     {"HardSigmoid", kHardSigmoid},
                                     {"LeakyRelu", kLeakyRelu},
                                     {"Relu", kRelu},
                                     {"ScaledTanh", kScaledTanh},
                                     {"Selu", kSelu},
                                     {"Sigmoid", kSigmoid},
                                     {"Softplus", kSoftplus},
                                     {"Softsign", kSoftsign},
                                     {"Tanh", kTanh},
                                     {"ThresholdedRelu", kThresholdedRelu}});
  }

  absl::Status Launch(const KernelCall& call) override {
    SP_RETURN_IF_ERROR(plain_->Launch(call));
    const DeviceTensor& y = call.outputs[0];
    const DeviceTensor* addend = OptionalOperand(call.inputs, kAddendInput);
    const int64_t size = ElementCount(y.shape);
    const bool in_vectors = op_ && y.dtype == DType::kF32;
    if (addend != nullptr || !in_vectors) {
      const Reals out(y), added(addend != nullptr ? *addend : NoOperand());
      cpu_.pool.ForRanges(size, 4, [&](int64_t begin, int64_t end) {
        for (int64_t i = begin; i < end; ++i) {
          const double sum = out[i] + added.Or(i, 0);
          out.Set(i, in_vectors ? sum : Activate(sum));
        }
      });
    }
    if (in_vectors) {
      RunFunctor(cpu_, UnaryFunctor<float>{*op_, Elements<float>(y), Elements<float>(y), size,
                                           alpha_, beta_});
    }
    return absl::OkStatus();
  }

  bool Reads(int input) const override { return plain_->Reads(input); }

 private:
  double Activate(double x) const {
    if (clips_) return Clamped<double>(x, alpha_, beta_);
    return op_ ? ApplyUnary(*op_, x, alpha_, beta_) : x;
  }

  const CpuContext& cpu_;
  std::unique_ptr<Kernel> plain_;
  std::optional<UnaryOp> op_;
  bool clips_ = false;
  float alpha_ = 0, beta_ = 0;
};

}  // namespace

KernelOr CreateActivated(const CpuContext& cpu, const KernelRequest& request, const char* op,
                         const KernelFactory& create) {
  KernelRequest plain = request;
  plain.op = op;
  plain.domain.clear();
  plain.opset = kNewestOpset;
  SP_ASSIGN_OR_RETURN(std::unique_ptr<Kernel> kernel, create(plain));
  return std::make_unique<ActivatedKernel>(cpu, AttributesOf(request), std::move(kernel));
}

}  // namespace shapeproof
