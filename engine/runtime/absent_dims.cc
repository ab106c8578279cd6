#include "engine/runtime/absent_dims.h"

#include <algorithm>
#include <map>

#include "base/status_macros.h"
#include "engine/backends/stream.h"
#include "engine/backends/transfer.h"
#include "engine/prove/verify/input_dims.h"
#include "engine/runtime/input_binding.h"
#include "solver/prover.h"

namespace shapeproof {
namespace {

constexpr absl::Duration kTimeForAbsentDims = absl::Milliseconds(500);

// What --values demands of the dims that it names, for these elements.
absl::StatusOr<Cond> ElementsLieWithin(const Bounds& ends, Tensor tensor, Device& device) {
  if (tensor.size() == 0) return Cond(true);
  if (IsOnDevice(device, tensor)) {
    SP_RETURN_IF_ERROR(device.stream()->FollowCaller());
    SP_ASSIGN_OR_RETURN(tensor, Download(device, {tensor.dtype, tensor.shape, tensor.data.get()}));
  }
  Wide least = kInfinity, most = -kInfinity;
  for (int64_t i = 0, size = tensor.size(); i < size; ++i) {
    const Wide element = IntegerAt(tensor.dtype, tensor.data.get(), i);
    least = std::min(least, element);
    most = std::max(most, element);
  }
  return ends.low <= least && ends.high >= most;
}

}  // namespace

absl::StatusOr<std::vector<Shape>> ChooseAbsentDims(const Graph& graph, const DomainFlags& flags,
                                                    const DTypeChoice& dtypes, Device& device,
                                                    const InputBinding& binding) {
  ExprPool pool;
  SP_ASSIGN_OR_RETURN(const Domain domain,
                      MakeDomain(graph, flags, pool, {dtypes, {}, Coverage::Everything()}));
  Z3Backend z3(kTimeForAbsentDims);
  Prover prover(z3);
  std::vector<Cond> wishes;  // In order. One that contradicts the earlier ones is left out.
  std::map<std::string, Expr> labels;  // The size of each.
  std::vector<std::pair<size_t, size_t>> absent;
  std::vector<Shape> shapes;
  for (size_t input = 0; input < domain.inputs.size(); ++input) {
    const Shape& shape = shapes.emplace_back(binding.tensors[input]->shape);
    const bool is_empty = std::ranges::any_of(binding.containers, [&](const FedContainer& fed) {
      return fed.place == input && fed.IsEmptyOptional();
    });
    const std::vector<int>& dims = domain.inputs[input].dims;
    for (size_t axis = 0; axis < dims.size(); ++axis) {
      if (dims[axis] < 0) continue;
      if (is_empty) {
        absent.emplace_back(input, axis);
        continue;
      }
      const InputDim& dim = domain.dims[dims[axis]];
      labels.emplace(dim.label, shape[axis]);
      if (dim.derived) {
        wishes.push_back(dim.value == shape[axis]);
      } else if (dim.value.range().Contains(shape[axis])) {
        prover.Assume(dim.value == shape[axis]);
      }
    }
  }
  std::vector<Cond> usual;  // These spare the feed a plan of its own.
  for (const auto& [input, axis] : absent) {
    const InputDim& dim = domain.dims[domain.inputs[input].dims[axis]];
    // A flag that names a label is also about the other inputs that have it.
    if (!IsPlaceholder(dim.label))
      wishes.push_back(dim.value == labels.emplace(dim.label, dim.value).first->second);
    usual.push_back(dim.value >= kDefaultDimRange.low);
  }
  wishes.insert(wishes.end(), domain.facts.begin(), domain.facts.end());
  for (size_t input = 0; input < domain.inputs.size(); ++input) {
    const std::optional<Bounds>& ends = domain.inputs[input].range_over_dims;
    if (!ends) continue;
    SP_ASSIGN_OR_RETURN(const Cond within,
                        ElementsLieWithin(*ends, *binding.tensors[input], device));
    wishes.push_back(within);
  }
  wishes.insert(wishes.end(), usual.begin(), usual.end());
  for (const Cond& wish : wishes) {
    if (!prover.Proves(!wish)) prover.Assume(wish);
  }
  Answer found = prover.Prove(false);
  if (found.kind != Answer::Kind::kRefuted) return shapes;
  const Assignment least = prover.Minimize(domain.TotalSize(), true, std::move(found.model));
  for (const auto& [input, axis] : absent) {
    const Wide size = ValueIn(least, (*domain.inputs[input].type.shape)[axis]).value_or(0);
    shapes[input][axis] = static_cast<int64_t>(std::clamp<Wide>(size, 0, kMaxElements));
  }
  return shapes;
}

}  // namespace shapeproof
