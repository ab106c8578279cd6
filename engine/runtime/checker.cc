#include "engine/runtime/checker.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "engine/verify/element_obligation.h"

namespace shapeproof {
namespace {

Shape Coordinates(int64_t position, const Shape& shape) {
  Shape coordinates(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; position /= shape[axis]) {
    coordinates[axis] = position % shape[axis];
  }
  return coordinates;
}

}  // namespace

absl::Status Checker::Refusal(const Node& node, const std::string& id, const Message& message,
                              const std::string& detail) {
  const std::string text = message.Text([&](const Expr& formula) {
    const std::optional<Wide> value = evaluator_.Value(formula);
    return value ? Expr(*value) : formula;
  });
  return absl::FailedPreconditionError(
      absl::StrCat("node '", node.name, "' breaks ", id, ": ", text, detail));
}

absl::Status Checker::Require(const Node& node, const Obligation& obligation,
                              const std::vector<DeviceTensor>& values) {
  if (!obligation.elements) {
    if (obligation.advisory || evaluator_.Holds(obligation.condition)) return absl::OkStatus();
    return Refusal(node, obligation.id, obligation.message, "");
  }
  const ValueId id = node.inputs[obligation.elements->input];
  const DeviceTensor& tensor = values[id];
  SP_ASSIGN_OR_RETURN(const std::optional<int64_t> position,
                      FindViolation(*obligation.elements, tensor));
  if (!position) return absl::OkStatus();
  SP_ASSIGN_OR_RETURN(const Wide value, ElementAt(tensor, *position));
  return Refusal(node, obligation.id, Describe(*obligation.elements, graph_.values[id].name),
                 absl::StrCat(", but the one at ", ShapeText(Coordinates(*position, tensor.shape)),
                              " is ", ToString(value)));
}

absl::StatusOr<std::optional<int64_t>> Checker::FindViolation(const ElementCondition& condition,
                                                              const DeviceTensor& tensor) {
  if (ElementCount(tensor.shape) == 0) return std::optional<int64_t>();
  ElementRanges ranges = {.low = {}, .high = {}, .forbidden = condition.forbidden};
  for (size_t i = 0; i < condition.low.size(); ++i) {
    const std::optional<Wide> low = evaluator_.Value(condition.low[i]);
    const std::optional<Wide> high = evaluator_.Value(condition.high[i]);
    if (!low || !high) return absl::ResourceExhaustedError("a bound is too large to work with");
    ranges.low.push_back(static_cast<int64_t>(std::clamp<Wide>(*low, INT64_MIN, INT64_MAX)));
    ranges.high.push_back(static_cast<int64_t>(std::clamp<Wide>(*high, INT64_MIN, INT64_MAX)));
  }
  return device_.FindViolation(tensor, ranges);
}

absl::StatusOr<Wide> Checker::ElementAt(const DeviceTensor& tensor, int64_t position) {
  const int bytes = BitWidth(tensor.dtype) / 8;
  uint64_t raw = 0;
  SP_RETURN_IF_ERROR(
      device_.Download(static_cast<const char*>(tensor.data) + position * bytes, &raw, bytes));
  return IntegerAt(tensor.dtype, &raw, 0);
}

absl::StatusOr<bool> Checker::HasContents(const Contents& claimed, const DeviceTensor& actual) {
  if (!claimed.bounds || ElementCount(actual.shape) == 0) return true;
  SP_ASSIGN_OR_RETURN(const Tensor host, Tensor::Allocate(actual.dtype, actual.shape));
  SP_RETURN_IF_ERROR(device_.Download(actual.data, host.data.get(), host.bytes()));
  const auto at = [&](size_t i) { return IntegerAt(host.dtype, host.data.get(), i); };
  const auto holds = [&](const Bounds& bounds, size_t first, size_t step) {
    Interval seen = {kInfinity, -kInfinity};
    for (size_t i = first, size = host.size(); i < size; i += step)
      seen = Hull(seen, {at(i), at(i)});
    const Interval claim = {evaluator_.Value(bounds.low).value_or(seen.low),
                            evaluator_.Value(bounds.high).value_or(seen.high)};
    return seen.Within(claim) && (!bounds.attained || claim.Within(seen));
  };
  bool right = holds(*claimed.bounds, 0, 1);
  for (size_t i = 0; i < claimed.columns.size(); ++i) {
    right &= holds(claimed.columns[i], i, claimed.columns.size());
  }
  if (!claimed.elements) return right;
  right &= std::ssize(*claimed.elements) == host.size();
  for (size_t i = 0; right && i < claimed.elements->size(); ++i) {
    right = evaluator_.Value((*claimed.elements)[i]).value_or(at(i)) == at(i);
  }
  return right;
}

absl::Status Checker::Confirm(const Node& node, const TensorInfo& claimed,
                              const DeviceTensor& actual) {
  if (!claimed.shape) return absl::OkStatus();
  const bool typed = claimed.dtype == actual.dtype &&
                     std::equal(claimed.shape->begin(), claimed.shape->end(), actual.shape.begin(),
                                actual.shape.end(), [&](const Expr& dim, int64_t size) {
                                  return evaluator_.Value(dim).value_or(size) == size;
                                });
  SP_ASSIGN_OR_RETURN(const bool filled, HasContents(claimed.contents, actual));
  if (typed && filled) return absl::OkStatus();
  return absl::InternalError(absl::StrCat("node '", node.name, "' breaks the guarantee ", node.op,
                                          typed ? ".contents" : ".output_shape", ": the proof has ",
                                          TypeText(claimed), ", the run has ",
                                          DTypeName(actual.dtype), ShapeText(actual.shape),
                                          ". This is a bug in shapeproof."));
}

}  // namespace shapeproof
