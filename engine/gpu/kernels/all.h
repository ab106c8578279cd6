#pragma once

#include "engine/gpu/kernels/chain.h"
#include "engine/gpu/kernels/copy.h"
#include "engine/gpu/kernels/image.h"
#include "engine/gpu/kernels/indexing.h"
#include "engine/gpu/kernels/lstm.h"
#include "engine/gpu/kernels/quantized.h"
#include "engine/gpu/kernels/rows.h"
#include "engine/gpu/kernels/selection.h"

namespace shapeproof::gpu {

// All but the attention kernels, which a back end compiles apart.
template <typename Visit>
void ForEachKernelList(const Visit& visit) {
  visit(ChainKernels());
  visit(CopyKernels());
  visit(ImageKernels());
  visit(IndexingKernels());
  visit(LstmKernels());
  visit(QuantizedKernels());
  visit(RowKernels());
  visit(SelectionKernels());
}

}  // namespace shapeproof::gpu
