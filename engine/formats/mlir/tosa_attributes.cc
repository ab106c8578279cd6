#include "engine/formats/mlir/tosa_attributes.h"

#include <algorithm>
#include <utility>

#include "base/status_macros.h"
#include "engine/formats/mlir/constant.h"
#include "ops/tosa/measures.h"

namespace shapeproof {
namespace {

using Kind = mlir::Attribute::Kind;

int64_t NumberOf(DType dtype) { return static_cast<int64_t>(dtype); }

Shape LeastShape(const mlir::Type& type) {
  Shape shape = type.shape.value_or(Shape());
  std::replace(shape.begin(), shape.end(), mlir::kDynamicDim, int64_t{1});
  return shape;
}

int64_t LeastCount(const mlir::Type& type) {
  Wide count = 1;
  for (const int64_t dim : LeastShape(type)) count = std::min<Wide>(count * dim, INT64_MAX);
  return static_cast<int64_t>(count);
}

// Empty if `name` is not one of those that the reader makes.
std::optional<Attribute> Made(std::string_view name, const TosaFile& file, const NodeFacts& facts) {
  const std::vector<mlir::Type>& results = facts.results;
  if (name == "target") return file.target;
  if (name == "level") return file.level;
  if (name == "result_dtype") return NumberOf(results.empty() ? DType::kOther : results[0].dtype);
  if (name == "variable_inputs") return facts.variable_inputs;
  if (name == "nesting") return int64_t{facts.nesting};
  if (name == "redeclared") return int64_t{facts.redeclared ? 1 : 0};
  if (name == "least_shape") return LeastShape(results[0]);
  if (name != "result_dtypes" && name != "result_counts") return std::nullopt;
  Ints each;
  for (const mlir::Type& type : results) {
    each.push_back(name == "result_dtypes" ? NumberOf(type.dtype) : LeastCount(type));
  }
  return each;
}

// What the rule could not take as `wanted` is left for it to refuse.
absl::StatusOr<Attribute> Converted(const TosaFile& file, const mlir::Attribute& written,
                                    const Term& wanted) {
  if (written.kind == Kind::kText) return written.text;
  if (written.kind == Kind::kIntegers) return written.integers;
  const Kind scalar = wanted.name() == "acc_type" ? Kind::kType : Kind::kNumber;
  if (written.kind != scalar || written.type.kind != mlir::Type::Kind::kOther) return Attribute();
  const DType dtype = written.type.dtype;
  if (scalar == Kind::kType) return NumberOf(dtype);
  SP_ASSIGN_OR_RETURN(const std::optional<StoredTensor> number,
                      mlir::ReadConstant(file.source, file.module, written, dtype, file.owner));
  if (std::get<Expr>(wanted.args()[0].literal()).Is(static_cast<int>(AttributeKind::kTensor))) {
    return number.value_or(StoredTensor{dtype, {}, nullptr});
  }
  if (!number || !IsIntegral(dtype) || BitWidth(dtype) < 8) return Attribute();
  SP_ASSIGN_OR_RETURN(const Tensor tensor, number->load());
  return static_cast<int64_t>(IntegerAt(dtype, tensor.data.get(), 0));
}

bool IsTensor(const mlir::Attribute* attribute) {
  if (attribute == nullptr ||
      (attribute->kind != Kind::kDense && attribute->kind != Kind::kResource)) {
    return false;
  }
  const std::optional<Shape>& shape = attribute->type.shape;
  return attribute->type.kind == mlir::Type::Kind::kTensor && shape &&
         std::count(shape->begin(), shape->end(), mlir::kDynamicDim) == 0;
}

absl::Status AddValues(const TosaFile& file, const mlir::Attribute* values, const NodeFacts& facts,
                       Attributes& attributes) {
  if (!IsTensor(values)) return absl::OkStatus();
  DType dtype = values->type.dtype;
  // An unsigned quantised constant is written with the signless type that stores it.
  if (!facts.results.empty() && tosa::Signless(facts.results[0].dtype) == dtype) {
    dtype = facts.results[0].dtype;
  }
  attributes["values_dtype"] = NumberOf(dtype);
  attributes["values_shape"] = *values->type.shape;
  SP_ASSIGN_OR_RETURN(std::optional<StoredTensor> stored,
                      mlir::ReadConstant(file.source, file.module, *values, dtype, file.owner));
  if (stored) attributes["values"] = *std::move(stored);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Attributes> ReadTosaAttributes(const TosaFile& file,
                                              const mlir::Operation& operation, const Rule& rule,
                                              const NodeFacts& facts) {
  Attributes attributes;
  for (const auto& [name, wanted] : rule.attributes()) {
    if (std::optional<Attribute> made = Made(name, file, facts)) {
      attributes.emplace_hint(attributes.end(), name, *std::move(made));
    } else if (name == "values") {
      SP_RETURN_IF_ERROR(AddValues(file, operation.Find(name), facts, attributes));
    } else if (const mlir::Attribute* written = operation.Find(name);
               written != nullptr && !name.starts_with("values_")) {
      SP_ASSIGN_OR_RETURN(attributes[name], Converted(file, *written, wanted));
    }
  }
  return attributes;
}

absl::StatusOr<mlir::Type> ReadVariableType(const TosaFile& file,
                                            const mlir::Operation& operation) {
  const mlir::Attribute* written = operation.Find("type");
  const mlir::Attribute* dims = operation.Find("var_shape");
  mlir::Type type;
  if (written != nullptr) type = written->type;
  if (IsTensor(dims) && dims->type.shape->size() == 1 && (*dims->type.shape)[0] <= 2 * kMaxRank) {
    SP_ASSIGN_OR_RETURN(
        const std::optional<StoredTensor> stored,
        mlir::ReadConstant(file.source, file.module, *dims, DType::kI64, file.owner));
    if (stored) {
      SP_ASSIGN_OR_RETURN(const Tensor list, stored->load());
      type.kind = mlir::Type::Kind::kTensor;
      type.shape.emplace(list.as<int64_t>(), list.as<int64_t>() + list.size());
      for (int64_t& dim : *type.shape) dim = std::max(dim, mlir::kDynamicDim);
    }
  }
  if (type.kind != mlir::Type::Kind::kTensor || !type.shape) {
    return file.source.Error(operation.at, "a variable needs the type of a tensor with a rank");
  }
  const mlir::Attribute* initial = operation.Find("initial_value");
  if (IsTensor(initial)) {
    SP_RETURN_IF_ERROR(
        mlir::ReadConstant(file.source, file.module, *initial, initial->type.dtype, file.owner)
            .status());
  }
  return type;
}

}  // namespace shapeproof
