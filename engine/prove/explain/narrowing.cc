#include "engine/prove/explain/narrowing.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "solver/printer.h"
#include "solver/prover.h"

namespace shapeproof {
namespace {

std::string RangeText(const std::string& name, const Interval& range) {
  return absl::StrCat(name, "=", range.IsPoint() ? ToString(range.low) : ToString(range));
}

}  // namespace

bool Narrowing::Require(const std::vector<Cond>& conditions, const Domain& domain, Z3Backend& z3) {
  const std::vector<std::string> before = Words();
  for (const Cond& condition : conditions) {
    const auto dim = std::find_if(domain.dims.begin(), domain.dims.end(), [&](const InputDim& one) {
      return condition.expr().symbols() == std::vector{one.symbol};
    });
    if (dim != domain.dims.end()) {
      Ranges ranges;
      ranges.Assume(condition);
      const Interval range = ranges.Of(dim->value);
      const Cond inside = dim->value >= range.low && dim->value <= range.high;
      if (Prover(z3).Implies(!inside || condition)) {
        BoundDim(*dim, range);
        continue;
      }
    }
    std::string text = ToString(condition);
    // It would read as a flag.
    if (text.starts_with("-")) text = absl::StrCat("(", text, ")");
    if (std::count(assumptions_.begin(), assumptions_.end(), text) == 0) {
      assumptions_.push_back(std::move(text));
    }
  }
  return Words() != before;
}

void Narrowing::BoundDim(const InputDim& dim, const Interval& range) {
  Interval& bound = dims_[dim.name];
  bound = Intersect(bound, Intersect(range, dim.value.range()));
  if (bound.high == kDefaultDimRange.high) bound.high = kInfinity;
  if (bound.low == kDefaultDimRange.low && !bound.IsPoint() && !never_empty_.contains(dim.name)) {
    bound.low = -kInfinity;
  }
}

void Narrowing::LimitValues(const std::string& input, const Bounds& range) {
  limits_[input] = absl::StrCat(input, "=", ToString(range.low), "..", ToString(range.high));
}

DomainFlags Narrowing::AddedTo(DomainFlags flags) const {
  flags.shapes.insert(flags.shapes.end(), shapes_.begin(), shapes_.end());
  for (const auto& [name, range] : dims_) {
    if (!Interval().Within(range)) flags.dims.push_back(RangeText(name, range));
  }
  for (const auto& [name, text] : limits_) flags.values.push_back(text);
  flags.assumptions.insert(flags.assumptions.end(), assumptions_.begin(), assumptions_.end());
  for (const auto& [name, range] : values_) {
    if (!Interval().Within(range)) flags.values.push_back(RangeText(name, range));
  }
  for (const auto& [name, list] : dtypes_) flags.dtypes.push_back(absl::StrCat(name, "=", list));
  return flags;
}

std::vector<std::string> Narrowing::Words() const {
  const DomainFlags flags = AddedTo({});
  std::vector<std::string> words;
  for (const auto& [flag, texts] :
       {std::pair("--shape", &flags.shapes), std::pair("--dim", &flags.dims),
        std::pair("--assume", &flags.assumptions), std::pair("--values", &flags.values),
        std::pair("--dtype", &flags.dtypes)}) {
    for (const std::string& text : *texts) words.insert(words.end(), {flag, text});
  }
  return words;
}

}  // namespace shapeproof
