#include "engine/rewrite/instrument/entry_guards.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "engine/contract/derive/input_terms.h"
#include "engine/contract/guard/fed_tensor.h"
#include "engine/prove/verify/value_kind.h"
#include "solver/parser.h"
#include "solver/printer.h"

namespace shapeproof {
namespace {

constexpr int64_t kOpsetWithIsNaN = 9;

// The first axis that has each dim, by the dim's place in the domain.
std::map<int, Reading> FirstAxes(const Analysis& analysis) {
  std::map<int, Reading> first;
  for (const InputSpec& input : analysis.domain.inputs) {
    if (IsContainer(analysis.values[input.value])) continue;
    for (int64_t axis = 0; axis < std::ssize(input.dims); ++axis) {
      if (input.dims[axis] < 0) continue;
      first.emplace(input.dims[axis], Reading{Reading::Kind::kDim, input.value, axis});
    }
  }
  return first;
}

class EntryGuards {
 public:
  explicit EntryGuards(GuardChain& chain)
      : chain_(chain),
        formulas_(chain.formulas()),
        model_(chain.context().model),
        analysis_(chain.context().analysis) {
    for (const InputSpec& input : analysis_.domain.inputs) {
      const auto named = [](int dim) { return dim >= 0; };
      if (!IsContainer(analysis_.values[input.value]) &&
          std::any_of(input.dims.begin(), input.dims.end(), named)) {
        sized_inputs_.push_back(input.value);
        dims_.insert(dims_.end(), input.dims.begin(), input.dims.end());
      }
    }
  }

  // What the proof takes for granted of an input's type, and no engine checks.
  void RequireType(const InputSpec& input) {
    const Value& value = chain_.context().graph.values[input.value];
    if (IsContainer(analysis_.values[input.value])) {
      if (!input.type.shape || IsMap(input.type.dtype)) return;
      return chain_.context().result.unguarded.push_back(
          {"", "input", "the shapes in '" + value.name + "', which is a sequence or an optional"});
    }
    if (value.declared.shape) return;
    const int64_t rank = std::ssize(input.dims);
    const ValueId shape = chain_.ShapeOf(input.value);
    const ValueId same = model_.Add("Equal", {model_.Add("Size", {shape}), model_.Int(rank)});
    chain_.RequireNone(absl::StrCat("requires rank ", rank, " of ", value.name),
                       formulas_.Cast(model_.Add("Not", {same}), DType::kI64));
    if (rank == 0) return;
    // The other guards may run first, and must find as many sizes as they expect.
    Shape axes(rank);
    std::iota(axes.begin(), axes.end(), 0);
    const ValueId padded = formulas_.Joined({shape, model_.Ints(Shape(rank, 1))});
    chain_.SetShapeOf(input.value, model_.Add("Gather", {padded, model_.Ints(axes)}));
  }

  // Engines check the sizes that the file declares, but not those of --shape.
  void RequireStatedSizes(const InputSpec& input, Readings& readings) {
    const Value& value = chain_.context().graph.values[input.value];
    if (IsContainer(analysis_.values[input.value])) return;
    for (int64_t axis = 0; axis < std::ssize(input.dims); ++axis) {
      if (input.dims[axis] >= 0) continue;
      const auto size = static_cast<int64_t>(*(*input.type.shape)[axis].constant());
      if (value.declared.shape && (*value.declared.shape)[axis] == DeclaredDim(size)) continue;
      const Expr actual = analysis_.pool->Symbol("size", kAnyDimRange);
      readings[actual.node()] = {Reading::Kind::kDim, input.value, axis};
      chain_.Require({absl::StrCat("requires size ", size, " on axis ", axis, " of ", value.name),
                      actual == size});
    }
  }

  // The axes that --shape gives one name.
  void RequireEqualDims() {
    Pairs pairs;
    std::set<std::string> names;
    for (int64_t i = 0; i < std::ssize(dims_); ++i) {
      const int64_t first = std::ranges::find(dims_, dims_[i]) - dims_.begin();
      if (dims_[i] < 0 || first == i) continue;
      pairs.emplace_back(first, i);
      names.insert(analysis_.domain.dims[dims_[i]].name);
    }
    RequireEqual("requires one size for each of the dims " + absl::StrJoin(names, ", "), pairs);
  }

  // A decoder has several equalities of two dims for each layer, and they share one guard.
  void RequireConditions(const std::vector<Cond>& conditions) {
    Pairs pairs;
    std::vector<std::string> texts;
    std::vector<Cond> others;
    for (const Cond& condition : conditions) {
      const std::vector<const ExprNode*>& symbols = condition.expr().symbols();
      if (symbols.size() == 2 &&
          (Expr(symbols[0]) == Expr(symbols[1])).expr().Is(condition.expr())) {
        pairs.emplace_back(PlaceOf(symbols[0]), PlaceOf(symbols[1]));
        texts.push_back(ToString(condition));
      } else {
        others.push_back(condition);
      }
    }
    RequireEqual("requires " + absl::StrJoin(texts, " && "), pairs);
    for (const Cond& one : others) chain_.Require({"requires " + ToString(one), one});
  }

  // An int64 scalar: 1 if the analysis covers the inputs, and otherwise 0.
  ValueId Covered() {
    std::vector<int64_t> low(dims_.size(), 0);
    std::vector<int64_t> high(dims_.size(), INT64_MAX);
    for (size_t i = 0; i < dims_.size(); ++i) {
      if (dims_[i] < 0 || analysis_.domain.dims[dims_[i]].derived) continue;
      const Interval range = analysis_.domain.dims[dims_[i]].value.range();
      low[i] = static_cast<int64_t>(range.low);
      high[i] = static_cast<int64_t>(range.high);
    }
    if (dims_.empty()) return model_.Int(1);
    const ValueId outside = chain_.Outside(AllSizes(), model_.Ints(low), model_.Ints(high));
    ValueId covered = model_.Add("Equal", {formulas_.Count(outside), model_.Int(0)});
    if (const Cond& labels = analysis_.domain.assumed_labels; !labels.IsTrue()) {
      covered = model_.Add("And", {covered, formulas_.Broken(!labels)});
    }
    return formulas_.Cast(covered, DType::kI64);
  }

  // The axes of one label share their guards.
  void RequireRanges(const Domain& allowed) {
    std::map<std::tuple<int, Wide, Wide>, std::vector<int64_t>> groups;
    for (int64_t i = 0; i < std::ssize(dims_); ++i) {
      if (dims_[i] < 0) continue;
      const InputDim& dim = allowed.dims[dims_[i]];
      const int first = allowed.PlaceOf(dim.label);
      const Interval& shared = allowed.dims[first].given;
      const bool is_alike = shared.Within(dim.given) && dim.given.Within(shared);
      groups[{is_alike ? first : dims_[i], dim.given.low, dim.given.high}].push_back(i);
    }
    for (const auto& [key, places] : groups) {
      const auto& [dim, low, high] = key;
      const std::vector<std::string> texts = RangeConditions(allowed.dims[dim].name, {low, high});
      if (texts.empty()) continue;
      const ValueId sizes = model_.Add("Gather", {AllSizes(), model_.Ints(places)});
      const ValueId least = low > 0 ? formulas_.Saturated(low) : kNoValue;
      const ValueId most = high != kInfinity ? formulas_.Saturated(high) : kNoValue;
      if (texts.size() == 2) {
        chain_.RequireNone("requires " + texts[0],
                           formulas_.Count(chain_.Outside(sizes, least, kNoValue)));
      }
      const ValueId outside = chain_.Outside(sizes, texts.size() == 2 ? kNoValue : least, most);
      chain_.RequireNone("requires " + texts.back(), formulas_.Count(outside));
    }
  }

  void RequireRelations(const Domain& allowed, Readings& readings) {
    std::map<std::string, Expr> symbols;
    for (const auto& [dim, reading] : FirstAxes(analysis_)) {
      const std::string& name = analysis_.domain.dims[dim].name;
      symbols[name] = analysis_.pool->Symbol(name, {0, kMaxElements});
      readings[symbols[name].node()] = reading;
    }
    const auto lookup = [&](const std::string& name) -> absl::StatusOr<Expr> {
      if (symbols.contains(name)) return symbols[name];
      return absl::NotFoundError(name);
    };
    for (const std::string& text : Relations(allowed)) {
      const absl::StatusOr<Cond> condition = ParseCond(text, lookup);
      if (!condition.ok()) {
        chain_.context().result.unguarded.push_back({"", "domain", text});
      } else if (!condition->IsTrue()) {
        chain_.Require({"requires " + text, *condition});
      }
    }
  }

  void RequireValues(const InputSpec& input) {
    const std::string& name = chain_.context().graph.values[input.value].name;
    const DType dtype = input.type.dtype;
    if (!input.integer_range && !input.float_range) return;
    if (const std::optional<Interval>& range = input.integer_range) {
      const Bounds ends = input.range_over_dims.value_or(Bounds{range->low, range->high});
      const std::string text = input.range_over_dims
                                   ? absl::StrCat(ToString(ends.low), "..", ToString(ends.high))
                                   : ToString(*range);
      chain_.Require({RangeRequirement(name, text, false), true,
                      ElementCondition{0, {ends.low}, {ends.high}}, input.value});
    } else {
      const auto [low, high] = *input.float_range;
      ValueId broken = IsNaN(input.value, dtype);
      const auto forbid_less = [&](ValueId a, ValueId b) {
        broken = model_.Add("Or", {broken, model_.Add("Less", {a, b})});
      };
      if (low != -HUGE_VAL) forbid_less(input.value, model_.Float(low, dtype));
      if (high != HUGE_VAL) forbid_less(model_.Float(high, dtype), input.value);
      chain_.RequireNone(
          RangeRequirement(name, FloatText(low, dtype) + ".." + FloatText(high, dtype), false),
          formulas_.Count(broken));
    }
  }

 private:
  using Pairs = std::vector<std::pair<int64_t, int64_t>>;  // Of places in AllSizes().

  int64_t PlaceOf(const ExprNode* symbol) const {
    const Reading& reading = chain_.context().readings.at(symbol);
    const auto input = std::ranges::find(analysis_.domain.inputs, reading.value, &InputSpec::value);
    return std::ranges::find(dims_, input->dims[reading.place]) - dims_.begin();
  }

  void RequireEqual(const std::string& name, const Pairs& pairs) {
    if (pairs.empty()) return;
    // Each pair goes in both ways round, so that one comparison finds any difference.
    std::vector<int64_t> left;
    std::vector<int64_t> right;
    for (const auto& [a, b] : pairs) {
      left.insert(left.end(), {a, b});
      right.insert(right.end(), {b, a});
    }
    const ValueId some = model_.Add("Gather", {AllSizes(), model_.Ints(left)});
    const ValueId others = model_.Add("Gather", {AllSizes(), model_.Ints(right)});
    chain_.RequireNone(name, formulas_.Count(formulas_.Less(some, others)));
  }

  // The shapes of `sized_inputs_`, end to end.
  ValueId AllSizes() {
    if (all_sizes_ != kNoValue) return all_sizes_;
    std::vector<ValueId> shapes;
    shapes.reserve(sized_inputs_.size());
    for (const ValueId id : sized_inputs_) shapes.push_back(chain_.ShapeOf(id));
    return all_sizes_ = formulas_.Joined(shapes);
  }

  ValueId IsNaN(ValueId value, DType dtype) {
    if (model_.opset() >= kOpsetWithIsNaN) return model_.Add("IsNaN", {value});
    const ValueId below = model_.Add("Less", {value, model_.Float(1, dtype)});
    const ValueId above = model_.Add("Less", {model_.Float(0, dtype), value});
    return model_.Add("Not", {model_.Add("Or", {below, above})});
  }

  GuardChain& chain_;
  FormulaWriter& formulas_;
  GuardModel& model_;
  const Analysis& analysis_;
  std::vector<ValueId> sized_inputs_;  // Those with a dim that is not fixed.
  std::vector<int> dims_;              // For each of their axes, as in InputSpec::dims.
  ValueId all_sizes_ = kNoValue;
};

}  // namespace

Readings ReadingsOfInputDims(const Analysis& analysis) {
  Readings readings;
  for (const auto& [dim, reading] : FirstAxes(analysis)) {
    if (const ExprNode* symbol = analysis.domain.dims[dim].symbol) readings[symbol] = reading;
  }
  return readings;
}

void GuardEntry(const Domain& allowed, const std::vector<Cond>& conditions, Readings& readings,
                GuardChain& chain) {
  EntryGuards guards(chain);
  for (const InputSpec& input : allowed.inputs) guards.RequireType(input);
  for (const InputSpec& input : allowed.inputs) guards.RequireStatedSizes(input, readings);
  guards.RequireEqualDims();
  guards.RequireRanges(allowed);
  guards.RequireRelations(allowed, readings);
  guards.RequireConditions(conditions);
  for (const InputSpec& input : allowed.inputs) guards.RequireValues(input);
}

void GuardCovered(const std::vector<Cond>& conditions, GuardChain& chain) {
  EntryGuards guards(chain);
  chain.ApplyOnlyIf(guards.Covered());
  guards.RequireConditions(conditions);
}

}  // namespace shapeproof
