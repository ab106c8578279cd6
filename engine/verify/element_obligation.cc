#include "engine/verify/element_obligation.h"

#include "absl/strings/str_cat.h"

namespace shapeproof {

Restatement Restate(const Obligation& obligation, const TensorInfo& tensor,
                    const std::string& name) {
  const ElementCondition& wanted = *obligation.elements;
  const size_t columns = wanted.low.size();
  const Cond empty = !tensor.HasElements();
  Restatement result;
  for (size_t column = 0; column < columns && !empty.IsTrue(); ++column) {
    const Expr& low = wanted.low[column];
    const Expr& high = wanted.high[column];
    const std::string subject = columns == 1 ? name : absl::StrCat("column ", column, " of ", name);
    const auto allowed = [&](const Expr& value) {
      return wanted.forbidden ? value < low || value > high : value >= low && value <= high;
    };
    const auto need = [&](const Cond& condition, const char* what, std::vector<Datum> values) {
      if (condition.IsTrue()) return;
      values.insert(values.begin(), subject);
      values.insert(values.end(), {low, high});
      const char* verb = wanted.forbidden ? "outside" : "in";
      result.necessary.push_back(
          {.id = obligation.id,
           .condition = empty || condition,
           .message =
               Message(absl::StrCat("{} ", what, ", and must lie ", verb, " {}..{}"), values)});
    };
    if (const std::optional<Exprs>& elements = tensor.contents.elements) {
      for (size_t i = column; i < elements->size(); i += columns) {
        need(allowed((*elements)[i]), "holds {}", {(*elements)[i]});
      }
      continue;
    }
    const Bounds has = tensor.ColumnBounds(column, columns);
    const Cond possible = has.attained       ? allowed(has.low) && allowed(has.high)
                          : wanted.forbidden ? has.low < low || has.high > high
                                             : low <= high && has.high >= low && has.low <= high;
    need(possible, has.attained ? "runs from {} to {}" : "lies in {}..{}", {has.low, has.high});
    if (has.attained && !wanted.forbidden) continue;
    const Cond certain =
        wanted.forbidden ? has.high < low || has.low > high : has.low >= low && has.high <= high;
    result.sufficient = result.sufficient && (empty || certain);
  }
  return result;
}

Message Describe(const ElementCondition& condition, const std::string& name) {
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
  if (condition.forbidden) return;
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
