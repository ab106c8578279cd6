#include "engine/cpu/cpu_device.h"
#include "engine/device/portable_kernels.h"
#include "engine/device/widening.h"
#include "tests/device/harness.h"

namespace shapeproof {
namespace {

class ReferenceDevice final : public Device {
 public:
  bool SharesHostMemory() const override { return true; }
  absl::StatusOr<std::shared_ptr<void>> Allocate(size_t bytes) override {
    return host_->Allocate(bytes);
  }
  absl::Status Upload(const void* host, void* device, size_t bytes) override {
    return host_->Upload(host, device, bytes);
  }
  absl::Status Download(const void* device, void* host, size_t bytes) override {
    return host_->Download(device, host, bytes);
  }
  absl::StatusOr<std::optional<int64_t>> FindViolation(const DeviceTensor& tensor,
                                                       const ElementRanges& ranges) override {
    return host_->FindViolation(tensor, ranges);
  }
  absl::StatusOr<std::unique_ptr<Kernel>> CreateKernel(const KernelRequest& request) override {
    return CreateOrWiden(
        [this](const KernelRequest& exact) { return CreatePortableKernel(*this, exact); }, request);
  }

  // Backwards, to expose a body that depends on the order of its items.
  template <typename Body>
  absl::Status Run(const Body& body) const {
    for (int64_t i = body.count() - 1; i >= 0; --i) body(i);
    return absl::OkStatus();
  }

 private:
  std::unique_ptr<Device> host_ = OpenCpuDevice(1).value();
};

}  // namespace

std::unique_ptr<Device> OpenReferenceDevice() { return std::make_unique<ReferenceDevice>(); }

}  // namespace shapeproof
