#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "engine/cli/commands.h"
#include "engine/cli/smt_folder.h"
#include "engine/cli/terminal.h"
#include "engine/cpu/cpu_device.h"
#include "engine/explain/explainer.h"
#include "engine/explain/failing_inputs.h"
#include "engine/formats/model_reader.h"
#include "engine/formats/npz.h"
#include "engine/formats/output_file.h"
#include "engine/ragged/packing.h"
#include "engine/report/report.h"
#include "engine/runtime/session.h"

namespace shapeproof {
namespace {

int ExitCode(Verdict verdict, bool strict) {
  if (verdict == Verdict::kUnknown) return kExitUnknown;
  const bool passes = verdict == Verdict::kProved || (verdict == Verdict::kGuarded && !strict);
  return passes ? kExitOk : kExitFailed;
}

absl::Status RunOnCpu(const Graph& graph, const Analysis& analysis, const Arguments& arguments,
                      const std::vector<NamedTensor>& inputs) {
  SP_ASSIGN_OR_RETURN(const auto packed, PackRagged(graph, analysis, OptionsOf(arguments)));
  SP_ASSIGN_OR_RETURN(std::unique_ptr<Device> device, OpenCpuDevice(0));
  SP_ASSIGN_OR_RETURN(
      const std::unique_ptr<Session> session,
      Session::Create(packed ? packed->graph : graph, packed ? packed->analysis : analysis,
                      std::move(device), {Checks::kAll}));
  return session->Run(inputs).status();
}

// Returns what to tell the user.
absl::StatusOr<std::string> WriteCounterexample(const Report& report, const Arguments& arguments,
                                                Z3Backend& z3) {
  const auto fails_at = [&](const std::vector<NamedTensor>& inputs, const Finding& finding) {
    if (IsTosa(report.graph)) return false;
    const absl::Status run =
        RunOnCpu(report.graph, report.analysis.ForChoice(finding.dtypes), arguments, inputs);
    return absl::IsFailedPrecondition(run) &&
           absl::StrContains(run.message(),
                             absl::StrCat("node '", finding.node, "' breaks ", finding.constraint));
  };
  const absl::StatusOr<FailingInputs> found = FindFailingInputs(
      report.graph, arguments.domain, report.analysis, report.explanation, fails_at, z3);
  if (absl::IsNotFound(found.status())) {
    return absl::StrCat(arguments.counterexample, " is not written: ", found.status().message());
  }
  SP_RETURN_IF_ERROR(found.status());
  SP_RETURN_IF_ERROR(WriteNpz(arguments.counterexample, found->tensors));
  return absl::StrCat(arguments.counterexample, " holds inputs that break ",
                      found->finding->constraint, " at node '", found->finding->node, "'");
}

}  // namespace

absl::StatusOr<CommandResult> Check(const Arguments& arguments) {
  Progress progress;
  progress.Say("reading the model");
  SP_ASSIGN_OR_RETURN(const Graph graph, ReadModel(arguments.model, arguments.tosa));
  VerifyOptions options = OptionsOf(arguments);
  options.keep_proofs = arguments.format == "html" || !arguments.emit_smt.empty();
  options.progress = [&](size_t done) {
    progress.Say(absl::StrCat("checking node ", done + 1, " of ", graph.nodes.size()));
  };
  Z3Backend z3(options.solver_time);
  SP_ASSIGN_OR_RETURN(const Analysis analysis, Verify(graph, options, z3));
  progress.Say("explaining the findings");
  const Explanation explanation = Explain(graph, options.domain, analysis, z3);
  const Report report = {
      graph,           analysis,         explanation,
      arguments.model, arguments.shapes, arguments.output.empty() && WantsColour()};
  const auto write = arguments.format == "json"    ? JsonReport
                     : arguments.format == "sarif" ? SarifReport
                     : arguments.format == "html"  ? HtmlReport
                                                   : TextReport;
  CommandResult result = {write(report), ExitCode(analysis.verdict, arguments.strict)};
  progress.Say("writing files");
  if (!arguments.counterexample.empty()) {
    SP_ASSIGN_OR_RETURN(result.remark, WriteCounterexample(report, arguments, z3));
  }
  if (!arguments.emit_smt.empty()) SP_RETURN_IF_ERROR(WriteSmtFolder(arguments.emit_smt, analysis));
  if (!arguments.output.empty()) {
    SP_RETURN_IF_ERROR(WriteFileWhole(arguments.output, std::exchange(result.printed, "")));
  }
  return result;
}

}  // namespace shapeproof
