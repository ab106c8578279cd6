#include "engine/prove/verify/stand_in.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "absl/strings/str_cat.h"
#include "engine/prove/verify/value_kind.h"
#include "ops/shapes/axes.h"
#include "ops/shapes/exact_float.h"

namespace shapeproof {
namespace {

constexpr int64_t kMostExactInF32 = int64_t{1} << 24;
// Rounding moves a large size by far less than one part in this many. But the solver is slow to
// find integers between bounds that are as close as the true ones.
constexpr int64_t kRoundingShare = 16;

bool HasInput(const Node& node, size_t place) {
  return place < node.inputs.size() && node.inputs[place] != kNoValue;
}

std::vector<size_t> OpenAxes(const SymbolicState& state, const Node& node) {
  return AxesThatMayVanish(node, [&](ValueId id) -> const TensorInfo& { return state[id].tensor; });
}

std::optional<StandIn> StandInForSqueeze(SymbolicState& state, const Node& node) {
  const std::vector<size_t> axes = OpenAxes(state, node);
  if (axes.empty()) return std::nullopt;
  TensorInfo input = state[node.inputs[0]].tensor;
  std::vector<std::pair<Expr, Expr>> originals;
  for (const size_t axis : axes) {
    Expr& dim = (*input.shape)[axis];
    if (state.Implies(dim == 1)) {
      dim = 1;
    } else if (state.Implies(dim != 1)) {
      dim = originals.emplace_back(Select(dim == 0, 0, Max(dim, 2)), dim).first;
    }
  }
  const auto restore = [originals](Exprs& shape) {
    for (Expr& dim : shape) {
      for (const auto& [shown, original] : originals) {
        if (!shown.constant() && dim.Is(shown)) dim = original;
      }
    }
  };
  return StandIn{std::move(input), restore};
}

// The scale of each axis of a Resize, where they are constants above 0.
std::vector<std::pair<size_t, ExactFloat>> ScalesByAxis(const SymbolicState& state,
                                                        const Node& node, int64_t rank) {
  const size_t place = node.op == "Resize" && node.opset >= 11 ? 2 : 1;
  const auto* listed = FindAttribute<std::vector<float>>(node.attributes, "scales");
  std::optional<std::vector<ExactFloat>> scales;
  if (HasInput(node, place) && state[node.inputs[place]].tensor.dtype == DType::kF32) {
    scales = FloatsOf(state[node.inputs[place]].tensor);
  } else if (listed != nullptr) {
    scales = FloatsOf(TensorOfFloats(*listed));
  }
  Ints axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  axes = AttributeOr(node.attributes, "axes", axes);
  if (!scales || scales->size() != axes.size() || HasInput(node, place + 1)) return {};
  std::vector<std::pair<size_t, ExactFloat>> by_axis;
  for (size_t i = 0; i < axes.size(); ++i) {
    const ExactFloat scale = Settled((*scales)[i]);
    if (scale.numerator.constant().value_or(0) <= 0 || axes[i] < -rank || axes[i] >= rank)
      return {};
    by_axis.emplace_back(NormalAxis(axes[i], rank), scale);
  }
  return by_axis;
}

// The exact formula has a case for each bit of the size, and a chain of them is more than the
// solver can answer. For a whole scale, these bounds meet while an f32 holds the product.
Expr NewScaledSize(SymbolicState& state, const std::string& name, const Expr& size, Wide numerator,
                   Wide denominator) {
  const Expr above = CeilDiv(size * numerator, denominator);
  const Expr larger = numerator >= denominator ? above : size;
  const Expr slack = Select(larger <= kMostExactInF32, 0, above / kRoundingShare + 1);
  const Expr low = size * numerator / denominator - slack;
  const Expr high = above + slack;
  const int64_t least = state.Implies(low >= 2) ? 2 : state.Implies(low >= 1) ? 1 : 0;
  const Expr symbol = state.analysis.pool->Symbol(name, {least, kMaxElements});
  state.judge.AddDataSymbol(
      {symbol.node(), low, high, state.judge.data_symbols().ContentsDecide(size)});
  // Rounding takes away no factor of 2.
  if (denominator == 1) state.judge.Assume(symbol % Gcd(numerator, kMostExactInF32) == 0);
  return symbol;
}

std::optional<StandIn> StandInForResize(SymbolicState& state, const Node& node) {
  const DataSymbols& data = state.judge.data_symbols();
  if (data.entries().empty() || !HasInput(node, 0)) return std::nullopt;
  const TensorInfo& given = state[node.inputs[0]].tensor;
  const auto may_round = [&](const Expr& dim) {
    return dim.range().high > kMostExactInF32 && data.OccurIn(dim);
  };
  if (!IsDenseWithShape(given) || std::ranges::none_of(*given.shape, may_round))
    return std::nullopt;
  TensorInfo input = {given.dtype, given.shape};
  std::vector<std::pair<size_t, ExactFloat>> rounded;
  for (const auto& [axis, scale] : ScalesByAxis(state, node, std::ssize(*given.shape))) {
    Expr& dim = (*input.shape)[axis];
    if (!may_round(dim) || (dim * scale.numerator).overflowed()) continue;
    if (state.Implies(dim <= kMostExactInF32)) {
      dim = Min(Max(dim, 0), kMostExactInF32);
    } else {
      dim = 1;
      rounded.emplace_back(axis, scale);
    }
  }
  const auto restore = [&state, &node, sizes = *given.shape, rounded](Exprs& shape) {
    for (const auto& [axis, scale] : rounded) {
      const Wide numerator = scale.numerator.range().low;
      if (const auto same = state.lineage().ScaledSize(sizes[axis], numerator, scale.denominator)) {
        shape[axis] = *same;
        continue;
      }
      const std::string name = absl::StrCat(node.name, ".size_", axis);
      shape[axis] = NewScaledSize(state, name, sizes[axis], numerator, scale.denominator);
      state.lineage().NoteScaledSize(sizes[axis], numerator, scale.denominator, shape[axis]);
    }
  };
  return StandIn{std::move(input), restore};
}

// The tensors are joined on the one axis where they differ, which gives a data-dependent size.
std::optional<StandIn> StandInForJoin(SymbolicState& state, const Node& node) {
  const DataLineage::Pieces* found =
      HasInput(node, 0) ? state.lineage().PiecesOf(node.inputs[0]) : nullptr;
  if (found == nullptr || AttributeOr<int64_t>(node.attributes, "new_axis", 0) != 0)
    return std::nullopt;
  const auto* axis = FindAttribute<int64_t>(node.attributes, "axis");
  const TensorInfo& sequence = state[node.inputs[0]].tensor;
  if (axis == nullptr || !sequence.length || sequence.has_value ||
      NormalAxis(*axis, found->shape.size()) != static_cast<int64_t>(found->axis)) {
    return std::nullopt;
  }
  TensorInfo input = {.dtype = sequence.dtype, .shape = found->shape, .length = sequence.length};
  (*input.shape)[found->axis] = 1;
  const auto restore = [&state, &node, pieces = *found, count = *sequence.length](Exprs& shape) {
    const Expr least = count * pieces.sizes.low;
    const Expr most =
        pieces.sizes.high < kMaxElements ? count * pieces.sizes.high : Max(least, kMaxElements);
    shape[pieces.axis] = state.NewSymbol(node.name + ".size", least, most, pieces.from_contents);
  };
  return StandIn{std::move(input), restore};
}

}  // namespace

std::optional<StandIn> StandInFor(SymbolicState& state, const Node& node) {
  const std::string_view op = node.op;
  if (!node.domain.empty()) return std::nullopt;
  if (op == "Resize" || op == "Upsample") return StandInForResize(state, node);
  if (op == "ConcatFromSequence") return StandInForJoin(state, node);
  return op == "Squeeze" ? StandInForSqueeze(state, node) : std::nullopt;
}

std::vector<size_t> AxesThatMayVanish(const Node& node,
                                      const std::function<const TensorInfo&(ValueId)>& type_of) {
  if (std::string_view(node.op) != "Squeeze" || !node.domain.empty() || !HasInput(node, 0))
    return {};
  if (const auto* listed = FindAttribute<Ints>(node.attributes, "axes")) {
    if (!listed->empty()) return {};
  }
  if (HasInput(node, 1)) {
    const std::optional<Exprs>& list = type_of(node.inputs[1]).shape;
    if (!list || list->size() != 1 || !list->front().Is(0)) return {};
  }
  const TensorInfo& input = type_of(node.inputs[0]);
  std::vector<size_t> axes;
  for (size_t axis = 0; IsDenseWithShape(input) && axis < input.shape->size(); ++axis) {
    const Expr& dim = (*input.shape)[axis];
    if (!dim.constant() && dim.range().Contains(1)) axes.push_back(axis);
  }
  return axes;
}

std::optional<Cond> OpenCaseOfRank(SymbolicState& state, const Node& node) {
  if (std::string_view(node.op) != "Squeeze") return std::nullopt;
  for (const size_t axis : OpenAxes(state, node)) {
    const Cond is_one = (*state[node.inputs[0]].tensor.shape)[axis] == 1;
    if (!state.Implies(is_one) && !state.Implies(!is_one)) return is_one;
  }
  return std::nullopt;
}

}  // namespace shapeproof
