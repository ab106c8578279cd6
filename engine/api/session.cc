#include "engine/runtime/session.h"

#include <chrono>
#include <shapeproof/session.hpp>

#include "engine/api/model_state.h"
#include "engine/api/user_kernel.h"
#include "engine/backends/cpu/cpu_count.h"
#include "engine/backends/gpu/cuda/cuda_device.h"
#include "engine/backends/stream.h"
#include "engine/compile/fault.h"
#include "engine/prove/verify/sample_inputs.h"
#include "engine/rewrite/ragged/packing.h"
#include "engine/runtime/run_stop.h"
#include "ops/shapes/exact_float.h"
#include "solver/stop.h"

namespace shapeproof {

static_assert(api::kMaxThreads == kMaxThreads);

namespace {

std::unique_ptr<Device> OpenDevice(const api::SessionOptions& options) {
  std::unique_ptr<Device> host = OrThrow(OpenHostDevice(options.threads));
  if (options.device == api::Device::kCpu) return host;
  return OrThrow(
      OpenCudaDevice(std::move(host), {options.tf32, options.device_id, options.capture_streams}));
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
  for (const InputSpec& input : domain.inputs) {
    const auto fed = inputs.find(graph.values[input.value].name);
    if (fed == inputs.end()) continue;
    const Shape& shape = fed->second.shape();
    for (size_t axis = 0; axis < std::min(input.dims.size(), shape.size()); ++axis) {
      if (input.dims[axis] < 0) continue;
      failure.dims.emplace(domain.dims[input.dims[axis]].name, shape.at(axis));
    }
  }
  throw std::move(failure);
}

Container UnwrapContainer(const std::string& name, const api::Container& container) {
  const auto unwrap = [&](const api::Tensor& tensor) {
    if (tensor.device().device_type != kDLCPU) Throw("input '", name, "' must be in host memory");
    return Access::Unwrap(tensor);
  };
  if (const auto* map = std::get_if<api::Map>(&container)) {
    return MapEntries{unwrap(map->keys), unwrap(map->values)};
  }
  const auto* sequence = std::get_if<api::Sequence>(&container);
  if (sequence == nullptr) return {};
  std::vector<Tensor> items(sequence->size());
  std::ranges::transform(*sequence, items.begin(), unwrap);
  return items;
}

api::Container PublishContainer(Container container) {
  if (auto* map = std::get_if<MapEntries>(&container)) {
    return api::Map{Access::Publish(std::move(map->keys)), Access::Publish(std::move(map->values))};
  }
  auto* items = std::get_if<std::vector<Tensor>>(&container);
  if (items == nullptr) return {};
  api::Sequence sequence;
  for (Tensor& item : *items) sequence.push_back(Access::Publish(std::move(item)));
  return sequence;
}

// The tensor that the cache stands for, apart from its room.
Tensor UnwrapCache(const std::string& name, const api::Cache& cache) {
  Tensor tensor = Access::Unwrap(cache.memory);
  const bool on_host = cache.memory.device().device_type == kDLCPU;
  if (!(tensor.dtype == DType::kF32 || IsHalf(tensor.dtype) ||
        (on_host && tensor.dtype == DType::kF64)) ||
      tensor.shape.size() < 2) {
    Throw("input '", name, "' is a cache, so it must be matrices of ",
          on_host ? "f64, f32, f16 or bf16" : "f32, f16 or bf16 on a GPU");
  }
  int64_t& rows = tensor.shape.end()[-2];
  if (cache.length < 0 || cache.length > rows) {
    Throw("input '", name, "' has a length of ", cache.length, ", and room for ", rows);
  }
  rows = cache.length;
  return tensor;
}

api::Cache PublishCache(Tensor tensor, int64_t room, DLDevice device) {
  const int64_t length = std::exchange(tensor.shape.end()[-2], room);
  return {Access::Publish(std::move(tensor), device), length};
}

double Median(std::vector<double> times) {
  std::ranges::sort(times);
  return (times[(times.size() - 1) / 2] + times[times.size() / 2]) / 2;
}

}  // namespace

namespace api {

bool HasCuda() { return SeemsToHaveCudaDevice(); }

struct Session::State {
  bool IsOnGpu(const void* data) const { return stream != nullptr && stream->Holds(data); }

  void CheckPlace(const std::string& name, const Tensor& tensor) const {
    if (tensor.device().device_type == kDLCUDA && !IsOnGpu(tensor.data())) {
      Throw("input '", name, "' is on a GPU that this session does not use");
    }
  }

  std::vector<NamedTensor> Feed(const Tensors& given) const {
    std::vector<NamedTensor> feed;
    feed.reserve(given.size());
    for (const auto& [name, tensor] : given) {
      CheckPlace(name, tensor);
      feed.push_back({name, Access::Unwrap(tensor)});
    }
    return feed;
  }
  void Run(const std::vector<NamedTensor>& feed, shapeproof::RunResult& result,
           const shapeproof::RunOptions& options,
           absl::Span<const NamedContainer> containers = {}) const {
    const absl::Status status = session->Run(feed, result, options, containers);
    if (!status.ok()) ThrowFailedRun(status, GraphOf(model), analysis.domain, Publish(feed));
  }

  Model model;
  VerifyOptions verify = {};
  Analysis analysis = {};
  std::unique_ptr<const PackedGraph> packed = nullptr;  // What runs, if the model is ragged.
  std::unique_ptr<shapeproof::Session> session = nullptr;
  const Stream* stream = nullptr;  // Of the session's device, unless that is the CPU.
  int device_id = 0;
  std::vector<ValueType> inputs = {};
  std::vector<ValueType> outputs = {};
};

Session::Session(const Model& model, const Domain& domain, const SessionOptions& options) {
  RequireOnnx(model, "run");
  const StopScope stoppable(options.stop);
  auto state = std::make_shared<State>(State{model});
  auto device = OpenDevice(options);
  state->stream = device->stream();
  state->device_id = options.device_id;
  VerifyOptions& verify = state->verify = OptionsFor(model, domain, options.timeout_seconds);
  if (options.dtypes) {
    for (const auto& [name, dtype] : *options.dtypes) verify.fed[name] = Unwrap(dtype);
  }
  state->analysis = OrThrow(VerifyForSession(GraphOf(model), verify));
  if (!options.dtypes && state->analysis.choices.size() > 1) {
    Throw("a session takes one dtype for each input");
  }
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
  return RunWith(inputs, {}, options);
}

RunResult Session::RunWith(const Tensors& inputs, const Containers& containers,
                           const RunOptions& options) const {
  const RunStop stoppable(options.should_stop);
  std::vector<NamedContainer> fed;
  std::vector<NamedTensor> feed = state_->Feed(inputs);
  shapeproof::RunOptions how = {.outputs_on_device = options.outputs_on_device,
                                .grows_caches = options.grows_caches};
  for (const auto& [name, value] : containers) {
    if (const auto* cache = std::get_if<Cache>(&value)) {
      if (inputs.contains(name)) Throw("input '", name, "' is given twice");
      state_->CheckPlace(name, cache->memory);
      feed.push_back({name, UnwrapCache(name, *cache)});
      how.input_rooms[name] = cache->memory.shape().end()[-2];
    } else {
      fed.push_back({name, UnwrapContainer(name, value)});
    }
  }
  shapeproof::RunResult run;
  state_->Run(feed, run, how, fed);
  RunResult result = {{}, run.checks_executed, run.checks_skipped};
  for (auto& [name, tensor] : run.outputs) {
    const bool on_gpu = options.outputs_on_device && state_->IsOnGpu(tensor.data.get());
    const DLDevice device = on_gpu ? DLDevice{kDLCUDA, state_->device_id} : DLDevice{kDLCPU, 0};
    if (const auto room = run.rooms.find(name); room != run.rooms.end()) {
      result.containers[name] = PublishCache(std::move(tensor), room->second, device);
      continue;
    }
    result.outputs[name] = Access::Publish(std::move(tensor), device);
  }
  for (auto& [name, value] : run.containers)
    result.containers[name] = PublishContainer(std::move(value));
  return result;
}

Tensors Session::SampleInputs() const {
  const Graph& graph = GraphOf(state_->model);
  for (const ValueType& input : state_->inputs) {
    if (!input.is_sequence && !IsMap(static_cast<shapeproof::DType>(input.dtype))) continue;
    Throw("input '", input.name, "' is a sequence or a map, of which there is no sample");
  }
  return Publish(OrThrow(shapeproof::SampleInputs(graph, OrThrow(Verify(graph, state_->verify)))));
}

double Session::Time(const Tensors& inputs, int runs) const {
  constexpr int kWarmUpRuns = 3;
  if (runs < 1) Throw("timing takes at least one run");
  const std::vector<NamedTensor> feed = state_->Feed(inputs);
  shapeproof::RunResult result;
  std::vector<double> times;
  for (int run = -kWarmUpRuns; run < runs; ++run) {
    const auto start = std::chrono::steady_clock::now();
    state_->Run(feed, result, {});
    const std::chrono::duration<double, std::milli> took = std::chrono::steady_clock::now() - start;
    if (run >= 0) times.push_back(took.count());
  }
  return Median(std::move(times));
}

std::vector<StepTime> Session::TimeSteps(const Tensors& inputs, int runs) const {
  constexpr int kMaxRuns = 1000;
  if (runs < 1) Throw("timing takes at least one run");
  const std::vector<NamedTensor> feed = state_->Feed(inputs);
  shapeproof::RunResult result;
  std::vector<shapeproof::StepTime> steps;
  std::vector<std::vector<double>> times;
  for (int run = 0; run < std::min(runs, kMaxRuns); ++run) {
    steps.clear();
    state_->Run(feed, result, {.times = &steps});
    times.resize(steps.size());
    for (size_t i = 0; i < steps.size(); ++i) times[i].push_back(steps[i].milliseconds);
  }
  std::vector<StepTime> medians;
  medians.reserve(steps.size());
  for (size_t i = 0; i < steps.size(); ++i) {
    medians.push_back({std::string(steps[i].op), std::string(steps[i].node), Median(times[i]),
                       steps[i].fell_back});
  }
  return medians;
}

}  // namespace api
}  // namespace shapeproof
