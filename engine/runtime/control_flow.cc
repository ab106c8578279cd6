// If and Loop.

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "engine/backends/transfer.h"
#include "engine/prove/verify/loop_shapes.h"
#include "engine/runtime/node_runner.h"
#include "engine/runtime/stack.h"

namespace shapeproof {
namespace {

// The trip count and the condition come before the carried values.
constexpr size_t kControlInputs = 2;

absl::StatusOr<int64_t> ScalarOf(const Node& node, const char* role, const RunValue& value,
                                 DType dtype, Workspace& space) {
  ++space.checks_executed;
  if (!value.is_tensor() || value.tensor.dtype != dtype || ElementCount(value.tensor.shape) != 1) {
    return Refusal(node, node.op + ".scalar",
                   absl::StrCat("the ", role, " is ", TypeText(TypeOf(value)), ", and must be one ",
                                DTypeName(dtype)));
  }
  SP_ASSIGN_OR_RETURN(const Wide number, ElementAt(space.device, value.tensor, 0));
  return static_cast<int64_t>(number);
}

class IfRunner final : public NodeRunner {
 public:
  IfRunner(const Node& node, Workspace& space, BodyRunner then_body, BodyRunner else_body)
      : NodeRunner(node, space), then_(std::move(then_body)), else_(std::move(else_body)) {}

  absl::Status Run() override {
    SP_ASSIGN_OR_RETURN(const int64_t taken,
                        ScalarOf(node_, "condition", Input(0), DType::kBool, space_));
    const auto mismatch = space_.plan.mismatched_branches.find(&node_);
    if (mismatch != space_.plan.mismatched_branches.end()) {
      SP_RETURN_IF_ERROR(space_.checker.Require(node_, *mismatch->second));
    }
    const BodyRunner& body = taken != 0 ? then_ : else_;
    SP_RETURN_IF_ERROR(body.Run());
    for (size_t k = 0; k < node_.outputs.size(); ++k) {
      SP_RETURN_IF_ERROR(SetOutput(k, body.output(k)));
    }
    body.Finish();
    return absl::OkStatus();
  }

 private:
  BodyRunner then_;
  BodyRunner else_;
};

class LoopRunner final : public NodeRunner {
 public:
  LoopRunner(const Node& node, Workspace& space, BodyRunner body, size_t carried)
      : NodeRunner(node, space), body_(std::move(body)), carried_(carried) {
    for (size_t k = carried; k < node.outputs.size(); ++k) {
      stacks_.emplace_back(node, body_.output_id(1 + k), node.outputs[k], space);
    }
  }

  absl::Status Run() override {
    absl::Status status = Iterate();
    for (RunValue& value : carried_) value.Release();
    for (Stack& stack : stacks_) stack.Clear();
    stacked_.Release();
    return status;
  }

 private:
  absl::StatusOr<int64_t> Control(size_t k, const char* role, DType dtype, int64_t absent) {
    return HasInput(k) ? ScalarOf(node_, role, Input(k), dtype, space_) : absent;
  }

  absl::Status Iterate() {
    SP_ASSIGN_OR_RETURN(const int64_t limit, Control(0, "trip count", DType::kI64, INT64_MAX));
    SP_ASSIGN_OR_RETURN(int64_t again, Control(1, "condition", DType::kBool, 1));
    for (size_t k = 0; k < carried_.size(); ++k) carried_[k] = Input(kControlInputs + k);
    const std::vector<ValueId>& controls = node_.bodies.at("body").inputs;
    const std::vector<Value>& values = space_.plan.graph.values;
    counter_shape_ = ControlShape(values[controls[0]].declared);
    condition_shape_ =
        ControlShape(values[controls[1]].declared, HasInput(1) ? Input(1).tensor.shape.size() : 0);
    // Like ONNX Runtime, it obeys the body's condition even if it was given none itself.
    for (int64_t iteration = 0; iteration < limit && again != 0; ++iteration) {
      SP_ASSIGN_OR_RETURN(again, RunIteration(iteration));
    }
    for (size_t k = 0; k < carried_.size(); ++k) SP_RETURN_IF_ERROR(SetOutput(k, carried_[k]));
    for (size_t k = 0; k < stacks_.size(); ++k) {
      SP_RETURN_IF_ERROR(stacks_[k].Finish(0, false, stacked_));
      SP_RETURN_IF_ERROR(SetOutput(carried_.size() + k, stacked_));
    }
    return absl::OkStatus();
  }

  // Returns the body's condition.
  absl::StatusOr<int64_t> RunIteration(int64_t iteration) {
    SP_RETURN_IF_ERROR(space_.SetScalar(body_.input(0), DType::kI64, iteration, counter_shape_));
    SP_RETURN_IF_ERROR(space_.SetScalar(body_.input(1), DType::kBool, 1, condition_shape_));
    for (size_t k = 0; k < carried_.size(); ++k) {
      body_.input(kControlInputs + k) = carried_[k];
      carried_[k].Release();
    }
    SP_RETURN_IF_ERROR(body_.Run());
    for (size_t k = 0; k < carried_.size(); ++k) {
      const RunValue& first = Input(kControlInputs + k);
      RunValue& next = carried_[k] = body_.output(1 + k);
      // What starts as an optional stays one, even if the body gives it bare.
      if (first.has_value && !next.has_value) next.has_value = true;
      ++space_.checks_executed;
      if (next.tensor.dtype == first.tensor.dtype && !next.items == !first.items &&
          !next.has_value == !first.has_value)
        continue;
      return Refuse("same_type", absl::StrCat("the body gives ", TypeText(TypeOf(next)),
                                              " in place of ", TypeText(TypeOf(first))));
    }
    for (size_t k = 0; k < stacks_.size(); ++k) {
      SP_RETURN_IF_ERROR(stacks_[k].Push(body_.output(1 + carried_.size() + k)));
    }
    absl::StatusOr<int64_t> again =
        ScalarOf(node_, "body's condition", body_.output(0), DType::kBool, space_);
    body_.Finish();
    return again;
  }

  BodyRunner body_;
  Shape counter_shape_, condition_shape_;
  std::vector<RunValue> carried_;
  std::vector<Stack> stacks_;
  RunValue stacked_;
};

}  // namespace

RunnerOrError MakeIfRunner(const Node& node, Workspace& space) {
  if (node.inputs.size() != 1 || node.inputs[0] == kNoValue) {
    return Refusal(node, "If.signature", "it takes one input");
  }
  const size_t outputs = node.outputs.size();
  SP_ASSIGN_OR_RETURN(BodyRunner yes, BodyRunner::Create(node, "then_branch", 0, outputs, space));
  SP_ASSIGN_OR_RETURN(BodyRunner no, BodyRunner::Create(node, "else_branch", 0, outputs, space));
  return std::make_unique<IfRunner>(node, space, std::move(yes), std::move(no));
}

RunnerOrError MakeLoopRunner(const Node& node, Workspace& space) {
  const size_t carried = std::max(node.inputs.size(), kControlInputs) - kControlInputs;
  const auto first = node.inputs.end() - static_cast<ptrdiff_t>(carried);
  if (std::count(first, node.inputs.end(), kNoValue) > 0 || node.outputs.size() < carried) {
    return Refusal(node, "Loop.signature", "each carried value needs an input and an output");
  }
  SP_ASSIGN_OR_RETURN(BodyRunner body, BodyRunner::Create(node, "body", kControlInputs + carried,
                                                          1 + node.outputs.size(), space));
  return std::make_unique<LoopRunner>(node, space, std::move(body), carried);
}

}  // namespace shapeproof
