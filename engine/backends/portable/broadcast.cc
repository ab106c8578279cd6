#include "engine/backends/portable/broadcast.h"

namespace shapeproof {

std::optional<BinaryOp> FindBinary(const KernelRequest& request) {
  const Attributes& attributes = AttributesOf(request);
  const bool fmod = AttributeOr<int64_t>(attributes, "fmod", 0) != 0;
  const bool left = AttributeOr<std::string>(attributes, "direction", "") == "LEFT";
  return FindByName<BinaryOp>(request.op,
                              {{"Add", BinaryOp::kAdd},
                               {"Sum", BinaryOp::kAdd},
                               {"Sub", BinaryOp::kSub},
                               {"Mul", BinaryOp::kMul},
                               {"Div", BinaryOp::kDiv},
                               {"Max", BinaryOp::kMax},
                               {"Min", BinaryOp::kMin},
                               {"Mod", fmod ? BinaryOp::kTruncatedMod : BinaryOp::kFlooredMod},
                               {"PRelu", BinaryOp::kPRelu},
                               {"BitwiseAnd", BinaryOp::kBitAnd},
                               {"BitwiseOr", BinaryOp::kBitOr},
                               {"BitwiseXor", BinaryOp::kBitXor},
                               {"BitShift", left ? BinaryOp::kShiftLeft : BinaryOp::kShiftRight}});
}

}  // namespace shapeproof
