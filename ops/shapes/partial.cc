#include "ops/shapes/partial.h"

#include <algorithm>
#include <cmath>

#include "ops/shapes/axes.h"
#include "ops/shapes/chain.h"
#include "ops/shapes/contents.h"
#include "ops/shapes/exact_float.h"

namespace shapeproof {
namespace {

bool IsBounded(const Bounds& bounds) {
  return !bounds.low.overflowed() && !bounds.high.overflowed();
}

std::optional<int64_t> SmallSize(const TensorInfo& x) {
  const std::optional<Shape> shape = TensorInfo{DType::kI64, x.shape}.TrackableShape();
  return shape ? std::optional(ElementCount(*shape)) : std::nullopt;
}

Contents MoveAll(const std::vector<TensorInfo>& parts, const Move& move) {
  Tensors pointers;
  pointers.reserve(parts.size());
  for (const TensorInfo& part : parts) pointers.push_back(&part);
  return move(pointers);
}

// The elements of the result, given those of each part. Empty if they cannot be followed.
template <typename Element>
std::vector<Element> MovedElements(const Tensors& parts,
                                   const std::vector<std::vector<Element>>& lists,
                                   const Move& move) {
  std::vector<Element> table;
  std::vector<TensorInfo> positions;
  for (size_t i = 0; i < parts.size(); ++i) {
    const int64_t first = std::ssize(table);
    table.insert(table.end(), lists[i].begin(), lists[i].end());
    positions.push_back({DType::kI64, parts[i]->shape, Listed(Count(first, std::ssize(table)))});
  }
  const std::optional<Exprs> moved = MoveAll(positions, move).elements;
  std::vector<Element> elements;
  if (!moved || std::ssize(*moved) > kMaxTrackedElements) return elements;
  for (const Expr& at : *moved) {
    if (!at.constant()) return {};
    elements.push_back(table[static_cast<size_t>(*at.constant())]);
  }
  return elements;
}

std::shared_ptr<const Chain> MovedChain(const Tensors& parts, const Move& move) {
  const TensorInfo& first = *parts[0];
  if (const Chain* chain = first.contents.chain.get();
      parts.size() == 1 && chain != nullptr && (!chain->operands.empty() || chain->moved)) {
    const TensorInfo both_ends = {DType::kI64, first.shape, Contents::Within({0, 1, true})};
    const std::optional<Bounds> kept = move({&both_ends}).bounds;
    return Chain::MovedFrom(first, kept && kept->attained);
  }
  FloatRange all = {HUGE_VAL, -HUGE_VAL};
  for (const TensorInfo* part : parts) {
    const std::optional<FloatRange> range = FloatRangeOf(*part);
    if (!range) return nullptr;
    all = {std::min(all.low, range->low), std::max(all.high, range->high)};
  }
  return Chain::Start(all);
}

Contents MovedFloats(const Tensors& parts, const Move& move) {
  Contents contents = {.chain = MovedChain(parts, move)};
  const auto has_floats = [](const TensorInfo* x) { return x->contents.floats || x->stored; };
  if (std::ranges::none_of(parts, has_floats)) return contents;
  std::vector<ExactFloats> lists;
  for (const TensorInfo* part : parts) {
    std::optional<ExactFloats> floats = SomeFloatsOf(*part);
    if (!floats) {
      const std::optional<int64_t> size = SmallSize(*part);
      if (!size) return contents;
      floats.emplace(*size, ExactFloat::Unknown(PrecisionOf(part->dtype)));
    }
    lists.push_back(*std::move(floats));
  }
  ExactFloats floats = MovedElements(parts, lists, move);
  if (std::ranges::any_of(floats, &ExactFloat::is_known)) {
    contents.floats = std::make_shared<ExactFloats>(std::move(floats));
  }
  return contents;
}

Contents MovedIntegers(const Tensors& parts, const Move& move) {
  const auto is_partial = [](const TensorInfo* x) { return MovesByPosition(*x); };
  const bool has_partial = std::ranges::any_of(parts, is_partial);
  std::vector<TensorInfo> whole;
  for (size_t i = 0; has_partial && i < parts.size(); ++i) {
    whole.emplace_back(*parts[i]).contents.each.clear();
  }
  Contents contents = has_partial ? MoveAll(whole, move) : move(parts);
  if (contents.elements || (!has_partial && parts.size() == 1)) return contents;
  std::vector<std::vector<Bounds>> lists;
  for (const TensorInfo* part : parts) {
    if (!part->TrackableShape()) return contents;
    lists.push_back(part->ElementBounds());
  }
  return WithElementBounds(std::move(contents), MovedElements(parts, lists, move));
}

Contents FloatsBetweenTensors(const Tensor& low, const Tensor& high) {
  const int precision = PrecisionOf(low.dtype);
  FloatRange all = {HUGE_VAL, -HUGE_VAL};
  ExactFloats floats;
  for (int64_t i = 0, size = low.size(); i < size; ++i) {
    const double least = FloatAt(low, i), most = FloatAt(high, i);
    all = {std::min(all.low, least), std::max(all.high, most)};
    if (size > kMaxTrackedElements) continue;
    const auto exact = least == most ? ExactFloat::Of(least, precision) : std::nullopt;
    floats.push_back(exact.value_or(ExactFloat::Unknown(precision)));
  }
  Contents contents = FloatsBetween(all.low, all.high, low.dtype);
  if (std::ranges::any_of(floats, &ExactFloat::is_known)) {
    contents.floats = std::make_shared<ExactFloats>(std::move(floats));
  }
  return contents;
}

}  // namespace

Contents WithElementBounds(Contents contents, std::vector<Bounds> each) {
  if (each.empty()) return contents;
  if (std::ranges::all_of(each, IsKnown)) {
    Exprs elements(each.size());
    std::ranges::transform(each, elements.begin(), &Bounds::low);
    return Contents::Of(std::move(elements));
  }
  std::optional<Bounds>& all = contents.bounds;
  Bounds hull = each[0];
  for (Bounds& element : each) {
    hull = {Min(hull.low, element.low), Max(hull.high, element.high)};
    if (!IsBounded(element)) element = all ? Bounds{all->low, all->high} : NoBounds();
  }
  if (IsBounded(hull) && !all) {
    all = hull;
  } else if (IsBounded(hull) && !all->attained) {
    all = {Max(all->low, hull.low), Min(all->high, hull.high)};
  }
  // One element has no neighbours.
  if (each.size() > 1) contents.each = std::move(each);
  return contents;
}

void WrapElementBounds(std::vector<Bounds>& each, const TensorInfo& output,
                       const std::function<bool(const Expr&)>& fits) {
  if (!output.TrackableShape() || SmallSize(output) != std::ssize(each)) return each.clear();
  const Interval any = RangeOf(output.dtype);
  for (Bounds& element : each) {
    const bool stays = IsKnown(element) ? fits(element.low)
                                        : IsBounded(element) && element.low.range().Within(any) &&
                                              element.high.range().Within(any);
    if (!stays) element = {any.low, any.high};
  }
}

Contents BetweenTensors(const Tensor& low, const Tensor& high) {
  if (!IsIntegral(low.dtype)) return FloatsBetweenTensors(low, high);
  Interval all = {kInfinity, -kInfinity};
  std::vector<Bounds> each;
  for (int64_t i = 0, size = low.size(); i < size; ++i) {
    const Interval one = {IntegerAt(low.dtype, low.data.get(), i),
                          IntegerAt(high.dtype, high.data.get(), i)};
    all = Hull(all, one);
    if (size <= kMaxTrackedElements) each.push_back({one.low, one.high});
  }
  return WithElementBounds(Between(all.low, all.high), std::move(each));
}

Contents Moved(const Tensors& parts, const Move& move) {
  return IsIntegral(parts[0]->dtype) ? MovedIntegers(parts, move) : MovedFloats(parts, move);
}

}  // namespace shapeproof
