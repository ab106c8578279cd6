#include "engine/prove/verify/size_pattern.h"

#include <algorithm>

#include "solver/evaluator.h"

namespace shapeproof {
namespace {

constexpr int kWindow = 8192;
constexpr int kMaxPeriod = 1024;
constexpr size_t kMaxRuns = 8;

// `value` is `first + i` for some i at which `members` is true.
std::vector<Cond> Runs(const Expr& value, Wide first, const std::vector<bool>& members) {
  std::vector<Cond> runs;
  for (size_t begin = 0, end = 0; begin < members.size(); begin = end + 1) {
    for (end = begin; end < members.size() && members[end];) ++end;
    if (end == begin + 1) runs.push_back(value == first + begin);
    if (end > begin + 1) runs.push_back(value >= first + begin && value < first + end);
  }
  return runs;
}

}  // namespace

std::optional<std::vector<Cond>> GuessSizePattern(const Expr& dim, const Cond& condition) {
  const Wide low = dim.range().low;
  const int count = static_cast<int>(std::min<Wide>(kWindow, dim.range().high - low + 1));
  std::vector<bool> meets(count);
  Evaluator evaluator;
  for (int i = 0; i < count; ++i) {
    evaluator.Reset();
    evaluator.Bind(dim.node(), low + i);
    meets[i] = evaluator.Holds(condition);
  }
  for (int period = 1; period <= std::min(kMaxPeriod, count / 4); ++period) {
    int start = count - period;
    while (start > 0 && meets[start - 1] == meets[start - 1 + period]) --start;
    if (start > count / 2) continue;
    std::vector<bool> residues(period);
    for (int i = start; i < start + period; ++i) residues[(low + i) % period] = meets[i];
    // The pattern holds from the last size that it wrongly admits; before that, sizes are listed.
    int from = start;
    while (from > 0 && (meets[from - 1] || !residues[(low + from - 1) % period])) --from;
    while (from > 0 && from < count && !residues[(low + from) % period]) ++from;
    std::vector<bool> listed(meets.begin(), meets.begin() + std::max(start, from));
    for (int i = from; i < start; ++i) listed[i] = listed[i] && !residues[(low + i) % period];
    std::vector<Cond> early = Runs(dim, low, listed);
    const std::vector<Cond> repeating = Runs(dim % period, 0, residues);
    if (early.size() + repeating.size() > kMaxRuns) return std::nullopt;
    std::vector<Cond> late = {dim >= low + from, AnyOf(repeating)};
    if (early.empty()) return late;
    early.push_back(AllOf(late));
    return std::vector{AnyOf(early)};
  }
  return std::nullopt;
}

}  // namespace shapeproof
