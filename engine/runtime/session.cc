#include "engine/runtime/session.h"

#include <algorithm>
#include <array>
#include <deque>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "ops/lang/instance.h"

namespace shapeproof {
namespace {

absl::Status AtNode(const Node& node, const absl::Status& status) {
  if (status.ok() || absl::StartsWith(status.message(), "node '")) return status;
  return {status.code(), absl::StrCat("node '", node.name, "': ", status.message())};
}

}  // namespace

Session::Session(const Graph& graph, const Analysis& analysis, Plan plan,
                 std::unique_ptr<Device> device, Checks checks)
    : graph_(graph),
      analysis_(analysis),
      plan_(std::move(plan)),
      checks_(checks),
      device_(std::move(device)),
      checker_(graph, *device_, evaluator_),
      steps_(graph.nodes.size()),
      buffers_(plan_.buffer_count),
      held_(graph.values.size()),
      values_(graph.values.size()) {}

absl::StatusOr<std::unique_ptr<Session>> Session::Create(const Graph& graph,
                                                         const Analysis& analysis,
                                                         std::unique_ptr<Device> device,
                                                         Checks checks) {
  SP_ASSIGN_OR_RETURN(Plan plan, MakePlan(graph, analysis));
  std::unique_ptr<Session> session(
      new Session(graph, analysis, std::move(plan), std::move(device), checks));
  SP_RETURN_IF_ERROR(session->MakeKernels());
  SP_RETURN_IF_ERROR(session->LoadConstants());
  return session;
}

absl::Status Session::MakeKernels() {
  const auto dtype = [&](ValueId id) {
    return id == kNoValue ? DType::kUnknown : analysis_.values[id].dtype;
  };
  for (size_t i = 0; i < graph_.nodes.size(); ++i) {
    const Node& node = graph_.nodes[i];
    steps_[i].call.inputs.resize(node.inputs.size());
    steps_[i].call.outputs.resize(node.outputs.size());
    const Rule& rule = *analysis_.nodes[i].rule;
    if (rule.is_view() || rule.reads_only_shapes()) continue;
    KernelRequest request = {node.op, &node.attributes, {}, {}, {}};
    for (const ValueId id : node.inputs) {
      request.input_dtypes.push_back(dtype(id));
      request.constants.push_back(id == kNoValue ? nullptr : plan_.constant[id]);
    }
    for (const ValueId id : node.outputs) request.output_dtypes.push_back(dtype(id));
    absl::StatusOr<std::unique_ptr<Kernel>> kernel = device_->CreateKernel(request);
    if (kernel.ok()) {
      steps_[i].kernel = *std::move(kernel);
    } else if (plan_.steps[i] != StepKind::kClosedForm) {
      return AtNode(node, kernel.status());
    }
  }
  return absl::OkStatus();
}

absl::Status Session::LoadConstants() {
  std::vector<bool> wanted(graph_.values.size());
  for (const ValueId id : graph_.outputs) wanted[plan_.owner[id]] = true;
  for (size_t i = 0; i < graph_.nodes.size(); ++i) {
    const std::vector<ValueId>& inputs = graph_.nodes[i].inputs;
    const Kernel* kernel = steps_[i].kernel.get();
    for (size_t k = 0; k < inputs.size(); ++k) {
      if (inputs[k] == kNoValue) continue;
      const bool small = analysis_.values[inputs[k]].TrackableShape().has_value();
      if (small || (kernel != nullptr && kernel->Reads(static_cast<int>(k)))) {
        wanted[plan_.owner[inputs[k]]] = true;
      }
    }
  }
  for (size_t id = 0; id < graph_.values.size(); ++id) {
    const std::optional<StoredTensor>& constant = graph_.values[id].constant;
    if (!constant) continue;
    values_[id] = {constant->dtype, constant->shape};
    if (!wanted[id]) continue;
    SP_ASSIGN_OR_RETURN(const Tensor host, constant->load());
    SP_RETURN_IF_ERROR(Place(host, held_[id], values_[id]));
  }
  return absl::OkStatus();
}

absl::Status Session::Place(const Tensor& host, Buffer& buffer, DeviceTensor& value) {
  value.dtype = host.dtype;
  value.shape = host.shape;
  if (device_->SharesHostMemory()) {
    buffer.memory = host.data;
    value.data = host.data.get();
    return absl::OkStatus();
  }
  SP_RETURN_IF_ERROR(Reserve(buffer, value));
  return device_->Upload(host.data.get(), value.data, host.bytes());
}

absl::Status Session::Reserve(Buffer& buffer, DeviceTensor& tensor) {
  SP_ASSIGN_OR_RETURN(const size_t bytes, ByteSize(tensor.dtype, tensor.shape));
  if (bytes > buffer.bytes || buffer.memory == nullptr) {
    buffer = {};
    SP_ASSIGN_OR_RETURN(buffer.memory, device_->Allocate(std::max<size_t>(bytes, 1)));
    buffer.bytes = bytes;
  }
  tensor.data = buffer.memory.get();
  return absl::OkStatus();
}

absl::StatusOr<Tensor> Session::Download(const DeviceTensor& tensor) {
  SP_ASSIGN_OR_RETURN(Tensor host, Tensor::Allocate(tensor.dtype, tensor.shape));
  if (host.bytes() > 0) {
    SP_RETURN_IF_ERROR(device_->Download(tensor.data, host.data.get(), host.bytes()));
  }
  return host;
}

absl::StatusOr<RunResult> Session::Run(absl::Span<const NamedTensor> inputs) {
  SP_ASSIGN_OR_RETURN(const InputBinding binding, BindInputs(graph_, analysis_.domain, inputs));
  for (size_t i = 0; i < graph_.inputs.size(); ++i) {
    const ValueId id = graph_.inputs[i];
    SP_RETURN_IF_ERROR(Place(*binding.tensors[i], held_[id], values_[id]));
  }
  RunResult result;
  SP_RETURN_IF_ERROR(RunSteps(binding, result));
  for (const ValueId id : graph_.outputs) {
    SP_ASSIGN_OR_RETURN(Tensor output, Download(values_[id]));
    result.outputs.push_back({graph_.values[id].name, std::move(output)});
  }
  return result;
}

absl::Status Session::RunSteps(const InputBinding& binding, RunResult& result) {
  const bool from_formulas = binding.covered && checks_ == Checks::kUnproven;
  const bool new_shapes = shaped_for_ != binding.dims;
  shaped_for_.reset();
  if (new_shapes) {
    evaluator_.Reset();
    for (size_t i = 0; i < binding.dims.size(); ++i) {
      const ExprNode* symbol = analysis_.domain.dims[i].symbol;
      if (symbol != nullptr) evaluator_.Bind(symbol, binding.dims[i]);
    }
  }
  for (size_t i = 0; i < graph_.nodes.size(); ++i) {
    const Node& node = graph_.nodes[i];
    const bool concrete = !from_formulas || plan_.steps[i] == StepKind::kConcrete;
    SP_RETURN_IF_ERROR(
        AtNode(node, concrete ? RunFromRule(i, result) : RunFromFormulas(i, new_shapes, result)));
    if (checks_ != Checks::kAll || !binding.covered) continue;
    for (const ValueId id : node.outputs) {
      if (id == kNoValue) continue;
      SP_RETURN_IF_ERROR(checker_.Confirm(node, analysis_.values[id], values_[id]));
      ++result.checks_executed;
    }
  }
  if (from_formulas) shaped_for_ = binding.dims;
  return absl::OkStatus();
}

absl::Status Session::Evaluate(const Exprs& formulas, std::vector<int64_t>& values) {
  values.clear();
  for (const Expr& formula : formulas) {
    const std::optional<Wide> value = evaluator_.Value(formula);
    if (!value || !FitsInt64(*value)) return absl::ResourceExhaustedError("a size is too large");
    values.push_back(static_cast<int64_t>(*value));
  }
  return absl::OkStatus();
}

absl::Status Session::SetOutput(size_t index, size_t position, const TensorInfo& type) {
  const ValueId id = graph_.nodes[index].outputs[position];
  DeviceTensor& output = id == kNoValue ? steps_[index].call.outputs[position] : values_[id];
  output.dtype = type.dtype;
  SP_RETURN_IF_ERROR(Evaluate(*type.shape, output.shape));
  // Even for a tensor that is never written: proofs lean on its size.
  return ByteSize(output.dtype, output.shape).status();
}

absl::Status Session::WriteElements(ValueId id, const Exprs& elements) {
  DeviceTensor& output = values_[id];
  std::array<uint64_t, kMaxTrackedElements> raw;
  for (size_t i = 0; i < elements.size(); ++i) {
    const std::optional<Wide> value = evaluator_.Value(elements[i]);
    if (!value) return absl::ResourceExhaustedError("a size is too large");
    SetIntegerAt(output.dtype, raw.data(), static_cast<int64_t>(i), *value);
  }
  SP_RETURN_IF_ERROR(Reserve(buffers_[plan_.buffer[id]], output));
  return device_->Upload(raw.data(), output.data, elements.size() * BitWidth(output.dtype) / 8);
}

absl::Status Session::RunFromFormulas(size_t index, bool new_shapes, RunResult& result) {
  const Node& node = graph_.nodes[index];
  const NodeAnalysis& proof = analysis_.nodes[index];
  result.checks_skipped += proof.proved;
  for (const Obligation& check : proof.checks) {
    SP_RETURN_IF_ERROR(checker_.Require(node, check, values_));
    ++result.checks_executed;
  }
  const bool closed = plan_.steps[index] == StepKind::kClosedForm;
  for (size_t k = 0; k < node.outputs.size(); ++k) {
    const ValueId id = node.outputs[k];
    if (id == kNoValue) continue;
    if (new_shapes) SP_RETURN_IF_ERROR(SetOutput(index, k, analysis_.values[id]));
    // A closed form has a buffer to itself, which keeps it from run to run.
    if (new_shapes && closed && plan_.read[id]) {
      SP_RETURN_IF_ERROR(WriteElements(id, *analysis_.values[id].contents.elements));
    }
  }
  if (closed) return absl::OkStatus();
  for (const auto& [name, formulas] : proof.params) {
    if (new_shapes) SP_RETURN_IF_ERROR(Evaluate(formulas, steps_[index].call.params[name]));
  }
  return Launch(index);
}

absl::Status Session::RunFromRule(size_t index, RunResult& result) {
  const Node& node = graph_.nodes[index];
  const Rule& rule = *analysis_.nodes[index].rule;
  std::deque<StoredTensor> fetched;
  std::deque<TensorInfo> inputs;
  Operands operands = {{}, &node.attributes, static_cast<int>(node.outputs.size())};
  for (const ValueId id : node.inputs) {
    operands.inputs.push_back(id == kNoValue ? nullptr : &inputs.emplace_back());
    if (id == kNoValue) continue;
    const DeviceTensor& value = values_[id];
    inputs.back() = {value.dtype, Exprs(value.shape.begin(), value.shape.end())};
    if (ElementCount(value.shape) > kMaxTrackedElements || value.data == nullptr) continue;
    SP_ASSIGN_OR_RETURN(Tensor host, Download(value));
    SP_ASSIGN_OR_RETURN(inputs.back(),
                        TensorInfo::OfConstant(fetched.emplace_back(StoredTensor::Of(host))));
  }
  const Instance instance = Instantiate(rule, operands);
  for (const Obligation& obligation : instance.obligations) {
    SP_RETURN_IF_ERROR(checker_.Require(node, obligation, values_));
    ++result.checks_executed;
  }
  SP_RETURN_IF_ERROR(instance.status);
  for (const auto& [name, numbers] : instance.params) {
    SP_RETURN_IF_ERROR(Evaluate(numbers, steps_[index].call.params[name]));
  }
  const bool launches = steps_[index].kernel != nullptr || rule.is_view();
  for (size_t k = 0; k < node.outputs.size(); ++k) {
    SP_RETURN_IF_ERROR(SetOutput(index, k, instance.outputs[k]));
    if (launches || node.outputs[k] == kNoValue) continue;
    const std::optional<Exprs>& elements = instance.outputs[k].contents.elements;
    if (!elements) return absl::UnimplementedError("there is no kernel for its dtypes");
    SP_RETURN_IF_ERROR(WriteElements(node.outputs[k], *elements));
  }
  return launches ? Launch(index) : absl::OkStatus();
}

absl::Status Session::Launch(size_t index) {
  const Node& node = graph_.nodes[index];
  auto& [kernel, call] = steps_[index];
  if (kernel == nullptr) {
    if (node.outputs[0] != kNoValue) values_[node.outputs[0]].data = values_[node.inputs[0]].data;
    return absl::OkStatus();
  }
  for (size_t k = 0; k < node.inputs.size(); ++k) {
    if (node.inputs[k] != kNoValue) call.inputs[k] = values_[node.inputs[k]];
  }
  bool has_elements = false;
  unnamed_.resize(std::max(unnamed_.size(), node.outputs.size()));
  for (size_t k = 0; k < node.outputs.size(); ++k) {
    const ValueId id = node.outputs[k];
    SP_RETURN_IF_ERROR(id == kNoValue ? Reserve(unnamed_[k], call.outputs[k])
                                      : Reserve(buffers_[plan_.buffer[id]], values_[id]));
    if (id != kNoValue) call.outputs[k] = values_[id];
    has_elements |= ElementCount(call.outputs[k].shape) > 0;
  }
  return has_elements ? kernel->Launch(call) : absl::OkStatus();
}

}  // namespace shapeproof
