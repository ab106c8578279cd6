#include <algorithm>
#include <map>

#include "engine/backends/fused_steps.h"
#include "engine/compile/fusion/passes.h"
#include "engine/compile/fusion/strided_view.h"

namespace shapeproof::passes {
namespace {

bool IsCopyable(DType dtype) {
  const int bits = BitWidth(dtype);
  return bits == 8 || bits == 16 || bits == 32 || bits == 64;
}

void Write(const StridedView& view, Step& step) {
  if (view.IsContiguous()) return BecomeView(step, view.base, view.offset);
  Become(step, fused::kStridedCopy, {view.base});
  SetStridedParams(step, 0, view.offset, view.Pieces());
}

}  // namespace

void MergeCopies(Program& program) {
  // All the views are found first, since they cannot be traced through the steps that replace
  // these.
  std::map<ValueId, StridedView> views;
  Rewriter::Sweep(program, [&](Rewriter& rewriter, Step& step) {
    if (step.kind == StepKind::kView || !IsCopyable(rewriter.DTypeOf(step.outputs[0]))) return;
    for (const ValueId output : step.outputs) {
      StridedView view = StridedView::Of(rewriter, output);
      if (view.base != output) views.emplace(output, std::move(view));
    }
  });
  std::vector<Step> steps;
  for (Step& step : program.steps) {
    const auto has_view = [&](ValueId id) { return views.contains(id); };
    if (step.outputs.empty() || !std::ranges::all_of(step.outputs, has_view)) {
      steps.push_back(std::move(step));
      continue;
    }
    for (const ValueId output : step.outputs) {
      Write(views.at(output),
            steps.emplace_back(Step{.op = "", .outputs = {output}, .node = step.node}));
    }
  }
  program.steps = std::move(steps);
}

}  // namespace shapeproof::passes
