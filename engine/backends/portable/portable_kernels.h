#pragma once

#include <memory>
#include <utility>

#include "base/status_macros.h"
#include "engine/backends/portable/broadcast.h"
#include "engine/backends/portable/cast.h"
#include "engine/backends/portable/fold.h"
#include "engine/backends/portable/indexing.h"
#include "engine/backends/portable/launch.h"
#include "engine/backends/portable/matmul.h"
#include "engine/backends/portable/movement.h"
#include "engine/backends/portable/normalize.h"
#include "engine/backends/portable/padding.h"
#include "engine/backends/portable/placement.h"
#include "engine/backends/portable/reduce.h"
#include "engine/backends/portable/segment_kernels.h"
#include "engine/backends/portable/unary.h"
#include "engine/backends/portable/window.h"

namespace shapeproof {

// The kernel of an operator that has a functor, at dtypes that it is compiled for, for any launcher
// (see launch.h). The launcher outlives the kernel.
template <typename Launcher>
absl::StatusOr<std::unique_ptr<Kernel>> CreatePortableKernel(Launcher& launcher,
                                                             const KernelRequest& request) {
  if (request.output_dtypes.empty()) return NoKernelError(request);
  if (request.op == "ConstantOfShape") {
    SP_ASSIGN_OR_RETURN(LaunchFunction fill, MakeFill(launcher, request));
    return KernelOf(std::move(fill));
  }
  using Maker = LaunchFunction (*)(Launcher&, const KernelRequest&);
  const std::initializer_list<Maker> makers = {
      MakeArithmetic,    MakeMean,         MakePairedActivation,
      MakePow,           MakeCompare,      MakeLogic,
      MakeWhere,         MakeUnary,        MakeClip,
      MakePredicate,     MakeCast,         MakeRange,
      MakeCopy,          MakeJoin,         MakePad,
      MakePlacement,     MakeGather,       MakeScatter,
      MakeMatMul,        MakeConv,         MakeMaxPool,
      MakeSumPool,       MakeReduce,       MakeFold,
      MakePeak,          MakeRunningTotal, MakeSoftmax,
      MakeNormalization, MakeBatchNorm,    MakeSegmentKernel};
  for (const Maker make : makers) {
    if (LaunchFunction launch = make(launcher, request)) return KernelOf(std::move(launch));
  }
  return NoKernelError(request);
}

}  // namespace shapeproof
