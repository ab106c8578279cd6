// Scan and SequenceMap: loops over a known number of items, whose state keeps its shape.

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "engine/prove/verify/invariant.h"
#include "engine/prove/verify/value_kind.h"
#include "engine/prove/verify/walker.h"
#include "ops/shapes/axes.h"

namespace shapeproof {
namespace {

// Any one slice of `whole`, without the first `skipped` axes and then without `axis`, if given.
Known SliceOf(const Known& whole, int64_t skipped, std::optional<int64_t> axis) {
  Exprs shape = Part(*whole.tensor.shape, skipped, kMaxRank);
  if (axis) shape = RemoveAxes(shape, {*axis});
  Known slice = {{whole.tensor.dtype, shape}, whole.from_contents};
  if (const std::optional<Bounds>& bounds = whole.tensor.contents.bounds; bounds && axis) {
    slice.tensor.contents.bounds = {bounds->low, bounds->high};
  }
  return slice;
}

bool IsAxis(int64_t axis, size_t rank) {
  return axis >= -static_cast<int64_t>(rank) && axis < static_cast<int64_t>(rank);
}

}  // namespace

void Walker::VisitScan(const Node& node, const ControlFlow& flow) {
  // Before opset 9, the first input gives lengths, and all others have a batch axis in front.
  const int64_t batched = node.opset < 9 ? 1 : 0;
  const int64_t total = std::ssize(node.inputs) - batched;
  const int64_t scanned = AttributeOr<int64_t>(node.attributes, "num_scan_inputs", 0);
  const bool counted = scanned >= 1 && scanned <= total &&
                       std::ssize(node.outputs) >= total - scanned &&
                       std::count(node.inputs.end() - total, node.inputs.end(), kNoValue) == 0;
  if (!Require(node, "signature", counted, {"num_scan_inputs does not fit its operands", {}}))
    return;
  const int64_t states = total - scanned;
  const size_t stacks = node.outputs.size() - states;
  const Ints input_axes = AttributeOr(node.attributes, "scan_input_axes", Ints(scanned));
  const Ints output_axes = AttributeOr(node.attributes, "scan_output_axes", Ints(stacks));
  const Subgraph* body = Body(node, flow.first_body, total, node.outputs.size());
  const auto has_directions = [&](const char* name, size_t count) {
    return AttributeOr(node.attributes, name, Ints(count)).size() == count;
  };
  const bool listed =
      std::ssize(input_axes) == scanned && output_axes.size() == stacks &&
      has_directions(batched == 1 ? "directions" : "scan_input_directions", scanned) &&
      has_directions("scan_output_directions", stacks);
  if (body == nullptr ||
      !Require(node, "axes", listed,
               {"there must be one axis and one direction for each scan input and output", {}})) {
    return;
  }
  const auto operand = [&](int64_t i) -> const Known& { return known_[node.inputs[batched + i]]; };
  const bool has_lengths = batched == 1 && node.inputs[0] != kNoValue;
  Knowns inputs;
  Expr trips;
  Cond has_elements = true;
  for (int64_t i = 0; i < total; ++i) {
    if (!RequireTensor(node, "signature", absl::StrCat("input ", i), operand(i).tensor)) return;
    const std::optional<Exprs>& shape = operand(i).tensor.shape;
    if (!shape || has_lengths) {
      GiveUp(node, "Scan.extent",
             has_lengths ? absl::UnimplementedError("there is no rule for sequence_lens")
                         : NotKnownYet("an input's shape"));
      return Define(node, {});
    }
    const std::optional<int64_t> axis =
        i < states ? std::nullopt : std::optional(input_axes[i - states]);
    const bool ranked =
        std::ssize(*shape) >= batched && (!axis || IsAxis(*axis, shape->size() - batched));
    if (!Require(node, "axes", ranked, {"input {} has no such axis", {Expr(i)}})) return;
    const Expr length =
        axis ? (*shape)[batched + NormalAxis(*axis, shape->size() - batched)] : trips;
    if (i == states) trips = length;
    const Cond no_batch = batched == 0 ? false : (*shape)[0] == 0;
    const Cond same_batch = batched == 0 ? true : (*shape)[0] == (*operand(0).tensor.shape)[0];
    if (!Require(
            node, "extent", (length == trips || no_batch) && same_batch,
            {"input {} has the shape {}, which does not match the others", {Expr(i), *shape}})) {
      return;
    }
    for (const Expr& size : axis ? *shape : Exprs()) has_elements = has_elements && size > 0;
    inputs.push_back(SliceOf(operand(i), batched, axis));
  }
  // A state's elements come from every input, sooner or later.
  const bool from_contents =
      std::any_of(inputs.begin(), inputs.end(), std::mem_fn(&Known::from_contents));
  for (int64_t i = 0; i < states; ++i) inputs[i].from_contents = from_contents;

  const Expr iteration = analysis_.pool->Symbol(node.name + ".iteration", {0, kMaxElements});
  const Expr runs = batched == 0 ? trips : Select((*operand(0).tensor.shape)[0] > 0, trips, 0);
  if (!guessing_ && options_.gives_verdict && !judge_.prover().Implies(runs > 0)) {
    Warn(node, "nonempty", {"ONNX Runtime cannot scan an empty axis, and its size is {}", {runs}});
  } else if (!guessing_ && options_.gives_verdict && !judge_.prover().Implies(has_elements)) {
    Warn(node, "nonempty", {"ONNX Runtime may crash when it scans an empty tensor", {}});
  }
  const std::optional<Knowns> results = InLoop(iteration, runs, stacks > 0, [&] {
    std::optional<Knowns> next = WalkBody(node, *body, inputs);
    for (int64_t i = 0; next && i < std::ssize(*next) && !stuck_; ++i) {
      Known& result = (*next)[i];
      if (i >= states) {
        result = Stacked(node, result, iteration, trips);
      } else if (RequireSameType(node, inputs[i].tensor, result.tensor, kInPlaceOf)) {
        RequireSameShape(node, inputs[i].tensor, result.tensor);
        result = inputs[i];
      }
    }
    return stuck_ ? std::nullopt : next;
  });
  for (int64_t i = 0; i < std::ssize(node.outputs) && !stuck_; ++i) {
    Known output = results ? (*results)[i] : i < states ? inputs[i] : Known();
    if (std::optional<Exprs>& shape = output.tensor.shape) {
      const int64_t axis = i < states ? 0 : output_axes[i - states];
      if (i >= states) {
        if (!Require(node, "axes", IsAxis(axis, shape->size()),
                     {"output {} has no such axis", {Expr(i)}}))
          return;
        std::rotate(shape->begin(), shape->begin() + 1,
                    shape->begin() + 1 + NormalAxis(axis, shape->size()));
      }
      shape = Join(Part(*operand(0).tensor.shape, 0, batched), *shape);
    }
    DefineStacked(node, node.outputs[i], std::move(output), iteration);
  }
}

void Walker::RequireSameShape(const Node& node, const TensorInfo& before, const TensorInfo& after) {
  if (!after.shape) return GiveUpOnLost(node, "state_shape", "the shape of a state");
  std::vector<Cond> same = {before.shape->size() == after.shape->size()};
  for (size_t d = 0; same[0].IsTrue() && d < before.shape->size(); ++d) {
    same.push_back((*before.shape)[d] == (*after.shape)[d]);
  }
  Require(node, "state_shape", AllOf(same),
          {"the body turns a state of shape {} into {}", {*before.shape, *after.shape}});
}

void Walker::VisitSequenceMap(const Node& node, const ControlFlow& flow) {
  const bool mapped =
      !node.inputs.empty() && std::count(node.inputs.begin(), node.inputs.end(), kNoValue) == 0;
  if (!Require(node, "signature", mapped, {"an input is missing", {}})) return;
  const Subgraph* body = Body(node, flow.first_body, node.inputs.size(), node.outputs.size());
  const TensorInfo& first = known_[node.inputs[0]].tensor;
  if (body == nullptr) return;
  if (!HasKnownKind(first)) {
    GiveUp(node, "SequenceMap.length", NotKnownYet("the length of an input"));
    return Define(node, {});
  }
  if (!Require(node, "signature", first.length.has_value(), {"it takes a sequence", {}})) return;
  const Expr length = *first.length;
  Knowns inputs;
  for (const ValueId id : node.inputs) {
    const auto& [tensor, from_contents] = known_[id];
    if (!Require(node, "signature", !tensor.has_value, {"it takes no optional", {}})) return;
    inputs.push_back(
        {tensor.length ? TensorInfo{tensor.dtype, tensor.shape} : tensor, from_contents});
    const Expr own = tensor.length.value_or(length);
    if (!Require(node, "length", own == length,
                 {"the sequences have {} and {} items", {length, own}})) {
      return;
    }
  }
  const Expr iteration = analysis_.pool->Symbol(node.name + ".iteration", {0, kMaxElements});
  const std::optional<Knowns> results = InLoop(iteration, length, true, [&] {
    std::optional<Knowns> items = WalkBody(node, *body, inputs);
    const auto is_tensor = [&](const Known& item) {
      return RequireTensor(node, "signature", "a result of the body", item.tensor);
    };
    return items && std::ranges::all_of(*items, is_tensor) ? items : std::nullopt;
  });
  const auto local = [&](const Expr& dim) { return IsLocal(dim, iteration, true); };
  for (size_t i = 0; i < node.outputs.size() && !stuck_; ++i) {
    const Known each = results ? (*results)[i] : Known();
    TensorInfo sequence = {
        .dtype = each.tensor.dtype, .shape = each.tensor.shape, .length = length};
    if (sequence.shape && std::any_of(sequence.shape->begin(), sequence.shape->end(), local)) {
      sequence.shape.reset();
    }
    Define(node, node.outputs[i], {sequence, each.from_contents});
  }
}

}  // namespace shapeproof
