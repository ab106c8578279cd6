#include "engine/cli/commands.h"

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "engine/formats/model_reader.h"

namespace shapeproof {

VerifyOptions OptionsOf(const Arguments& arguments) {
  return {arguments.domain, absl::Seconds(arguments.timeout_seconds)};
}

absl::Status RequireOnnx(const Arguments& arguments, const char* what) {
  if (!IsMlirFile(arguments.model)) return RefuseTosaOptions(arguments.tosa);
  return absl::InvalidArgumentError(absl::StrCat(arguments.model, " is MLIR, and only ONNX graphs ",
                                                 what, "; check, annotate and contract take TOSA"));
}

absl::StatusOr<CommandResult> RunCommand(const Arguments& arguments) {
  if (arguments.command.empty()) return CommandResult{arguments.help};
  if (arguments.command == "check") return Check(arguments);
  if (arguments.command == "annotate") return Annotate(arguments);
  if (arguments.command == "contract") return WriteContract(arguments);
  if (arguments.command == "instrument") return WriteInstrumented(arguments);
  if (arguments.command == "ops") return Ops(arguments);
  SP_RETURN_IF_ERROR(RequireOnnx(arguments, "run"));
  return RunOrBench(arguments);
}

}  // namespace shapeproof
