#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/formats/mlir/scanner.h"
#include "engine/formats/mlir/syntax.h"
#include "ops/lang/rule.h"
#include "ops/tosa/target.h"
#include "ops/types/attribute.h"

namespace shapeproof {

// What is the same for all the nodes of a file.
struct TosaFile {
  const mlir::Source& source;
  const mlir::Module& module;
  std::shared_ptr<const void> owner;  // Of the text.
  tosa::Features target;
  std::string level;
};

// What a rule may ask of a node that its operation does not say.
struct NodeFacts {
  const std::vector<mlir::Type>& results;
  int64_t variable_inputs = 0;  // A bit for each that is no constant.
  int nesting = 0;
  bool redeclared = false;
};

// Just the attributes that the rule reads: MLIR lets an operation carry any others.
absl::StatusOr<Attributes> ReadTosaAttributes(const TosaFile& file,
                                              const mlir::Operation& operation, const Rule& rule,
                                              const NodeFacts& facts);

// What tosa.variable declares.
absl::StatusOr<mlir::Type> ReadVariableType(const TosaFile& file, const mlir::Operation& operation);

}  // namespace shapeproof
