#include "engine/cli/commands.h"

#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/shell.h"
#include "base/status_macros.h"
#include "engine/api/domain_file.h"
#include "engine/api/stored_domain.h"
#include "engine/cli/output_paths.h"
#include "engine/formats/model_reader.h"
#include "engine/formats/output_file.h"

namespace shapeproof {
namespace {

absl::StatusOr<CommandResult> Dispatch(const Arguments& arguments) {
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

absl::Status Redirect(const Arguments& arguments, CommandResult& result) {
  if (arguments.output.empty()) return absl::OkStatus();
  return WriteFileWhole(arguments.output, std::exchange(result.printed, ""));
}

absl::StatusOr<CommandResult> RunOnModel(Arguments arguments) {
  std::string& file = arguments.domain_file;
  if (file.empty() && !arguments.no_domain_file) file = DomainFileBeside(arguments.model);
  if (!file.empty()) SP_RETURN_IF_ERROR(AddDomainFile(file, arguments.domain, arguments.tosa));
  SP_ASSIGN_OR_RETURN(const std::vector<std::string> stored,
                      AddDomainOfFile(arguments.model, arguments.domain));
  absl::StatusOr<CommandResult> result = Dispatch(arguments);
  // Flags that are not on the command line must not go unseen.
  if (!result.ok()) {
    const absl::Status& error = result.status();
    if (file.empty() || !absl::StrContains(error.message(), "--")) return error;
    return absl::Status(error.code(),
                        absl::StrCat(error.message(), " (with the flags in ", file, ")"));
  }
  if (!file.empty()) result->remarks.push_back("with the flags in " + file);
  if (!stored.empty()) {
    result->remarks.push_back(absl::StrCat(arguments.model, " itself assumes ", ShellLine(stored)));
  }
  return result;
}

absl::StatusOr<CommandResult> RunCommand(const Arguments& arguments) {
  if (arguments.command.empty()) return CommandResult{arguments.help};
  if (arguments.command == "ops") return Ops(arguments);
  SP_RETURN_IF_ERROR(CheckOutputPaths(arguments));
  return arguments.models.size() > 1 ? CheckSeveral(arguments) : RunOnModel(arguments);
}

}  // namespace shapeproof
