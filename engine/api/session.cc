#include "engine/runtime/session.h"

#include <shapeproof/session.hpp>

#include "engine/api/host_device.h"
#include "engine/api/model_state.h"
#include "engine/backends/gpu/cuda/cuda_device.h"
#include "engine/backends/stream.h"
#include "engine/compile/fault.h"
#include "engine/formats/model_reader.h"
#include "engine/rewrite/ragged/packing.h"
#include "solver/stop.h"

namespace shapeproof {

struct api::Session::State {
  bool IsOnGpu(const void* data) const { return stream != nullptr && stream->Holds(data); }

  Model model;
  Analysis analysis = {};
  std::unique_ptr<const PackedGraph> packed = nullptr;  // What runs, if the model is ragged.
  std::unique_ptr<shapeproof::Session> session = nullptr;
  const Stream* stream = nullptr;  // Of the session's device, unless that is the CPU.
  std::vector<ValueType> inputs = {};
  std::vector<ValueType> outputs = {};
};

namespace {

std::unique_ptr<Device> OpenDevice(const api::SessionOptions& options) {
  std::unique_ptr<Device> host = OrThrow(OpenHostDevice(options.threads));
  if (options.device == api::Device::kCpu) return host;
  return OrThrow(OpenCudaDevice(std::move(host), {.tf32 = options.tf32}));
}

[[noreturn]] void ThrowFailedRun(const absl::Status& status, const Graph& graph,
                                 const Domain& domain, const api::Tensors& inputs) {
  const std::string text(status.message());
  const Fault fault = FaultOf(status);
  if (!absl::IsFailedPrecondition(status)) {
    // The runtime takes a broken guarantee for a bug of its own.
    if (!IsUsersOperator(fault.op)) Throw(text);
    Throw("node '", fault.node, "': its kernel wrote elements outside the range that ", fault.op,
          " guarantees");
  }
  api::CheckFailure failure(Printable(text));
  failure.node = fault.node;
  failure.constraint = fault.constraint.empty() ? "domain" : fault.constraint;
  failure.message = fault.constraint.empty() ? text : fault.why;
  if (const auto& element = fault.element) {
    failure.element = {element->tensor, element->position, element->value};
  }
  // Names and ranks are checked before anything is refused.
  for (const InputSpec& input : domain.inputs) {
    const Shape& shape = inputs.at(graph.values[input.value].name).shape();
    for (size_t axis = 0; axis < input.dims.size(); ++axis) {
      if (input.dims[axis] < 0) continue;
      failure.dims.emplace(domain.dims[input.dims[axis]].name, shape.at(axis));
    }
  }
  throw std::move(failure);
}

}  // namespace

namespace api {

Session::Session(const Model& model, const Domain& domain, const SessionOptions& options) {
  if (IsTosa(GraphOf(model))) Throw("a TOSA graph can be checked, but only ONNX graphs run");
  const StopScope stoppable(options.stop);
  auto state = std::make_shared<State>(State{model});
  auto device = OpenDevice(options);
  state->stream = device->stream();
  const VerifyOptions verify = OptionsFor(model, domain, options.timeout_seconds);
  state->analysis = OrThrow(VerifyForSession(GraphOf(model), verify));
  if (state->analysis.choices.size() > 1) Throw("a session takes one dtype for each input");
  state->packed = OrThrow(PackRagged(GraphOf(model), state->analysis, verify));
  ThrowIfStopped();
  const Graph& graph = state->packed ? state->packed->graph : GraphOf(model);
  const Analysis& analysis = state->packed ? state->packed->analysis : state->analysis;
  state->inputs = TypesOf(graph.inputs, graph, analysis);
  state->outputs = TypesOf(graph.outputs, graph, analysis);
  const Checks checks = options.check_all ? Checks::kAll : Checks::kUnproven;
  state->session = OrThrow(shapeproof::Session::Create(graph, analysis, std::move(device),
                                                       {checks, options.fuse, verify.solver_time}));
  state_ = std::move(state);
}

std::vector<ValueType> Session::inputs() const { return state_->inputs; }
std::vector<ValueType> Session::outputs() const { return state_->outputs; }

RunResult Session::Run(const Tensors& inputs, const RunOptions& options) const {
  std::vector<NamedTensor> feed;
  feed.reserve(inputs.size());
  for (const auto& [name, tensor] : inputs) {
    if (tensor.device().device_type == kDLCUDA && !state_->IsOnGpu(tensor.data())) {
      Throw("input '", name, "' is on a GPU that this session does not use");
    }
    feed.push_back({name, Access::Unwrap(tensor)});
  }
  shapeproof::RunResult run;
  const absl::Status status =
      state_->session->Run(feed, run, {.outputs_on_device = options.outputs_on_device});
  if (!status.ok()) ThrowFailedRun(status, GraphOf(state_->model), state_->analysis.domain, inputs);
  RunResult result = {{}, run.checks_executed, run.checks_skipped};
  for (auto& [name, tensor] : run.outputs) {
    const bool on_gpu = options.outputs_on_device && state_->IsOnGpu(tensor.data.get());
    result.outputs[name] = Access::Publish(std::move(tensor), {on_gpu ? kDLCUDA : kDLCPU, 0});
  }
  return result;
}

}  // namespace api
}  // namespace shapeproof
