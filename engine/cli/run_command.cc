#include <algorithm>
#include <chrono>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "engine/cli/commands.h"
#include "engine/cpu/cpu_device.h"
#include "engine/cuda/cuda_device.h"
#include "engine/formats/npz.h"
#include "engine/formats/onnx_reader.h"
#include "engine/runtime/session.h"
#include "engine/verify/sample_inputs.h"

namespace shapeproof {
namespace {

constexpr int kWarmUpRuns = 3;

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

}  // namespace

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
  VerifyOptions options = OptionsOf(arguments);
  options.shorten_contract = false;
  for (const NamedTensor& input : inputs) options.fed[input.name] = input.tensor.dtype;
  SP_ASSIGN_OR_RETURN(const Analysis analysis, Verify(graph, options));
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

}  // namespace shapeproof
