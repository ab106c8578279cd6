#pragma once

#include "absl/functional/function_ref.h"
#include "engine/backends/gpu/chain_builder.h"

namespace shapeproof::gpu {

// What follows a product or a convolution.
struct Finishing {
  Floats bias = {};
  // The bias has `channels` elements, and each serves `run` outputs in a row.
  int64_t channels = 1, run = 1;
  Floats addend = {};  // May be the output itself.
  Activation activation = {};
};

// Has `make` write its results with as much of the finishing as its library will take. A chain does
// the rest.
absl::Status MakeAndFinish(Gpu& gpu, const KernelCall& call, const Finishing& finishing,
                           absl::FunctionRef<absl::Status(const Epilogue&, void* out)> make);

// The fused matrix product, on weights and a bias that are on the GPU at the call's dtype.
absl::Status MultiplyAndFinish(Gpu& gpu, const KernelCall& call, const void* weights, bool turned,
                               int64_t depth, const Finishing& finishing);

}  // namespace shapeproof::gpu
