#include "engine/prove/verify/wrapped_sizes.h"

#include <algorithm>

namespace shapeproof {
namespace {

constexpr Wide kWrap = Wide{1} << 32;
constexpr int64_t kMaxSearchedForWraps = 2000;

// A size wraps (size + 2^31) / 2^32 times. If it is a quotient, the two divisions are one.
void AppendWrappedSizes(const Expr& formula, Exprs& sizes) {
  const std::vector<Expr>& args = formula.args();
  for (const Expr& arg : args) AppendWrappedSizes(arg, sizes);
  const Wide divisor = formula.kind() == ExprKind::kDiv ? args[1].constant().value_or(1) : 1;
  if (divisor % kWrap == 0) sizes.push_back((args[0] - divisor / 2) / (divisor / kWrap));
}

}  // namespace

bool RequireUnwrapped(Analyzer& analyzer, const Node& node, const Cond& condition) {
  const ExprNode* whole = condition.expr().node();
  if (whole == nullptr || whole->tree_size > kMaxSearchedForWraps) return true;
  SymbolicState& state = analyzer.state();
  Exprs sizes;
  AppendWrappedSizes(condition.expr(), sizes);
  return std::ranges::all_of(sizes, [&](const Expr& size) {
    const Cond fits = size <= INT32_MAX;
    if (state.Implies(fits)) {
      state.judge.Assume(fits);  // As a fact of its own, it lets the wrap be simplified away.
      return true;
    }
    // The last size before it wraps to 0 reads as -1, which often has a meaning.
    const bool matters = !state.judge.data_symbols().OccurIn(size) &&
                         state.memory().DividesASize(size) &&
                         state.Implies(!condition || fits || size >= kWrap - 1);
    return !matters ||
           analyzer.Require(
               node, Demanding(node, "size_fits", fits,
                               {"the size {} has passed through 32 bits, and must be below 2^31",
                                {size}}));
  });
}

}  // namespace shapeproof
