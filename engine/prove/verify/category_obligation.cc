#include "engine/prove/verify/category_obligation.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "ops/lang/categories.h"
#include "ops/lang/claim.h"
#include "ops/shapes/chain.h"

namespace shapeproof {
namespace {

// More runs of categories than this do not go into one formula.
constexpr size_t kMaxRunsInFormula = 64;

// That some run starts at or before `first` and ends at or after `last`. Empty if too many may.
std::optional<Cond> SomeRunSpans(const Categories& categories, const Expr& first,
                                 const Expr& last) {
  std::vector<Cond> cases;
  for (const Interval& run : categories.runs) {
    if (run.low > first.range().high || run.high < last.range().low) continue;
    if (cases.size() == kMaxRunsInFormula) return std::nullopt;
    cases.push_back(first >= run.low && last <= run.high);
  }
  return AnyOf(cases);
}

// On the integers that the elements stand for. Empty for strings, and for floats of any value.
std::optional<Bounds> BoundsAsCategories(const TensorInfo& tensor) {
  if (IsIntegral(tensor.dtype)) return tensor.bounds();
  const std::optional<FloatRange> range = FloatRangeOf(tensor);
  if (!range) return std::nullopt;
  const std::optional<int64_t> low = CategoryOf(range->low), high = CategoryOf(range->high);
  return low && high ? std::optional(Bounds{*low, *high}) : std::nullopt;
}

}  // namespace

Restatement RestateCategories(const Obligation& obligation, const TensorInfo& tensor,
                              const std::string& name) {
  const Categories& categories = *obligation.elements->categories;
  const Cond empty = !tensor.HasElements();
  Restatement result;
  // Returns whether it could be stated.
  const auto need = [&](const Expr& first, const Expr& last, const char* what,
                        std::vector<Datum> values) {
    const std::optional<Cond> spans = SomeRunSpans(categories, first, last);
    if (!spans || (*spans || empty).IsTrue()) return spans.has_value();
    values.insert(values.begin(), name);
    values.emplace_back(categories.Text());
    result.necessary.push_back(
        {.id = obligation.id,
         .condition = *spans || empty,
         .message = Message(absl::StrCat(what, ", but the categories are {}"), values)});
    return true;
  };
  const auto need_known = [&](const Expr& element) {
    return need(element, element, "an element of {} is {}", {element});
  };
  Cond enough = false;
  if (const std::optional<Exprs>& elements = tensor.contents.elements) {
    enough = std::ranges::count_if(*elements, need_known) == std::ssize(*elements);
  } else if (const std::optional<Bounds> has = BoundsAsCategories(tensor)) {
    if (has->attained) {
      need_known(has->low);
      if (!has->high.Is(has->low)) need_known(has->high);
    } else {
      need(has->high, has->low, "the elements of {} lie in {}..{}", {has->low, has->high});
    }
    enough = SomeRunSpans(categories, has->low, has->high).value_or(false);
  }
  result.sufficient = enough || empty;
  result.claim = std::make_shared<const Claim>(Claim::Other(result.sufficient));
  return result;
}

}  // namespace shapeproof
