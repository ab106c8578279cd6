#include "tests/differential/fenced_device.h"

#include <cstdlib>
#include <cstring>

#include "base/status_macros.h"
#include "engine/backends/forwarding_device.h"

namespace shapeproof {
namespace {

constexpr int kPattern = 0x5A;
// A wrong size is no reason to fill the machine's memory.
constexpr size_t kMaxBytes = size_t{1} << 24;

absl::StatusOr<std::shared_ptr<void>> AllocateExactly(size_t bytes) {
  void* memory = nullptr;
  if (bytes > kMaxBytes || posix_memalign(&memory, 64, bytes) != 0) {
    return absl::ResourceExhaustedError("a large tensor");
  }
  return std::shared_ptr<void>(std::memset(memory, kPattern, bytes), std::free);
}

size_t BytesIn(const DeviceTensor& tensor) {
  return Tensor{tensor.dtype, tensor.shape, {}}.bytes();
}

// A call with its operands moved.
struct FencedCall {
  absl::Status Move(std::vector<DeviceTensor>& operands, bool with_elements) {
    for (DeviceTensor& operand : operands) {
      if (operand.data == nullptr) continue;
      SP_ASSIGN_OR_RETURN(memory.emplace_back(), AllocateExactly(BytesIn(operand)));
      if (with_elements) std::memcpy(memory.back().get(), operand.data, BytesIn(operand));
      operand.data = memory.back().get();
    }
    return absl::OkStatus();
  }

  KernelCall call;
  std::vector<std::shared_ptr<void>> memory = {};
};

class FencedKernel final : public Kernel {
 public:
  explicit FencedKernel(std::unique_ptr<Kernel> kernel) : kernel_(std::move(kernel)) {}

  bool Reads(int input) const override { return kernel_->Reads(input); }

  absl::StatusOr<int64_t> Measure(const KernelCall& call) override {
    FencedCall fenced = {call};
    SP_RETURN_IF_ERROR(fenced.Move(fenced.call.inputs, true));
    return kernel_->Measure(fenced.call);
  }

  absl::Status Launch(const KernelCall& call) override {
    FencedCall fenced = {call};
    SP_RETURN_IF_ERROR(fenced.Move(fenced.call.inputs, true));
    SP_RETURN_IF_ERROR(fenced.Move(fenced.call.outputs, false));
    SP_RETURN_IF_ERROR(kernel_->Launch(fenced.call));
    for (size_t i = 0; i < call.outputs.size(); ++i) {
      const DeviceTensor& output = call.outputs[i];
      if (output.data == nullptr) continue;
      std::memcpy(output.data, fenced.call.outputs[i].data, BytesIn(output));
    }
    return absl::OkStatus();
  }

 private:
  const std::unique_ptr<Kernel> kernel_;
};

class FencedDevice final : public ForwardingDevice {
 public:
  using ForwardingDevice::ForwardingDevice;

  absl::StatusOr<std::shared_ptr<void>> Allocate(size_t bytes) override {
    return AllocateExactly(bytes);
  }

  absl::StatusOr<std::unique_ptr<Kernel>> CreateKernel(const KernelRequest& request) override {
    SP_ASSIGN_OR_RETURN(std::unique_ptr<Kernel> kernel, ForwardingDevice::CreateKernel(request));
    return std::make_unique<FencedKernel>(std::move(kernel));
  }
};

}  // namespace

std::unique_ptr<Device> Fenced(std::unique_ptr<Device> host) {
  return std::make_unique<FencedDevice>(std::move(host));
}

}  // namespace shapeproof
