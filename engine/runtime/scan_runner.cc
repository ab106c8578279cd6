#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "engine/runtime/node_runner.h"
#include "engine/runtime/stack.h"

namespace shapeproof {
namespace {

using Numbers = std::vector<int64_t>;

struct ScanLayout {
  // Before opset 9, the first input gives lengths, and all others have a batch axis in front.
  bool batched = false;
  size_t states = 0;
  // One of each for every scan input, or every scan output.
  Numbers input_axes;
  Numbers input_directions;
  Numbers output_axes;
  Numbers output_directions;
};

class ScanRunner final : public NodeRunner {
 public:
  ScanRunner(const Node& node, Workspace& space, BodyRunner body, ScanLayout layout)
      : NodeRunner(node, space),
        body_(std::move(body)),
        layout_(std::move(layout)),
        operands_(layout_.states + layout_.input_axes.size()),
        results_(node.outputs.size()) {
    for (size_t k = 0; k < node.outputs.size(); ++k) {
      const ValueId each = body_.output_id(k);
      if (layout_.batched) batches_.emplace_back(node, each, node.outputs[k], space);
      if (k < layout_.states) continue;
      stacks_.emplace_back(node, each, layout_.batched ? kNoValue : node.outputs[k], space);
    }
  }

  absl::Status Run() override {
    absl::Status status = layout_.batched ? ScanBatches() : ScanInputs();
    for (size_t k = 0; k < results_.size() && status.ok(); ++k) status = SetOutput(k, results_[k]);
    for (RunValue& value : operands_) value.Release();
    for (RunValue& value : results_) value.Release();
    for (Stack& stack : stacks_) stack.Clear();
    for (Stack& stack : batches_) stack.Clear();
    return status;
  }

 private:
  // The size of an axis, which must be `expected` if that is not negative.
  absl::StatusOr<int64_t> Extent(const RunValue& value, size_t input, int64_t axis,
                                 int64_t expected) const {
    const Shape& shape = value.tensor.shape;
    const int64_t rank = std::ssize(shape);
    ++space_.checks_executed;
    if (!value.is_tensor() || axis < -rank || axis >= rank) {
      return Refuse("axes", absl::StrCat("input ", input, " has no axis ", axis));
    }
    const int64_t extent = shape[(axis + rank) % rank];
    if (expected < 0 || extent == expected) return extent;
    return Refuse("extent", absl::StrCat("input ", input, " has the shape ", ShapeText(shape),
                                         ", which does not match the others"));
  }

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
    int64_t count = -1;
    for (size_t k = 0; k < operands_.size(); ++k) {
      SP_ASSIGN_OR_RETURN(count, Extent(Input(1 + k), k, 0, count));
    }
    for (int64_t batch = 0; batch < count; ++batch) {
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
    const size_t states = layout_.states;
    int64_t trips = -1;
    for (size_t k = states; k < operands_.size(); ++k) {
      SP_ASSIGN_OR_RETURN(trips, Extent(operands_[k], k, layout_.input_axes[k - states], trips));
    }
    for (size_t k = 0; k < states; ++k) {
      if (!operands_[k].is_tensor()) return Refuse("signature", "a state must be a tensor");
      results_[k] = operands_[k];
    }
    for (int64_t trip = 0; trip < trips; ++trip) SP_RETURN_IF_ERROR(RunIteration(trip, trips));
    for (size_t k = 0; k < stacks_.size(); ++k) {
      SP_RETURN_IF_ERROR(stacks_[k].Finish(
          layout_.output_axes[k], layout_.output_directions[k] != 0, results_[states + k]));
    }
    return absl::OkStatus();
  }

  absl::Status RunIteration(int64_t trip, int64_t trips) {
    const size_t states = layout_.states;
    for (size_t k = 0; k < states; ++k) body_.input(k) = results_[k];
    for (size_t k = 0; k < layout_.input_axes.size(); ++k) {
      const int64_t position = layout_.input_directions[k] != 0 ? trips - 1 - trip : trip;
      SP_RETURN_IF_ERROR(
          Pick(operands_[states + k], layout_.input_axes[k], position, body_.input(states + k)));
    }
    SP_RETURN_IF_ERROR(body_.Run());
    for (size_t k = 0; k < states; ++k) {
      const RunValue& first = operands_[k];
      const RunValue& next = results_[k] = body_.output(k);
      ++space_.checks_executed;
      if (next.is_tensor() && next.tensor.dtype == first.tensor.dtype &&
          next.tensor.shape == first.tensor.shape) {
        continue;
      }
      return Refuse("state_shape",
                    absl::StrCat("the body turns the state ", TypeText(TypeOf(first)), " into ",
                                 TypeText(TypeOf(next))));
    }
    for (size_t k = 0; k < stacks_.size(); ++k) {
      SP_RETURN_IF_ERROR(stacks_[k].Push(body_.output(states + k)));
    }
    body_.Finish();
    return absl::OkStatus();
  }

  BodyRunner body_;
  const ScanLayout layout_;
  std::vector<RunValue> operands_;
  std::vector<RunValue> results_;
  std::vector<Stack> stacks_;
  std::vector<Stack> batches_;  // One for each output.
};

}  // namespace

RunnerOrError MakeScanRunner(const Node& node, Workspace& space) {
  const bool batched = node.opset < 9;
  const int64_t total = std::ssize(node.inputs) - (batched ? 1 : 0);
  const auto scanned = AttributeOr<int64_t>(node.attributes, "num_scan_inputs", 0);
  if (scanned < 1 || scanned > total || std::ssize(node.outputs) < total - scanned ||
      std::count(node.inputs.end() - total, node.inputs.end(), kNoValue) > 0) {
    return Refusal(node, "Scan.signature", "num_scan_inputs does not fit its operands");
  }
  if (batched && node.inputs[0] != kNoValue) {
    return absl::UnimplementedError(
        absl::StrCat("node '", node.name, "' cannot run: Scan does not take sequence_lens"));
  }
  const size_t states = total - scanned;
  const size_t stacked = node.outputs.size() - states;
  bool fits = true;
  const auto list = [&](const char* name, size_t size) {
    const auto* given = FindAttribute<Numbers>(node.attributes, name);
    Numbers numbers = given != nullptr ? *given : Numbers(size);
    fits &= numbers.size() == size;
    return numbers;
  };
  ScanLayout layout = {batched,
                       states,
                       list("scan_input_axes", scanned),
                       list(batched ? "directions" : "scan_input_directions", scanned),
                       list("scan_output_axes", stacked),
                       list("scan_output_directions", stacked)};
  if (!fits) {
    return Refusal(node, "Scan.axes",
                   "there must be one axis and one direction for each scan input and output");
  }
  SP_ASSIGN_OR_RETURN(BodyRunner body,
                      BodyRunner::Create(node, "body", total, node.outputs.size(), space));
  return std::make_unique<ScanRunner>(node, space, std::move(body), std::move(layout));
}

}  // namespace shapeproof
