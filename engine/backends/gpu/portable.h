// The portable bodies as kernels, with a thread for each item and indices of 64 bits. Only a back
// end includes this.
#pragma once

#include <memory>

#include "engine/backends/gpu/kernels/failure.h"
#include "engine/backends/portable/portable_kernels.h"

namespace shapeproof::gpu {

template <typename Body>
struct RunBody : ManyItems {
  template <typename Thread>
  SP_DEVICE void operator()(const Thread& thread) const {
    if (flag->check != FailureFlag::kNone) return;
    for (int64_t i = FirstOf(thread); i < count; i += threads()) body(i);
  }

  const FailureFlag* flag;
  Body body;
};

// `backend.Launch(kernel)` launches a kernel of any type.
template <typename Backend>
class PortableKernel final : public Kernel {
 public:
  static absl::StatusOr<std::unique_ptr<Kernel>> Create(const Backend& backend,
                                                        const KernelRequest& request,
                                                        const FailureFlag* flag) {
    std::unique_ptr<PortableKernel> made(new PortableKernel(backend, flag));
    SP_ASSIGN_OR_RETURN(made->kernel_, CreatePortableKernel(*made, request));
    return made;
  }

  absl::Status Launch(const KernelCall& call) override { return kernel_->Launch(call); }

  template <typename Body>
  absl::Status Run(const Body& body) const {
    static_assert(sizeof(RunBody<Body>) <= 4096, "a kernel's arguments must fit in 4 KiB");
    if (body.count() == 0) return absl::OkStatus();
    return backend_.Launch(RunBody<Body>{{body.count()}, flag_, body});
  }

 private:
  PortableKernel(const Backend& backend, const FailureFlag* flag)
      : backend_(backend), flag_(flag) {}

  Backend backend_;
  const FailureFlag* flag_;
  std::unique_ptr<Kernel> kernel_;
};

}  // namespace shapeproof::gpu
