#include "base/status_macros.h"
#include "engine/cli/commands.h"
#include "engine/formats/onnx_annotator.h"
#include "engine/formats/onnx_reader.h"
#include "engine/report/inferred_types.h"

namespace shapeproof {

absl::StatusOr<CommandResult> Annotate(const Arguments& arguments) {
  SP_ASSIGN_OR_RETURN(const OnnxGraph model, ReadOnnxFile(arguments.model));
  VerifyOptions options = OptionsOf(arguments);
  options.shorten_contract = false;
  SP_ASSIGN_OR_RETURN(const Analysis analysis, Verify(model.graph, options));
  SP_ASSIGN_OR_RETURN(const std::vector<DeclaredType> types, InferredTypes(model.graph, analysis));
  SP_RETURN_IF_ERROR(WriteAnnotatedOnnx(model, arguments.model, types, arguments.output));
  return CommandResult{};
}

}  // namespace shapeproof
