#include "engine/api/user_kernel.h"

#include "engine/api/access.h"

namespace shapeproof {
namespace {

std::vector<api::Tensor> Lend(const std::vector<DeviceTensor>& tensors) {
  std::vector<api::Tensor> lent;
  lent.reserve(tensors.size());
  for (const auto& [dtype, shape, data] : tensors) {
    lent.push_back(Access::Publish({dtype, shape, {std::shared_ptr<void>(), data}}));
  }
  return lent;
}

// Nothing that a user throws may unwind through the runtime.
template <typename Work>
absl::Status Catching(const Work& work) try {
  work();
  return absl::OkStatus();
} catch (const std::exception& error) {
  return absl::AbortedError(absl::StrCat("its kernel failed: ", error.what()));
} catch (...) {
  return absl::AbortedError("its kernel failed");
}

class Adapter final : public Kernel {
 public:
  explicit Adapter(UserKernel kernel) : kernel_(std::move(kernel)) {}

  absl::Status Launch(const KernelCall& call) override {
    return Catching([&] {
      api::KernelCall lent = {Lend(call.inputs), Lend(call.outputs), kernel_.defaults};
      lent.inputs.resize(kernel_.input_count);
      // The only params are the axes.
      for (const auto& [name, axis] : call.params) lent.attributes[name] = axis[0];
      kernel_.function(lent);
    });
  }

 private:
  const UserKernel kernel_;  // With the node's attributes among the defaults.
};

}  // namespace

UserKernelMaker MakerOf(UserKernel kernel) {
  return [kernel = std::move(kernel)](
             const KernelRequest& request) -> absl::StatusOr<std::unique_ptr<Kernel>> {
    if (!kernel.function) {
      return absl::UnimplementedError(absl::StrCat(
          request.domain, ".", request.op, " was registered with no kernel, so it cannot run"));
    }
    UserKernel bound = kernel;
    absl::Status status = Catching([&] {
      for (const auto& [name, value] : *request.attributes) bound.defaults[name] = Publish(value);
    });
    if (!status.ok()) return status;
    return std::make_unique<Adapter>(std::move(bound));
  };
}

}  // namespace shapeproof
