#include "engine/prove/verify/element_obligation.h"

#include "absl/strings/str_cat.h"
#include "engine/prove/verify/category_obligation.h"
#include "ops/lang/categories.h"
#include "ops/lang/claim.h"

namespace shapeproof {

namespace {

// A condition, and the same before its normal form.
struct Stated {
  Cond condition;
  Claim claim;
};

Stated AtMost(const Claim::Side& a, const Claim::Side& b) {
  return {a.value <= b.value, Claim::Compare(a, "<=", b)};
}

Stated Below(const Claim::Side& a, const Claim::Side& b) {
  return {a.value < b.value, Claim::Compare(a, "<", b)};
}

Stated operator&&(const Stated& a, const Stated& b) {
  return {a.condition && b.condition, Claim::Join(Claim::Kind::kAll, {a.claim, b.claim})};
}

Stated operator||(const Stated& a, const Stated& b) {
  return {a.condition || b.condition, Claim::Join(Claim::Kind::kAny, {a.claim, b.claim})};
}

}  // namespace

Restatement Restate(const Obligation& obligation, const TensorInfo& tensor,
                    const std::string& name) {
  const ElementCondition& wanted = *obligation.elements;
  if (wanted.categories) return RestateCategories(obligation, tensor, name);
  const size_t columns = wanted.low.size();
  const Cond empty = !tensor.HasElements();
  const auto unless_empty = [&](const Stated& stated) {
    return empty.IsFalse() ? stated : stated || Stated{empty, Claim::Other(empty)};
  };
  Restatement result;
  std::vector<Claim> enough;
  for (size_t column = 0; column < columns && !empty.IsTrue(); ++column) {
    const Claim::Side low = {wanted.low[column], kLeastAllowed};
    const Claim::Side high = {wanted.high[column], kMostAllowed};
    const std::string subject = columns == 1 ? name : absl::StrCat("column ", column, " of ", name);
    const auto all_allowed = [&](const Claim::Side& least, const Claim::Side& most) {
      return wanted.forbidden ? Below(most, low) || Below(high, least)
                              : AtMost(low, least) && AtMost(most, high);
    };
    const auto need = [&](const Stated& stated, const char* what, std::vector<Datum> values) {
      Stated whole = unless_empty(stated);
      if (stated.condition.IsTrue()) return enough.push_back(std::move(whole.claim));
      values.insert(values.begin(), subject);
      values.insert(values.end(), {low.value, high.value});
      const char* verb = wanted.forbidden ? "outside" : "in";
      result.necessary.push_back(
          {.id = obligation.id,
           .condition = whole.condition,
           .message = Message(absl::StrCat(what, ", but must lie ", verb, " {}..{}"), values),
           .claim = std::make_shared<const Claim>(std::move(whole.claim))});
    };
    if (const std::optional<Exprs>& elements = tensor.contents.elements) {
      for (size_t i = column; i < elements->size(); i += columns) {
        const Claim::Side element = {(*elements)[i], "the element"};
        need(all_allowed(element, element), "an element of {} is {}", {element.value});
      }
      continue;
    }
    for (size_t i = column; i < tensor.contents.each.size(); i += columns) {
      const Claim::Side element = {tensor.contents.each[i].low, "the element"};
      if (!element.value.Is(tensor.contents.each[i].high)) continue;
      need(all_allowed(element, element), "an element of {} is {}", {element.value});
    }
    const Bounds has = tensor.ColumnBounds(column, columns);
    const Claim::Side least = {has.low, "the least element"};
    const Claim::Side most = {has.high, "the greatest element"};
    const Stated possible =
        !has.attained ? wanted.forbidden
                            ? Below(least, low) || Below(high, most)
                            : AtMost(low, high) && AtMost(low, most) && AtMost(least, high)
                      : all_allowed(least, least) && all_allowed(most, most);
    need(possible,
         has.attained ? "the elements of {} run from {} to {}" : "the elements of {} lie in {}..{}",
         {has.low, has.high});
    if (has.attained && !wanted.forbidden) continue;
    Stated certain = unless_empty(all_allowed(least, most));
    result.sufficient = result.sufficient && certain.condition;
    enough.push_back(std::move(certain.claim));
  }
  if (enough.empty() && !result.necessary.empty()) return result;
  result.claim = std::make_shared<const Claim>(Claim::Join(Claim::Kind::kAll, std::move(enough)));
  return result;
}

Message Describe(const ElementCondition& condition, const std::string& name) {
  if (condition.categories) {
    return {"every element of {} must be one of {}", {name, condition.categories->Text()}};
  }
  if (condition.low.size() > 1) {
    return {"every tuple of {} must lie between {} and {}", {name, condition.low, condition.high}};
  }
  if (condition.forbidden && condition.low[0].Is(condition.high[0])) {
    return {"no element of {} may be {}", {name, condition.low[0]}};
  }
  return {condition.forbidden ? "no element of {} may lie in {}..{}"
                              : "every element of {} must lie in {}..{}",
          {name, condition.low[0], condition.high[0]}};
}

void Narrow(TensorInfo& tensor, const ElementCondition& condition) {
  if (condition.forbidden || !IsIntegral(tensor.dtype)) return;
  std::vector<Bounds> columns;
  for (size_t column = 0; column < condition.low.size(); ++column) {
    const Bounds has = tensor.ColumnBounds(column, condition.low.size());
    columns.push_back(has.attained ? has
                                   : Bounds{Max(has.low, condition.low[column]),
                                            Min(has.high, condition.high[column])});
  }
  if (columns.size() == 1) {
    tensor.contents.bounds = columns[0];
  } else {
    tensor.contents.columns = std::move(columns);
  }
}

}  // namespace shapeproof
