#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "engine/api/counterexample.h"
#include "engine/cli/commands.h"
#include "engine/cli/smt_folder.h"
#include "engine/cli/terminal.h"
#include "engine/formats/model_reader.h"
#include "engine/formats/numpy/npz.h"
#include "engine/prove/audit/auditor.h"
#include "engine/prove/explain/explainer.h"
#include "engine/prove/report/report.h"

namespace shapeproof {
namespace {

int ExitCode(Verdict verdict, bool strict) {
  if (verdict == Verdict::kUnknown) return kExitUnknown;
  const bool passes = verdict == Verdict::kProved || (verdict == Verdict::kGuarded && !strict);
  return passes ? kExitOk : kExitFailed;
}

// Returns what to tell the user.
absl::StatusOr<std::string> WriteCounterexample(const Report& report, const Arguments& arguments,
                                                Z3Backend& z3) {
  const absl::StatusOr<FailingInputs> found = FindCounterexample(report, arguments.domain, z3);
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
  std::optional<Auditor> auditor;
  if (arguments.audit) SP_RETURN_IF_ERROR(auditor.emplace(options.solver_time).Start());
  SP_ASSIGN_OR_RETURN(Analysis analysis,
                      auditor ? auditor->Verify(graph, options, z3) : Verify(graph, options, z3));
  progress.Say("explaining the findings");
  Explanation explanation = Explain(graph, options.domain, analysis, z3);
  std::optional<Audit> audit;
  if (auditor) {
    progress.Say("auditing the proof");
    audit = auditor->Examine(analysis);
    ApplyAudit(*audit, analysis, explanation);
  }
  const Report report = {graph,
                         analysis,
                         explanation,
                         arguments.model,
                         arguments.shapes,
                         arguments.output.empty() && WantsColour(),
                         arguments.verbose,
                         audit ? &*audit : nullptr};
  const auto write = arguments.format == "json"    ? JsonReport
                     : arguments.format == "sarif" ? SarifReport
                     : arguments.format == "html"  ? HtmlReport
                                                   : TextReport;
  CommandResult result = {write(report), ExitCode(analysis.verdict, arguments.strict),
                          VerdictName(analysis.verdict)};
  if (Contradicts(report.audit)) result.exit_code = kExitFailed;
  progress.Say("writing files");
  if (!arguments.counterexample.empty()) {
    SP_ASSIGN_OR_RETURN(result.remarks.emplace_back(), WriteCounterexample(report, arguments, z3));
  }
  if (!arguments.emit_smt.empty()) SP_RETURN_IF_ERROR(WriteSmtFolder(arguments.emit_smt, analysis));
  SP_RETURN_IF_ERROR(Redirect(arguments, result));
  return result;
}

}  // namespace shapeproof
