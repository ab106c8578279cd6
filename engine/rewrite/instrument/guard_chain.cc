#include "engine/rewrite/instrument/guard_chain.h"

#include <algorithm>
#include <utility>

#include "engine/contract/derive/entry_conditions.h"

namespace shapeproof {
namespace {

using enum DType;

constexpr int64_t kOpsetWithExpand = 8;

bool IsConstant(const Expr& formula) { return formula.constant().has_value(); }

// ONNX Runtime merges a Reshape into a view of it whose shape is fixed, and would so remove a gate.
bool FeedsFixedView(ValueId id, absl::Span<const Node> readers, const Analysis& analysis) {
  for (size_t i = 0; i < readers.size(); ++i) {
    const Node& node = readers[i];
    if (node.inputs.empty() || node.inputs[0] != id || node.outputs.empty()) continue;
    const ValueId output = node.outputs[0];
    if (output == kNoValue) continue;
    if (node.op == "Reshape" || node.op == "Squeeze" || node.op == "Unsqueeze") {
      const std::optional<Exprs>& shape = analysis.values[output].shape;
      if (shape && std::all_of(shape->begin(), shape->end(), IsConstant)) return true;
    } else if ((node.op == "Identity" || node.op == "Cast" || node.op == "Dropout") &&
               FeedsFixedView(output, readers.subspan(i + 1), analysis)) {
      return true;
    }
  }
  return false;
}

}  // namespace

GuardChain::GuardChain(const GuardContext& context, std::vector<EditableNode>& nodes)
    : context_(context),
      model_(context.model),
      nodes_(nodes),
      formulas_(model_, nodes, [this](const ExprNode* symbol) { return Read(symbol); }) {}

GuardChain::GuardChain(const GuardChain& outer, std::vector<EditableNode>& nodes,
                       std::string varying)
    : GuardChain(outer.context_, nodes) {
  varying_ = std::move(varying);
  gates_ = outer.gates_;
  applies_ = outer.applies_;
}

const std::string& GuardChain::NameOf(ValueId id) const {
  return gates_.contains(id) ? gates_.at(id) : context_.graph.values[id].name;
}

std::string GuardChain::ShapeOf(ValueId id) {
  if (!shapes_.contains(id)) shapes_[id] = formulas_.Node("Shape", {NameOf(id)});
  return shapes_[id];
}

std::string GuardChain::Read(const ExprNode* symbol) {
  const auto& [kind, id, place] = context_.readings.at(symbol);
  switch (kind) {
    case Reading::Kind::kDim:
      return formulas_.Node("Gather", {ShapeOf(id), model_.Int(place)});
    case Reading::Kind::kElement: {
      const std::string wide = formulas_.Cast(NameOf(id), kI64);
      const std::string flat = formulas_.Node("Reshape", {wide, model_.Ints({-1})});
      return formulas_.Node("Gather", {flat, model_.Int(place)});
    }
    case Reading::Kind::kRank:
      return formulas_.Node("Size", {ShapeOf(id)});
    case Reading::Kind::kLength:
      return formulas_.Node("SequenceLength", {NameOf(id)});
    case Reading::Kind::kHasValue:
      break;
  }
  return formulas_.Cast(formulas_.Node("OptionalHasElement", {NameOf(id)}), kI64);
}

std::string GuardChain::Outside(const std::string& tensor, const std::string& low,
                                const std::string& high) {
  if (low.empty()) return formulas_.Less(high, tensor);
  if (high.empty()) return formulas_.Less(tensor, low);
  return formulas_.Node("Or", {formulas_.Less(tensor, low), formulas_.Less(high, tensor)});
}

// A scalar, or a list that broadcasts along the last axis.
std::string GuardChain::Ends(const Exprs& ends, Wide shift) {
  if (ends.size() == 1) return formulas_.Saturated(ends[0] + shift);
  std::vector<std::string> items;
  for (const Expr& end : ends) {
    items.push_back(
        formulas_.Node("Reshape", {formulas_.Saturated(end + shift), model_.Ints({1})}));
  }
  return formulas_.Joined(items);
}

std::string GuardChain::CountViolations(const ElementCondition& condition, ValueId tensor) {
  const DType dtype = context_.analysis.values[tensor].dtype;
  std::string elements = dtype == kI64 ? NameOf(tensor) : formulas_.Cast(NameOf(tensor), kI64);
  // A u64 is moved down by 2^63, which keeps its order as an int64.
  const int64_t shift = dtype == kU64 ? INT64_MIN : 0;
  if (shift != 0) elements = formulas_.Node("Add", {elements, model_.Int(shift)});
  const auto below_dtype = [&](const Expr& end) { return (end <= RangeOf(dtype).low).IsTrue(); };
  const auto above_dtype = [&](const Expr& end) { return (end >= RangeOf(dtype).high).IsTrue(); };
  const bool open_above = std::all_of(condition.high.begin(), condition.high.end(), above_dtype);
  const bool open_below =
      !open_above && std::all_of(condition.low.begin(), condition.low.end(), below_dtype);
  const std::string low = open_below ? "" : Ends(condition.low, shift);
  const std::string outside = Outside(elements, low, open_above ? "" : Ends(condition.high, shift));
  return formulas_.Count(condition.forbidden ? formulas_.Node("Not", {outside}) : outside);
}

void GuardChain::Require(const NodeCheck& check) {
  std::string count = check.elements ? CountViolations(*check.elements, check.tensor)
                                     : formulas_.Cast(formulas_.Broken(check.condition), kI64);
  const std::vector<ValueId> reads = check.Reads(context_.readings);
  const auto constant = [&](ValueId id) { return context_.graph.values[id].constant.has_value(); };
  if (!varying_.empty() && std::all_of(reads.begin(), reads.end(), constant)) {
    // A guard made of constants would fail when the model is loaded, not when the body is reached.
    const std::string flag = formulas_.Cast(varying_, kBool);
    const std::string never = formulas_.Node("And", {flag, formulas_.Node("Not", {flag})});
    count = formulas_.Node("Add", {count, formulas_.Count(never)});
  }
  RequireNone(check.name, std::move(count));
}

void GuardChain::RequireNone(const std::string& name, std::string count) {
  if (!applies_.empty()) count = formulas_.Node("Mul", {count, applies_});
  counts_.push_back(count);
  if (context_.on_failure != OnFailure::kFlag) {
    const std::string pair = formulas_.Node("Add", {model_.Ints({1, 2}), count});
    unsummed_.push_back(formulas_.Node("Reshape", {pair, pair}));
    zeros_.clear();
  }
  nodes_.back().name = model_.NewNodeName(name);
  context_.result.guards.push_back(nodes_.back().name);
}

std::string GuardChain::ZerosAfterGuards(size_t count) {
  std::string& name = zeros_[count];
  if (!name.empty()) return name;
  if (!unsummed_.empty()) {
    const std::string sum = formulas_.Sum(formulas_.Joined(std::exchange(unsummed_, {})));
    sum_ = sum_.empty() ? sum : formulas_.Node("Add", {sum_, sum});
  }
  // The output of a guard that passes holds 1 and 2.
  const int64_t passed = 3 * int64_t{guard_count()};
  return name = formulas_.Node(
             "Add", {sum_, count == 0 ? model_.Int(-passed) : model_.Ints(Shape(count, -passed))});
}

std::string GuardChain::ShapeAfterGuards(ValueId id) {
  if (context_.on_failure == OnFailure::kFlag) return formulas_.Node("Identity", {ShapeOf(id)});
  return formulas_.Node("Add", {ShapeOf(id), ZerosAfterGuards(0)});
}

std::string GuardChain::Gate(ValueId id, absl::Span<const Node> readers) {
  const TensorInfo& type = context_.analysis.values[id];
  if (context_.on_failure == OnFailure::kFlag || counts_.empty() || type.dtype == kUnknown ||
      !IsPlainTensor(type))
    return "";
  // Expand copies, and is implemented for fewer dtypes.
  const bool common = type.dtype == kF32 || type.dtype == kF16 || type.dtype == kF64 ||
                      (IsIntegral(type.dtype) && BitWidth(type.dtype) >= 8);
  // OpenVINO drops any Reshape from one axis to one.
  const bool flat = type.shape && type.shape->size() == 1;
  const bool expand = common && model_.opset() >= kOpsetWithExpand &&
                      (flat || FeedsFixedView(id, readers, context_.analysis));
  // Inputs of one rank share a shape of zeros, each of which copies a dim.
  const std::vector<ValueId>& inputs = context_.graph.inputs;
  const size_t rank = std::count(inputs.begin(), inputs.end(), id) > 0 ? type.shape->size() : 0;
  const std::string shape = expand || rank == 0 ? ShapeAfterGuards(id) : ZerosAfterGuards(rank);
  const std::string gate = model_.NewGate();
  nodes_.push_back({expand ? "Expand" : "Reshape", {NameOf(id), shape}, {gate}, gate});
  renamed_[NameOf(id)] = gate;
  return gates_[id] = gate;
}

std::string GuardChain::TotalCount(const std::string& start) {
  std::string total = formulas_.Node("Identity", {start});
  for (const auto* counts : {&counts_, &inner_counts_}) {
    for (const std::string& count : *counts) total = formulas_.Node("Add", {total, count});
  }
  return total;
}

}  // namespace shapeproof
