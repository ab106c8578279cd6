#include "engine/prove/verify/offsets_lineage.h"

#include <algorithm>
#include <utility>

namespace shapeproof {
namespace {

bool IsOneOf(const Node& node, std::initializer_list<const char*> ops) {
  return node.domain.empty() && std::ranges::count(ops, node.op) > 0;
}

bool AllLieIn(const TensorInfo& x, const Interval& range) {
  return IsIntegral(x.dtype) && Hull(x.bounds().low.range(), x.bounds().high.range()).Within(range);
}

bool HasOneElement(const TensorInfo& x) { return x.shape && Product(*x.shape).Is(1); }

bool Lists(const TensorInfo& x, int first, int second) {
  const std::optional<Exprs>& elements = x.contents.elements;
  return elements && elements->size() == 2 && (*elements)[0].Is(first) && (*elements)[1].Is(second);
}

ValueId InputOf(const Node& node, size_t position) {
  return position < node.inputs.size() ? node.inputs[position] : kNoValue;
}

}  // namespace

Lineage::Lineage(const Graph& graph, TypeLookup type_of)
    : type_of_(std::move(type_of)), dataflow_(graph) {}

ValueId Lineage::Source(ValueId id) const {
  // A value has a shape only if its node's rule was met, so that node's inputs can be read.
  for (const Node* node = Maker(id); node != nullptr && type_of_(id).shape; node = Maker(id)) {
    const DType dtype = type_of_(id).dtype;
    const bool keeps = IsOneOf(*node, {"Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze"}) ||
                       (IsOneOf(*node, {"Cast", "CastLike"}) && IsIntegral(dtype) &&
                        AllLieIn(type_of_(node->inputs[0]), RangeOf(dtype)));
    if (!keeps) break;
    id = node->inputs[0];
  }
  return id;
}

const Node* Lineage::MadeBy(ValueId id, const char* op) const {
  const ValueId source = Source(id);
  const Node* node = Maker(source);
  return node != nullptr && type_of_(source).shape && IsOneOf(*node, {op}) ? node : nullptr;
}

bool Lineage::IsList(ValueId id) const {
  return type_of_(id).shape && type_of_(id).shape->size() == 1;
}

bool Lineage::IsZero(ValueId id) const { return id == kNoValue || AllLieIn(type_of_(id), {0, 0}); }

std::optional<Expr> Lineage::OnlyElement(ValueId id) const {
  const std::optional<Exprs>& elements = type_of_(id).contents.elements;
  return elements && elements->size() == 1 ? std::optional(elements->front()) : std::nullopt;
}

std::optional<Lineage::Extended> Lineage::Extension(ValueId id, bool in_front) const {
  if (const Node* join = MadeBy(id, "Concat"); join != nullptr && join->inputs.size() == 2) {
    const Extended parts = {join->inputs[in_front ? 1 : 0], join->inputs[in_front ? 0 : 1]};
    if (IsList(parts.list) && HasOneElement(type_of_(parts.extra))) return parts;
  }
  const Node* pad = MadeBy(id, "Pad");
  if (pad != nullptr && pad->inputs.size() > 1 && IsList(pad->inputs[0]) &&
      AttributeOr<std::string>(pad->attributes, "mode", "constant") == "constant" &&
      Lists(type_of_(pad->inputs[1]), in_front ? 1 : 0, in_front ? 0 : 1)) {
    return Extended{pad->inputs[0], InputOf(*pad, 2)};
  }
  return std::nullopt;
}

const Node* Lineage::RunningSum(ValueId id, bool exclusive) const {
  const Node* node = MadeBy(id, "CumSum");
  const auto flag = [&](const char* name) {
    return AttributeOr<int64_t>(node->attributes, name, 0) != 0;
  };
  const bool fits = node != nullptr && IsList(node->inputs[0]) && !flag("reverse") &&
                    flag("exclusive") == exclusive;
  return fits ? node : nullptr;
}

std::optional<Lineage::Sums> Lineage::SumsOf(ValueId offsets, Prover& prover) const {
  const auto sums = [&](ValueId lengths, const Node& sum) {
    return Sums{lengths, type_of_(sum.outputs[0]).dtype};
  };
  if (const auto parts = Extension(offsets, true); parts && IsZero(parts->extra)) {
    if (const Node* sum = RunningSum(parts->list, false)) return sums(sum->inputs[0], *sum);
  }
  if (const auto parts = Extension(offsets, false); parts && parts->extra != kNoValue) {
    const Node* sum = RunningSum(parts->list, true);
    if (sum != nullptr && IsSumOf(parts->extra, sum->inputs[0], prover)) {
      // A total taken in a wider dtype may be right where the last running sum would wrap.
      const Sums found = sums(sum->inputs[0], *sum);
      const Expr total = type_of_(parts->extra).bounds().high;
      if (prover.Implies(total <= RangeOf(found.summed_as).high)) return found;
    }
  }
  for (const bool exclusive : {false, true}) {
    const Node* sum = RunningSum(offsets, exclusive);
    const auto parts = sum != nullptr ? Extension(sum->inputs[0], !exclusive) : std::nullopt;
    if (parts && (exclusive || IsZero(parts->extra))) return sums(parts->list, *sum);
  }
  return std::nullopt;
}

std::optional<Expr> Lineage::StepOf(ValueId id) const {
  // Bounds that may have wrapped are forgotten, but elements that have are tracked.
  const TensorInfo& source = type_of_(Source(id));
  if (!source.bounds().attained || source.contents.elements) return std::nullopt;
  if (const Node* range = MadeBy(id, "Range")) return OnlyElement(range->inputs[2]);
  const Node* product = MadeBy(id, "Mul");
  for (size_t side = 0; product != nullptr && side < 2; ++side) {
    const std::optional<Expr> factor = OnlyElement(product->inputs[side]);
    const Node* range = MadeBy(product->inputs[1 - side], "Range");
    const std::optional<Expr> step =
        range != nullptr ? OnlyElement(range->inputs[2]) : std::nullopt;
    if (factor && step) return *factor * *step;
  }
  return std::nullopt;
}

ValueId Lineage::SumSource(ValueId id, Prover& prover) const {
  while (const Node* sum = MadeBy(id, "ReduceSum")) {
    const TensorInfo& x = type_of_(sum->inputs[0]);
    const Interval range = {0, RangeOf(x.dtype).high};
    if (!AllLieIn(x, range) || !prover.Implies(x.bounds().high * Product(*x.shape) <= range.high)) {
      break;
    }
    id = sum->inputs[0];
  }
  return Source(id);
}

bool Lineage::IsSumOf(ValueId id, ValueId lengths, Prover& prover) const {
  return HasOneElement(type_of_(id)) && SumSource(id, prover) == SumSource(lengths, prover);
}

std::optional<ValueId> Lineage::ListEndingIn(ValueId id) const {
  const Node* pick = MadeBy(id, "Gather");
  if (pick == nullptr) pick = MadeBy(id, "Slice");
  if (pick == nullptr || pick->inputs.size() < 2 || !IsList(pick->inputs[0])) return std::nullopt;
  // The index of a Gather and the start of a Slice are both input 1.
  const std::optional<Expr> place = OnlyElement(pick->inputs[1]);
  const Expr& length = type_of_(pick->inputs[0]).shape->front();
  if (!place || (!place->Is(-1) && !place->Is(length - 1))) return std::nullopt;
  return pick->inputs[0];
}

bool Lineage::IsLastOf(ValueId id, int64_t position, ValueId offsets, Prover& prover) const {
  if (const Node* join = MadeBy(id, "Concat"); join != nullptr && IsList(join->outputs[0])) {
    for (const ValueId part : join->inputs) {
      const std::optional<Wide> size = type_of_(part).shape->front().constant();
      if (!size) break;
      if (position < *size) return IsLastOf(part, position, offsets, prover);
      position -= static_cast<int64_t>(*size);
    }
    return false;
  }
  if (!HasOneElement(type_of_(id))) return false;
  const std::optional<ValueId> list = ListEndingIn(id);
  if (list && Source(*list) == Source(offsets)) return true;
  const std::optional<Sums> sums = SumsOf(offsets, prover);
  if (!sums) return false;
  const Node* sum = list ? RunningSum(*list, false) : nullptr;
  if (sum == nullptr) return IsSumOf(id, sums->lengths, prover);
  return Source(sum->inputs[0]) == Source(sums->lengths) &&
         type_of_(sum->outputs[0]).dtype == sums->summed_as;
}

bool Lineage::IsCountOf(const Expr& size, ValueId lengths, Prover& prover) const {
  const ValueId summed = SumSource(lengths, prover);
  if (!AllLieIn(type_of_(summed), {0, 1})) return false;
  const auto counts = [&](const Node* node) {
    if (node == nullptr || !IsOneOf(*node, {"NonZero", "Compress"})) return false;
    const ValueId result = node->outputs[0];
    if (result == kNoValue || !type_of_(result).shape) return false;
    const Exprs& found = *type_of_(result).shape;
    if (node->op == "NonZero") return found[1].Is(size) && Source(node->inputs[0]) == summed;
    const auto* written = FindAttribute<int64_t>(node->attributes, "axis");
    const int64_t axis =
        written == nullptr ? 0 : (*written + std::ssize(found)) % std::ssize(found);
    // Only then is the node known to be of this analysis, with inputs that fit its rule.
    if (!found[axis].Is(size) || Source(node->inputs[1]) != summed) return false;
    // Flags beyond the axis are not counted.
    const Exprs& given = *type_of_(node->inputs[0]).shape;
    const Expr room = written == nullptr ? Product(given) : given[axis];
    return prover.Implies(type_of_(node->inputs[1]).shape->front() <= room);
  };
  return std::ranges::any_of(dataflow_.producers(), counts);
}

}  // namespace shapeproof
