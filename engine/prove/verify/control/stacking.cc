#include "engine/prove/verify/control/stacking.h"

#include <utility>

#include "engine/prove/verify/control/invariant.h"

namespace shapeproof {

Results VisitIterations(ControlNode& at, const Expr& iteration, const Expr& trips,
                        bool has_scan_outputs, const std::function<Results()>& visit) {
  Results values = at.state.InLoop(iteration, trips, visit);
  if (values || at.state.stuck || !has_scan_outputs) return values;
  return at.analyzer.Try([&] { return at.state.Under(true, visit); });
}

AbstractValue Stacked(ControlNode& at, const AbstractValue& each, const Expr& iteration,
                      const Expr& trips, ValueId loop_output) {
  const Node& node = at.node;
  SymbolicState& state = at.state;
  AbstractValue stacked = {{each.tensor.dtype}, each.from_contents};
  if (!at.Require(control::IsStackable(node, each.tensor))) return stacked;
  if (!each.tensor.shape) {
    at.GiveUpOnLost("scan_output_shape", "the shape of a scan output");
    return stacked;
  }
  stacked.tensor.shape = Exprs{trips};
  for (Expr dim : *each.tensor.shape) {
    const size_t axis = stacked.tensor.shape->size() - 1;
    if (IsLocal(dim, iteration, false)) {
      const bool by_contents = state.judge.data_symbols().ContentsDecide(dim);
      const Obligation same = control::KeepsSize(node, axis, dim, dim);
      if (!by_contents) state.judge.MarkInexact();
      at.analyzer.Report(node, by_contents ? Outcome::kRuntime : Outcome::kUnknown, same.id,
                         same.message.Text());
    } else {
      const Expr first = Substitute(dim, iteration.node(), 0);
      if (!at.Require(control::KeepsSize(node, axis, dim, first))) break;
      if (loop_output != kNoValue && at.analyzer.policy().Varies(loop_output, axis, dim)) {
        const DeclaredType& declared = state.graph.values[loop_output].declared;
        dim = Select(trips > 0, first, control::DeclaredSize(declared, axis).value_or(0));
      } else {
        // With no iteration to go by, a run knows only the sizes that the input dims give.
        dim = state.judge.data_symbols().OccurIn(first) ? Select(trips > 0, first, 0) : first;
      }
    }
    stacked.tensor.shape->push_back(dim);
  }
  return stacked;
}

void DefineStacked(ControlNode& at, size_t output, AbstractValue stacked, const Expr& iteration) {
  const Node& node = at.node;
  SymbolicState& state = at.state;
  if (std::optional<Exprs>& shape = stacked.tensor.shape) {
    const size_t rank = shape->size();
    if (rank > kMaxRank && !at.Require(control::HasOutputAxis(node, output, rank, 0))) return;
    for (Expr& dim : *shape) {
      // With no iteration, nothing has checked what keeps the body's sizes from being negative.
      dim = IsLocal(dim, iteration, true)
                ? state.NewSymbol(node.name + ".size", 0, kMaxElements,
                                  state.judge.data_symbols().ContentsDecide(dim))
                : Max(dim, 0);
    }
  }
  at.analyzer.Define(node, node.outputs[output], std::move(stacked));
}

}  // namespace shapeproof
