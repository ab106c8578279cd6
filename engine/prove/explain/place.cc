#include "engine/prove/explain/place.h"

#include <algorithm>

namespace shapeproof {
namespace {

using Aspect = Place::Aspect;

// Small, so that no arithmetic on it wraps.
constexpr Interval kProbeRange = {1, 1 << 12};
constexpr size_t kMaxProbes = 96;

TensorInfo WithSymbol(const TensorInfo& tensor, const Place& place, const Expr& symbol) {
  TensorInfo changed = {tensor.dtype, tensor.shape};
  if (place.aspect == Aspect::kDim) {
    (*changed.shape)[place.index] = symbol;
  } else if (place.aspect == Aspect::kElement) {
    Exprs elements = *tensor.contents.elements;
    elements[place.index] = symbol;
    changed.contents = Contents::Of(std::move(elements));
  } else {
    changed.contents = Contents::Within({0, symbol});
  }
  return changed;
}

}  // namespace

Expr Place::In(const TensorInfo& tensor) const {
  if (aspect == Aspect::kDType || aspect == Aspect::kRank) return 0;
  if (aspect == Aspect::kBounds) return IsIntegral(tensor.dtype) ? tensor.bounds().high : 0;
  const std::optional<Exprs>& list =
      aspect == Aspect::kDim ? tensor.shape : tensor.contents.elements;
  return list && index < list->size() ? (*list)[index] : 0;
}

std::vector<Place> InputPlaces(const Node& node, const Analysis& analysis) {
  std::vector<Place> places;
  for (const ValueId id : node.inputs) {
    if (id == kNoValue) continue;
    const TensorInfo& tensor = analysis.values[id];
    if (!tensor.shape || tensor.length || tensor.has_value) continue;
    if (const std::optional<Exprs>& elements = tensor.contents.elements) {
      for (size_t i = 0; i < elements->size(); ++i) places.push_back({id, Aspect::kElement, i});
    } else if (IsIntegral(tensor.dtype)) {
      places.push_back({id, Aspect::kBounds});
    }
    for (size_t i = 0; i < tensor.shape->size(); ++i) places.push_back({id, Aspect::kDim, i});
  }
  return places;
}

std::optional<Instance> Reapply(const Node& node, const Analysis& analysis, ValueId replaced,
                                const TensorInfo& replacement) {
  const absl::StatusOr<const Rule*> rule = FindRule(node);
  if (!rule.ok() || !node.bodies.empty()) return std::nullopt;
  Operands operands = {{}, &node.attributes, static_cast<int>(node.outputs.size())};
  for (const ValueId id : node.inputs) {
    operands.inputs.push_back(id == kNoValue   ? nullptr
                              : id == replaced ? &replacement
                                               : &analysis.values[id]);
  }
  return Instantiate(**rule, operands);
}

std::vector<Place> Dependencies(const Node& node, const Analysis& analysis,
                                const std::function<Exprs(const Instance&)>& read) {
  const Expr symbol = analysis.pool->Symbol("probe", kProbeRange);
  const auto mentions = [&](const Expr& formula) {
    return std::count(formula.symbols().begin(), formula.symbols().end(), symbol.node()) > 0;
  };
  std::vector<Place> places = InputPlaces(node, analysis);
  places.resize(std::min(places.size(), kMaxProbes));
  std::erase_if(places, [&](const Place& place) {
    const std::optional<Instance> instance = Reapply(
        node, analysis, place.value, WithSymbol(analysis.values[place.value], place, symbol));
    const Exprs formulas = instance ? read(*instance) : Exprs();
    return std::none_of(formulas.begin(), formulas.end(), mentions);
  });
  return places;
}

}  // namespace shapeproof
