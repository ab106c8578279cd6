#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "engine/cli/commands.h"
#include "engine/formats/onnx/writer.h"
#include "engine/rewrite/instrument/instrument.h"

namespace shapeproof {

absl::StatusOr<CommandResult> WriteInstrumented(const Arguments& arguments) {
  const OnFailure on_failure = arguments.on_failure == "raise"  ? OnFailure::kRaise
                               : arguments.on_failure == "flag" ? OnFailure::kFlag
                                                                : OnFailure::kBoth;
  SP_RETURN_IF_ERROR(RequireOnnx(arguments, "take guard nodes"));
  SP_ASSIGN_OR_RETURN(const OnnxGraph model, ReadOnnxFile(arguments.model));
  SP_ASSIGN_OR_RETURN(const Instrumented guarded,
                      Instrument(model, arguments.model, OptionsOf(arguments), on_failure));
  SP_RETURN_IF_ERROR(WriteOnnxCopy(model, guarded.bytes, arguments.output));
  if (arguments.format == "json") return CommandResult{ToJson(guarded.guards, guarded.unguarded)};
  CommandResult result;
  for (const std::string& name : guarded.guards) {
    absl::StrAppend(&result.printed, "guard: ", name, "\n");
  }
  for (const ContractFile::Unchecked& item : guarded.unguarded) {
    absl::StrAppend(&result.printed, "unchecked: ", Printable(item.Text()), "\n");
  }
  if (result.printed.empty()) result.printed = "no guard is needed\n";
  return result;
}

}  // namespace shapeproof
