#include "engine/compile/constant_launch.h"

#include <deque>
#include <utility>

#include "base/status_macros.h"
#include "engine/compile/checker.h"
#include "engine/compile/steps.h"
#include "engine/graph/constant_evaluator.h"
#include "ops/lang/instance.h"

namespace shapeproof {
namespace {

std::vector<DeviceTensor> ViewsOf(const std::vector<Tensor>& tensors) {
  std::vector<DeviceTensor> views;
  views.reserve(tensors.size());
  for (const Tensor& one : tensors) views.push_back({one.dtype, one.shape, one.data.get()});
  return views;
}

}  // namespace

absl::StatusOr<ConstantLaunch> ConstantLaunch::Prepare(const Graph& graph, const Node& node,
                                                       const std::vector<Tensor>& inputs,
                                                       Device& device) {
  SP_ASSIGN_OR_RETURN(const NodeRole role, RoleOf(node));
  if ((role.kind != NodeKind::kKernel && role.kind != NodeKind::kView) || role.rule->is_random() ||
      role.rule->is_internal()) {
    return absl::UnimplementedError("it is not a function of tensors");
  }
  ConstantLaunch launch(node, *role.rule, device);
  launch.call_.inputs = ViewsOf(inputs);
  SP_RETURN_IF_ERROR(launch.ApplyRule(graph, inputs));
  if (launch.has_data_size_) {
    Scratch scratch(device);
    KernelCall call = launch.call_;
    call.scratch = &scratch;
    SP_ASSIGN_OR_RETURN(const auto kernel, launch.KernelFor(call, node.attributes));
    SP_ASSIGN_OR_RETURN(launch.data_size_, kernel->Measure(call));
    SP_RETURN_IF_ERROR(launch.ApplyRule(graph, inputs));
  }
  for (const DeviceTensor& output : launch.outputs()) {
    SP_RETURN_IF_ERROR(ByteSize(output.dtype, output.shape).status());
    if (ElementCount(output.shape) > kMaxEvaluatedElements) {
      return absl::ResourceExhaustedError("an output is too large");
    }
  }
  return launch;
}

absl::Status ConstantLaunch::ApplyRule(const Graph& graph, const std::vector<Tensor>& inputs) {
  std::deque<StoredTensor> stored;
  std::deque<TensorInfo> types;
  Operands operands = {{}, &node_->attributes, static_cast<int>(node_->outputs.size())};
  for (const Tensor& input : inputs) {
    operands.inputs.push_back(input.dtype == DType::kUnknown ? nullptr : &types.emplace_back());
    if (input.dtype == DType::kUnknown) continue;
    SP_ASSIGN_OR_RETURN(types.back(),
                        TensorInfo::OfConstant(stored.emplace_back(StoredTensor::Of(input))));
  }
  operands.new_size = [this](const std::string& /*name*/, const Expr& /*low*/, const Expr& high) {
    has_data_size_ = true;
    return data_size_ ? Expr(*data_size_) : high;
  };
  const Instance instance = Instantiate(*rule_, operands);
  Evaluator evaluator;
  Checker checker(graph, *device_, evaluator);
  for (const Obligation& obligation : instance.obligations) {
    if (!obligation.elements) {
      SP_RETURN_IF_ERROR(checker.Require(*node_, obligation));
      continue;
    }
    ElementRanges ranges;
    SP_RETURN_IF_ERROR(checker.Evaluate(*obligation.elements, ranges));
    SP_RETURN_IF_ERROR(
        checker.Require(*node_, obligation, ranges, call_.inputs[obligation.elements->input]));
  }
  SP_RETURN_IF_ERROR(instance.status);
  call_.outputs.clear();
  for (const TensorInfo& type : instance.outputs) {
    if (!type.shape || type.ragged) return absl::UnimplementedError("an output is not a tensor");
    DeviceTensor& output = call_.outputs.emplace_back();
    output.dtype = type.dtype;
    SP_RETURN_IF_ERROR(checker.Evaluate(*type.shape, output.shape));
  }
  return checker.Evaluate(instance.params, call_.params);
}

absl::StatusOr<std::unique_ptr<Kernel>> ConstantLaunch::KernelFor(
    const KernelCall& call, const Attributes& attributes) const {
  KernelRequest request = {node_->op, &attributes, {}, {}, {}, node_->domain, node_->opset};
  for (const DeviceTensor& input : call.inputs) request.input_dtypes.push_back(input.dtype);
  for (size_t i = 0; i < call.outputs.size(); ++i) {
    const bool is_named = node_->outputs[i] != kNoValue;
    request.output_dtypes.push_back(is_named ? call.outputs[i].dtype : DType::kUnknown);
  }
  request.constants.resize(call.inputs.size());
  return device_->CreateKernel(request);
}

absl::StatusOr<std::vector<Tensor>> ConstantLaunch::Run(const std::vector<Tensor>& inputs) const {
  if (!rule_->is_view()) return RunAs(inputs, DType::kUnknown, node_->attributes);
  return std::vector<Tensor>{{inputs[0].dtype, outputs()[0].shape, inputs[0].data}};
}

absl::StatusOr<std::vector<Tensor>> ConstantLaunch::RunAs(const std::vector<Tensor>& inputs,
                                                          DType result,
                                                          const Attributes& attributes) const {
  std::vector<Tensor> results;
  bool has_elements = false;
  for (const DeviceTensor& output : outputs()) {
    const DType dtype = result == DType::kUnknown ? output.dtype : result;
    SP_ASSIGN_OR_RETURN(results.emplace_back(), Tensor::Allocate(dtype, output.shape));
    has_elements |= results.back().size() > 0;
  }
  if (!has_elements) return results;
  Scratch scratch(*device_);
  const KernelCall call = {ViewsOf(inputs), ViewsOf(results), call_.params, &scratch};
  SP_ASSIGN_OR_RETURN(const std::unique_ptr<Kernel> kernel, KernelFor(call, attributes));
  SP_RETURN_IF_ERROR(kernel->Launch(call));
  return results;
}

}  // namespace shapeproof
