#include "base/status_macros.h"
#include "engine/cli/commands.h"
#include "engine/explain/explainer.h"
#include "engine/formats/onnx_reader.h"
#include "engine/formats/output_file.h"
#include "engine/report/report.h"

namespace shapeproof {
namespace {

int ExitCode(Verdict verdict, bool strict) {
  if (verdict == Verdict::kUnknown) return kExitUnknown;
  const bool passes = verdict == Verdict::kProved || (verdict == Verdict::kGuarded && !strict);
  return passes ? kExitOk : kExitFailed;
}

}  // namespace

absl::StatusOr<CommandResult> Check(const Arguments& arguments) {
  SP_ASSIGN_OR_RETURN(const Graph graph, ReadOnnx(arguments.model));
  const VerifyOptions options = OptionsOf(arguments);
  SP_ASSIGN_OR_RETURN(const Analysis analysis, Verify(graph, options));
  const Explanation explanation = Explain(graph, options, analysis);
  const auto write = arguments.format == "json"    ? JsonReport
                     : arguments.format == "sarif" ? SarifReport
                     : arguments.format == "html"  ? HtmlReport
                                                   : TextReport;
  CommandResult result = {write({graph, analysis, explanation, arguments.model, arguments.shapes}),
                          ExitCode(analysis.verdict, arguments.strict)};
  if (arguments.output.empty()) return result;
  SP_RETURN_IF_ERROR(WriteFileWhole(arguments.output, result.printed));
  return CommandResult{"", result.exit_code};
}

}  // namespace shapeproof
