#include <utility>

#include "base/status_macros.h"
#include "engine/formats/mlir/tosa_annotator.h"
#include "engine/formats/mlir/tosa_reader.h"
#include "tests/fuzz/graph_promises.h"

namespace shapeproof::fuzz {
namespace {

absl::StatusOr<TosaGraph> Read(std::string_view text) {
  SP_ASSIGN_OR_RETURN(auto file, ModelFile::CopyOf(text));
  return ReadTosa(std::move(file), "model.mlir", {});
}

}  // namespace

absl::Status Try(std::string_view input) {
  SP_ASSIGN_OR_RETURN(const TosaGraph model, Read(input));
  GraphPromises(model.graph).Check();

  std::vector<DeclaredType> types;
  for (const Value& value : model.graph.values) {
    DeclaredType& type = types.emplace_back(value.declared);
    if (!type.shape) continue;
    for (DeclaredDim& dim : *type.shape) {
      if (std::holds_alternative<std::string>(dim)) dim = int64_t{7};
    }
  }
  Require(Read(AnnotatedTosa(model, types)).ok(), "annotated text can be read again");
  return absl::OkStatus();
}

}  // namespace shapeproof::fuzz
