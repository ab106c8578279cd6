#include "engine/backends/cpu/plain_kernels.h"

#include <atomic>
#include <map>
#include <string>

#include "engine/backends/cpu/operators/cpu_kernel.h"
#include "engine/backends/cpu/operators/offsets.h"

namespace shapeproof {
namespace {

class BoundKernel final : public Kernel {
 public:
  BoundKernel(const CpuContext& cpu, const CpuKernel& kernel, const KernelRequest& request,
              std::shared_ptr<void> packed)
      : cpu_(cpu),
        kernel_(kernel),
        attributes_(AttributesOf(request)),
        opset_(request.opset),
        packed_(std::move(packed)) {}

  absl::Status Launch(const KernelCall& call) override {
    SP_RETURN_IF_ERROR(CheckRanks(call));
    return kernel_.run(Bind(call, launches_.fetch_add(1, std::memory_order_relaxed)));
  }

  absl::StatusOr<int64_t> Measure(const KernelCall& call) override {
    SP_RETURN_IF_ERROR(CheckRanks(call));
    return kernel_.measure != nullptr ? kernel_.measure(Bind(call, 0)) : Kernel::Measure(call);
  }

  bool Reads(int input) const override {
    return packed_ == nullptr || input != kernel_.packed_input;
  }

 private:
  CpuCall Bind(const KernelCall& call, uint64_t launches) const {
    return {cpu_, call, attributes_, opset_, packed_.get(), launches};
  }

  const CpuContext& cpu_;
  const CpuKernel& kernel_;
  const Attributes& attributes_;
  int opset_;
  std::shared_ptr<void> packed_;
  std::atomic<uint64_t> launches_ = 0;
};

const std::map<std::string, CpuKernel>& AllKernels() {
  static const auto* const kernels = [] {
    auto* all = new std::map<std::string, CpuKernel>();
    for (const auto family :
         {AttentionKernels, BoxKernels, EinsumKernels, IntegerProductKernels, LinearKernels,
          MicrosoftAttentionKernels, OffsetKernels, PackedWeightKernels, PackingKernels,
          QuantizeKernels, RandomKernels, RecurrentKernels, ResizeKernels, SamplingKernels,
          ScatterKernels, SelectionKernels, SignalKernels, StatisticsKernels, TokenKernels}) {
      for (const CpuKernel& kernel : family()) all->emplace(kernel.op, kernel);
    }
    return all;
  }();
  return *kernels;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Kernel>> CreateCpuKernel(const CpuContext& cpu,
                                                        const KernelRequest& request) {
  const auto found = AllKernels().find(QualifiedName(request));
  if (found == AllKernels().end()) return NoKernelError(request);
  const CpuKernel& kernel = found->second;
  SP_RETURN_IF_ERROR(kernel.accepts(request));
  std::shared_ptr<void> packed;
  if (kernel.pack != nullptr && kernel.packed_input < std::ssize(request.constants)) {
    const StoredTensor* constant = request.constants[kernel.packed_input];
    if (constant != nullptr && constant->shape.size() == 2) {
      SP_ASSIGN_OR_RETURN(const Tensor matrix, constant->load());
      SP_ASSIGN_OR_RETURN(packed, kernel.pack(matrix));
    }
  }
  return std::make_unique<BoundKernel>(cpu, kernel, request, std::move(packed));
}

}  // namespace shapeproof
