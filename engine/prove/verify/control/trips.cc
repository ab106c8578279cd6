#include "engine/prove/verify/control/trips.h"

#include <algorithm>
#include <set>

#include "engine/prove/verify/control/invariant.h"
#include "engine/prove/verify/value_kind.h"

namespace shapeproof {
namespace {

// For a condition with alternatives, such as `i <= n` as floats, which also holds where n + 1
// rounds to n. It is a formula only if they add at most one iteration to the longest-lived.
std::optional<Expr> TripsWhileAny(const Cond& again, const Expr& iteration, Prover& prover) {
  if (again.expr().kind() != ExprKind::kOr || IsLocal(again.expr(), iteration, false))
    return std::nullopt;
  std::optional<Expr> least;
  for (const Expr& part : again.expr().args()) {
    const std::optional<Expr> trips = TripsWhile(Cond(part), iteration);
    if (trips) least = least ? Max(*least, *trips) : *trips;
  }
  if (!least || !prover.Implies(!again || iteration != *least)) return std::nullopt;
  // Beyond the iteration's range, the loop's own limit has ended it.
  const Expr last = Min(*least - 1, iteration.range().high);
  return Select(Cond(Substitute(again.expr(), iteration.node(), last)), *least + 1, *least);
}

}  // namespace

std::optional<Expr> TripsWhile(const Cond& again, const Expr& iteration) {
  if (again.IsTrue()) return kMaxTrips;
  if (!IsLocal(again.expr(), iteration, true)) return Select(again, kMaxTrips, 1);
  const ExprKind kind = again.expr().kind();
  if (kind != ExprKind::kNonNegative && kind != ExprKind::kNonZero) return std::nullopt;
  // It tests room - stride * iteration.
  const Expr& margin = again.expr().args()[0];
  const Expr room = Substitute(margin, iteration.node(), 0);
  const std::optional<Expr> stride = ExactQuotient(room - margin, iteration);
  if (!stride || !stride->constant() || IsLocal(room, iteration, true)) return std::nullopt;
  if (kind == ExprKind::kNonNegative) {
    return stride->range().low > 0 ? std::optional(Max(room / *stride + 2, 1)) : std::nullopt;
  }
  if (Magnitude(stride->range().low) != 1) return std::nullopt;
  const Expr last = room * *stride;
  return Select(last >= 0, last + 1, kMaxTrips);
}

TripBound BoundTrips(const Cond& again, const Expr& iteration, Prover& prover) {
  const Expr& whole = again.expr();
  Expr most = kMaxTrips;
  bool is_exact = true;
  for (const Expr& part : whole.kind() == ExprKind::kAnd ? whole.args() : Exprs{whole}) {
    std::optional<Expr> trips = TripsWhile(Cond(part), iteration);
    if (!trips) trips = TripsWhileAny(Cond(part), iteration, prover);
    if (trips) most = Min(most, *trips);
    is_exact &= trips.has_value();
  }
  if (is_exact) return {most, most};
  if (IsLocal(whole, iteration, false)) return {most, 1};
  // A counter that is compared as a float may end the loop early, once it is rounded.
  for (const Expr& least : {most, Min(most, kFewTrips)}) {
    if (prover.Implies(again || iteration + 1 >= least)) return {most, least};
  }
  return {most, 1};
}

void NameLimits(ControlNode& at) {
  const Subgraph& body = *at.signature.first_body;
  std::set<ValueId> read = {body.outputs[0]};
  for (auto node = body.nodes.rbegin(); node != body.nodes.rend(); ++node) {
    size_t made = 0;
    for (const ValueId id : node->outputs) made += id != kNoValue ? read.erase(id) : 0;
    if (made > 0) read.insert(node->inputs.begin(), node->inputs.end());
  }
  for (size_t i = 0; i < body.inputs.size(); ++i) {
    if (read.erase(body.inputs[i]) > 0 && i >= control::kLoopControls) {
      read.insert(at.node.inputs[i]);
    }
  }
  read.erase(kNoValue);
  for (const ValueId id : read) {
    const TensorInfo& value = at.state[id].tensor;
    const std::optional<Shape> shape = value.TrackableShape();
    if (shape && ElementCount(*shape) == 1 && IsInteger(value.dtype) && !IsContainer(value)) {
      at.state.Elements(id);
    }
  }
}

}  // namespace shapeproof
