// A loop's body is analyzed once, for an arbitrary iteration, under invariants that induction
// proves.

#include <algorithm>
#include <utility>

#include "engine/prove/verify/control/appending.h"
#include "engine/prove/verify/control/invariant.h"
#include "engine/prove/verify/control/loop_warnings.h"
#include "engine/prove/verify/control/stacking.h"
#include "engine/prove/verify/control/trips.h"

namespace shapeproof {
namespace {

constexpr int kMaxGuessesAtTrips = 2;

AbstractValue ScalarOf(DType dtype, const Expr& value, const Shape& shape = {}) {
  return {{dtype, Exprs(shape.begin(), shape.end()), Contents::Of({value})}};
}

// The values that a loop carries from one iteration to the next.
struct Carried {
  void Add(ValueId input, const AbstractValue& initial, const Expr& iteration) {
    inputs.push_back(input);
    invariants.emplace_back(initial.tensor, iteration);
    from_contents.push_back(initial.from_contents);
    sized_by_contents.push_back(false);
  }

  AbstractValues At(SymbolicState& state, const Expr& index) const {
    AbstractValues values;
    for (size_t i = 0; i < invariants.size(); ++i) {
      const auto anything = [&](const Interval& range) {
        const std::string& name = state.graph.values[inputs[i]].name;
        return state.NewSymbol(name + ".carried", range.low, range.high, sized_by_contents[i]);
      };
      values.push_back({invariants[i].At(index, anything), from_contents[i]});
    }
    return values;
  }

  std::vector<ValueId> inputs;  // Of the body.
  std::vector<Invariant> invariants;
  std::vector<bool> from_contents;
  // Whether contents decide a dim or a tracked element that the body gives.
  std::vector<bool> sized_by_contents;
};

// From the values that enter an iteration, the condition and then those that leave it.
using LoopStep = std::function<Results(const Expr& iteration, const AbstractValues& values)>;

// Its range has room for the index at which the loop ends.
Expr NewIteration(const ControlNode& at, const Expr& trips) {
  return at.state.analysis.pool->Symbol(at.node.name + ".iteration", {0, trips.range().high + 1});
}

bool HasFormulaOfContents(const TensorInfo& value, const DataSymbols& data) {
  const auto has_one = [&](const std::optional<Exprs>& list) {
    return list &&
           std::ranges::any_of(*list, [&](const Expr& e) { return data.ContentsDecide(e); });
  };
  return has_one(value.shape) || has_one(value.contents.elements);
}

// Returns the condition that the step gives under them.
AbstractValue SettleInvariants(ControlNode& at, const LoopStep& step, Carried& carried,
                               const Expr& iteration, const Expr& most) {
  AbstractValue again;
  bool settled = false;
  const auto try_step = [&] {
    Results next = step(iteration, carried.At(at.state, iteration));
    again = next ? (*next)[0] : ScalarOf(DType::kBool, 1);
    for (size_t i = 0; next && i < carried.invariants.size(); ++i) {
      const auto& [tensor, from_contents] = (*next)[1 + i];
      settled &= carried.invariants[i].Survives(tensor, at.state.judge.prover());
      settled &= carried.from_contents[i] || !from_contents;
      carried.from_contents[i] = carried.from_contents[i] || from_contents;
      if (HasFormulaOfContents(tensor, at.state.judge.data_symbols())) {
        carried.sized_by_contents[i] = true;
      }
    }
    return next;
  };
  while (!std::exchange(settled, true)) {
    at.analyzer.Try([&] { return at.state.InLoop(iteration, most, try_step); });
  }
  return again;
}

// Invariants, and the condition that the body gives under them.
struct Induction {
  Expr iteration;
  Carried carried = {};
  AbstractValue again = {};
  Expr least_trips = 0;  // What a look at the first iterations has shown.
};

// For the first `most` iterations of a Loop.
Induction Induct(ControlNode& at, const LoopStep& step, const Expr& most) {
  Induction result = {NewIteration(at, most)};
  for (size_t i = control::kLoopControls; i < at.node.inputs.size(); ++i) {
    result.carried.Add(at.signature.first_body->inputs[i], at.state[at.node.inputs[i]],
                       result.iteration);
  }
  result.again = SettleInvariants(at, step, result.carried, result.iteration, most);
  return result;
}

// With no condition input, the specification ignores the body's and ONNX Runtime obeys it.
bool IsTested(const Node& loop) { return loop.inputs.size() > 1 && loop.inputs[1] != kNoValue; }

TripBound TripsOf(ControlNode& at, const Induction& induction, const Expr& most) {
  const TensorInfo& again = induction.again.tensor;
  if (again.bounds().low.Is(1)) return {most, most};
  const std::optional<Exprs>& flag = again.contents.elements;
  if (!IsTested(at.node) || !flag || flag->size() != 1) return {most, Min(most, 1)};
  Prover& prover = at.state.judge.prover();
  const TripBound bound = BoundTrips(flag->front() != 0, induction.iteration, prover);
  return {prover.Simplify(Min(most, bound.most)), prover.Simplify(Min(most, bound.least))};
}

bool HasNarrowCounter(const ControlNode& at) {
  return std::any_of(
      at.node.inputs.begin() + control::kLoopControls, at.node.inputs.end(), [&](ValueId id) {
        const TensorInfo& value = at.state[id].tensor;
        return value.contents.elements && IsInteger(value.dtype) && BitWidth(value.dtype) < 64;
      });
}

// A narrow counter does not wrap because the loop ends, and the loop ends because it does not wrap.
// So the first iterations give a guess at the end, and induction up to there confirms it.
Induction InductToTheEnd(ControlNode& at, const LoopStep& step, const Expr& most) {
  if (!IsTested(at.node) || most.range().high <= kFewTrips || !HasNarrowCounter(at)) {
    return Induct(at, step, most);
  }
  const TripBound first = TripsOf(at, Induct(at, step, Min(most, kFewTrips)), most);
  Expr guess = first.most;
  for (int round = 0; round < kMaxGuessesAtTrips && !guess.Is(most); ++round) {
    Induction induction = Induct(at, step, guess);
    const Expr found = TripsOf(at, induction, most).most;
    if (at.state.Implies(found <= guess)) return induction;
    guess = found;
  }
  Induction induction = Induct(at, step, most);
  induction.least_trips = Min(first.least, kFewTrips + 1);
  return induction;
}

Expr TripCount(ControlNode& at, const Induction& induction, const Expr& most) {
  const TripBound bound = TripsOf(at, induction, most);
  if (bound.least.Is(bound.most)) return bound.most;
  const Expr least = Max(bound.least, Min(induction.least_trips, bound.most));
  // A limit that is an input decides the count, even where the counter is not tracked.
  const auto is_content = [&](const ExprNode* symbol) {
    return at.state.judge.data_symbols().ContentsDecide(Expr(symbol));
  };
  bool from_contents = induction.again.from_contents;
  for (const Expr& flag : induction.again.tensor.contents.elements.value_or(Exprs())) {
    from_contents |= std::ranges::any_of(flag.symbols(), is_content);
  }
  return at.state.NewSymbol(at.node.name + ".trips", at.state.judge.prover().Simplify(least),
                            bound.most, from_contents);
}

}  // namespace

void VisitCountedLoop(ControlNode& at) {
  const Node& node = at.node;
  SymbolicState& state = at.state;
  const size_t count = at.signature.carried;
  const Subgraph* body = at.signature.first_body;
  const std::optional<Expr> limit = at.Scalar(0, DType::kI64, kMaxTrips);
  const std::optional<Expr> starts = state.stuck ? std::nullopt : at.Scalar(1, DType::kBool, 1);
  if (!starts) return;
  const Expr most = Select(*starts != 0, Min(Max(*limit, 0), kMaxTrips), 0);
  const auto declared = [&](ValueId id) -> const DeclaredType& {
    return state.graph.values[id].declared;
  };
  const Shape counter = control::ControlShape(declared(body->inputs[0]));
  const Shape condition =
      control::ControlShape(declared(body->inputs[1]), ConditionRank(at).value_or(0));
  const LoopStep step = [&](const Expr& iteration, const AbstractValues& values) {
    AbstractValues inputs = {ScalarOf(DType::kI64, iteration, counter),
                             ScalarOf(DType::kBool, 1, condition)};
    inputs.insert(inputs.end(), values.begin(), values.end());
    Results next = at.VisitBody(*body, std::move(inputs));
    // Where contents may end the loop early, the condition may still have a part that bounds it.
    if (next && IsTested(node) && at.analyzer.policy().is_trial()) {
      next->front().tensor.contents.elements = state.Elements(body->outputs[0]);
    }
    return next;
  };
  if (IsTested(node)) NameLimits(at);
  const Induction induction = InductToTheEnd(at, step, most);
  const Carried& carried = induction.carried;
  const Expr trips = state.judge.prover().Simplify(TripCount(at, induction, most));
  const Expr iteration = NewIteration(at, trips);
  std::vector<std::optional<DataLineage::Pieces>> pieces(count);
  const auto visit = [&]() -> Results {
    const Results next = step(iteration, carried.At(state, iteration));
    if (!next || !at.RequireScalar("the body's condition", (*next)[0].tensor, DType::kBool))
      return {};
    AbstractValues scans;
    for (size_t i = 0; i < node.outputs.size() && !state.stuck; ++i) {
      if (i < count) {
        const TensorInfo& before = state[node.inputs[control::kLoopControls + i]].tensor;
        const TensorInfo& after = (*next)[1 + i].tensor;
        at.RequireSameType(before, after, control::KeepsType(node, before, after, true));
        pieces[i] = AppendedPieces(at, i, iteration);
      } else {
        scans.push_back(Stacked(at, (*next)[1 + i], iteration, trips, body->outputs[1 + i]));
      }
    }
    return state.stuck ? std::nullopt : std::optional(scans);
  };
  const Results stacked = VisitIterations(at, iteration, trips, node.outputs.size() > count, visit);
  if (state.stuck) return;
  WarnOfControls(at);
  at.WarnIfSkippedBodyFails(trips > 0, [&] { return step(0, carried.At(state, 0)); });
  const AbstractValues finals = carried.At(state, trips);
  for (size_t i = 0; i < node.outputs.size() && !state.stuck; ++i) {
    AbstractValue output = i < count ? finals[i]
                           : stacked ? (*stacked)[i - count]
                                     : AbstractValue();
    output.from_contents |= state.judge.data_symbols().ContentsDecide(trips);
    if (i < count) {
      if (pieces[i]) state.lineage().NotePieces(node.outputs[i], *std::move(pieces[i]));
      at.analyzer.Define(node, node.outputs[i], std::move(output));
    } else {
      WarnOfEmptyStack(at, body->outputs[1 + i], trips);
      DefineStacked(at, i, std::move(output), iteration);
    }
  }
}

void VisitTestedLoop(ControlNode& at) {
  const Node& node = at.node;
  SymbolicState& state = at.state;
  const size_t count = at.signature.carried;
  const Subgraph* test = at.signature.first_body;
  const Subgraph* body = at.signature.second_body;
  const bool is_trial = at.analyzer.policy().is_trial();
  const LoopStep step = [&](const Expr& /*iteration*/, const AbstractValues& values) -> Results {
    if (!at.VisitBody(*test, values)) return std::nullopt;
    const std::optional<Expr> flag = at.Scalar(test->outputs[0], "the condition", DType::kBool);
    if (!flag) return std::nullopt;
    // A typed body is visited even if it cannot be reached.
    const Cond goes_on = state.Implies(*flag == 0) ? Cond(true) : *flag != 0;
    Results next = state.Under(goes_on, [&] {
      Results given = at.VisitBody(*body, values);
      for (const auto* ids : {&body->inputs, &test->inputs, &node.outputs})
        at.RequireDeclaredTypes(*ids, given);
      if (given) at.WarnIfShapesDiffer(values, *given);
      return given;
    });
    if (!next) next = values;
    next->insert(next->begin(), ScalarOf(DType::kBool, *flag));
    next->front().from_contents = state.judge.data_symbols().ContentsDecide(*flag);
    return next;
  };
  const Expr trial = NewIteration(at, kMaxTrips);
  Carried carried;
  for (size_t i = 0; i < count; ++i) {
    AbstractValue initial = state[node.inputs[i]];
    // Tracking elements takes several guesses, which would multiply with those of an outer loop.
    if (is_trial) initial = {{initial.tensor.dtype, initial.tensor.shape}, true};
    carried.Add(body->inputs[i], initial, trial);
  }
  const bool was_typed = std::exchange(state.in_typed_body, at.flow.is_typed);
  const AbstractValue again = SettleInvariants(at, step, carried, trial, kMaxTrips);
  // The condition is tested once more than the body runs.
  const std::optional<Expr> formula = TripsWhile((*again.tensor.contents.elements)[0] != 0, trial);
  const Expr tests =
      formula ? *formula : state.NewSymbol(node.name + ".tests", 1, kMaxTrips, again.from_contents);
  if (!is_trial) {
    const Expr iteration = NewIteration(at, tests);
    state.InLoop(iteration, tests, [&] { return step(iteration, carried.At(state, iteration)); });
  }
  state.in_typed_body = was_typed;
  if (!state.stuck) at.analyzer.Define(node, carried.At(state, tests - 1));
}

}  // namespace shapeproof
