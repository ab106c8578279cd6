#include "engine/backends/portable/unary.h"

namespace shapeproof {

UnaryFunction FunctionOf(UnaryOp op, const KernelRequest& request) {
  using enum UnaryOp;
  const NodeAttributes attributes = AttributesOf(request);
  if (attributes.Text("approximate") == "tanh") return {kTanhGelu};
  if (op == kShrink) return {op, attributes.Float("lambd"), attributes.Float("bias")};
  // Elu is a Selu without gamma.
  return {op, attributes.Float("alpha"),
          op == kSelu ? attributes.Or("gamma", 1.0F) : attributes.Float("beta")};
}

}  // namespace shapeproof
