#include "ops/ragged/demands.h"

#include "absl/strings/str_cat.h"
#include "ops/lang/claim.h"
#include "ops/ragged/use.h"
#include "ops/shapes/axes.h"

namespace shapeproof::ragged {
namespace {

Expr LengthOf(const Exprs& offsets, size_t component) {
  return offsets[component + 1] - offsets[component];
}

bool HasOneLength(const Ragged& x) { return x.lengths.low.Is(x.lengths.high); }

Cond Inside(const Expr& least, const Expr& most, const Expr& length) {
  return -length <= least && most < length;
}

}  // namespace

std::string OperandName(const Rule& rule, size_t input) {
  return rule.variadic_inputs() ? absl::StrCat("input ", input) : rule.inputs()[input].name();
}

void Demands::Add(const Obligation& obligation) {
  if (!failed()) obligations_.push_back(obligation);
}

void Demands::Require(const char* id, const Cond& condition, const Message& message) {
  const std::string text = condition.expr().constant() ? message.Text() : "";
  Add({.id = absl::StrCat(rule_.op(), ".", id),
       .condition = condition,
       .message = message,
       .claim = std::make_shared<const Claim>(Claim::Other(condition, text))});
}

void Demands::Refuse(const std::string& reason) { Require(kRefusal, false, {"{}", {reason}}); }

void Demands::RequireOrCheck(const char* id, const Cond& sufficient, const Message& message) {
  if (sufficient.IsTrue()) return Require(id, true, message);
  const Expr passes = operands_.new_size ? operands_.new_size(id, 0, 1) : Expr::Overflow();
  Require(id, sufficient || passes == 1, message);
}

// Returns bounds on the lengths.
Bounds Demands::KnownOffsets(const Exprs& offsets, const Expr& total) {
  Require(kOffsets, offsets[0] == 0,
          {"the offsets start at {}, and must start at 0", {offsets[0]}});
  Bounds lengths = {0, 0, true};
  for (size_t i = 0; i + 1 < offsets.size() && !failed(); ++i) {
    const Expr length = LengthOf(offsets, i);
    lengths.low = i == 0 ? length : Min(lengths.low, length);
    lengths.high = i == 0 ? length : Max(lengths.high, length);
    if ((length >= 0).IsTrue()) continue;
    Require(kOffsets, length >= 0,
            {"the offsets must never fall, but component {} runs from {} to {}",
             {Expr(i), offsets[i], offsets[i + 1]}});
  }
  Require(kOffsets, offsets.back() == total,
          {"the offsets end at {}, and must end at the length of the axis, {}",
           {offsets.back(), total}});
  return lengths;
}

Ragged Demands::ValidOffsets(const OffsetsFacts& facts) {
  const Expr& total = *facts.total;
  Ragged ragged = {.total = total, .offsets = facts.elements};
  if (facts.elements) {
    ragged.lengths = KnownOffsets(*facts.elements, total);
    return ragged;
  }
  if (facts.last && !facts.last->Is(total)) {
    Require(kOffsets, *facts.last == total,
            {"the offsets end at {}, and must end at the length of the axis, {}",
             {*facts.last, total}});
  }
  Require(kOffsets, facts.valid,
          {facts.rising.IsTrue() ? "the offsets must end at {}"
                                 : "the offsets must start at 0, never fall, and end at {}",
           {total}});
  const Bounds lengths = facts.lengths.value_or(Bounds{0, total});
  ragged.lengths =
      lengths.attained ? lengths : Bounds{Max(lengths.low, 0), Min(lengths.high, total)};
  return ragged;
}

void Demands::SameComponents(const char* id, size_t a, size_t b) {
  const Expr &left = ComponentCount(Input(a)), &right = ComponentCount(Input(b));
  Require(id, left == right,
          {"{} has {} components and {} has {}",
           {OperandName(rule_, a), left, OperandName(rule_, b), right}});
}

void Demands::SameOffsets(size_t a, size_t b) {
  const Ragged &left = *Input(a).ragged, &right = *Input(b).ragged;
  const Expr &left_dim = (*Input(a).shape)[left.axis], &right_dim = (*Input(b).shape)[right.axis];
  const std::string left_name = OperandName(rule_, a), right_name = OperandName(rule_, b);
  const Message equal("{} and {} must have equal offsets", {left_name, right_name});
  if (left_dim.Is(right_dim)) return Require(kSameOffsets, true, equal);
  SameComponents(kSameOffsets, a, b);
  if (left.offsets && right.offsets && left.offsets->size() == right.offsets->size()) {
    for (size_t i = 0; i + 1 < left.offsets->size() && !failed(); ++i) {
      const Expr one = LengthOf(*left.offsets, i), other = LengthOf(*right.offsets, i);
      if (one.Is(other)) continue;
      Require(kSameOffsets, one == other,
              {"component {} has the length {} in {} and {} in {}",
               {Expr(i), one, left_name, other, right_name}});
    }
    return;
  }
  Require(kSameOffsets, left.total == right.total,
          {"the lengths add up to {} in {} and {} in {}",
           {left.total, left_name, right.total, right_name}});
  if (HasOneLength(left) && HasOneLength(right)) return;
  Require(kSameOffsets, left_dim == right_dim, equal);
}

void Demands::OnePerComponent(size_t dense, size_t ragged) {
  const Expr extent = DimFromEnd(Input(dense), EndAxes(Input(ragged)).component);
  const Expr& count = ComponentCount(Input(ragged));
  Require("broadcast", extent == count || extent == 1,
          {"{} has {} on the component axis, which must be 1 or the number of components, {}",
           {OperandName(rule_, dense), extent, count}});
}

void Demands::OneOnRaggedAxis(size_t dense, size_t ragged) {
  const Expr extent = DimFromEnd(Input(dense), EndAxes(Input(ragged)).ragged);
  Require(kDenseExtent, extent == 1,
          {"{} is dense and has {} on the ragged axis, where only 1 broadcasts",
           {OperandName(rule_, dense), extent}});
}

// `of_bounds` is the demand, made of the bounds on the lengths.
void Demands::OnLengths(const char* id, const TensorInfo& x, const Cond& of_bounds,
                        const Message& message) {
  const Cond condition = of_bounds || ComponentCount(x) == 0;
  x.ragged->lengths.attained ? Require(id, condition, message)
                             : RequireOrCheck(id, condition, message);
}

void Demands::NoneEmpty(const TensorInfo& x) {
  OnLengths(kNonempty, x, x.ragged->lengths.low >= 1,
            {"every component must have an element to point at", {}});
}

void Demands::NoneLonger(const TensorInfo& x, const Expr& limit) {
  OnLengths(kFits, x, x.ragged->lengths.high <= limit,
            {"no component may be longer than the padded axis, {}", {limit}});
}

// Each index lies in the component that its own place on the component axis names.
void Demands::KnownIndices(const TensorInfo& data, const TensorInfo& indices) {
  const Shape shape = *indices.TrackableShape();
  const int64_t axis = data.ragged->component_axis;
  const int64_t stride = ElementCount(absl::MakeConstSpan(shape).subspan(axis + 1));
  for (int64_t i = 0; i < std::ssize(*indices.contents.elements) && !failed(); ++i) {
    const int64_t component = i / stride % shape[axis];
    const Expr& index = (*indices.contents.elements)[i];
    const Expr length = LengthOf(*data.ragged->offsets, component);
    Require(kInBounds, Inside(index, index, length),
            {"the index {} lies outside component {}, whose length is {}",
             {index, Expr(component), length}});
  }
}

void Demands::IndicesInBounds(const TensorInfo& data, const TensorInfo& indices, bool shared) {
  if (failed()) return;
  const Ragged& ragged = *data.ragged;
  if (!shared && ragged.offsets && indices.contents.elements && indices.TrackableShape() &&
      ((*indices.shape)[ragged.component_axis] < std::ssize(*ragged.offsets)).IsTrue()) {
    return KnownIndices(data, indices);
  }
  const Bounds has = indices.bounds();
  const Cond unused = !indices.HasElements() || ComponentCount(data) == 0;
  if (has.attained && ragged.lengths.attained) {
    const Expr& length = shared ? ragged.lengths.low : ragged.lengths.high;
    Require(kInBounds, unused || Inside(has.low, has.high, length),
            {shared ? "the indices run from {} to {}, but the shortest component has the length {}"
                    : "the indices run from {} to {}, but the longest component has the length {}",
             {has.low, has.high, length}});
    if (shared) return;
  }
  RequireOrCheck(kInBounds, unused || Inside(has.low, has.high, ragged.lengths.low),
                 {"every index must lie inside its own component", {}});
}

}  // namespace shapeproof::ragged
