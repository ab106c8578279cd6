#include "base/status_macros.h"
#include "engine/cli/commands.h"
#include "engine/formats/mlir/tosa_annotator.h"
#include "engine/formats/model_reader.h"
#include "engine/formats/onnx/annotator.h"
#include "engine/formats/onnx/reader.h"
#include "engine/formats/output_file.h"
#include "engine/prove/report/inferred_types.h"

namespace shapeproof {
namespace {

absl::StatusOr<std::vector<DeclaredType>> Infer(const Graph& graph, const Arguments& arguments) {
  VerifyOptions options = OptionsOf(arguments);
  options.shorten_contract = false;
  SP_ASSIGN_OR_RETURN(const Analysis analysis, Verify(graph, options));
  if (IsTosa(graph)) return InferredTypes(graph, analysis, analysis);
  options.coverage = Coverage::Everything();
  options.keeps_formulas_small = true;
  SP_ASSIGN_OR_RETURN(const Analysis general, VerifyBriefly(graph, options));
  const bool only_labels_fail = analysis.verdict == Verdict::kInvalid && !general.cut_short &&
                                general.Count(Outcome::kUnknown) == 0 &&
                                general.verdict != Verdict::kInvalid;
  return InferredTypes(graph, only_labels_fail ? general : analysis, general);
}

}  // namespace

absl::StatusOr<CommandResult> Annotate(const Arguments& arguments) {
  if (IsMlirFile(arguments.model)) {
    SP_ASSIGN_OR_RETURN(const TosaGraph model, ReadTosaFile(arguments.model, arguments.tosa));
    SP_ASSIGN_OR_RETURN(const std::vector<DeclaredType> types, Infer(model.graph, arguments));
    SP_RETURN_IF_ERROR(WriteFileWhole(arguments.output, AnnotatedTosa(model, types)));
    return CommandResult{};
  }
  SP_ASSIGN_OR_RETURN(const OnnxGraph model, ReadOnnxFile(arguments.model));
  SP_RETURN_IF_ERROR(RefuseTosaOptions(arguments.tosa));
  SP_ASSIGN_OR_RETURN(const std::vector<DeclaredType> types, Infer(model.graph, arguments));
  SP_RETURN_IF_ERROR(WriteAnnotatedOnnx(model, arguments.model, types, arguments.output));
  return CommandResult{};
}

}  // namespace shapeproof
