#include "engine/backends/fused_steps.h"
#include "engine/compile/fusion/passes.h"
#include "engine/compile/fusion/rewriter.h"

namespace shapeproof::passes {
namespace {

// The MatMulNBits whose output this is and which nothing else reads, if it has no activation yet.
const Step* OpenNBitsProduct(const Rewriter& rewriter, ValueId id) {
  const Step* product = rewriter.Maker(id);
  if (product == nullptr || product->kind != StepKind::kKernel || product->op != "MatMulNBits" ||
      product->node->domain != "com.microsoft" || rewriter.Reads(id) != 1 ||
      !rewriter.IsFusable(id)) {
    return nullptr;
  }
  const auto has = [&](const char* attribute) { return product->attributes.contains(attribute); };
  return has("low") || has("high") || has("curve") ? nullptr : product;
}

bool TakeNBitsTerm(const Rewriter& rewriter, Step& product, ValueId result, ValueId term) {
  product.inputs.resize(fused::kNBitsAddend + 1, kNoValue);
  const Exprs& shape = rewriter.ShapeOf(result);
  const bool is_bias = product.inputs[fused::kNBitsBias] == kNoValue &&
                       rewriter.Weights(term) != nullptr && !shape.empty() &&
                       SameDims(rewriter.ShapeOf(term), {shape.back()});
  ValueId& input = product.inputs[is_bias ? fused::kNBitsBias : fused::kNBitsAddend];
  if (input != kNoValue || !(is_bias || rewriter.SameShape(result, term))) return false;
  input = term;
  return true;
}

void FuseIntoNBitsProduct(Rewriter& rewriter, Step& step) {
  const bool adds = IsOp(step, "Add");
  if (!adds && !IsOp(step, kActivation)) return;
  for (size_t side = 0; side < step.inputs.size(); ++side) {
    const Step* open = OpenNBitsProduct(rewriter, step.inputs[side]);
    if (open == nullptr) continue;
    Step product = *open;
    product.outputs = step.outputs;
    if (!adds) {
      product.attributes.insert(step.attributes.begin(), step.attributes.end());
    } else if (!TakeNBitsTerm(rewriter, product, step.inputs[side], step.inputs[1 - side])) {
      continue;
    }
    step = std::move(product);
    return;
  }
}

}  // namespace

void FuseNBitsEpilogues(Program& program) { Rewriter::Sweep(program, FuseIntoNBitsProduct); }

}  // namespace shapeproof::passes
