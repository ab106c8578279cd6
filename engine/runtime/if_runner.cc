#include "base/status_macros.h"
#include "engine/runtime/node_runner.h"
#include "engine/runtime/type_check.h"

namespace shapeproof {
namespace {

class IfRunner final : public NodeRunner {
 public:
  IfRunner(const Node& node, const CompiledBody& yes, const CompiledBody& no)
      : NodeRunner(node, yes.space), then_(yes), else_(no) {}

  absl::Status Run() override {
    SP_ASSIGN_OR_RETURN(const int64_t taken, condition_.Scalar(Input(0), "input 0", DType::kBool));
    const auto mismatch = space_.plan.mismatched_branches.find(&node_);
    if (mismatch != space_.plan.mismatched_branches.end()) {
      SP_RETURN_IF_ERROR(space_.checker.Require(node_, *mismatch->second));
    }
    const CompiledBody& body = taken != 0 ? then_ : else_;
    SP_RETURN_IF_ERROR(body.run());
    for (size_t k = 0; k < node_.outputs.size(); ++k) {
      SP_RETURN_IF_ERROR(SetOutput(k, body.output(k)));
    }
    body.Finish();
    return absl::OkStatus();
  }

 private:
  const CompiledBody then_;
  const CompiledBody else_;
  TypeCheck condition_{node_, space_};
};

}  // namespace

RunnerOrError MakeIfRunner(const Node& node, const CompiledBody& yes, const CompiledBody& no) {
  return std::make_unique<IfRunner>(node, yes, no);
}

}  // namespace shapeproof
