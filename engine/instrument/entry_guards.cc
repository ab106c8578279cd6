#include "engine/instrument/entry_guards.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "engine/contract/entry_conditions.h"
#include "engine/guard/fed_tensor.h"
#include "solver/parser.h"
#include "solver/printer.h"

namespace shapeproof {
namespace {

constexpr int64_t kOpsetWithIsNaN = 9;

// The first axis that has each dim, by the dim's place in the domain.
std::map<int, Reading> FirstAxes(const Analysis& analysis) {
  std::map<int, Reading> first;
  for (const InputSpec& input : analysis.domain.inputs) {
    if (!IsPlainTensor(analysis.values[input.value])) continue;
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
      if (IsPlainTensor(analysis_.values[input.value]) &&
          std::any_of(input.dims.begin(), input.dims.end(), named)) {
        sized_inputs_.push_back(input.value);
        dims_.insert(dims_.end(), input.dims.begin(), input.dims.end());
      }
    }
  }

  // What the proof takes for granted of an input's type, and no engine checks.
  void RequireType(const InputSpec& input) {
    const Value& value = chain_.context().graph.values[input.value];
    if (!IsPlainTensor(analysis_.values[input.value])) {
      if (!input.type.shape) return;
      return chain_.context().result.unguarded.push_back(
          {"", "input", "the shapes in '" + value.name + "', which is a sequence or an optional"});
    }
    if (value.declared.shape) return;
    const int64_t rank = std::ssize(input.dims);
    const std::string shape = chain_.ShapeOf(input.value);
    const std::string same =
        formulas_.Node("Equal", {formulas_.Node("Size", {shape}), model_.Int(rank)});
    chain_.RequireNone(absl::StrCat("requires rank ", rank, " of ", value.name),
                       formulas_.Cast(formulas_.Node("Not", {same}), DType::kI64));
    if (rank == 0) return;
    // The other guards may run first, and must find as many sizes as they expect.
    Shape axes(rank);
    std::iota(axes.begin(), axes.end(), 0);
    const std::string padded = formulas_.Joined({shape, model_.Ints(Shape(rank, 1))});
    chain_.SetShapeOf(input.value, formulas_.Node("Gather", {padded, model_.Ints(axes)}));
  }

  // Engines check a declared rank and fixed dims, but not all check this. The axes of one name form
  // a ring, and are equal if none is less than the next.
  void RequireEqualDims() {
    std::vector<int64_t> next(dims_.size());
    std::vector<std::string> names;
    std::map<int, size_t> first;
    for (size_t i = 0; i < dims_.size(); ++i) {
      next[i] = static_cast<int64_t>(i);
      if (dims_[i] < 0 || first.emplace(dims_[i], i).second) continue;
      const size_t start = first[dims_[i]];
      if (next[start] == static_cast<int64_t>(start)) {
        names.push_back(analysis_.domain.dims[dims_[i]].name);
      }
      std::swap(next[i], next[start]);
    }
    if (names.empty()) return;
    const std::string sizes = AllSizes();
    const std::string following = formulas_.Node("Gather", {sizes, model_.Ints(next)});
    chain_.RequireNone("requires one size for each of the dims " + absl::StrJoin(names, ", "),
                       formulas_.Count(formulas_.Less(sizes, following)));
  }

  void RequireDomain(Readings& readings) {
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
    for (const std::string& text : DomainConditions(analysis_.domain)) {
      const absl::StatusOr<Cond> condition = ParseCond(text, lookup);
      if (!condition.ok()) {
        chain_.context().result.unguarded.push_back({"", "domain", text});
      } else if (!condition->IsTrue()) {
        chain_.Require({"requires " + text, *condition});
      }
    }
  }

  // The conditions were simplified for the sizes that the proof covers, and say nothing of others.
  void RequireIfCovered(const std::vector<Cond>& conditions) {
    if (conditions.empty()) return;
    std::vector<int64_t> low(dims_.size(), 0);
    std::vector<int64_t> high(dims_.size(), INT64_MAX);
    bool all_covered = true;
    for (size_t i = 0; i < dims_.size(); ++i) {
      if (dims_[i] < 0) continue;
      const InputDim& dim = analysis_.domain.dims[dims_[i]];
      if (dim.derived || dim.given.Within(dim.value.range())) continue;
      all_covered = false;
      low[i] = static_cast<int64_t>(dim.value.range().low);
      high[i] = static_cast<int64_t>(dim.value.range().high);
    }
    std::string covered;
    if (!all_covered) {
      const std::string outside = chain_.Outside(AllSizes(), model_.Ints(low), model_.Ints(high));
      covered = formulas_.Node("Equal", {formulas_.Count(outside), model_.Int(0)});
    }
    for (const Cond& condition : conditions) {
      std::string broken = formulas_.Broken(condition);
      if (!all_covered) broken = formulas_.Node("And", {broken, covered});
      chain_.RequireNone("requires " + ToString(condition), formulas_.Cast(broken, DType::kI64));
    }
  }

  void RequireValues(const InputSpec& input) {
    const std::string& name = chain_.NameOf(input.value);
    const DType dtype = input.type.dtype;
    if (!input.integer_range && !input.float_range) return;
    if (!IsPlainTensor(analysis_.values[input.value])) {
      chain_.context().result.unguarded.push_back(
          {"", "--values", "'" + name + "' is a sequence or an optional"});
    } else if (const std::optional<Interval>& range = input.integer_range) {
      chain_.Require({RangeRequirement(name, ToString(*range), false), true,
                      ElementCondition{0, {range->low}, {range->high}}, input.value});
    } else {
      const auto [low, high] = *input.float_range;
      std::string broken = IsNaN(name, dtype);
      const auto forbid_less = [&](const std::string& a, const std::string& b) {
        broken = formulas_.Node("Or", {broken, formulas_.Node("Less", {a, b})});
      };
      if (low != -HUGE_VAL) forbid_less(name, model_.Float(low, dtype));
      if (high != HUGE_VAL) forbid_less(model_.Float(high, dtype), name);
      chain_.RequireNone(
          RangeRequirement(name, FloatText(low, dtype) + ".." + FloatText(high, dtype), false),
          formulas_.Count(broken));
    }
  }

 private:
  // The shapes of `sized_inputs_`, end to end.
  std::string AllSizes() {
    if (!all_sizes_.empty()) return all_sizes_;
    std::vector<std::string> shapes;
    shapes.reserve(sized_inputs_.size());
    for (const ValueId id : sized_inputs_) shapes.push_back(chain_.ShapeOf(id));
    return all_sizes_ = formulas_.Joined(shapes);
  }

  std::string IsNaN(const std::string& value, DType dtype) {
    if (model_.opset() >= kOpsetWithIsNaN) return formulas_.Node("IsNaN", {value});
    const std::string below = formulas_.Node("Less", {value, model_.Float(1, dtype)});
    const std::string above = formulas_.Node("Less", {model_.Float(0, dtype), value});
    return formulas_.Node("Not", {formulas_.Node("Or", {below, above})});
  }

  GuardChain& chain_;
  FormulaWriter& formulas_;
  GuardModel& model_;
  const Analysis& analysis_;
  std::vector<ValueId> sized_inputs_;  // Those with a dim that is not fixed.
  std::vector<int> dims_;              // For each of their axes, as in InputSpec::dims.
  std::string all_sizes_;
};

}  // namespace

Readings ReadingsOfInputDims(const Analysis& analysis) {
  Readings readings;
  for (const auto& [dim, reading] : FirstAxes(analysis)) {
    if (const ExprNode* symbol = analysis.domain.dims[dim].symbol) readings[symbol] = reading;
  }
  return readings;
}

void GuardEntry(const std::vector<Cond>& conditions, Readings& readings, GuardChain& chain) {
  EntryGuards guards(chain);
  const std::vector<InputSpec>& inputs = chain.context().analysis.domain.inputs;
  for (const InputSpec& input : inputs) guards.RequireType(input);
  guards.RequireEqualDims();
  guards.RequireDomain(readings);
  guards.RequireIfCovered(conditions);
  for (const InputSpec& input : inputs) guards.RequireValues(input);
}

}  // namespace shapeproof
