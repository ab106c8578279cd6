// The kernels that are written for a GPU. Each may decline a call, before it has written any output
// that matters, by kUnimplemented. The portable kernel then takes that call, or else the host.
#pragma once

#include <functional>
#include <vector>

#include "engine/backends/gpu/gpu.h"
#include "engine/backends/gpu/link.h"
#include "engine/backends/portable/launch.h"

namespace shapeproof::gpu {

struct Context {
  Gpu& gpu;
  Link& link;
};

// All is empty for a request that is of another family.
struct FastKernel {
  LaunchFunction launch = nullptr;
  std::function<absl::StatusOr<int64_t>(const KernelCall&)> measure = nullptr;
  // The same as `launch`, and it checks input 1 against the guard's ranges.
  std::function<absl::Status(const KernelCall&, const Guard&)> launch_checked = nullptr;
  std::vector<int> unread_inputs = {};
};

using FastKernelOr = absl::StatusOr<FastKernel>;

// The context and the request outlive the kernel.
FastKernelOr MakeAttention(const Context& context, const KernelRequest& request);
FastKernelOr MakeChain(const Context& context, const KernelRequest& request);
FastKernelOr MakeConvolution(const Context& context, const KernelRequest& request);
FastKernelOr MakeCopies(const Context& context, const KernelRequest& request);
FastKernelOr MakeIndexing(const Context& context, const KernelRequest& request);
FastKernelOr MakeLstm(const Context& context, const KernelRequest& request);
FastKernelOr MakeNorm(const Context& context, const KernelRequest& request);
FastKernelOr MakePool(const Context& context, const KernelRequest& request);
FastKernelOr MakeProduct(const Context& context, const KernelRequest& request);
FastKernelOr MakeQuantized(const Context& context, const KernelRequest& request);
FastKernelOr MakeReduction(const Context& context, const KernelRequest& request);
FastKernelOr MakeResize(const Context& context, const KernelRequest& request);
FastKernelOr MakeSelection(const Context& context, const KernelRequest& request);

}  // namespace shapeproof::gpu
