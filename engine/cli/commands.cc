#include "engine/cli/commands.h"

#include <algorithm>
#include <chrono>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status_macros.h"
#include "engine/cpu/cpu_device.h"
#include "engine/cuda/cuda_device.h"
#include "engine/formats/npz.h"
#include "engine/formats/onnx_annotator.h"
#include "engine/formats/onnx_reader.h"
#include "engine/formats/output_file.h"
#include "engine/report/inferred_types.h"
#include "engine/report/report.h"
#include "engine/runtime/session.h"
#include "engine/verify/sample_inputs.h"
#include "engine/verify/verifier.h"
#include "ops/registry.h"

namespace shapeproof {
namespace {

constexpr int kWarmUpRuns = 3;

absl::StatusOr<Analysis> VerifyAsAsked(const Graph& graph, const Arguments& arguments,
                                       const std::vector<NamedTensor>& inputs = {}) {
  VerifyOptions options = {arguments.domain, absl::Seconds(arguments.timeout_seconds),
                           arguments.command == "check"};
  for (const NamedTensor& input : inputs) options.fed[input.name] = input.tensor.dtype;
  return Verify(graph, options);
}

int ExitCode(Verdict verdict, bool strict) {
  if (verdict == Verdict::kUnknown) return kExitUnknown;
  const bool passes = verdict == Verdict::kProved || (verdict == Verdict::kGuarded && !strict);
  return passes ? kExitOk : kExitFailed;
}

absl::StatusOr<CommandResult> Check(const Arguments& arguments) {
  SP_ASSIGN_OR_RETURN(const Graph graph, ReadOnnx(arguments.model));
  SP_ASSIGN_OR_RETURN(const Analysis analysis, VerifyAsAsked(graph, arguments));
  const auto write = arguments.format == "json" ? JsonReport : TextReport;
  CommandResult result = {write(graph, analysis, arguments.shapes),
                          ExitCode(analysis.verdict, arguments.strict)};
  if (arguments.output.empty()) return result;
  SP_RETURN_IF_ERROR(WriteFileWhole(arguments.output, result.printed));
  return CommandResult{"", result.exit_code};
}

absl::StatusOr<CommandResult> Annotate(const Arguments& arguments) {
  SP_ASSIGN_OR_RETURN(const OnnxGraph model, ReadOnnxFile(arguments.model));
  SP_ASSIGN_OR_RETURN(const Analysis analysis, VerifyAsAsked(model.graph, arguments));
  SP_ASSIGN_OR_RETURN(const std::vector<DeclaredType> types, InferredTypes(model.graph, analysis));
  SP_RETURN_IF_ERROR(WriteAnnotatedOnnx(model, arguments.model, types, arguments.output));
  return CommandResult{};
}

absl::StatusOr<double> MedianMilliseconds(Session& session, const std::vector<NamedTensor>& inputs,
                                          int runs) {
  std::vector<double> times;
  for (int run = -kWarmUpRuns; run < runs; ++run) {
    const auto start = std::chrono::steady_clock::now();
    SP_RETURN_IF_ERROR(session.Run(inputs).status());
    const std::chrono::duration<double, std::milli> took = std::chrono::steady_clock::now() - start;
    if (run >= 0) times.push_back(took.count());
  }
  std::sort(times.begin(), times.end());
  return (times[(times.size() - 1) / 2] + times[times.size() / 2]) / 2;
}

absl::StatusOr<CommandResult> RunOrBench(const Arguments& arguments) {
  const bool json = arguments.format == "json";
  SP_ASSIGN_OR_RETURN(const Graph graph, ReadOnnx(arguments.model));
  SP_ASSIGN_OR_RETURN(std::unique_ptr<Device> device, arguments.device == "cuda"
                                                          ? OpenCudaDevice()
                                                          : OpenCpuDevice(arguments.threads));
  std::vector<NamedTensor> inputs;
  if (!arguments.inputs.empty()) {
    SP_ASSIGN_OR_RETURN(inputs, ReadNpz(arguments.inputs));
  }
  SP_ASSIGN_OR_RETURN(const Analysis analysis, VerifyAsAsked(graph, arguments, inputs));
  const Checks checks = arguments.checks == "all" ? Checks::kAll : Checks::kUnproven;
  SP_ASSIGN_OR_RETURN(const std::unique_ptr<Session> session,
                      Session::Create(graph, analysis, std::move(device), checks));
  if (arguments.inputs.empty()) {
    SP_ASSIGN_OR_RETURN(inputs, SampleInputs(graph, analysis));
  }
  SP_ASSIGN_OR_RETURN(const RunResult run, session->Run(inputs));
  if (!arguments.output.empty()) SP_RETURN_IF_ERROR(WriteNpz(arguments.output, run.outputs));
  if (arguments.command == "bench") {
    SP_ASSIGN_OR_RETURN(const double median, MedianMilliseconds(*session, inputs, arguments.runs));
    return CommandResult{
        json ? absl::StrCat("{\"median_ms\": ", median, "}\n")
             : absl::StrCat(median, " ms, the median of ", arguments.runs, " runs\n")};
  }
  return CommandResult{json
                           ? absl::StrCat("{\"checks\": {\"skipped\": ", run.checks_skipped,
                                          ", \"executed\": ", run.checks_executed, "}}\n")
                           : absl::StrCat("ran with ", run.checks_executed, " checks executed and ",
                                          run.checks_skipped, " skipped as proved\n")};
}

absl::StatusOr<CommandResult> Ops(const Arguments& arguments) {
  const Registry& registry = Registry::BuiltIn();
  if (arguments.op.empty()) return CommandResult{absl::StrJoin(registry.Names(), "\n") + "\n"};
  SP_ASSIGN_OR_RETURN(const Rule* rule, registry.FindNewest(arguments.op));
  return CommandResult{RuleText(*rule)};
}

}  // namespace

absl::StatusOr<CommandResult> RunCommand(const Arguments& arguments) {
  if (arguments.command.empty()) return CommandResult{arguments.help};
  if (arguments.command == "check") return Check(arguments);
  if (arguments.command == "annotate") return Annotate(arguments);
  if (arguments.command == "ops") return Ops(arguments);
  return RunOrBench(arguments);
}

}  // namespace shapeproof
