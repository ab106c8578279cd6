#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "engine/runtime/node_runner.h"
#include "engine/runtime/stack.h"
#include "engine/runtime/type_check.h"
#include "ops/shapes/axes.h"

namespace shapeproof {
namespace {

class ScanRunner final : public NodeRunner {
 public:
  ScanRunner(const Node& node, const control::Signature& signature, const CompiledBody& body)
      : NodeRunner(node, body.space),
        body_(body),
        signature_(signature),
        operands_(signature.carried + signature.input_axes.size()),
        results_(node.outputs.size()),
        same_states_(signature.carried, TypeCheck(node, space_)) {
    for (size_t k = 0; k < node.inputs.size(); ++k)
      inputs_.push_back(HasInput(k) ? &Input(k) : nullptr);
    for (size_t k = 0; k < node.outputs.size(); ++k) {
      const ValueId each = body.block.outputs[k];
      if (signature.batched) batches_.emplace_back(node, k, each, node.outputs[k], space_);
      if (k < signature.carried) continue;
      stacks_.emplace_back(node, k, each, signature.batched ? kNoValue : node.outputs[k], space_);
    }
  }

  absl::Status Run() override {
    SP_RETURN_IF_ERROR(extents_.Require(inputs_, [&](const Tensors& types) {
      return control::ScanIterations(node_, signature_, types).obligations;
    }));
    absl::Status status = signature_.batched ? ScanBatches() : ScanInputs();
    for (size_t k = 0; k < results_.size() && status.ok(); ++k) status = SetOutput(k, results_[k]);
    for (RunValue& value : operands_) value.Release();
    for (RunValue& value : results_) value.Release();
    for (Stack& stack : stacks_) stack.Clear();
    for (Stack& stack : batches_) stack.Clear();
    return status;
  }

 private:
  // One position of an axis, without that axis.
  absl::Status Pick(const RunValue& whole, int64_t axis, int64_t position, RunValue& part) {
    if (axis < 0) axis += std::ssize(whole.tensor.shape);
    SP_RETURN_IF_ERROR(space_.Slice(whole, axis, position, 1, part));
    part.tensor.shape.erase(part.tensor.shape.begin() + axis);
    return absl::OkStatus();
  }

  absl::Status ScanInputs() {
    for (size_t k = 0; k < operands_.size(); ++k) operands_[k] = Input(k);
    return ScanOperands();
  }

  absl::Status ScanBatches() {
    for (int64_t batch = 0; batch < Input(1).tensor.shape[0]; ++batch) {
      for (size_t k = 0; k < operands_.size(); ++k) {
        SP_RETURN_IF_ERROR(Pick(Input(1 + k), 0, batch, operands_[k]));
      }
      SP_RETURN_IF_ERROR(ScanOperands());
      for (size_t k = 0; k < results_.size(); ++k)
        SP_RETURN_IF_ERROR(batches_[k].Push(results_[k]));
    }
    for (size_t k = 0; k < results_.size(); ++k) {
      SP_RETURN_IF_ERROR(batches_[k].Finish(0, false, results_[k]));
    }
    return absl::OkStatus();
  }

  // From `operands_` to `results_`.
  absl::Status ScanOperands() {
    const size_t states = signature_.carried;
    const Shape& first = operands_[states].tensor.shape;
    const int64_t trips = first[NormalAxis(signature_.input_axes[0], first.size())];
    for (size_t k = 0; k < states; ++k) results_[k] = operands_[k];
    for (int64_t trip = 0; trip < trips; ++trip) SP_RETURN_IF_ERROR(RunIteration(trip, trips));
    for (size_t k = 0; k < stacks_.size(); ++k) {
      SP_RETURN_IF_ERROR(stacks_[k].Finish(
          signature_.output_axes[k], signature_.output_directions[k] != 0, results_[states + k]));
    }
    return absl::OkStatus();
  }

  absl::Status RunIteration(int64_t trip, int64_t trips) {
    const size_t states = signature_.carried;
    for (size_t k = 0; k < states; ++k) body_.input(k) = results_[k];
    for (size_t k = 0; k < signature_.input_axes.size(); ++k) {
      const int64_t position = signature_.input_directions[k] != 0 ? trips - 1 - trip : trip;
      SP_RETURN_IF_ERROR(
          Pick(operands_[states + k], signature_.input_axes[k], position, body_.input(states + k)));
    }
    SP_RETURN_IF_ERROR(body_.run());
    for (size_t k = 0; k < states; ++k) {
      results_[k] = body_.output(k);
      SP_RETURN_IF_ERROR(
          same_states_[k].Require({&operands_[k], &results_[k]}, [&](const Tensors& types) {
            Obligation type = control::KeepsType(node_, *types[0], *types[1], false);
            return std::vector{
                type.condition.IsTrue() ? control::KeepsShape(node_, *types[0], *types[1]) : type};
          }));
    }
    for (size_t k = 0; k < stacks_.size(); ++k) {
      SP_RETURN_IF_ERROR(stacks_[k].Push(body_.output(states + k)));
    }
    body_.Finish();
    return absl::OkStatus();
  }

  const CompiledBody body_;
  const control::Signature signature_;
  std::vector<const RunValue*> inputs_;
  std::vector<RunValue> operands_;
  std::vector<RunValue> results_;
  TypeCheck extents_{node_, space_};
  std::vector<TypeCheck> same_states_;
  std::vector<Stack> stacks_;
  std::vector<Stack> batches_;  // One for each output.
};

}  // namespace

RunnerOrError MakeScanRunner(const Node& node, const control::Signature& signature,
                             const CompiledBody& body) {
  if (signature.batched && node.inputs[0] != kNoValue) {
    return absl::UnimplementedError(
        absl::StrCat("node '", node.name, "' cannot run: Scan does not take sequence_lens"));
  }
  return std::make_unique<ScanRunner>(node, signature, body);
}

}  // namespace shapeproof
