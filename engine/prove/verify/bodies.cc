// What all control flow shares.

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "engine/prove/verify/value_kind.h"
#include "engine/prove/verify/walker.h"
#include "ops/registry.h"

namespace shapeproof {

std::optional<std::optional<Knowns>> Walker::VisitControlFlow(const Node& node,
                                                              const ControlFlow& flow,
                                                              absl::Span<const Node> rest,
                                                              const std::vector<ValueId>& outputs) {
  if (!RequireDense(node, node.inputs)) return std::nullopt;
  if (flow.is_typed) {
    const Rule& rule = **Registry::BuiltIn().Find(node.domain, node.op, node.opset);
    Operands operands = MakeOperands(node);
    operands.output_count = 1;  // The bodies say how many there must be.
    if (!Apply(node, rule, operands)) return std::nullopt;
  }
  const std::string fault = AttributeFault(flow, node.attributes, node.opset);
  if (!Require(node, "signature", fault.empty(), {"{}", {fault}})) return std::nullopt;
  switch (flow.kind) {
    case ControlFlow::Kind::kBranch:
      return VisitBranch(node, flow, rest, outputs);
    case ControlFlow::Kind::kCountedLoop:
      VisitCountedLoop(node, flow);
      break;
    case ControlFlow::Kind::kTestedLoop:
      VisitTestedLoop(node, flow);
      break;
    case ControlFlow::Kind::kScan:
      VisitScan(node, flow);
      break;
    case ControlFlow::Kind::kMap:
      VisitSequenceMap(node, flow);
      break;
  }
  return std::nullopt;
}

std::optional<Knowns> Walker::InScope(const std::function<std::optional<Knowns>()>& walk) {
  const MemoryBound memory = memory_;
  const size_t refined = refined_.size();
  const auto unreachable = [&] { return judge_.ProveUnreachable() == Answer::Kind::kProved; };
  std::optional<Knowns> values = invalid_ || unreachable() ? std::nullopt : walk();
  if (values && unreachable()) values.reset();
  for (; refined_.size() > refined; refined_.pop_back()) {
    known_[refined_.back().first] = refined_.back().second;
  }
  memory_ = memory;
  stuck_ = invalid_;
  judge_.Leave();
  return values;
}

std::optional<Knowns> Walker::WalkBody(const Node& node, const Subgraph& body, Knowns inputs) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    Bind(node, body.inputs[i], inputs[i]);
    analysis_.values[body.inputs[i]] = inputs[i].tensor;
    known_[body.inputs[i]] = std::move(inputs[i]);
  }
  ++depth_;
  std::optional<Knowns> outputs = Walk(body.nodes, body.outputs);
  --depth_;
  if (outputs && !RequireDense(node, body.outputs)) outputs.reset();
  return outputs;
}

bool Walker::RequireDense(const Node& node, const std::vector<ValueId>& ids) {
  return std::ranges::all_of(ids, [&](ValueId id) {
    return id == kNoValue || !known_[id].tensor.ragged ||
           Require(node, "ragged", false,
                   {"{} is ragged, and cannot be passed to or from a body; use Unnest first",
                    {graph_.values[id].name}});
  });
}

const Subgraph* Walker::Body(const Node& node, const char* name, size_t inputs, size_t outputs) {
  const auto found = node.bodies.find(name);
  if (!Require(node, "signature", found != node.bodies.end(),
               {"the graph '{}' is missing", {std::string(name)}})) {
    return nullptr;
  }
  const Subgraph& body = found->second;
  const bool fits =
      Require(node, "signature", body.inputs.size() == inputs && body.outputs.size() == outputs,
              {"'{}' has {} inputs and {} outputs, and must have {} and {}",
               {std::string(name), Expr(body.inputs.size()), Expr(body.outputs.size()),
                Expr(inputs), Expr(outputs)}});
  return fits ? &body : nullptr;
}

bool Walker::RequireTensor(const Node& node, const char* id, const std::string& what,
                           const TensorInfo& value) {
  return !IsContainer(value) ||
         Require(node, id, false, {"{} is {}, and must be a tensor", {what, TypeText(value)}});
}

bool Walker::RequireScalar(const Node& node, const std::string& what, const TensorInfo& value,
                           DType dtype) {
  if (!HasKnownKind(value)) {
    GiveUpOnLost(node, "scalar", "the shape of " + what);
    return true;
  }
  const Cond fits =
      value.dtype == dtype && !IsContainer(value) ? Product(*value.shape) == 1 : false;
  return Require(node, "scalar", fits,
                 {"{} is {}, and must be one {}", {what, TypeText(value), dtype}});
}

bool Walker::RequireSameType(const Node& node, const TensorInfo& a, const TensorInfo& b,
                             const std::string& words, bool may_be_bare) {
  const bool kinds_known = HasKnownKind(a) && HasKnownKind(b);
  if (a.dtype == DType::kUnknown || b.dtype == DType::kUnknown ||
      (!kinds_known && (IsContainer(a) || IsContainer(b)))) {
    GiveUpOnLost(node, "same_type", "the type of a result");
    return true;
  }
  const bool wrapped_alike = b.has_value ? a.has_value.has_value() : !a.has_value || may_be_bare;
  const bool same =
      a.dtype == b.dtype && a.length.has_value() == b.length.has_value() && wrapped_alike;
  return same || Require(node, "same_type", false, {words, {TypeText(a), TypeText(b)}});
}

void Walker::GiveUpOnLost(const Node& node, const char* id, const std::string& what) {
  judge_.MarkInexact();
  if (analysis_.Count(Outcome::kUnknown) > 0) return;
  Report(node, {Outcome::kUnknown, "", "", ConstraintId(node, id),
                std::string(NotKnownYet(what).message())});
}

std::optional<Expr> Walker::Scalar(const Node& node, size_t input, DType dtype,
                                   const Expr& absent) {
  if (input >= node.inputs.size() || node.inputs[input] == kNoValue) return absent;
  return Scalar(node, node.inputs[input], absl::StrCat("input ", input), dtype);
}

std::optional<Expr> Walker::Scalar(const Node& node, ValueId id, const std::string& what,
                                   DType dtype) {
  const auto [tensor, from_contents] = known_[id];
  if (!RequireScalar(node, what, tensor, dtype)) return std::nullopt;
  if (const std::optional<Exprs> elements = Elements(id)) return (*elements)[0];
  return Hidden(graph_.values[id].name, RangeOf(dtype).low, RangeOf(dtype).high, from_contents);
}

void Walker::WarnIfShapesDiffer(const Node& node, const Knowns& some, const Knowns& others) {
  const auto same = [&](const Expr& a, const Expr& b) { return judge_.prover().Implies(a == b); };
  for (size_t i = 0; i < some.size() && !guessing_; ++i) {
    const std::optional<Exprs>& a = some[i].tensor.shape;
    const std::optional<Exprs>& b = others[i].tensor.shape;
    if (!a || !b || std::equal(a->begin(), a->end(), b->begin(), b->end(), same)) continue;
    const Message message(
        "result {} takes both {} and {}: its type allows that, but the specification wants one "
        "shape",
        {Expr(i), *a, *b});
    Report(node, {Outcome::kWarning, "", "", ConstraintId(node, "same_shape"), message.Text()});
  }
}

}  // namespace shapeproof
