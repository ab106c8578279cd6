#include "engine/verify/contract.h"

#include <algorithm>
#include <optional>

#include "solver/prover.h"

namespace shapeproof {
namespace {

// The value of `dim` that makes `cost` least, among those that meet `condition`.
std::optional<Wide> Extreme(Prover& prover, const Expr& dim, const Expr& cost,
                            const Cond& condition) {
  const Answer any = prover.Prove(!condition);
  if (any.kind != Answer::Kind::kRefuted) return std::nullopt;
  return ValueIn(prover.Minimize(cost, condition, any.model), dim);
}

// Guesses that the sizes which meet `condition` are evenly spaced, and has the guess proved.
std::optional<std::vector<Cond>> AsProgression(const Expr& dim, const Cond& condition,
                                               Z3Backend& z3) {
  Prover prover(z3);
  const std::optional<Wide> first = Extreme(prover, dim, dim, condition);
  if (!first) return std::nullopt;
  const std::optional<Wide> second = Extreme(prover, dim, dim, condition && dim > *first);
  std::vector<Cond> parts = {dim == *first};
  if (second) {
    const Wide step = *second - *first;
    parts = {dim % step == *first % step};
    if (*first - step >= dim.range().low) parts.push_back(dim >= *first);
    if (!prover.Implies(!AllOf(parts) || condition)) {
      const std::optional<Wide> last = Extreme(prover, dim, -dim, condition);
      if (last) parts.push_back(dim <= *last);
    }
  }
  const Cond guess = AllOf(parts);
  if (!prover.Implies(!guess || condition) || !prover.Implies(!condition || guess)) {
    return std::nullopt;
  }
  return parts;
}

}  // namespace

std::vector<Cond> Shorten(const std::vector<Cond>& conditions, const Domain& domain,
                          Z3Backend& z3) {
  // Division is total, in print too, so the order of the conditions is free to change.
  std::vector<Cond> rest = conditions;
  std::vector<Cond> shortened;
  for (const InputDim& dim : domain.dims) {
    const auto on_this_dim = [&](const Cond& condition) {
      return condition.expr().symbols() == std::vector{dim.symbol};
    };
    std::vector<Cond> own;
    std::copy_if(rest.begin(), rest.end(), std::back_inserter(own), on_this_dim);
    if (own.empty()) continue;
    std::erase_if(rest, on_this_dim);
    for (const Cond& part : AsProgression(dim.value, AllOf(own), z3).value_or(own)) {
      if (!part.IsTrue()) shortened.push_back(part);
    }
  }
  shortened.insert(shortened.end(), rest.begin(), rest.end());
  return shortened;
}

}  // namespace shapeproof
