#include "ops/lang/datum.h"

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "solver/printer.h"

namespace shapeproof {
namespace {

struct Printer {
  std::string operator()(const Expr& value) const { return ToString(value); }
  std::string operator()(const Cond& value) const { return ToString(value); }
  std::string operator()(const Exprs& value) const { return ToString(value); }
  std::string operator()(DType value) const { return DTypeName(value); }
  std::string operator()(const std::string& value) const { return absl::StrCat("\"", value, "\""); }
  std::string operator()(const TensorInfo* value) const {
    return value != nullptr ? TypeText(*value) : "none";
  }
  std::string operator()(const Whole& value) const { return TypeText(*value); }
  std::string operator()(const Tensors& value) const {
    return absl::StrCat(value.size(), " tensors");
  }
  std::string operator()(const Contents& /*value*/) const { return "contents"; }
  std::string operator()(const Attributes* /*value*/) const { return "attributes"; }
  std::string operator()(TypeSet value) const {
    std::string names;
    for (int number = 1; number <= static_cast<int>(kLastDType); ++number) {
      const auto dtype = static_cast<DType>(number);
      if (!value.Contains(dtype) || (number >= kDTypeCount && !IsMap(dtype))) continue;
      absl::StrAppend(&names, names.empty() ? "" : ", ", DTypeName(dtype));
    }
    return absl::StrCat("{", names, "}");
  }
};

}  // namespace

std::string ToString(const Datum& datum) { return std::visit(Printer(), datum); }

absl::Status MisusedValue(const Datum& datum) {
  return absl::InternalError(absl::StrCat("the rule misuses the value ", ToString(datum)));
}

absl::Status NotKnownYet(const std::string& what) {
  return absl::UnavailableError(absl::StrCat(what, " is not known until the graph runs"));
}

absl::Status Unpack(const Datum& datum, const TensorInfo*& out) {
  SP_RETURN_IF_ERROR(Unpack<const TensorInfo*>(datum, out));
  if (out == nullptr) return absl::InternalError("the rule reads an input that is left out");
  return absl::OkStatus();
}

absl::Status Unpack(const Datum& datum, TensorInfo& out) {
  const TensorInfo* tensor = nullptr;
  SP_RETURN_IF_ERROR(Unpack(datum, tensor));
  if (!tensor->shape) return NotKnownYet("the shape of an input");
  out = *tensor;
  return absl::OkStatus();
}

absl::Status Unpack(const Datum& datum, int64_t& out) {
  Expr value;
  SP_RETURN_IF_ERROR(Unpack(datum, value));
  if (!value.constant() || !FitsInt64(*value.constant())) return NotKnownYet(ToString(value));
  out = static_cast<int64_t>(*value.constant());
  return absl::OkStatus();
}

absl::Status Unpack(const Datum& datum, bool& out) {
  Cond value = false;
  SP_RETURN_IF_ERROR(Unpack(datum, value));
  if (!value.expr().constant()) return NotKnownYet(absl::StrCat("whether ", ToString(value)));
  out = value.IsTrue();
  return absl::OkStatus();
}

absl::Status Unpack(const Datum& datum, Ints& out) {
  Exprs values;
  SP_RETURN_IF_ERROR(Unpack(datum, values));
  out.resize(values.size());
  for (size_t i = 0; i < values.size(); ++i) SP_RETURN_IF_ERROR(Unpack(values[i], out[i]));
  return absl::OkStatus();
}

}  // namespace shapeproof
