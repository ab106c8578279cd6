#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "engine/cli/commands.h"
#include "engine/contract/derive/make_contract.h"
#include "engine/contract/file/fingerprint.h"
#include "engine/formats/errors.h"
#include "engine/formats/model_reader.h"
#include "engine/formats/onnx/metadata.h"
#include "engine/formats/onnx/writer.h"
#include "engine/formats/output_file.h"

namespace shapeproof {
namespace {

// Writes it too, if --output asks for that.
absl::StatusOr<ContractFile> ContractOf(const Graph& graph, const ModelFile& file,
                                        const ExternalData& data, const Arguments& arguments) {
  SP_ASSIGN_OR_RETURN(ContractFile contract, MakeContract(graph, OptionsOf(arguments)));
  SP_ASSIGN_OR_RETURN(contract.fingerprint, Within(arguments.model, Fingerprint(file, data)));
  if (!arguments.output.empty()) {
    SP_RETURN_IF_ERROR(WriteFileWhole(arguments.output, ToJson(contract)));
  }
  return contract;
}

absl::Status Embed(ContractFile contract, const OnnxGraph& model, const std::string& path) {
  SP_ASSIGN_OR_RETURN(std::string bytes, model.file->Read(model.file->bytes()));
  // The copy is written in the usual order, and the contract in it must be the copy's.
  SP_ASSIGN_OR_RETURN(bytes, InUsualOrder(std::move(bytes)));
  SP_ASSIGN_OR_RETURN(const auto copy, ModelFile::CopyOf(bytes));
  SP_ASSIGN_OR_RETURN(contract.fingerprint, Fingerprint(*copy, model.data));
  SP_ASSIGN_OR_RETURN(bytes, WithMetadata(bytes, kContractKey, ToJson(contract)));
  return WriteOnnxCopy(model, std::move(bytes), path);
}

absl::StatusOr<ContractFile> TosaContract(const Arguments& arguments) {
  SP_ASSIGN_OR_RETURN(const TosaGraph model, ReadTosaFile(arguments.model, arguments.tosa));
  if (model.functions.size() > 1) {
    return absl::InvalidArgumentError("a contract is for one function; pick one with --function: " +
                                      absl::StrJoin(model.functions, ", "));
  }
  return ContractOf(model.graph, *model.file, {}, arguments);
}

// Embeds it too, if that is asked for.
absl::StatusOr<ContractFile> OnnxContract(const Arguments& arguments) {
  SP_RETURN_IF_ERROR(RequireOnnx(arguments, "can embed a contract"));
  SP_ASSIGN_OR_RETURN(const OnnxGraph model, ReadOnnxLazily(arguments.model));
  SP_ASSIGN_OR_RETURN(ContractFile contract,
                      ContractOf(model.graph, *model.file, model.data, arguments));
  // After --output, so that a copy of external data steers clear of that file.
  if (!arguments.embed.empty()) SP_RETURN_IF_ERROR(Embed(contract, model, arguments.embed));
  return contract;
}

}  // namespace

absl::StatusOr<CommandResult> WriteContract(const Arguments& arguments) {
  const bool as_tosa = arguments.embed.empty() && IsMlirFile(arguments.model);
  SP_ASSIGN_OR_RETURN(const ContractFile contract,
                      as_tosa ? TosaContract(arguments) : OnnxContract(arguments));
  const std::string json = ToJson(contract);
  if (arguments.output.empty() && arguments.embed.empty()) return CommandResult{json};
  if (arguments.format == "json") return CommandResult{json};
  CommandResult result;
  for (const ContractFile::Unchecked& item : contract.unchecked) {
    absl::StrAppend(&result.printed, "unchecked: ", Printable(item.Text()), "\n");
  }
  return result;
}

}  // namespace shapeproof
