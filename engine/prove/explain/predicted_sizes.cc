#include "engine/prove/explain/predicted_sizes.h"

#include <algorithm>
#include <set>
#include <vector>

namespace shapeproof {
namespace {

bool HasAnyValue(const TensorInfo& value) {
  if (!IsIntegral(value.dtype)) return true;
  const Interval any = RangeOf(value.dtype);
  return value.dtype != DType::kBool && value.bounds().low.range().low <= any.low &&
         value.bounds().high.range().high >= any.high;
}

// Whether float weights reach the value, with no step between that bounds it.
bool IsPredicted(const Inquiry& inquiry, ValueId start) {
  std::set<ValueId> seen = {start};
  for (std::vector<ValueId> open = {start}; !open.empty();) {
    const TensorInfo& value = inquiry.analysis.values[open.back()];
    const Node* maker = inquiry.dataflow.Producer(open.back());
    open.pop_back();
    if (value.stored != nullptr && IsFloat(value.dtype) &&
        ElementCount(value.stored->shape) > kMaxTrackedElements) {
      return true;
    }
    if (maker == nullptr || !HasAnyValue(value)) continue;
    for (const ValueId id : maker->inputs) {
      if (id != kNoValue && seen.insert(id).second) open.push_back(id);
    }
  }
  return false;
}

}  // namespace

bool ChecksAPredictedSize(const Inquiry& inquiry) {
  std::set<const ExprNode*> checked;
  for (const Decided& decided : inquiry.analysis.obligations) {
    if (decided.outcome != Outcome::kRuntime) continue;
    const std::vector<const ExprNode*>& symbols = decided.obligation.condition.expr().symbols();
    checked.insert(symbols.begin(), symbols.end());
  }
  return std::ranges::any_of(inquiry.analysis.element_symbols, [&](const ElementSymbol& element) {
    return checked.contains(element.symbol) && IsPredicted(inquiry, element.value);
  });
}

}  // namespace shapeproof
