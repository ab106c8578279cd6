#include "engine/api/counterexample.h"

#include "base/status_macros.h"
#include "engine/api/host_device.h"
#include "engine/compile/fault.h"
#include "engine/formats/model_reader.h"
#include "engine/rewrite/ragged/packing.h"
#include "engine/runtime/session.h"

namespace shapeproof {
namespace {

absl::Status RunOnCpu(const Graph& graph, const Analysis& analysis, const DomainFlags& flags,
                      const std::vector<NamedTensor>& inputs) {
  SP_ASSIGN_OR_RETURN(const std::unique_ptr<const PackedGraph> packed,
                      PackRagged(graph, analysis, {.domain = flags, .fed = analysis.dtypes}));
  SP_ASSIGN_OR_RETURN(std::unique_ptr<Device> device, OpenHostDevice(0));
  SP_ASSIGN_OR_RETURN(
      const std::unique_ptr<Session> session,
      Session::Create(packed ? packed->graph : graph, packed ? packed->analysis : analysis,
                      std::move(device), {Checks::kAll}));
  return session->Run(inputs).status();
}

}  // namespace

absl::StatusOr<FailingInputs> FindCounterexample(const Graph& graph, const DomainFlags& flags,
                                                 const Analysis& analysis,
                                                 const Explanation& explanation, Z3Backend& z3) {
  const auto fails_at = [&](const std::vector<NamedTensor>& inputs, const Finding& finding) {
    if (IsTosa(graph)) return false;  // It is never run.
    const absl::Status run = RunOnCpu(graph, analysis.ForChoice(finding.dtypes), flags, inputs);
    const Fault fault = FaultOf(run);
    return absl::IsFailedPrecondition(run) && fault.node == finding.node &&
           fault.constraint == finding.constraint;
  };
  return FindFailingInputs(graph, flags, analysis, explanation, fails_at, z3);
}

}  // namespace shapeproof
