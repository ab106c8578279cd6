#include "engine/runtime/checker.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "engine/runtime/fault.h"
#include "engine/runtime/transfer.h"
#include "engine/verify/element_obligation.h"

namespace shapeproof {
namespace {

absl::Status Breach(absl::StatusCode code, const Node& node, const std::string& constraint,
                    const std::string& why, std::optional<Fault::Element> element = {}) {
  const char* kind = code == absl::StatusCode::kInternal ? "the guarantee " : "";
  return WithFault(
      {code, absl::StrCat("node '", node.name, "' breaks ", kind, constraint, ": ", why)},
      {node.name, node.domain.empty() ? node.op : node.domain + "." + node.op, constraint, why,
       std::move(element)});
}

absl::Status TooLarge() { return absl::ResourceExhaustedError("a size is too large"); }

absl::Status BrokenGuarantee(const Node& node, const char* guarantee, const TensorInfo& claimed,
                             const DeviceTensor& actual) {
  return Breach(
      absl::StatusCode::kInternal, node, node.op + guarantee,
      absl::StrCat("the proof has ", TypeText(claimed), ", the run has ", DTypeName(actual.dtype),
                   ShapeText(actual.shape), ". This is a bug in shapeproof."));
}

}  // namespace

absl::Status Refusal(const Node& node, const std::string& constraint, const std::string& why) {
  return Breach(absl::StatusCode::kFailedPrecondition, node, constraint, why);
}

absl::Status Checker::Evaluate(const Exprs& formulas, std::vector<int64_t>& values) {
  values.resize(formulas.size());
  for (size_t i = 0; i < formulas.size(); ++i) {
    const Expr& formula = formulas[i];
    const std::optional<Wide> value =
        formula.node() == nullptr ? formula.constant() : evaluator_.Value(formula);
    if (!value || !FitsInt64(*value)) return TooLarge();
    values[i] = static_cast<int64_t>(*value);
  }
  return absl::OkStatus();
}

absl::Status Checker::Evaluate(const std::map<std::string, Exprs>& formulas, KernelParams& params) {
  for (const auto& [name, list] : formulas) SP_RETURN_IF_ERROR(Evaluate(list, params[name]));
  return absl::OkStatus();
}

absl::Status Checker::Evaluate(const ElementCondition& condition, ElementRanges& ranges) {
  ranges.low.clear();
  ranges.high.clear();
  ranges.forbidden = condition.forbidden;
  for (size_t i = 0; i < condition.low.size(); ++i) {
    const std::optional<Wide> low = evaluator_.Value(condition.low[i]);
    const std::optional<Wide> high = evaluator_.Value(condition.high[i]);
    if (!low || !high) return absl::ResourceExhaustedError("a bound is too large to work with");
    ranges.low.push_back(static_cast<int64_t>(std::clamp<Wide>(*low, INT64_MIN, INT64_MAX)));
    ranges.high.push_back(static_cast<int64_t>(std::clamp<Wide>(*high, INT64_MIN, INT64_MAX)));
  }
  return absl::OkStatus();
}

absl::Status Checker::WriteElements(const TensorInfo& type, void* host) {
  int64_t position = 0;
  for (const Expr& element : *type.contents.elements) {
    const std::optional<Wide> value = evaluator_.Value(element);
    if (!value) return TooLarge();
    SetIntegerAt(type.dtype, host, position++, *value);
  }
  return absl::OkStatus();
}

std::string Checker::InNumbers(const Message& message) {
  return message.Text([&](const Expr& formula) {
    const std::optional<Wide> value = evaluator_.Value(formula);
    return value ? Expr(*value) : formula;
  });
}

absl::Status Checker::Require(const Node& node, const Obligation& obligation) {
  if (obligation.advisory || evaluator_.Holds(obligation.condition)) return absl::OkStatus();
  return Refusal(node, obligation.id, InNumbers(obligation.message));
}

absl::Status Checker::Require(const Node& node, const Obligation& obligation,
                              const ElementRanges& ranges, const DeviceTensor& tensor) {
  if (obligation.advisory || ElementCount(tensor.shape) == 0) return absl::OkStatus();
  SP_ASSIGN_OR_RETURN(const std::optional<int64_t> position, device_.FindViolation(tensor, ranges));
  if (!position) return absl::OkStatus();
  if (!obligation.elements->faults.empty()) {
    std::vector<Wide> row(tensor.shape.back());
    for (size_t k = 0; k < row.size(); ++k) {
      SP_ASSIGN_OR_RETURN(row[k], ElementAt(device_, tensor, *position + k));
    }
    return Refusal(node, obligation.id, obligation.elements->FaultText(row));
  }
  SP_ASSIGN_OR_RETURN(const Wide value, ElementAt(device_, tensor, *position));
  return BadElement(node, obligation, tensor.shape, *position, value);
}

absl::Status Checker::BadElement(const Node& node, const Obligation& obligation, const Shape& shape,
                                 int64_t position, Wide value) {
  const std::string& name = graph_.values[node.inputs[obligation.elements->input]].name;
  const Fault::Element element = ElementOf(name, shape, position, ToString(value));
  return Breach(absl::StatusCode::kFailedPrecondition, node, obligation.id,
                absl::StrCat(InNumbers(Describe(*obligation.elements, name)), ", but the one at ",
                             ShapeText(element.position), " is ", element.value),
                element);
}

absl::StatusOr<bool> Checker::HasContents(const Contents& claimed, const DeviceTensor& actual) {
  if (!claimed.bounds || ElementCount(actual.shape) == 0) return true;
  SP_ASSIGN_OR_RETURN(const Tensor host, Download(device_, actual));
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

bool Checker::HasType(const DeviceTensor& actual, const TensorInfo& claimed) {
  return claimed.dtype == actual.dtype &&
         std::ranges::equal(*claimed.shape, actual.shape, [&](const Expr& dim, int64_t size) {
           return evaluator_.Value(dim).value_or(size) == size;
         });
}

absl::Status Checker::ConfirmType(const Node& node, const TensorInfo& claimed,
                                  const DeviceTensor& actual) {
  if (!claimed.shape || HasType(actual, claimed)) return absl::OkStatus();
  return BrokenGuarantee(node, ".output_shape", claimed, actual);
}

absl::Status Checker::Confirm(const Node& node, const TensorInfo& claimed,
                              const DeviceTensor& actual) {
  if (!claimed.shape) return absl::OkStatus();
  SP_RETURN_IF_ERROR(ConfirmType(node, claimed, actual));
  SP_ASSIGN_OR_RETURN(const bool filled, HasContents(claimed.contents, actual));
  return filled ? absl::OkStatus() : BrokenGuarantee(node, ".contents", claimed, actual);
}

}  // namespace shapeproof
