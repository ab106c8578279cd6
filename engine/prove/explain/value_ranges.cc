#include "engine/prove/explain/value_ranges.h"

#include <algorithm>

namespace shapeproof {
namespace {

using Box = std::vector<Interval>;

constexpr Wide kHugeLimit = 1 << 20;

class RangeSearch {
 public:
  RangeSearch(const CollectedConstraints& collected, Z3Backend& z3)
      : collected_(collected), allowed_(z3) {
    allowed_.Assume(AllOf(collected.analysis.domain.facts));
    for (const OpenRange& range : collected.ranges) limits_.push_back(range.low.range());
    for (const Demand& demand : collected.demands) demands_.push_back(demand.sufficient);
    sensible_ = Sensible();
  }

  std::optional<ValueRanges> Run() {
    Prover all = allowed_;
    all.Assume(sensible_);
    for (const Cond& demand : demands_) {
      if (demand.expr().overflowed()) return std::nullopt;
      all.Assume(demand);
    }
    const std::optional<Box> point = AnyPoint(all);
    if (!point) return std::nullopt;
    std::optional<ValueRanges> found = From(*point);
    if (!found) return found;
    // A mask that must be all zeros is of no use, if shorter inputs could have a true one.
    Box masks = *point;
    bool is_wider = false;
    for (size_t i = 0; i < masks.size(); ++i) {
      if (!found->ranges[i].IsPoint() || !Interval{0, 1}.Within(limits_[i])) continue;
      masks[i] = {0, 1};
      is_wider = true;
    }
    if (is_wider) found = From(masks).value_or(*found);
    for (size_t i = 0; i < masks.size(); ++i) {
      found->ends_at_a_limit.push_back(
          all.Implies(collected_.ranges[i].high <= found->ranges[i].high));
    }
    return found;
  }

 private:
  // Ranges are of no use if they go only with empty tensors, or only with huge ones.
  Cond Sensible() {
    const Domain& domain = collected_.analysis.domain;
    Cond sensible = domain.TotalSize() <= domain.TotalSize().range().low + kHugeLimit;
    for (const InputDim& dim : domain.dims) {
      if (!allowed_.Implies(dim.value == 0)) sensible = sensible && dim.value >= 1;
    }
    return sensible;
  }

  std::optional<Box> AnyPoint(const Prover& all) const {
    Box box;
    for (const Interval& limit : limits_) {
      const Wide value = std::clamp<Wide>(0, limit.low, limit.high);
      box.push_back({value, value});
    }
    if (AllOf(At(box)).IsTrue()) return box;
    const std::optional<Assignment> model = LeastPoint(collected_, all);
    if (!model) return std::nullopt;
    for (size_t i = 0; i < box.size(); ++i) {
      box[i].low = box[i].high = *ValueIn(*model, collected_.ranges[i].low);
    }
    return box;
  }

  std::vector<Cond> At(const Box& box) const {
    RewriteCache values;
    for (size_t i = 0; i < box.size(); ++i) {
      values[collected_.ranges[i].low.node()] = box[i].low;
      values[collected_.ranges[i].high.node()] = box[i].high;
    }
    std::vector<Cond> conditions;
    conditions.reserve(demands_.size());
    for (const Cond& demand : demands_) {
      conditions.emplace_back(Rewrite(demand.expr(), std::identity(), values));
    }
    return conditions;
  }

  // Narrows the dims to what `seed` needs, then widens it.
  std::optional<ValueRanges> From(const Box& seed) const {
    ValueRanges found;
    Prover prover = allowed_;
    for (const Cond& condition : At(seed)) {
      if (prover.Implies(condition)) continue;
      found.on_dims.push_back(condition);
      prover.Assume(condition);
    }
    if (!found.on_dims.empty() && prover.Prove(!sensible_).kind != Answer::Kind::kRefuted) {
      return std::nullopt;
    }
    found.ranges = Widen(seed, limits_, [&](const Box& box) {
      return std::ranges::all_of(At(box), [&](const Cond& condition) {
        return condition.IsTrue() || prover.Implies(condition);
      });
    });
    return found;
  }

  const CollectedConstraints& collected_;
  Prover allowed_;
  Cond sensible_ = true;
  Box limits_;
  std::vector<Cond> demands_;
};

}  // namespace

std::optional<ValueRanges> WidestRanges(const CollectedConstraints& collected, Z3Backend& z3) {
  return RangeSearch(collected, z3).Run();
}

Box Widen(Box ranges, const Box& limits, const std::function<bool(const Box&)>& holds) {
  struct End {
    size_t range;
    Wide Interval::*side;
    Wide step;  // 0 once it can go no further.
    bool has_failed = false;
  };
  const auto try_at = [&](const End& end, Wide value) {
    Box wider = ranges;
    wider[end.range].*end.side = value;
    if (value == ranges[end.range].*end.side || !holds(wider)) return false;
    ranges = std::move(wider);
    return true;
  };
  // Upper ends go first, since negative indices are seldom wanted.
  for (const auto& [side, direction] :
       {std::pair(&Interval::high, 1), std::pair(&Interval::low, -1)}) {
    std::vector<End> ends;
    for (size_t i = 0; i < ranges.size(); ++i) {
      const End end = {i, side, direction};
      if (!try_at(end, limits[i].*side)) ends.push_back(end);
    }
    for (; !ends.empty(); std::erase_if(ends, [](const End& end) { return end.step == 0; })) {
      for (End& end : ends) {
        const Interval& limit = limits[end.range];
        end.has_failed |=
            !try_at(end, std::clamp(ranges[end.range].*end.side + end.step, limit.low, limit.high));
        end.step = end.has_failed ? end.step / 2 : end.step * 2;
      }
    }
  }
  return ranges;
}

std::optional<Assignment> LeastPoint(const CollectedConstraints& collected, Prover prover) {
  Expr magnitude = 0;
  for (const OpenRange& range : collected.ranges) {
    prover.Assume(range.low == range.high);
    // Of two values that are as close, the positive one.
    magnitude = magnitude + Max(2 * range.low, 1 - 2 * range.low);
  }
  const Answer any = prover.Prove(false);
  if (any.kind != Answer::Kind::kRefuted) return std::nullopt;
  const Expr size = collected.analysis.domain.TotalSize();
  const Assignment smallest = prover.Minimize(size, true, any.model);
  return prover.Minimize(magnitude, size <= ValueIn(smallest, size).value_or(0), smallest);
}

}  // namespace shapeproof
