#include "engine/backends/gpu/chain_builder.h"

#include <algorithm>

#include "engine/backends/portable/element.h"

namespace shapeproof::gpu {
namespace {

using Instruction = Chain::Instruction;

bool CanStartPacks(const Floats& floats, int width) {
  return IsAligned(floats.data, std::min(width * ElementBytes(floats.dtype), kVectorBytes));
}

bool RepeatsInPacks(const Layout<1>& layout, int width) {
  return layout.inner_strides()[0] == 0 && layout.inner_dim() % width == 0;
}

}  // namespace

Activation Activation::Of(const KernelRequest& request) {
  const NodeAttributes attributes = AttributesOf(request);
  Activation activation = {attributes.Or("low", -INFINITY), attributes.Or("high", INFINITY)};
  if (const auto* curve = attributes.Find<int64_t>("curve")) {
    activation.curve = static_cast<fused::Curve>(*curve);
  }
  return activation;
}

void ChainBuilder::Append(Instruction::Kind kind, int code, float number) {
  chain_.code[chain_.size++] = {kind, static_cast<uint8_t>(code), number};
}

void ChainBuilder::Push(const Floats& floats, const Layout<1>& layout) {
  chain_.inputs[layouts_.size()].floats = floats;
  Append(Instruction::kPush, static_cast<int>(layouts_.size()));
  layouts_.push_back(layout);
}

void ChainBuilder::PushDense(const Floats& floats, int64_t count) {
  Push(floats, Layout<1>::Of({count}, {Strides{1}}));
}

void ChainBuilder::Combine(fused::Opcode op, bool swapped) {
  Append(swapped ? Instruction::kCombineSwapped : Instruction::kCombine, static_cast<int>(op));
}

void ChainBuilder::CombineWith(fused::Opcode op, float number) {
  Append(Instruction::kCombineWithNumber, static_cast<int>(op), number);
}

void ChainBuilder::Apply(fused::Curve curve) {
  Append(Instruction::kCurve, static_cast<int>(curve));
}

void ChainBuilder::Apply(const Activation& activation) {
  if (activation.low != -INFINITY) CombineWith(fused::Opcode::kMax, activation.low);
  if (activation.high != INFINITY) CombineWith(fused::Opcode::kMin, activation.high);
  if (activation.curve) Apply(*activation.curve);
}

void ChainBuilder::AddCycle(const Floats& terms, int64_t size, int64_t run) {
  Push(terms, Layout<1>::Of({layouts_[0].count / size / run, size, run}, {Strides{0, 1, 0}}));
  Combine(fused::Opcode::kAdd);
}

bool ChainBuilder::CanPack(const Floats& out, int width) const {
  bool can = CanStartPacks(out, width);
  for (size_t i = 0; i < layouts_.size(); ++i) {
    can &= RepeatsInPacks(layouts_[i], width) ||
           (GoesInPacks(layouts_[i], width) && CanStartPacks(chain_.inputs[i].floats, width));
  }
  return can;
}

absl::Status ChainBuilder::Launch(Gpu& gpu, const Floats& out) {
  if (layouts_[0].count > kMaxCount) return Declined();
  const int width = out.dtype != DType::kF32 && CanPack(out, 8) ? 8 : CanPack(out, 4) ? 4 : 1;
  chain_.out = out;
  for (size_t i = 0; i < layouts_.size(); ++i) {
    chain_.inputs[i].repeats = RepeatsInPacks(layouts_[i], width);
    SP_ASSIGN_OR_RETURN(chain_.inputs[i].walk, WalkOf(PackStarts(layouts_[i], width)));
  }
  const Items items = {static_cast<int>(layouts_[0].count / width)};
  return width == 8   ? gpu.Launch(RunChain<8>{items, chain_})
         : width == 4 ? gpu.Launch(RunChain<4>{items, chain_})
                      : gpu.Launch(RunChain<1>{items, chain_});
}

}  // namespace shapeproof::gpu
