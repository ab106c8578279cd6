#include "engine/prove/verify/control/control_node.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "engine/prove/verify/declared_types.h"
#include "engine/prove/verify/value_kind.h"

namespace shapeproof {

std::optional<Results> ControlNode::Visit(const RestOfGraph& rest) {
  using enum ControlFlow::Kind;
  if (!RequireDense(node.inputs)) return std::nullopt;
  if (flow.is_typed) {
    const Rule& rule = **FindRule(node);
    Operands operands = state.OperandsOf(node);
    operands.output_count = 1;  // The bodies say how many there must be.
    if (!analyzer.Apply(node, rule, operands)) return std::nullopt;
  }
  if (signature.fault && !Require(*signature.fault)) return std::nullopt;
  if (flow.kind == kBranch) return VisitBranch(*this, rest);
  if (flow.kind == kCountedLoop) VisitCountedLoop(*this);
  if (flow.kind == kTestedLoop) VisitTestedLoop(*this);
  if (flow.kind == kScan) VisitScan(*this);
  if (flow.kind == kMap) VisitSequenceMap(*this);
  return std::nullopt;
}

Results ControlNode::VisitBody(const Subgraph& body, AbstractValues inputs) {
  Results outputs = analyzer.VisitBody(node, body, std::move(inputs));
  if (outputs && !RequireDense(body.outputs)) outputs.reset();
  return outputs;
}

bool ControlNode::RequireDense(const std::vector<ValueId>& ids) {
  return std::ranges::all_of(ids, [&](ValueId id) {
    if (id != kNoValue && IsMap(state[id].tensor.dtype)) {
      return Require(Demanding(node, "signature", false,
                               {"{} holds a map, and cannot be passed to or from a body",
                                {state.graph.values[id].name}}));
    }
    return id == kNoValue || !state[id].tensor.ragged ||
           Require(
               Demanding(node, "ragged", false,
                         {"{} is ragged, and cannot be passed to or from a body; use Unnest first",
                          {state.graph.values[id].name}}));
  });
}

bool ControlNode::RequireScalar(const std::string& what, const TensorInfo& value, DType dtype) {
  if (HasKnownKind(value)) return Require(control::IsScalar(node, what, value, dtype));
  GiveUpOnLost("scalar", "the shape of " + what);
  return true;
}

bool ControlNode::RequireSameType(const TensorInfo& a, const TensorInfo& b,
                                  const Obligation& same) {
  const bool kinds_known = HasKnownKind(a) && HasKnownKind(b);
  if (a.dtype == DType::kUnknown || b.dtype == DType::kUnknown ||
      (!kinds_known && (IsContainer(a) || IsContainer(b)))) {
    GiveUpOnLost("same_type", "the type of a result");
    return true;
  }
  return Require(same);
}

void ControlNode::RequireDeclaredTypes(const std::vector<ValueId>& ids, Results& values) {
  for (size_t i = 0; values && i < ids.size(); ++i) {
    if (ids[i] != kNoValue) RequireDeclaredType(analyzer, node, ids[i], (*values)[i]);
  }
  if (state.stuck) values.reset();
}

void ControlNode::GiveUpOnLost(const char* id, const std::string& what) {
  state.judge.MarkInexact();
  if (state.analysis.Count(Outcome::kUnknown) > 0) return;
  analyzer.Report(node, Outcome::kUnknown, ConstraintId(node, id),
                  std::string(NotKnownYet(what).message()));
}

std::optional<Expr> ControlNode::Scalar(size_t input, DType dtype, const Expr& absent) {
  if (input >= node.inputs.size() || node.inputs[input] == kNoValue) return absent;
  return Scalar(node.inputs[input], absl::StrCat("input ", input), dtype);
}

std::optional<Expr> ControlNode::Scalar(ValueId id, const std::string& what, DType dtype) {
  const auto [tensor, from_contents] = state[id];
  if (!RequireScalar(what, tensor, dtype)) return std::nullopt;
  if (const std::optional<Exprs> elements = state.Elements(id)) return (*elements)[0];
  return state.NewSymbol(state.graph.values[id].name, RangeOf(dtype).low, RangeOf(dtype).high,
                         from_contents);
}

void ControlNode::Warn(const char* id, const Message& message) {
  analyzer.Report(node, Outcome::kWarning, ConstraintId(node, id), message.Text());
}

void ControlNode::WarnIfShapesDiffer(const AbstractValues& some, const AbstractValues& others) {
  const auto same = [&](const Expr& a, const Expr& b) { return state.Implies(a == b); };
  for (size_t i = 0; i < some.size() && warns(); ++i) {
    const std::optional<Exprs>& a = some[i].tensor.shape;
    const std::optional<Exprs>& b = others[i].tensor.shape;
    if (!a || !b || std::equal(a->begin(), a->end(), b->begin(), b->end(), same)) continue;
    Warn("same_shape",
         {"result {} takes both {} and {}: its type allows that, but the specification wants one "
          "shape",
          {Expr(i), *a, *b}});
  }
}

void ControlNode::WarnIfSkippedBodyFails(const Cond& runs, const std::function<Results()>& visit) {
  if (!warns() || state.stuck || !state.Implies(!runs) || !analyzer.WouldFail(node, visit)) return;
  Warn("skipped_body",
       {"a body that never runs has a fault; ONNX Runtime refuses the model if its shape inference "
        "finds it",
        {}});
}

}  // namespace shapeproof
