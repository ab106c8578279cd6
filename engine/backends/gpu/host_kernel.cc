#include "engine/backends/gpu/host_kernel.h"

#include <utility>
#include <vector>

#include "base/status_macros.h"

namespace shapeproof::gpu {
namespace {

class HostKernel final : public Kernel {
 public:
  HostKernel(Device& host, Link& link, std::unique_ptr<Kernel> kernel,
             std::vector<const StoredTensor*> constants, int64_t& launches)
      : link_(link),
        kernel_(std::move(kernel)),
        constants_(std::move(constants)),
        launches_(launches),
        scratch_(host) {}

  absl::Status Launch(const KernelCall& call) override {
    SP_ASSIGN_OR_RETURN(KernelCall local, Fetch(call));
    outputs_.resize(call.outputs.size());
    for (size_t i = 0; i < outputs_.size(); ++i) {
      SP_RETURN_IF_ERROR(MakeRoom(local.outputs[i], outputs_[i]));
    }
    SP_RETURN_IF_ERROR(kernel_->Launch(local));
    ++launches_;
    for (size_t i = 0; i < outputs_.size(); ++i) {
      const Tensor& made = outputs_[i];
      SP_RETURN_IF_ERROR(link_.Upload(made.data.get(), call.outputs[i].data, made.bytes()));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<int64_t> Measure(const KernelCall& call) override {
    SP_ASSIGN_OR_RETURN(const KernelCall local, Fetch(call));
    return kernel_->Measure(local);
  }

  bool Reads(int input) const override { return ConstantAt(input) == nullptr; }

 private:
  const StoredTensor* ConstantAt(size_t input) const {
    return input < constants_.size() ? constants_[input] : nullptr;
  }

  static absl::Status MakeRoom(DeviceTensor& operand, Tensor& room) {
    if (operand.dtype == DType::kUnknown) {
      room = {};
    } else if (room.dtype != operand.dtype || room.shape != operand.shape) {
      SP_ASSIGN_OR_RETURN(room, Tensor::Allocate(operand.dtype, operand.shape));
    }
    operand.data = room.data.get();
    return absl::OkStatus();
  }

  // The call with its inputs on the host.
  absl::StatusOr<KernelCall> Fetch(const KernelCall& call) {
    // The kernel may rely on any check so far.
    SP_RETURN_IF_ERROR(link_.Settle());
    KernelCall local = call;
    local.scratch = &scratch_;
    scratch_.Rewind();
    inputs_.resize(call.inputs.size());
    for (size_t i = 0; i < inputs_.size(); ++i) {
      Tensor& input = inputs_[i];
      if (ConstantAt(i) == nullptr) {
        SP_RETURN_IF_ERROR(MakeRoom(local.inputs[i], input));
        SP_RETURN_IF_ERROR(link_.Download(call.inputs[i].data, input.data.get(), input.bytes()));
      } else if (input.data == nullptr && kernel_->Reads(static_cast<int>(i))) {
        SP_ASSIGN_OR_RETURN(input, ConstantAt(i)->load());
      }
      local.inputs[i].data = input.data.get();
    }
    return local;
  }

  Link& link_;
  const std::unique_ptr<Kernel> kernel_;
  const std::vector<const StoredTensor*> constants_;
  int64_t& launches_;
  // A GPU's kernels serve one thread at a time, so they may keep these.
  Scratch scratch_;
  std::vector<Tensor> inputs_, outputs_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Kernel>> CreateHostKernel(Device& host, Link& link,
                                                         const KernelRequest& request,
                                                         int64_t& launches) {
  SP_ASSIGN_OR_RETURN(std::unique_ptr<Kernel> kernel, host.CreateKernel(request));
  return std::make_unique<HostKernel>(host, link, std::move(kernel), request.constants, launches);
}

}  // namespace shapeproof::gpu
