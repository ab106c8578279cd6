#pragma once

// What control flow requires of its operands. The prover applies these to symbolic types and the
// runtime to concrete ones: later proofs assume each, so a run must check each.

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "engine/prove/verify/analysis.h"
#include "ops/control_flow.h"

namespace shapeproof::control {

// A Loop's trip count and condition come before the carried values.
inline constexpr size_t kLoopControls = 2;

// What a node's operands, attributes and bodies say of its form.
struct Signature {
  std::optional<Obligation> fault = {};  // If there is one, the rest means nothing.
  const Subgraph* first_body = nullptr;
  const Subgraph* second_body = nullptr;
  size_t carried = 0;  // The values that go from one iteration to the next.

  // Before opset 9, a Scan's first input gives lengths, and all others have a batch axis in front.
  bool batched = false;
  // One of each for every scan input, or every scan output.
  std::vector<int64_t> input_axes = {};
  std::vector<int64_t> input_directions = {};
  std::vector<int64_t> output_axes = {};
  std::vector<int64_t> output_directions = {};
};

Signature SignatureOf(const Node& node, const ControlFlow& flow);

// `what` is the value's role, such as "input 0".
Obligation IsTensor(const Node& node, const char* id, const std::string& what,
                    const TensorInfo& value);
Obligation IsScalar(const Node& node, const std::string& what, const TensorInfo& value,
                    DType dtype);
// Of what the two branches give for one output.
Obligation BranchesAgree(const Node& node, size_t output, const TensorInfo& a, const TensorInfo& b);
// Of a carried value, before and after the body. With `may_be_bare`, an optional may come back as
// what it holds, as PyTorch exports a value that starts as None.
Obligation KeepsType(const Node& node, const TensorInfo& before, const TensorInfo& after,
                     bool may_be_bare);
Obligation KeepsShape(const Node& node, const TensorInfo& before, const TensorInfo& after);
// Of a scan output. `first` is the size in the first iteration.
Obligation IsStackable(const Node& node, const TensorInfo& each);
Obligation KeepsSize(const Node& node, size_t axis, const Expr& size, const Expr& first);
// Those two, for types that are concrete. A proof gives each value one dtype and one rank.
std::vector<Obligation> StacksOn(const Node& node, const TensorInfo& first, const TensorInfo& each);
Obligation HasOutputAxis(const Node& node, size_t output, size_t rank, int64_t axis);

// The conditions on all the inputs, in order. They end early, with no count of iterations, at one
// that is false or at a type that is not known.
struct Iterations {
  std::vector<Obligation> obligations = {};
  std::optional<Expr> count = {};
};
Iterations ScanIterations(const Node& node, const Signature& signature, const Tensors& inputs);
Iterations MapIterations(const Node& node, const Tensors& inputs);
Obligation IsMappedItem(const Node& node, const TensorInfo& item);

// The shapes that the specification of Loop leaves open are ONNX Runtime's.

// Of the counter or the condition, as the body takes it. One that is not declared follows the
// node's own operand, of rank `given`.
inline Shape ControlShape(const DeclaredType& declared, size_t given = 0) {
  return (declared.shape ? declared.shape->size() : given) == 0 ? Shape() : Shape{1};
}

// The number that a body declares for an axis of its output. After no iterations, an axis whose
// size varies has that size, or else 0.
inline std::optional<int64_t> DeclaredSize(const DeclaredType& declared, size_t axis) {
  if (!declared.shape || axis >= declared.shape->size()) return std::nullopt;
  const auto* size = std::get_if<int64_t>(&(*declared.shape)[axis]);
  return size != nullptr ? std::optional(*size) : std::nullopt;
}

}  // namespace shapeproof::control
