#pragma once

#include <memory>
#include <optional>

#include "absl/status/statusor.h"
#include "engine/formats/mlir/scanner.h"
#include "engine/formats/mlir/syntax.h"

namespace shapeproof::mlir {

// The elements of a number, or of a dense or resource attribute, read as `dtype`. Empty if the file
// leaves them out, or if TOSA has no such tensor. The result holds on to `owner`, whose is the
// text.
absl::StatusOr<std::optional<StoredTensor>> ReadConstant(const Source& source, const Module& module,
                                                         const Attribute& attribute, DType dtype,
                                                         const std::shared_ptr<const void>& owner);

}  // namespace shapeproof::mlir
