#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "engine/cli/commands.h"
#include "engine/contract/make_contract.h"
#include "engine/formats/onnx_metadata.h"
#include "engine/formats/onnx_writer.h"
#include "engine/formats/output_file.h"

namespace shapeproof {

absl::StatusOr<CommandResult> WriteContract(const Arguments& arguments) {
  SP_ASSIGN_OR_RETURN(const OnnxGraph model, ReadOnnxFile(arguments.model));
  SP_ASSIGN_OR_RETURN(ContractFile contract, MakeContract(model.graph, OptionsOf(arguments)));
  SP_ASSIGN_OR_RETURN(contract.fingerprint, Fingerprint(model.file->bytes()));
  const std::string json = ToJson(contract);
  if (arguments.output.empty() && arguments.embed.empty()) return CommandResult{json};
  if (!arguments.embed.empty()) {
    SP_ASSIGN_OR_RETURN(const std::string bytes,
                        WithMetadata(model.file->bytes(), kContractKey, json));
    SP_RETURN_IF_ERROR(WriteOnnxCopy(model, arguments.model, bytes, arguments.embed));
  }
  if (!arguments.output.empty()) SP_RETURN_IF_ERROR(WriteFileWhole(arguments.output, json));
  if (arguments.format == "json") return CommandResult{json};
  CommandResult result;
  for (const ContractFile::Unchecked& item : contract.unchecked) {
    absl::StrAppend(&result.printed, "unchecked: ", Printable(item.Text()), "\n");
  }
  return result;
}

}  // namespace shapeproof
