#include "engine/contract/guard/input_check.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "engine/formats/errors.h"

namespace shapeproof {
namespace {

absl::Status AtInput(const std::string& name, const absl::Status& status) {
  return Within("input '" + name + "'", status);
}

// Stands for a value that outgrew 126 bits or could not be read. An optional would not fit in
// registers, and takes several times as long.
constexpr Wide kNone = kInfinity;

Wide OrNone(Wide value) { return value > -kInfinity && value < kInfinity ? value : kNone; }

Wide Times(Wide a, Wide b) {
  return FitsInt64(a) && FitsInt64(b) ? OrNone(a * b) : CheckedMul(a, b).value_or(kNone);
}

// One step of a node's fold over its operands.
Wide Combine(const ExprNode& node, Wide so_far, size_t operand, Wide next) {
  switch (node.kind) {
    case ExprKind::kSum:
      next = Times(next, node.coefficients[operand]);
      return next == kNone ? kNone : OrNone(so_far + next);
    case ExprKind::kProduct:
      return Times(so_far, next);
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

void InputCheck::Break(const std::string& condition, size_t input, shapeproof_part part,
                       Shape position, const std::string& actual, const std::string& detail) {
  broken_.push_back({condition, input < inputs_.size() ? NameOf(input) : "", std::move(position),
                     actual, Printable(absl::StrCat(condition, ", but ", detail)), part});
}

absl::Status InputCheck::CheckShapes() {
  if (inputs_.size() != contract_.axes.size()) {
    return Malformed("the model takes ", contract_.axes.size(), " inputs, but ", inputs_.size(),
                     " were given");
  }
  for (size_t input = 0; input < inputs_.size(); ++input) {
    if (const char* fault = DescriptorFault(inputs_[input])) {
      return AtInput(NameOf(input), Malformed(fault));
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
    Break(absl::StrCat(name, " must have dtype ", wanted), input, SHAPEPROOF_PART_DTYPE, {}, actual,
          "it has " + actual);
  }
  if (tensor.ndim != std::ssize(shape)) {
    const std::string actual = absl::StrCat(tensor.ndim);
    Break(absl::StrCat(name, " must have rank ", shape.size()), input, SHAPEPROOF_PART_RANK, {},
          actual, "it has " + actual);
  }
  return broken_.size() == before;
}

void InputCheck::CheckAxes(size_t input) {
  for (int axis = 0; axis < inputs_[input].ndim; ++axis) {
    const auto& [fixed, first, low, high] = contract_.axes[input][axis];
    const int64_t size = inputs_[input].shape[axis];
    const int64_t wanted = fixed >= 0 ? fixed : inputs_[first.input].shape[first.place];
    if (size < low || size > high) covered_ = false;
    if (size != wanted) BreakAxis(input, axis, wanted);
  }
}

void InputCheck::BreakAxis(size_t input, int axis, int64_t wanted) {
  const int64_t size = inputs_[input].shape[axis];
  std::string condition = absl::StrCat("axis ", axis, " of ", NameOf(input), " must be ", wanted);
  if (const auto* dim = std::get_if<std::string>(&contract_.file.inputs[input].shape[axis])) {
    absl::StrAppend(&condition, ", as ", *dim, " is in ",
                    NameOf(contract_.axes[input][axis].first.input));
  }
  Break(condition, input, SHAPEPROOF_PART_DIM, {axis}, absl::StrCat(size),
        absl::StrCat("it is ", size));
  broken_.back().allowed = absl::StrCat(wanted);
}

void InputCheck::CheckAll(const std::vector<LoadedContract::Condition>& conditions) {
  for (const LoadedContract::Condition& source : conditions) {
    const auto& [text, condition, symbols] = source;
    const Wide holds = Value(condition.expr());
    if (holds == 1) continue;
    const auto value_text = [&](const ExprNode* symbol) {
      const Wide value = Value(Expr(symbol));
      return value != kNone ? ToString(value) : "missing";
    };
    if (symbols.empty()) {
      Break(text + " must hold", inputs_.size(), SHAPEPROOF_PART_NONE, {}, "", "it never does");
      broken_.back().source = &source;
      continue;
    }
    std::string values;
    for (const ExprNode* symbol : symbols) {
      absl::StrAppend(&values, symbol == symbols[0] ? "" : ", ", symbol->name, " = ",
                      value_text(symbol));
    }
    std::string detail = (holds != kNone ? "" : "it cannot be worked out where ") + values;
    const auto& [input, place, is_element] = contract_.sources[symbols[0]->id];
    shapeproof_part part = SHAPEPROOF_PART_NONE;  // For an element that is missing.
    Shape position;
    if (!is_element) {
      part = SHAPEPROOF_PART_DIM;
      position = {place};
      absl::StrAppend(&detail, " (", symbols[0]->name, " is axis ", place, " of ", NameOf(input),
                      ")");
    } else if (FedElements fed;
               Value(Expr(symbols[0])) != kNone && fed.Open(inputs_[input], device_).ok()) {
      part = SHAPEPROOF_PART_ELEMENT;
      position = fed.Coordinates(place);
    }
    Break(text + " must hold", input, part, position, value_text(symbols[0]), detail);
    broken_.back().source = &source;
    broken_.back().values = values;
  }
}

absl::Status InputCheck::CheckContents() {
  if (!typed_) return absl::OkStatus();
  for (size_t i = 0; i < contract_.ranges.size(); ++i) {
    const ContractFile::Range& written = contract_.file.ranges[i];
    if (!covered_ && !written.always) continue;
    const absl::Status status = CheckRange(contract_.ranges[i], written);
    if (!status.ok()) return AtInput(written.input, status);
  }
  if (covered_) CheckAll(contract_.element_conditions);
  return read_error_;
}

absl::Status InputCheck::CheckRange(const LoadedContract::Range& range,
                                    const ContractFile::Range& written) {
  FedElements fed;
  SP_RETURN_IF_ERROR(fed.Open(inputs_[range.input], device_, written.slice));
  const int period = static_cast<int>(range.low.size());
  if (period == 0) fed.AllowFloats(range.float_low, range.float_high);
  for (int i = 0; i < period; ++i) {
    const Wide low = Value(range.low[i]);
    const Wide high = Value(range.high[i]);
    if (low == kNone || high == kNone) {
      return read_error_.ok() ? Malformed("the ends of its range cannot be worked out")
                              : read_error_;
    }
    fed.AllowIntegers(i, {low, high}, written.outside);
  }
  SP_ASSIGN_OR_RETURN(const std::optional<int64_t> position, fed.FindViolation());
  if (!position) return absl::OkStatus();

  const size_t column = period > 1 ? *position % period : 0;
  const auto end_text = [&](const std::vector<std::string>& texts, const std::vector<Expr>& ends) {
    return texts.empty() ? "" : period == 0 ? texts[0] : ToString(Value(ends[column]));
  };
  std::string subject = written.input;
  if (const auto& slice = written.slice) {
    absl::StrAppend(&subject, " at index ", slice->index, " of axis ", slice->axis);
  }
  const std::string allowed =
      end_text(written.low, range.low) + ".." + end_text(written.high, range.high);
  const std::string condition =
      RangeRequirement(period > 1 ? absl::StrCat("column ", column, " of ", subject) : subject,
                       allowed, written.outside);
  SP_ASSIGN_OR_RETURN(const std::string actual, fed.TextAt(*position));
  const Shape coordinates = fed.Coordinates(*position);
  const std::string reason =
      written.reason.empty() ? ConstraintAt(written.constraint, written.node) : written.reason;
  Break(condition, range.input, SHAPEPROOF_PART_ELEMENT, coordinates, actual,
        absl::StrCat("the one at ", ShapeText(coordinates), " is ", actual,
                     reason.empty() ? "" : " (" + reason + ")"));
  broken_.back().constraint = written.constraint;
  broken_.back().node = written.node;
  broken_.back().allowed = allowed;
  return absl::OkStatus();
}

absl::Status InputCheck::WriteOutputShape(size_t output, int64_t* shape) {
  if (output >= contract_.output_shapes.size()) return Malformed("there is no output ", output);
  if (!broken_.empty()) return absl::OkStatus();
  for (const Expr& formula : contract_.output_shapes[output]) {
    if (shape == nullptr) return Malformed("the place for the shape is null");
    const Wide size = covered_ ? Value(formula) : -1;
    if (!FitsInt64(size)) return Malformed("a size of output ", output, " is too large");
    *shape++ = static_cast<int64_t>(size);
  }
  return absl::OkStatus();
}

Wide InputCheck::ElementAt(const LoadedContract::Source& source) {
  FedElements fed;
  const absl::Status opened = fed.Open(inputs_[source.input], device_);
  if (opened.ok() && source.place >= fed.elements().count) return kNone;
  const absl::StatusOr<Wide> value = opened.ok() ? fed.IntegerAt(source.place) : opened;
  if (value.ok()) return *value;
  read_error_.Update(AtInput(NameOf(source.input), value.status()));
  return kNone;
}

Wide InputCheck::Value(const Expr& expr) {
  const ExprNode* node = expr.node();
  if (node == nullptr) return *expr.constant();
  if (node->kind == ExprKind::kSymbol) {
    const LoadedContract::Source& source = contract_.sources[node->id];
    return source.is_element ? ElementAt(source) : inputs_[source.input].shape[source.place];
  }
  const std::vector<Expr>& args = node->args;
  Wide value = Value(args[0]);
  if (value == kNone) return value;
  switch (node->kind) {
    case ExprKind::kNonNegative:
      return value >= 0 ? 1 : 0;
    case ExprKind::kZero:
      return value == 0 ? 1 : 0;
    case ExprKind::kNonZero:
      return value != 0 ? 1 : 0;
    case ExprKind::kSelect:
      return Value(args[value != 0 ? 1 : 2]);
    case ExprKind::kSum:
      value = Combine(*node, node->constant, 0, value);
      break;
    default:
      break;
  }
  for (size_t i = 1; i < args.size() && value != kNone; ++i) {
    if (node->kind == (value != 0 ? ExprKind::kOr : ExprKind::kAnd)) break;
    const Wide next = Value(args[i]);
    value = next != kNone ? Combine(*node, value, i, next) : next;
  }
  return value;
}

}  // namespace shapeproof
