#include "engine/cli/commands.h"

#include "absl/strings/str_cat.h"
#include "base/shell.h"
#include "base/status_macros.h"
#include "engine/api/stored_domain.h"
#include "engine/formats/model_reader.h"

namespace shapeproof {
namespace {

absl::StatusOr<CommandResult> RunOnModel(const Arguments& arguments) {
  if (arguments.command == "check") return Check(arguments);
  if (arguments.command == "annotate") return Annotate(arguments);
  if (arguments.command == "contract") return WriteContract(arguments);
  if (arguments.command == "instrument") return WriteInstrumented(arguments);
  SP_RETURN_IF_ERROR(RequireOnnx(arguments, "run"));
  return RunOrBench(arguments);
}

}  // namespace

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
  if (arguments.command == "ops") return Ops(arguments);
  Arguments completed = arguments;
  SP_ASSIGN_OR_RETURN(const std::vector<std::string> stored,
                      AddDomainOfFile(arguments.model, completed.domain));
  SP_ASSIGN_OR_RETURN(CommandResult result, RunOnModel(completed));
  if (!stored.empty()) {
    absl::StrAppend(&result.remark, result.remark.empty() ? "" : "; ", "the model itself assumes ",
                    ShellLine(stored));
  }
  return result;
}

}  // namespace shapeproof
