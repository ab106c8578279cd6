#include "engine/runtime/stack.h"

#include <algorithm>

#include "base/status_macros.h"
#include "engine/prove/verify/control/conditions.h"

namespace shapeproof {

DType DTypeWithoutIterations(const Plan& plan, ValueId id) {
  for (const DType dtype : {plan.analysis.values[id].dtype, plan.graph.values[id].declared.dtype}) {
    if (dtype != DType::kUnknown) return dtype;
  }
  return DType::kF32;
}

void Stack::Clear() {
  for (; count_ > 0; --count_) parts_[count_ - 1].Release();
}

absl::Status Stack::Push(const RunValue& value) {
  const RunValue& first = count_ == 0 ? value : parts_[0];
  SP_RETURN_IF_ERROR(like_first_.Require({&first, &value}, [&](const Tensors& types) {
    return control::StacksOn(node_, *types[0], *types[1]);
  }));
  if (count_ == parts_.size()) parts_.emplace_back();
  parts_[count_++] = value;
  return absl::OkStatus();
}

// With no iteration there is no tensor to go by. Later steps rely on what the proof says.
void Stack::DescribeEmpty(int64_t axis, DeviceTensor& result) const {
  const TensorInfo& proved = space_.plan.analysis.values[each_];
  const DeclaredType& declared = space_.plan.graph.values[each_].declared;
  result.dtype = DTypeWithoutIterations(space_.plan, each_);
  result.shape.clear();
  const auto unknown_size = [&](size_t place) {
    return node_.op == "Loop" ? control::DeclaredSize(declared, place).value_or(0) : 0;
  };
  const auto append = [&](const Expr& dim) {
    const Wide size = space_.evaluator.Value(dim).value_or(unknown_size(result.shape.size()));
    result.shape.push_back(static_cast<int64_t>(std::clamp<Wide>(size, 0, kMaxElements)));
  };
  const std::optional<Exprs>& all =
      space_.plan.analysis.values[all_ == kNoValue ? each_ : all_].shape;
  if (all_ != kNoValue && all && !all->empty()) {
    const int64_t rank = std::ssize(*all);
    for (int64_t d = 0; d < rank; ++d) {
      if (d != axis && d != axis + rank) append((*all)[d]);
    }
  } else if (proved.shape) {
    std::ranges::for_each(*proved.shape, append);
  } else if (declared.shape) {
    for (const DeclaredDim& dim : *declared.shape) {
      append(std::holds_alternative<int64_t>(dim) ? std::get<int64_t>(dim) : 0);
    }
  }
}

absl::Status Stack::Finish(int64_t axis, bool reversed, RunValue& result) {
  if (count_ == 0) {
    DescribeEmpty(axis, result.tensor);
  } else {
    result.tensor = parts_[0].tensor;
  }
  Shape& shape = result.tensor.shape;
  const int64_t rank = std::ssize(shape) + 1;
  SP_RETURN_IF_ERROR(has_axis_.Require({&result}, [&](const Tensors& /*types*/) {
    return std::vector{control::HasOutputAxis(node_, place_, rank, axis)};
  }));
  if (axis < 0) axis += rank;
  shape.insert(shape.begin() + axis, static_cast<int64_t>(count_));
  const absl::Span<RunValue> parts(parts_.data(), count_);
  if (reversed) std::ranges::reverse(parts);
  SP_RETURN_IF_ERROR(space_.Join(parts, axis, result));
  Clear();
  return absl::OkStatus();
}

}  // namespace shapeproof
