#include "engine/guard/input_check.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "engine/formats/errors.h"

namespace shapeproof {
namespace {

absl::Status AtInput(const std::string& name, const absl::Status& status) {
  return status.ok() ? status : Within("input '" + name + "'", status);
}

// One step of a node's fold over its operands.
std::optional<Wide> Combine(const ExprNode& node, Wide so_far, size_t operand, Wide next) {
  switch (node.kind) {
    case ExprKind::kSum:
      return CheckedAdd(so_far, CheckedMul(next, node.coefficients[operand]));
    case ExprKind::kProduct:
      return CheckedMul(so_far, next);
    case ExprKind::kDiv:
      return FloorDiv(so_far, next);
    case ExprKind::kMod:
      return FloorMod(so_far, next);
    case ExprKind::kMin:
      return std::min(so_far, next);
    case ExprKind::kMax:
      return std::max(so_far, next);
    default:
      return next;  // An && or an || that is not decided yet.
  }
}

}  // namespace

void InputCheck::Break(const std::string& condition, size_t input, Shape position,
                       const std::string& actual, const std::string& detail) {
  broken_.push_back({condition, input < inputs_.size() ? NameOf(input) : "", std::move(position),
                     actual, Printable(absl::StrCat(condition, ", but ", detail))});
}

absl::Status InputCheck::CheckShapes() {
  if (inputs_.size() != contract_.axes.size()) {
    return Malformed("the model takes ", contract_.axes.size(), " inputs, but ", inputs_.size(),
                     " were given");
  }
  for (size_t input = 0; input < inputs_.size(); ++input) {
    if (const absl::Status status = CheckDescriptor(inputs_[input]); !status.ok()) {
      return AtInput(NameOf(input), status);
    }
    typed_ &= CheckType(input);
  }
  if (!typed_) return absl::OkStatus();
  for (size_t input = 0; input < inputs_.size(); ++input) CheckAxes(input);
  CheckAll(contract_.domain);
  if (covered_) CheckAll(contract_.dim_conditions);
  return absl::OkStatus();
}

bool InputCheck::CheckType(size_t input) {
  const DLTensor& tensor = inputs_[input];
  const auto& [name, dtypes, shape] = contract_.file.inputs[input];
  const size_t before = broken_.size();
  const DType dtype = DTypeOf(tensor.dtype);
  if (std::find(dtypes.begin(), dtypes.end(), dtype) == dtypes.end()) {
    std::string wanted;
    for (const DType one : dtypes) {
      absl::StrAppend(&wanted, wanted.empty() ? "" : " or ", DTypeName(one));
    }
    const std::string actual =
        dtype != DType::kUnknown
            ? DTypeName(dtype)
            : absl::StrCat("DLPack code ", int{tensor.dtype.code}, " with ", int{tensor.dtype.bits},
                           " bits and ", tensor.dtype.lanes, " lanes");
    Break(absl::StrCat(name, " must have dtype ", wanted), input, {}, actual, "it has " + actual);
  }
  if (tensor.ndim != std::ssize(shape)) {
    const std::string actual = absl::StrCat(tensor.ndim);
    Break(absl::StrCat(name, " must have rank ", shape.size()), input, {}, actual,
          "it has " + actual);
  }
  return broken_.size() == before;
}

void InputCheck::CheckAxes(size_t input) {
  for (int axis = 0; axis < inputs_[input].ndim; ++axis) {
    const auto& [fixed, first, covered] = contract_.axes[input][axis];
    const int64_t size = inputs_[input].shape[axis];
    const int64_t wanted = fixed >= 0 ? fixed : inputs_[first.input].shape[first.place];
    covered_ &= covered.Contains(size);
    if (size == wanted) continue;
    std::string condition = absl::StrCat("axis ", axis, " of ", NameOf(input), " must be ", wanted);
    if (fixed < 0) {
      absl::StrAppend(&condition, ", as ",
                      std::get<std::string>(contract_.file.inputs[input].shape[axis]), " is in ",
                      NameOf(first.input));
    }
    Break(condition, input, {axis}, absl::StrCat(size), absl::StrCat("it is ", size));
  }
}

void InputCheck::CheckAll(const std::vector<LoadedContract::Condition>& conditions) {
  for (const auto& [text, condition, symbols] : conditions) {
    const std::optional<Wide> holds = Value(condition.expr());
    if (holds == 1) continue;
    const auto value_text = [&](const ExprNode* symbol) {
      const std::optional<Wide> value = Value(Expr(symbol));
      return value ? ToString(*value) : "missing";
    };
    if (symbols.empty()) {
      Break(text + " must hold", inputs_.size(), {}, "", "it never does");
      continue;
    }
    std::string detail = holds ? "" : "it cannot be worked out where ";
    for (const ExprNode* symbol : symbols) {
      absl::StrAppend(&detail, symbol == symbols[0] ? "" : ", ", symbol->name, " = ",
                      value_text(symbol));
    }
    const auto& [input, place, is_element] = contract_.sources[symbols[0]->id];
    Shape position = {place};
    if (!is_element) {
      absl::StrAppend(&detail, " (", symbols[0]->name, " is axis ", place, " of ", NameOf(input),
                      ")");
    } else if (Value(Expr(symbols[0]))) {
      position = FedElements::Of(inputs_[input], device_)->Coordinates(place);
    }
    Break(text + " must hold", input, position, value_text(symbols[0]), detail);
  }
}

absl::Status InputCheck::CheckContents() {
  if (!typed_) return absl::OkStatus();
  for (size_t i = 0; i < contract_.ranges.size(); ++i) {
    const ContractFile::Range& written = contract_.file.ranges[i];
    if (!covered_ && !written.always) continue;
    SP_RETURN_IF_ERROR(AtInput(written.input, CheckRange(contract_.ranges[i], written)));
  }
  if (covered_) CheckAll(contract_.element_conditions);
  return read_error_;
}

absl::Status InputCheck::CheckRange(const LoadedContract::Range& range,
                                    const ContractFile::Range& written) {
  SP_ASSIGN_OR_RETURN(const FedElements fed,
                      FedElements::Of(inputs_[range.input], device_, written.slice));
  const size_t period = range.low.size();
  Interval ends[kMaxRank];
  for (size_t i = 0; i < period; ++i) {
    const std::optional<Wide> low = Value(range.low[i]);
    const std::optional<Wide> high = Value(range.high[i]);
    SP_RETURN_IF_ERROR(read_error_);
    if (!low || !high) return Malformed("the ends of its range cannot be worked out");
    ends[i] = {*low, *high};
  }
  SP_ASSIGN_OR_RETURN(const std::optional<int64_t> position,
                      period == 0 ? fed.FindFloat(range.float_low, range.float_high)
                                  : fed.FindInteger({ends, period}, written.outside));
  if (!position) return absl::OkStatus();

  const size_t column = period > 1 ? *position % period : 0;
  const auto end_text = [&](const std::vector<std::string>& texts, Wide value) {
    return texts.empty() ? "" : period == 0 ? texts[0] : ToString(value);
  };
  std::string subject = written.input;
  if (const auto& slice = written.slice) {
    absl::StrAppend(&subject, " at index ", slice->index, " of axis ", slice->axis);
  }
  const std::string condition = RangeRequirement(
      period > 1 ? absl::StrCat("column ", column, " of ", subject) : subject,
      end_text(written.low, ends[column].low) + ".." + end_text(written.high, ends[column].high),
      written.outside);
  SP_ASSIGN_OR_RETURN(const std::string actual, fed.TextAt(*position));
  const Shape coordinates = fed.Coordinates(*position);
  Break(condition, range.input, coordinates, actual,
        absl::StrCat("the one at ", ShapeText(coordinates), " is ", actual,
                     written.reason.empty() ? "" : " (" + written.reason + ")"));
  return absl::OkStatus();
}

absl::Status InputCheck::WriteOutputShape(size_t output, int64_t* shape) {
  if (output >= contract_.output_shapes.size()) return Malformed("there is no output ", output);
  if (!broken_.empty()) return absl::OkStatus();
  for (const Expr& formula : contract_.output_shapes[output]) {
    if (shape == nullptr) return Malformed("the place for the shape is null");
    const std::optional<Wide> size = covered_ ? Value(formula) : -1;
    if (!size || !FitsInt64(*size)) return Malformed("a size of output ", output, " is too large");
    *shape++ = static_cast<int64_t>(*size);
  }
  return absl::OkStatus();
}

std::optional<Wide> InputCheck::ValueOf(const LoadedContract::Source& source) {
  const DLTensor& tensor = inputs_[source.input];
  if (!source.is_element) return tensor.shape[source.place];
  const absl::StatusOr<FedElements> fed = FedElements::Of(tensor, device_);
  if (fed.ok() && source.place >= fed->elements().count) return std::nullopt;
  const absl::StatusOr<Wide> value = fed.ok() ? fed->IntegerAt(source.place) : fed.status();
  if (value.ok()) return *value;
  read_error_.Update(AtInput(NameOf(source.input), value.status()));
  return std::nullopt;
}

std::optional<Wide> InputCheck::Value(const Expr& expr) {
  const ExprNode* node = expr.node();
  if (node == nullptr) return expr.constant();
  if (node->kind == ExprKind::kSymbol) return ValueOf(contract_.sources[node->id]);
  const std::vector<Expr>& args = node->args;
  std::optional<Wide> value = Value(args[0]);
  if (!value) return value;
  switch (node->kind) {
    case ExprKind::kNonNegative:
      return *value >= 0 ? 1 : 0;
    case ExprKind::kZero:
      return *value == 0 ? 1 : 0;
    case ExprKind::kNonZero:
      return *value != 0 ? 1 : 0;
    case ExprKind::kSelect:
      return Value(args[*value != 0 ? 1 : 2]);
    case ExprKind::kSum:
      value = CheckedAdd(node->constant, CheckedMul(value, node->coefficients[0]));
      break;
    default:
      break;
  }
  for (size_t i = 1; i < args.size() && value; ++i) {
    if (node->kind == (*value != 0 ? ExprKind::kOr : ExprKind::kAnd)) break;
    const std::optional<Wide> next = Value(args[i]);
    value = next ? Combine(*node, *value, i, *next) : next;
  }
  return value;
}

}  // namespace shapeproof
