#pragma once

#include <cstdint>

#include "engine/backends/cpu/cpu_context.h"
#include "engine/backends/cpu/head_operand.h"
#include "engine/backends/cpu/mask_tests.h"

namespace shapeproof {

// One mask of a fused attention. It has a row for each query, or is a table.
class AttentionMask {
 public:
  AttentionMask(const KernelCall& call, size_t position, const MaskChoice& choice);

  // To these queries' scores for the first `keys` keys, whose rows lie `stride` apart.
  void Apply(const CpuContext& cpu, int64_t batch, int64_t first_query, int64_t queries,
             int64_t keys, float* scores, int64_t stride) const;

  // How many keys, from the first on, can have any weight in a softmax of these queries under this
  // mask alone. The others have a weight of exactly 0, given that no score is beyond `bound` before
  // the mask.
  int64_t KeysWithWeight(int64_t batch, int64_t first_query, int64_t queries, float bound) const;

 private:
  // `penalty` tells what an element takes away from a score.
  template <typename T, typename Penalty>
  int64_t KeysBeforeHidden(int64_t batch, int64_t first_query, int64_t queries, float least,
                           const Penalty& penalty) const;

  HeadOperand operand_;
  MaskChoice choice_;
  MaskTests tests_;
};

}  // namespace shapeproof
