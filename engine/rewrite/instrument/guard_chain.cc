#include "engine/rewrite/instrument/guard_chain.h"

#include <algorithm>
#include <utility>

#include "engine/prove/verify/value_kind.h"
#include "ops/lang/categories.h"
#include "ops/registry.h"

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

GuardChain::GuardChain(const GuardContext& context)
    : context_(context),
      model_(context.model),
      formulas_(model_, [this](const ExprNode* symbol) { return Read(symbol); }) {}

GuardChain::GuardChain(const GuardChain& outer, ValueId varying) : GuardChain(outer.context_) {
  varying_ = varying;
  applies_ = outer.applies_;
}

ValueId GuardChain::ShapeOf(ValueId id) {
  if (!shapes_.contains(id)) shapes_[id] = model_.Add("Shape", {id});
  return shapes_[id];
}

ValueId GuardChain::Read(const ExprNode* symbol) {
  const auto& [kind, id, place] = context_.readings.at(symbol);
  switch (kind) {
    case Reading::Kind::kDim:
      return model_.Add("Gather", {ShapeOf(id), model_.Int(place)});
    case Reading::Kind::kElement: {
      const ValueId wide = formulas_.Cast(id, kI64);
      const ValueId flat = model_.Add("Reshape", {wide, model_.Ints({-1})});
      return model_.Add("Gather", {flat, model_.Int(place)});
    }
    case Reading::Kind::kRank:
      return model_.Add("Size", {ShapeOf(id)});
    case Reading::Kind::kLength:
      return model_.Add("SequenceLength", {id});
    case Reading::Kind::kHasValue:
      break;
  }
  return formulas_.Cast(model_.Add("OptionalHasElement", {id}), kI64);
}

ValueId GuardChain::Outside(ValueId tensor, ValueId low, ValueId high) {
  if (low == kNoValue) return formulas_.Less(high, tensor);
  if (high == kNoValue) return formulas_.Less(tensor, low);
  return model_.Add("Or", {formulas_.Less(tensor, low), formulas_.Less(high, tensor)});
}

// A scalar, or a list that broadcasts along the last axis.
ValueId GuardChain::Ends(const Exprs& ends, Wide shift) {
  if (ends.size() == 1) return formulas_.Saturated(ends[0] + shift);
  std::vector<ValueId> items;
  for (const Expr& end : ends) {
    items.push_back(model_.Add("Reshape", {formulas_.Saturated(end + shift), model_.Ints({1})}));
  }
  return formulas_.Joined(items);
}

ValueId GuardChain::CountUnknown(const Categories& categories, ValueId tensor) {
  if (categories.runs.empty()) {
    // The standard domain compares strings only from opset 19 on.
    const ValueId flags = model_.Add("CategoryMapper", {tensor},
                                     {{"cats_strings", categories.strings},
                                      {"cats_int64s", Ints(categories.strings.size(), 0)},
                                      {"default_int64", int64_t{1}}});
    model_.MoveLastNodeTo(kMlDomain);
    return formulas_.Sum(flags);
  }
  Ints lows, highs;
  for (const Interval& run : categories.runs) {
    lows.push_back(static_cast<int64_t>(run.low));
    highs.push_back(static_cast<int64_t>(run.high));
  }
  // Each element meets each run, and lies in at most one.
  const ValueId column =
      model_.Add("Reshape", {formulas_.Cast(tensor, kI64), model_.Ints({-1, 1})});
  const ValueId outside = Outside(column, model_.Ints(lows), model_.Ints(highs));
  return model_.Add("Sub",
                    {model_.Add("Size", {column}), formulas_.Count(model_.Add("Not", {outside}))});
}

ValueId GuardChain::CountViolations(const ElementCondition& condition, ValueId tensor) {
  if (condition.categories) return CountUnknown(*condition.categories, tensor);
  const DType dtype = context_.analysis.values[tensor].dtype;
  ValueId elements = dtype == kI64 ? tensor : formulas_.Cast(tensor, kI64);
  // A u64 is moved down by 2^63, which keeps its order as an int64.
  const int64_t shift = dtype == kU64 ? INT64_MIN : 0;
  if (shift != 0) elements = model_.Add("Add", {elements, model_.Int(shift)});
  const auto below_dtype = [&](const Expr& end) { return (end <= RangeOf(dtype).low).IsTrue(); };
  const auto above_dtype = [&](const Expr& end) { return (end >= RangeOf(dtype).high).IsTrue(); };
  const bool open_above = std::all_of(condition.high.begin(), condition.high.end(), above_dtype);
  const bool open_below =
      !open_above && std::all_of(condition.low.begin(), condition.low.end(), below_dtype);
  const ValueId low = open_below ? kNoValue : Ends(condition.low, shift);
  const ValueId outside =
      Outside(elements, low, open_above ? kNoValue : Ends(condition.high, shift));
  return formulas_.Count(condition.forbidden ? model_.Add("Not", {outside}) : outside);
}

void GuardChain::Require(const NodeCheck& check) {
  ValueId count = check.elements ? CountViolations(*check.elements, check.tensor)
                                 : formulas_.Cast(formulas_.Broken(check.condition), kI64);
  const std::vector<ValueId> reads = check.Reads(context_.readings);
  const auto constant = [&](ValueId id) { return context_.graph.values[id].constant.has_value(); };
  if (varying_ != kNoValue && std::all_of(reads.begin(), reads.end(), constant)) {
    // A guard made of constants would fail when the model is loaded, not when the body is reached.
    const ValueId flag = formulas_.Cast(varying_, kBool);
    const ValueId never = model_.Add("And", {flag, model_.Add("Not", {flag})});
    count = model_.Add("Add", {count, formulas_.Count(never)});
  }
  RequireNone(check.name, count);
}

void GuardChain::RequireNone(const std::string& name, ValueId count) {
  if (applies_ != kNoValue) count = model_.Add("Mul", {count, applies_});
  counts_.push_back(count);
  if (context_.on_failure != OnFailure::kFlag) {
    const ValueId pair = model_.Add("Add", {model_.Ints({1, 2}), count});
    unsummed_.push_back(model_.Add("Reshape", {pair, pair}));
    zeros_.clear();
  }
  context_.result.guards.push_back(model_.NameLastNode(name));
}

ValueId GuardChain::ZerosAfterGuards(size_t count) {
  if (zeros_.contains(count)) return zeros_[count];
  if (!unsummed_.empty()) {
    const ValueId sum = formulas_.Sum(formulas_.Joined(std::exchange(unsummed_, {})));
    sum_ = sum_ == kNoValue ? sum : model_.Add("Add", {sum_, sum});
  }
  // The output of a guard that passes holds 1 and 2.
  const int64_t passed = 3 * int64_t{guard_count()};
  return zeros_[count] = model_.Add(
             "Add", {sum_, count == 0 ? model_.Int(-passed) : model_.Ints(Shape(count, -passed))});
}

ValueId GuardChain::ShapeAfterGuards(ValueId id) {
  if (context_.on_failure == OnFailure::kFlag) return model_.Add("Identity", {ShapeOf(id)});
  return model_.Add("Add", {ShapeOf(id), ZerosAfterGuards(0)});
}

GuardChain::Gated GuardChain::Gate(ValueId id, absl::Span<const Node> readers) {
  const TensorInfo& type = context_.analysis.values[id];
  if (context_.on_failure == OnFailure::kFlag || counts_.empty() || type.dtype == kUnknown ||
      IsContainer(type))
    return {};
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
  const ValueId shape = expand || rank == 0 ? ShapeAfterGuards(id) : ZerosAfterGuards(rank);
  const ValueId gate = model_.Add(expand ? "Expand" : "Reshape", {id, shape}, {}, model_.NewGate());
  model_.Shunt(id, gate);
  // ONNX's shape inference crashes on a MaxUnpool whose indices have no rank.
  const auto unpools = [&](const Node& node) {
    return node.op == "MaxUnpool" && std::ranges::count(node.inputs, id) > 0;
  };
  if (type.shape && std::ranges::any_of(readers, unpools)) {
    model_.Declare(gate, {type.dtype, std::vector<DeclaredDim>(type.shape->size(), "")});
  }
  return {gate, expand};
}

ValueId GuardChain::TotalCount(ValueId start) {
  ValueId total = model_.Add("Identity", {start});
  for (const auto* counts : {&counts_, &inner_counts_}) {
    for (ValueId count : *counts) total = model_.Add("Add", {total, count});
  }
  return total;
}

}  // namespace shapeproof
