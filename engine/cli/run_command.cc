#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "engine/backends/cpu/cpu_device.h"
#include "engine/backends/gpu/cuda/cuda_device.h"
#include "engine/cli/bench_report.h"
#include "engine/cli/commands.h"
#include "engine/formats/feeds.h"
#include "engine/formats/numpy/npz.h"
#include "engine/formats/onnx/reader.h"
#include "engine/prove/verify/sample_inputs.h"
#include "engine/rewrite/ragged/packing.h"
#include "engine/runtime/input_binding.h"
#include "engine/runtime/session.h"

namespace shapeproof {

absl::StatusOr<CommandResult> RunOrBench(const Arguments& arguments) {
  const bool json = arguments.format == "json";
  SP_ASSIGN_OR_RETURN(const Graph graph, ReadOnnx(arguments.model));
  SP_ASSIGN_OR_RETURN(std::unique_ptr<Device> device, OpenCpuDevice(arguments.threads));
  if (arguments.device == "cuda") {
    SP_ASSIGN_OR_RETURN(device, OpenCudaDevice(std::move(device), {.tf32 = arguments.tf32}));
  }
  SP_ASSIGN_OR_RETURN(std::vector<NamedTensor> inputs,
                      ReadFeeds(arguments.inputs, InputNames(graph)));
  VerifyOptions options = OptionsOf(arguments);
  for (const NamedTensor& input : inputs) options.fed[input.name] = input.tensor.dtype;
  SP_ASSIGN_OR_RETURN(const Analysis analysis, VerifyForSession(graph, options));
  SP_ASSIGN_OR_RETURN(const auto packed, PackRagged(graph, analysis, options));
  const Checks checks = arguments.checks == "all" ? Checks::kAll : Checks::kUnproven;
  SP_ASSIGN_OR_RETURN(
      const std::unique_ptr<Session> session,
      Session::Create(packed ? packed->graph : graph, packed ? packed->analysis : analysis,
                      std::move(device), {checks, !arguments.no_fusion, options.solver_time}));
  if (arguments.inputs.empty()) {
    SP_ASSIGN_OR_RETURN(const Analysis whole, Verify(graph, options));
    SP_ASSIGN_OR_RETURN(inputs, SampleInputs(graph, whole));
  }
  SP_ASSIGN_OR_RETURN(RunResult run, session->Run(inputs));
  if (!arguments.output.empty()) SP_RETURN_IF_ERROR(WriteNpz(arguments.output, run.outputs));
  if (arguments.command == "bench") {
    SP_ASSIGN_OR_RETURN(std::string report, BenchReport(*session, inputs, arguments, run));
    return CommandResult{std::move(report)};
  }
  return CommandResult{json
                           ? absl::StrCat("{\"checks\": {\"skipped\": ", run.checks_skipped,
                                          ", \"executed\": ", run.checks_executed, "}}\n")
                           : absl::StrCat("ran with ", run.checks_executed, " checks executed and ",
                                          run.checks_skipped, " skipped as proved\n")};
}

}  // namespace shapeproof
