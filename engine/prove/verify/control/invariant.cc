#include "engine/prove/verify/control/invariant.h"

#include <algorithm>
#include <utility>

#include "engine/prove/verify/value_kind.h"

namespace shapeproof {
namespace {

std::optional<Exprs> LengthOf(const TensorInfo& value) {
  return value.length ? std::optional(Exprs{*value.length}) : std::nullopt;
}

std::optional<Exprs> PresenceOf(const TensorInfo& value) {
  if (!HasKnownKind(value)) return std::nullopt;
  return Exprs{Select(value.has_value.value_or(true), 1, 0)};
}

}  // namespace

bool IsLocal(const Expr& expr, const Expr& iteration, bool or_itself) {
  return expr.overflowed() ||
         (!expr.symbols().empty() &&
          expr.symbols().back()->id + (or_itself ? 1 : 0) > iteration.node()->id);
}

Invariant::Quantities Invariant::Fixed(const std::optional<Exprs>& values) {
  if (!values) return std::nullopt;
  std::vector<Quantity> quantities;
  for (const Expr& value : *values) quantities.push_back({value, Quantity::Form::kFixed, value});
  return quantities;
}

Invariant::Invariant(TensorInfo initial, const Expr& iteration)
    : initial_(std::move(initial)),
      iteration_(iteration),
      shape_(Fixed(initial_.shape)),
      elements_(Fixed(initial_.contents.elements)),
      length_(Fixed(LengthOf(initial_))),
      has_value_(Fixed(PresenceOf(initial_))),
      shape_is_open_((initial_.length && initial_.length->Is(0)) ||
                     (initial_.has_value && initial_.has_value->IsFalse())) {}

TensorInfo Invariant::At(const Expr& index,
                         const std::function<Expr(const Interval&)>& anything) const {
  const auto values = [&](const Quantities& guesses, const Interval& range) {
    std::optional<Exprs> list;
    if (!guesses) return list;
    list.emplace();
    for (const Quantity& guess : *guesses) {
      list->push_back(guess.form == Quantity::Form::kAnything
                          ? anything(range)
                          : Substitute(guess.formula, iteration_.node(), index));
    }
    return list;
  };
  TensorInfo value = {initial_.dtype, values(shape_, {0, kMaxElements})};
  if (value.TrackableShape() && elements_) {
    value.contents = Contents::Of(*values(elements_, RangeOf(value.dtype)));
  }
  if (length_) value.length = (*values(length_, {0, kMaxElements}))[0];
  if (initial_.has_value && has_value_) value.has_value = (*values(has_value_, {0, 1}))[0] == 1;
  return value;
}

bool Invariant::Survives(const TensorInfo& next, Prover& prover) {
  const auto local = [&](const Expr& dim) { return IsLocal(dim, iteration_, true); };
  if (std::exchange(shape_is_open_, false) && next.shape &&
      std::none_of(next.shape->begin(), next.shape->end(), local)) {
    shape_ = Fixed(next.shape);
    Survives(length_, LengthOf(next), prover);
    return false;
  }
  const bool shape_kept = Survives(shape_, next.shape, prover);
  if (!shape_kept) {
    elements_.reset();
    // One shape has to serve for all of a sequence's tensors, whenever they were put in.
    if (initial_.length) shape_.reset();
  }
  const bool elements_kept = Survives(elements_, next.contents.elements, prover);
  const bool length_kept = Survives(length_, LengthOf(next), prover);
  const bool presence_kept = !initial_.has_value || Survives(has_value_, PresenceOf(next), prover);
  return shape_kept && elements_kept && length_kept && presence_kept;
}

bool Invariant::Survives(Quantities& guesses, const std::optional<Exprs>& next,
                         Prover& prover) const {
  if (!guesses) return true;
  if (!next || next->size() != guesses->size()) {
    guesses.reset();
    return false;
  }
  bool kept = true;
  for (size_t i = 0; i < next->size(); ++i) kept &= Survives((*guesses)[i], (*next)[i], prover);
  return kept;
}

bool Invariant::Survives(Quantity& guess, const Expr& next, Prover& prover) const {
  using Form = Quantity::Form;
  if (guess.form == Form::kAnything) return true;
  const Expr expected = Substitute(guess.formula, iteration_.node(), iteration_ + 1);
  if (prover.Proves(next == expected)) return true;
  if (guess.form == Form::kFixed) guess.second = next;
  const Expr step = next - guess.initial;
  if (guess.form == Form::kFixed && !IsLocal(step, iteration_, true)) {
    guess.form = Form::kGrows;
    guess.formula = guess.initial + step * iteration_;
  } else if (guess.form != Form::kSettles && !IsLocal(guess.second, iteration_, false)) {
    // After the first iteration it does not depend on its earlier value.
    const Expr earlier = Substitute(guess.second, iteration_.node(), Max(iteration_ - 1, 0));
    guess.form = Form::kSettles;
    guess.formula = Select(iteration_ == 0, guess.initial, earlier);
  } else {
    guess.form = Form::kAnything;
  }
  return false;
}

}  // namespace shapeproof
