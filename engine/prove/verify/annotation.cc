#include "engine/prove/verify/annotation.h"

#include "absl/strings/str_cat.h"

namespace shapeproof {

std::optional<std::string> AnnotationFault(const Value& value, const TensorInfo& actual,
                                           const Domain& domain, Prover& prover) {
  const DeclaredType& declared = value.declared;
  if (!actual.shape || declared.is_binding) return std::nullopt;
  const NameLookup lookup = domain.ByOwnName();
  bool wrong = (declared.dtype != DType::kUnknown && declared.dtype != actual.dtype) ||
               (declared.shape && declared.shape->size() != actual.shape->size());
  std::string dims;
  for (size_t axis = 0; declared.shape && axis < declared.shape->size(); ++axis) {
    const DeclaredDim& dim = (*declared.shape)[axis];
    const auto* size = std::get_if<int64_t>(&dim);
    const std::string text = size != nullptr ? absl::StrCat(*size) : std::get<std::string>(dim);
    absl::StrAppend(&dims, axis == 0 ? "" : ", ", text.empty() ? "?" : text);
    if (wrong) continue;
    absl::StatusOr<Expr> claimed = size != nullptr ? Expr(*size) : lookup(text);
    if (!claimed.ok()) claimed = ParseExpr(text, lookup);
    const Expr& real = (*actual.shape)[axis];
    // Only the dims can be said to differ at some shape; other symbols may be over-approximations.
    wrong = claimed.ok() && IsOverDims(real, domain) &&
            prover.Prove(real == *claimed).kind == Answer::Kind::kRefuted;
  }
  if (!wrong) return std::nullopt;
  return absl::StrCat(value.name, " is declared as ", DTypeName(declared.dtype),
                      declared.shape ? "[" + dims + "]" : "", " but is ", TypeText(actual));
}

}  // namespace shapeproof
