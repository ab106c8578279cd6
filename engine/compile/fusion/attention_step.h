// Writes a fused::kAttention step, for the ways in which a graph may spell attention.
#pragma once

#include <array>
#include <vector>

#include "engine/backends/fused_steps.h"
#include "engine/compile/fusion/mask_table.h"

namespace shapeproof::passes {

struct ScoreMask {
  // Exporters turn a mask of bool into one of 0 and -inf, anew in each layer.
  static ScoreMask Added(const Rewriter& rewriter, ValueId id);

  ValueId value;
  // For a mask of bool: false, then true.
  std::array<float, 2> constants = {};
  std::array<int64_t, 2> keeps = {1, 1};
};

struct AttentionParts {
  ValueId queries, keys;
  double scale = 1;
  std::vector<ScoreMask> masks = {};  // In the order in which they apply.
  ValueId values = kNoValue;
  Expr length = 0;  // Of a row of scores.
  fused::ZeroedRows zeroed = fused::ZeroedRows::kNone;
  // As the Attention operator takes them, the keys are not turned, and heads share keys and values
  // in groups of this many. Otherwise it is 0.
  int64_t group = 0;
};

// Replaces the step, which has one output, unless the kernel cannot read the operands.
void BecomeAttention(Rewriter& rewriter, MaskTables& tables, const AttentionParts& parts,
                     Step& step);
// Replaces the Transpose with an attention that writes its rows where that would put them.
void TakeOverTranspose(const Rewriter& rewriter, const Step& attention, Step& transpose);

}  // namespace shapeproof::passes
