// A loop's body is walked once, for an arbitrary iteration, under invariants that induction proves.

#include <algorithm>
#include <utility>

#include "engine/prove/verify/invariant.h"
#include "engine/prove/verify/loop_shapes.h"
#include "engine/prove/verify/walker.h"

namespace shapeproof {
namespace {

// The trip count and the condition come before the carried values.
constexpr size_t kControlInputs = 2;
// A proof assumes that a loop ends within this many iterations: years, at one a microsecond.
constexpr int64_t kMaxTrips = int64_t{1} << 48;

Known ScalarOf(DType dtype, const Expr& value, const Shape& shape = {}) {
  return {{dtype, Exprs(shape.begin(), shape.end()), Contents::Of({value})}};
}

// How many iterations start if each ends by testing `again`, where that is a formula.
std::optional<Expr> TripsWhile(const Cond& again, const Expr& iteration) {
  if (again.IsTrue()) return kMaxTrips;
  if (!IsLocal(again.expr(), iteration, true)) return Select(again, kMaxTrips, 1);
  if (again.expr().kind() != ExprKind::kNonNegative) return std::nullopt;
  // room - stride * iteration >= 0
  const Expr& margin = again.expr().args()[0];
  const Expr room = Substitute(margin, iteration.node(), 0);
  const std::optional<Expr> stride = ExactQuotient(room - margin, iteration);
  if (!stride || !stride->constant() || stride->range().low <= 0 ||
      IsLocal(room, iteration, true)) {
    return std::nullopt;
  }
  return Max(room / *stride + 2, 1);
}

}  // namespace

std::optional<Knowns> Walker::InLoop(const Expr& iteration, const Expr& trips,
                                     bool has_scan_outputs,
                                     const std::function<std::optional<Knowns>()>& walk) {
  judge_.EnterLoop(iteration, trips);
  std::optional<Knowns> values = InScope(walk);
  if (values || stuck_ || !has_scan_outputs) return values;
  const bool was_guessing = std::exchange(guessing_, true);
  const Judge before = judge_;
  judge_.Enter(true);
  values = InScope(walk);
  judge_ = before;
  guessing_ = was_guessing;
  return values;
}

bool Walker::Varies(ValueId id, size_t axis, const Expr& dim) const {
  if (!dim.constant() || options_.general == nullptr) return !dim.constant();
  const std::optional<Exprs>& shape = options_.general->values[id].shape;
  return shape && axis < shape->size() && !(*shape)[axis].constant();
}

Known Walker::Stacked(const Node& node, const Known& each, const Expr& iteration, const Expr& trips,
                      ValueId loop_output) {
  Known stacked = {{each.tensor.dtype}, each.from_contents};
  if (!RequireTensor(node, "scan_output_shape", "a scan output", each.tensor)) return stacked;
  if (!each.tensor.shape) {
    GiveUpOnLost(node, "scan_output_shape", "the shape of a scan output");
    return stacked;
  }
  stacked.tensor.shape = Exprs{trips};
  for (Expr dim : *each.tensor.shape) {
    const size_t axis = stacked.tensor.shape->size() - 1;
    const Message message("axis {} of a scan output is {}, and must be the same in every iteration",
                          {Expr(axis), dim});
    if (IsLocal(dim, iteration, false)) {
      const bool by_contents = judge_.hidden().ContentsDecide(dim);
      if (!by_contents) judge_.MarkInexact();
      Report(node, {by_contents ? Outcome::kRuntime : Outcome::kUnknown, "", "",
                    node.op + ".scan_output_shape", message.Text()});
    } else {
      const Expr first = Substitute(dim, iteration.node(), 0);
      if (!Require(node, "scan_output_shape", dim == first, message)) break;
      if (loop_output != kNoValue && Varies(loop_output, axis, dim)) {
        const DeclaredType& declared = graph_.values[loop_output].declared;
        dim = Select(trips > 0, first, DeclaredSize(declared, axis).value_or(0));
      } else {
        // With no iteration to go by, a run knows only the sizes that the input dims give.
        dim = judge_.hidden().OccurIn(first) ? Select(trips > 0, first, 0) : first;
      }
    }
    stacked.tensor.shape->push_back(dim);
  }
  return stacked;
}

void Walker::DefineStacked(const Node& node, ValueId id, Known stacked, const Expr& iteration) {
  if (std::optional<Exprs>& shape = stacked.tensor.shape) {
    for (Expr& dim : *shape) {
      // With no iteration, nothing has checked what keeps the body's sizes from being negative.
      dim = IsLocal(dim, iteration, true)
                ? Hidden(node.name + ".size", 0, kMaxElements, judge_.hidden().ContentsDecide(dim))
                : Max(dim, 0);
    }
  }
  Define(node, id, std::move(stacked));
}

// The values that a loop carries from one iteration to the next.
struct Walker::Carried {
  void Add(ValueId input, const Known& initial, const Expr& iteration) {
    inputs.push_back(input);
    invariants.emplace_back(initial.tensor, iteration);
    from_contents.push_back(initial.from_contents);
  }

  std::vector<ValueId> inputs;  // Of the body.
  std::vector<Invariant> invariants;
  std::vector<bool> from_contents;
};

// Its range has room for the index at which the loop ends.
Expr Walker::NewIteration(const Node& node, const Expr& trips) {
  return analysis_.pool->Symbol(node.name + ".iteration", {0, trips.range().high + 1});
}

Knowns Walker::CarriedAt(const Carried& carried, const Expr& index) {
  Knowns values;
  for (size_t i = 0; i < carried.invariants.size(); ++i) {
    const auto anything = [&](const Interval& range) {
      const std::string& name = graph_.values[carried.inputs[i]].name;
      return Hidden(name + ".carried", range.low, range.high, false);
    };
    values.push_back({carried.invariants[i].At(index, anything), carried.from_contents[i]});
  }
  return values;
}

// While guessing, obligations are only assumed: a wrong guess must not refute anything.
Known Walker::SettleInvariants(const Step& step, Carried& carried, const Expr& iteration,
                               const Expr& most) {
  const bool was_guessing = std::exchange(guessing_, true);
  Known again;
  for (bool settled = false; !settled;) {
    const Judge before = judge_;
    settled = true;
    judge_.EnterLoop(iteration, most);
    InScope([&] {
      std::optional<Knowns> next = step(iteration, CarriedAt(carried, iteration));
      again = next ? (*next)[0] : ScalarOf(DType::kBool, 1);
      for (size_t i = 0; next && i < carried.invariants.size(); ++i) {
        const auto& [tensor, from_contents] = (*next)[1 + i];
        settled &= carried.invariants[i].Survives(tensor, judge_.prover());
        settled &= carried.from_contents[i] || !from_contents;
        carried.from_contents[i] = carried.from_contents[i] || from_contents;
      }
      return next;
    });
    judge_ = before;
  }
  guessing_ = was_guessing;
  return again;
}

Expr Walker::TripCount(const Node& node, const Known& again, const Expr& iteration,
                       const Expr& most) {
  const Bounds flag = again.tensor.bounds();
  if (flag.low.Is(1)) return most;
  // With no condition input, the specification ignores the body's and ONNX Runtime obeys it.
  const bool tested = node.inputs.size() > 1 && node.inputs[1] != kNoValue;
  const std::optional<Exprs>& elements = again.tensor.contents.elements;
  if (tested && elements && elements->size() == 1) {
    if (const auto count = TripsWhile((*elements)[0] != 0, iteration)) return Min(most, *count);
  }
  return Hidden(node.name + ".trips", Min(most, 1), most, again.from_contents);
}

void Walker::VisitCountedLoop(const Node& node, const ControlFlow& flow) {
  const size_t count = std::max(node.inputs.size(), kControlInputs) - kControlInputs;
  const bool all_given = std::count(node.inputs.end() - count, node.inputs.end(), kNoValue) == 0;
  if (!Require(node, "signature", all_given && node.outputs.size() >= count,
               {"each carried value needs an input and an output", {}})) {
    return;
  }
  const Subgraph* body =
      Body(node, flow.first_body, count + kControlInputs, node.outputs.size() + 1);
  const std::optional<Expr> limit = stuck_ ? std::nullopt : Scalar(node, 0, DType::kI64, kMaxTrips);
  const std::optional<Expr> starts = stuck_ ? std::nullopt : Scalar(node, 1, DType::kBool, 1);
  if (!starts) return;
  const Expr most = Select(*starts != 0, Min(Max(*limit, 0), kMaxTrips), 0);
  const auto declared = [&](ValueId id) -> const DeclaredType& {
    return graph_.values[id].declared;
  };
  const Shape counter = ControlShape(declared(body->inputs[0]));
  const Shape condition = ControlShape(declared(body->inputs[1]), ConditionRank(node).value_or(0));
  const Step step = [&](const Expr& iteration, const Knowns& values) {
    Knowns inputs = {ScalarOf(DType::kI64, iteration, counter),
                     ScalarOf(DType::kBool, 1, condition)};
    inputs.insert(inputs.end(), values.begin(), values.end());
    return WalkBody(node, *body, std::move(inputs));
  };
  const Expr trial = NewIteration(node, most);
  Carried carried;
  for (size_t i = kControlInputs; i < node.inputs.size(); ++i) {
    carried.Add(body->inputs[i], known_[node.inputs[i]], trial);
  }
  const Known again = SettleInvariants(step, carried, trial, most);
  const Expr trips = judge_.prover().Simplify(TripCount(node, again, trial, most));
  const Expr iteration = NewIteration(node, trips);
  const auto walk = [&]() -> std::optional<Knowns> {
    const std::optional<Knowns> next = step(iteration, CarriedAt(carried, iteration));
    if (!next || !RequireScalar(node, "the body's condition", (*next)[0].tensor, DType::kBool))
      return {};
    Knowns scans;
    for (size_t i = 0; i < node.outputs.size() && !stuck_; ++i) {
      if (i < count) {
        // PyTorch exports a value that starts as None so, and keeps it optional after the loop.
        RequireSameType(node, known_[node.inputs[kControlInputs + i]].tensor, (*next)[1 + i].tensor,
                        kInPlaceOf, /*may_be_bare=*/true);
      } else {
        scans.push_back(Stacked(node, (*next)[1 + i], iteration, trips, body->outputs[1 + i]));
      }
    }
    return stuck_ ? std::nullopt : std::optional(scans);
  };
  const std::optional<Knowns> stacked = InLoop(iteration, trips, node.outputs.size() > count, walk);
  if (stuck_) return;
  WarnOfControls(node, *body, analysis_.values[body->outputs[0]]);
  WarnIfSkippedBodyFails(node, trips > 0, [&] { return step(0, CarriedAt(carried, 0)); });
  const Knowns finals = CarriedAt(carried, trips);
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    Known output = i < count ? finals[i] : stacked ? (*stacked)[i - count] : Known();
    output.from_contents |= judge_.hidden().ContentsDecide(trips);
    if (i < count) {
      Define(node, node.outputs[i], std::move(output));
    } else {
      WarnOfEmptyStack(node, body->outputs[1 + i], trips);
      DefineStacked(node, node.outputs[i], std::move(output), iteration);
    }
  }
}

void Walker::VisitTestedLoop(const Node& node, const ControlFlow& flow) {
  const size_t count = node.inputs.size();
  if (!Require(node, "signature", node.outputs.size() == count,
               {"each carried value needs an input and an output", {}})) {
    return;
  }
  const Subgraph* test = Body(node, flow.first_body, count, 1);
  const Subgraph* body = stuck_ ? nullptr : Body(node, flow.second_body, count, count);
  if (body == nullptr) return;
  const Step step = [&](const Expr& /*iteration*/, const Knowns& values) -> std::optional<Knowns> {
    if (!WalkBody(node, *test, values)) return std::nullopt;
    const std::optional<Expr> flag = Scalar(node, test->outputs[0], "the condition", DType::kBool);
    if (!flag) return std::nullopt;
    // A typed body is walked even if it cannot be reached.
    judge_.Enter(judge_.prover().Implies(*flag == 0) ? Cond(true) : *flag != 0);
    std::optional<Knowns> next = InScope([&] {
      std::optional<Knowns> given = WalkBody(node, *body, values);
      for (const auto* ids : {&body->inputs, &test->inputs, &node.outputs})
        BindAll(node, *ids, given);
      if (given) WarnIfShapesDiffer(node, values, *given);
      return given;
    });
    if (!next) next = values;
    next->insert(next->begin(), ScalarOf(DType::kBool, *flag));
    next->front().from_contents = judge_.hidden().ContentsDecide(*flag);
    return next;
  };
  const Expr trial = NewIteration(node, kMaxTrips);
  Carried carried;
  for (size_t i = 0; i < count; ++i) {
    Known initial = known_[node.inputs[i]];
    // Following elements takes several guesses, which would multiply with those of an outer loop.
    if (guessing_) initial = {{initial.tensor.dtype, initial.tensor.shape}, true};
    carried.Add(body->inputs[i], initial, trial);
  }
  const bool was_typed = std::exchange(in_typed_body_, flow.is_typed);
  const Known again = SettleInvariants(step, carried, trial, kMaxTrips);
  // The condition is tested once more than the body runs.
  const std::optional<Expr> formula = TripsWhile((*again.tensor.contents.elements)[0] != 0, trial);
  const Expr tests =
      formula ? *formula : Hidden(node.name + ".tests", 1, kMaxTrips, again.from_contents);
  if (!guessing_) {
    const Expr iteration = NewIteration(node, tests);
    judge_.EnterLoop(iteration, tests);
    InScope([&] { return step(iteration, CarriedAt(carried, iteration)); });
  }
  in_typed_body_ = was_typed;
  if (!stuck_) Define(node, CarriedAt(carried, tests - 1));
}

}  // namespace shapeproof
