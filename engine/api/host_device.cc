#include "engine/api/host_device.h"

#include <map>
#include <mutex>
#include <utility>

#include "base/status_macros.h"
#include "engine/backends/cpu/cpu_device.h"
#include "engine/backends/forwarding_device.h"

namespace shapeproof {
namespace {

struct UserKernels {
  static UserKernels& All() {
    static auto* const all = new UserKernels;
    return *all;
  }

  // Entries are never changed or removed.
  const UserKernelMaker* Find(const std::string& op) {
    const std::lock_guard lock(mutex);
    const auto found = makers.find(op);
    return found == makers.end() ? nullptr : &found->second;
  }

  std::mutex mutex;
  std::map<std::string, UserKernelMaker> makers;
};

class HostDevice final : public ForwardingDevice {
 public:
  using ForwardingDevice::ForwardingDevice;

  absl::StatusOr<std::unique_ptr<Kernel>> CreateKernel(const KernelRequest& request) override {
    const UserKernelMaker* make = UserKernels::All().Find(request.domain + "." + request.op);
    return make != nullptr ? (*make)(request) : ForwardingDevice::CreateKernel(request);
  }
};

}  // namespace

void AddUserKernel(const std::string& op, UserKernelMaker make) {
  UserKernels& all = UserKernels::All();
  const std::lock_guard lock(all.mutex);
  all.makers.emplace(op, std::move(make));
}

bool IsUsersOperator(const std::string& op) { return UserKernels::All().Find(op) != nullptr; }

absl::StatusOr<std::unique_ptr<Device>> OpenHostDevice(int threads) {
  SP_ASSIGN_OR_RETURN(std::unique_ptr<Device> cpu, OpenCpuDevice(threads));
  return std::make_unique<HostDevice>(std::move(cpu));
}

}  // namespace shapeproof
