#include "engine/compile/fusion/passes.h"

#include "engine/compile/fusion/all_passes.h"

namespace shapeproof {

void RunPasses(Program& program) {
  passes::Simplify(program);
  passes::FuseNorms(program);
  passes::FindActivations(program);
  passes::FuseAttention(program);
  passes::PutChannelsLast(program);
  passes::FuseEpilogues(program);
  passes::FuseElementwise(program);
  passes::MergeCopies(program);
}

}  // namespace shapeproof
