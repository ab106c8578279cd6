#include <shapeproof/export.hpp>

#include "absl/strings/str_join.h"
#include "engine/api/model_state.h"
#include "engine/contract/derive/make_contract.h"
#include "engine/contract/file/fingerprint.h"
#include "engine/formats/errors.h"
#include "engine/formats/mlir/tosa_annotator.h"
#include "engine/formats/onnx/annotator.h"
#include "engine/formats/onnx/metadata.h"
#include "engine/formats/onnx/writer.h"
#include "engine/formats/output_file.h"
#include "engine/prove/report/inferred_types.h"
#include "engine/rewrite/instrument/instrument.h"
#include "solver/stop.h"

namespace shapeproof {
namespace {

static_assert(static_cast<int>(api::OnFailure::kBoth) == static_cast<int>(OnFailure::kBoth));

std::vector<std::string> TextsOf(const std::vector<ContractFile::Unchecked>& unchecked) {
  std::vector<std::string> texts(unchecked.size());
  std::ranges::transform(unchecked, texts.begin(), &ContractFile::Unchecked::Text);
  return texts;
}

void Embed(ContractFile contract, const api::Model& model, const std::string& path) {
  const OnnxGraph& onnx = Access::StateOf(model).onnx;
  // The copy is written in the usual order, and the contract in it must be the copy's.
  std::string bytes = OrThrow(InUsualOrder(model.Bytes()));
  contract.fingerprint = OrThrow(Fingerprint(*OrThrow(ModelFile::CopyOf(bytes)), onnx.data));
  bytes = OrThrow(WithMetadata(bytes, kContractKey, ToJson(contract)));
  OrThrow(WriteOnnxCopy(onnx, std::move(bytes), path));
}

std::vector<DeclaredType> Infer(const api::Model& model, VerifyOptions options) {
  const Graph& graph = GraphOf(model);
  options.shorten_contract = false;
  const Analysis analysis = OrThrow(Verify(graph, options));
  if (IsTosa(model)) return OrThrow(InferredTypes(graph, analysis, analysis));
  options.coverage = Coverage::Everything();
  options.keeps_formulas_small = true;
  const Analysis general = OrThrow(VerifyBriefly(graph, options));
  const bool only_labels_fail = analysis.verdict == Verdict::kInvalid && !general.cut_short &&
                                general.Count(Outcome::kUnknown) == 0 &&
                                general.verdict != Verdict::kInvalid;
  return OrThrow(InferredTypes(graph, only_labels_fail ? general : analysis, general));
}

}  // namespace

namespace api {

Guards DeriveContract(const Model& model, const ContractPaths& paths, const Domain& domain,
                      const ProofOptions& options) {
  const auto& state = Access::StateOf(model);
  if (!paths.json.empty()) RefuseOwnFile(model, paths.json);
  if (!paths.embed.empty()) RequireOnnx(model, "can embed a contract");
  if (state.tosa && state.tosa->functions.size() > 1) {
    Throw("a contract is for one function; pick one with --function: ",
          absl::StrJoin(state.tosa->functions, ", "));
  }
  const StopScope stoppable(options.stop);
  ContractFile contract =
      OrThrow(MakeContract(state.graph(), OptionsFor(model, domain, options.timeout_seconds)));
  ThrowIfStopped();
  const auto file = state.file() ? state.file() : OrThrow(ModelFile::CopyOf(model.Bytes()));
  contract.fingerprint = OrThrow(Within(state.path, Fingerprint(*file, state.onnx.data)));
  Guards guards = {{}, TextsOf(contract.unchecked), ToJson(contract)};
  if (!paths.json.empty()) OrThrow(WriteFileWhole(paths.json, guards.json));
  // Last, so that a copy of external data steers clear of the other file.
  if (!paths.embed.empty()) Embed(std::move(contract), model, paths.embed);
  return guards;
}

Guards Instrument(const Model& model, const std::string& path, const Domain& domain,
                  OnFailure on_failure, const ProofOptions& options) {
  RequireOnnx(model, "take guard nodes");
  RefuseOwnFile(model, path);
  const StopScope stoppable(options.stop);
  const Model whole = InMemory(model);
  const auto& state = Access::StateOf(whole);
  Instrumented guarded = OrThrow(shapeproof::Instrument(
      state.onnx, state.path, OptionsFor(whole, domain, options.timeout_seconds),
      static_cast<shapeproof::OnFailure>(on_failure)));
  ThrowIfStopped();
  OrThrow(WriteOnnxCopy(state.onnx, std::move(guarded.bytes), path));
  return {guarded.guards, TextsOf(guarded.unguarded), ToJson(guarded.guards, guarded.unguarded)};
}

void Annotate(const Model& model, const std::string& path, const Domain& domain,
              const ProofOptions& options) {
  RefuseOwnFile(model, path);
  const StopScope stoppable(options.stop);
  const Model whole = InMemory(model);
  const auto& state = Access::StateOf(whole);
  const std::vector<DeclaredType> types =
      Infer(whole, OptionsFor(whole, domain, options.timeout_seconds));
  ThrowIfStopped();
  OrThrow(state.tosa ? WriteFileWhole(path, AnnotatedTosa(*state.tosa, types))
                     : WriteAnnotatedOnnx(state.onnx, state.path, types, path));
}

}  // namespace api
}  // namespace shapeproof
