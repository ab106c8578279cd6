#include "engine/cli/commands.h"

namespace shapeproof {

VerifyOptions OptionsOf(const Arguments& arguments) {
  return {arguments.domain, absl::Seconds(arguments.timeout_seconds)};
}

absl::StatusOr<CommandResult> RunCommand(const Arguments& arguments) {
  if (arguments.command.empty()) return CommandResult{arguments.help};
  if (arguments.command == "check") return Check(arguments);
  if (arguments.command == "annotate") return Annotate(arguments);
  if (arguments.command == "contract") return WriteContract(arguments);
  if (arguments.command == "instrument") return WriteInstrumented(arguments);
  if (arguments.command == "ops") return Ops(arguments);
  return RunOrBench(arguments);
}

}  // namespace shapeproof
