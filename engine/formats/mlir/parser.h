#pragma once

#include "absl/status/statusor.h"
#include "engine/formats/mlir/scanner.h"
#include "engine/formats/mlir/syntax.h"

namespace shapeproof::mlir {

// Reads the generic form of any operation, and the custom forms of modules, functions and TOSA.
absl::StatusOr<Module> Parse(const Source& source);

// What a location says first, such as "model.py:12" or the name of a layer. May be empty.
std::string LocationText(const Source& source, const Module& module, Span location);

}  // namespace shapeproof::mlir
