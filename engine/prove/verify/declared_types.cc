#include "engine/prove/verify/declared_types.h"

#include "absl/strings/str_cat.h"

namespace shapeproof {
namespace {

std::string DeclaredText(const DeclaredType& type) {
  std::string dims = type.shape ? "" : "*";
  for (const DeclaredDim& dim : type.shape.value_or(std::vector<DeclaredDim>())) {
    const auto* size = std::get_if<int64_t>(&dim);
    absl::StrAppend(&dims, dims.empty() ? "" : ", ", size != nullptr ? absl::StrCat(*size) : "?");
  }
  return absl::StrCat(DTypeName(type.dtype), "[", dims, "]");
}

}  // namespace

void RequireDeclaredType(Analyzer& analyzer, const Node& node, ValueId id, AbstractValue& value) {
  SymbolicState& state = analyzer.state();
  const std::string& name = state.graph.values[id].name;
  const DeclaredType& declared = state.graph.values[id].declared;
  if (!declared.is_binding || state.stuck) return;
  TensorInfo& tensor = value.tensor;
  // Elements that are not tracked are left to run time, even if constants alone decide them.
  value.from_contents |= !tensor.contents.elements;
  const auto require = [&](const Cond& fits) {
    if (fits.IsTrue()) return true;
    const std::string format =
        absl::StrCat("{} is declared as {}, but is {}", tensor.shape ? "{}" : "");
    return analyzer.Require(
        node,
        Demanding(node, "declared_type", fits,
                  {format,
                   {name, DeclaredText(declared), tensor.dtype, tensor.shape.value_or(Exprs())}}));
  };
  if (tensor.dtype == DType::kUnknown) tensor.dtype = declared.dtype;
  if (!require(tensor.dtype == declared.dtype) || !declared.shape) return;
  const bool is_known = tensor.shape.has_value();
  if (!is_known) tensor.shape.emplace(declared.shape->size());
  if (!require(tensor.shape->size() == declared.shape->size())) return;
  for (size_t axis = 0; axis < declared.shape->size(); ++axis) {
    Expr& dim = (*tensor.shape)[axis];
    if (const auto* size = std::get_if<int64_t>(&(*declared.shape)[axis])) {
      if (is_known && !require(dim == *size)) return;
      dim = *size;
    } else if (!is_known) {
      dim = state.NewSymbol(absl::StrCat(name, "_", axis), 1, INT32_MAX, true);
    }
  }
}

}  // namespace shapeproof
