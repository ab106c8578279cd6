#include "engine/compile/fusion/mask_table.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "engine/compile/fusion/passes.h"
#include "engine/compile/fusion/positions.h"

namespace shapeproof::passes {
namespace {

// Bounds the work on a graph that is no mask.
constexpr int kMaxMaskSteps = 256;

// A value is read at `step` times the query or the key, plus `first`.
struct Reading {
  Reading Broadcast(const Expr& dim, const Expr& to) const {
    return dim.Is(to) ? *this : Reading{Select(dim == 1, 0, step), Select(dim == 1, 0, first)};
  }

  Expr step = 1, first = 0;
};

struct MaskPlace {
  Reading row, column;
};

// What the number of a table's row says of a comparison.
struct MaskOutcome {
  bool HoldsIn(int64_t row) const { return ((row & bit) != 0) == if_set; }

  int64_t bit = 0;
  bool if_set = false;
};

// A table also has rows for outcomes that never occur, so no step on it may fail for any operands.
bool IsTotalAndPointwise(const Step& step) {
  static constexpr std::string_view kOps[] = {
      "And",   "Or",   "Xor",         "Not",     "BitwiseAnd",     "BitwiseOr",
      "Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual", "Add",
      "Sub",   "Mul",  "Max",         "Min",     "Where",          kActivation};
  return std::ranges::any_of(kOps, [&](std::string_view op) { return IsOp(step, op); });
}

}  // namespace

// Goes through the mask's steps twice: to collect the tests, and then to emit. Each function gives
// kNoValue for what has no table.
class MaskTables::Maker {
 public:
  Maker(MaskTables& tables, Rewriter& rewriter) : tables_(tables), rewriter_(rewriter) {}

  std::optional<MaskTable> Make(ValueId mask, const Expr& queries, const Expr& keys) {
    if (Operand(mask, {queries, keys}, {}) == kNoValue) return std::nullopt;
    emits_ = true;
    steps_left_ = kMaxMaskSteps;
    const ValueId table = Operand(mask, {queries, keys}, {});
    return table != mask ? std::optional(MaskTable{table, tests_}) : std::nullopt;
  }

 private:
  int64_t rows() const { return int64_t{1} << tests_.size() / 3; }

  // For a value that is broadcast to a shape. One with a single row serves as it is.
  ValueId Operand(ValueId id, const Exprs& to, const MaskPlace& at) {
    const Exprs& shape = rewriter_.ShapeOf(id);
    if (shape.size() < 2 || shape.end()[-2].Is(1)) return id;
    return Table(id, {at.row.Broadcast(shape.end()[-2], to.end()[-2]),
                      at.column.Broadcast(shape.back(), to.back())});
  }

  ValueId Table(ValueId id, const MaskPlace& at) {
    const Step* step = rewriter_.Maker(id);
    const DType dtype = rewriter_.DTypeOf(id);
    if (--steps_left_ < 0 || dtype == DType::kString || BitWidth(dtype) < 8) return kNoValue;
    const auto make = [&] {
      return step != nullptr ? TableOfStep(*step, at) : TableOfConstant(id, at);
    };
    if (!emits_) return make();
    Exprs use = {at.row.step, at.row.first, at.column.step, at.column.first};
    use.insert(use.end(), tests_.begin(), tests_.end());
    for (auto [made, end] = tables_.made_.equal_range(id); made != end; ++made) {
      if (SameDims(made->second.use, use)) return made->second.table;
    }
    const ValueId table = make();
    tables_.made_.emplace(id, Made{std::move(use), table});
    return table;
  }

  ValueId TableOfStep(const Step& step, const MaskPlace& at) {
    const Exprs& shape = rewriter_.ShapeOf(step.outputs[0]);
    Step copy = step;
    if (const std::optional<Positions> margin = MarginOf(step)) {
      copy = {.op = "Expand", .inputs = {Flags(*margin, at, step.outputs[0])}, .node = step.node};
    } else if (IsTotalAndPointwise(step)) {
      for (ValueId& id : copy.inputs) id = Operand(id, shape, at);
    } else if (IsOp(step, "Cast") || IsOp(step, "Expand")) {
      copy.inputs = {Operand(step.inputs[0], shape, at)};
    } else if (IsOp(step, "CastLike")) {
      copy = CastStep(Operand(step.inputs[0], shape, at), kNoValue,
                      rewriter_.DTypeOf(step.outputs[0]), step.node);
    } else if (step.kind == StepKind::kView && KeepsMatrices(step)) {
      copy.inputs = {Table(step.inputs[0], at)};
    } else if (IsOp(step, "Trilu")) {
      if (!SpellTriangle(copy, at)) return kNoValue;
    } else if (IsOp(step, "Slice")) {
      if (!SliceTable(copy, at)) return kNoValue;
    } else if (IsOp(step, "Concat")) {
      if (!JoinTables(copy, at)) return kNoValue;
    } else if (!IsOp(step, "ConstantOfShape")) {
      return kNoValue;
    }
    return Emit(std::move(copy), step.outputs[0]);
  }

  // With fixed dims, or as a buffer that the graph slices, a causal mask is a constant.
  ValueId TableOfConstant(ValueId id, const MaskPlace& at) {
    const auto [known, is_new] = tables_.bands_.try_emplace(id);
    std::optional<DiagonalBands>& bands = known->second;
    if (is_new) {
      const std::optional<Tensor> tensor = rewriter_.Load(id, rewriter_.DTypeOf(id));
      if (tensor) bands = DiagonalBands::Of(*tensor, tables_.most_tests_ + 1);
    }
    if (!bands) return kNoValue;
    std::vector<MaskOutcome> reached;
    for (const int64_t start : bands->starts) {
      const std::optional<MaskOutcome> outcome = Test({-start, {-1, 1}}, at);
      if (!outcome) return kNoValue;
      reached.push_back(*outcome);
    }
    std::vector<uint8_t> column;
    for (int64_t row = 0; row < rows(); ++row) {
      const std::vector<uint8_t>& element = bands->elements[std::ranges::count_if(
          reached, [&](MaskOutcome one) { return one.HoldsIn(row); })];
      column.insert(column.end(), element.begin(), element.end());
    }
    return Emit({.op = "Expand",
                 .inputs = {Constant(id, rewriter_.DTypeOf(id), {rows(), 1}, std::move(column))}},
                id);
  }

  // The step makes the table of `id`.
  ValueId Emit(Step step, ValueId id) {
    if (std::ranges::count(step.inputs, kNoValue) > 0) return kNoValue;
    if (!emits_) return id;
    Exprs shape = rewriter_.ShapeOf(id);
    shape.end()[-2] = rows();
    return rewriter_.Emit(std::move(step), id, std::move(shape));
  }

  ValueId Constant(ValueId named_after, DType dtype, Shape shape, std::vector<uint8_t> bytes) {
    if (!emits_) return named_after;
    const auto owner = std::make_shared<std::vector<uint8_t>>(std::move(bytes));
    return rewriter_.AddConstant(
        named_after, StoredTensor::Of({dtype, std::move(shape), {owner, owner->data()}}));
  }

  bool KeepsMatrices(const Step& view) const {
    const Exprs &from = rewriter_.ShapeOf(view.inputs[0]), &to = rewriter_.ShapeOf(view.outputs[0]);
    if (from.size() < 2 || !from.end()[-2].Is(to.end()[-2])) return false;
    const Expr count = Product({from.begin(), from.end() - 2});
    const bool same_count = !count.overflowed() && count.Is(Product({to.begin(), to.end() - 2}));
    // Equal dims may differ in form. But a table has elements where the mask may have none.
    const bool has_rows = to.end()[-2].range().low >= 1;
    return from.back().Is(to.back()) ? same_count || has_rows
                                     : same_count && has_rows && count.range().low >= 1;
  }

  // For a comparison of positions: what is at least 0 where it holds.
  std::optional<Positions> MarginOf(const Step& step) const {
    const bool rises = IsOp(step, "Less") || IsOp(step, "LessOrEqual");
    if (!rises && !IsOp(step, "Greater") && !IsOp(step, "GreaterOrEqual")) return std::nullopt;
    const Exprs& shape = rewriter_.ShapeOf(step.outputs[0]);
    const std::optional<Positions> low =
        Positions::Of(rewriter_, step.inputs[rises ? 0 : 1], shape);
    std::optional<Positions> high = Positions::Of(rewriter_, step.inputs[rises ? 1 : 0], shape);
    if (!low || !high) return std::nullopt;
    if (!step.op.ends_with("OrEqual")) high->start = high->start - 1;
    return high->Plus(*low, -1);
  }

  // A column of bool, which says for each row of the table whether the margin is at least 0.
  ValueId Flags(const Positions& margin, const MaskPlace& at, ValueId named_after) {
    const std::optional<MaskOutcome> outcome = Test(margin, at);
    if (!outcome) return kNoValue;
    std::vector<uint8_t> flags(rows());
    for (int64_t row = 0; row < rows(); ++row) flags[row] = outcome->HoldsIn(row) ? 1 : 0;
    return Constant(named_after, DType::kBool, {rows(), 1}, std::move(flags));
  }

  // Adds a test of whether the margin is at least 0, unless there is one.
  std::optional<MaskOutcome> Test(const Positions& margin, const MaskPlace& at) {
    const Exprs& steps = margin.steps;
    if (!std::all_of(steps.begin(), steps.end() - 2, [](const Expr& one) { return one.Is(0); })) {
      return std::nullopt;
    }
    const Expr &down = steps.end()[-2], &across = steps.back();
    // Exporters spell "every query" as `query >= 0`.
    if ((margin.start >= 0 && down >= 0 && across >= 0).IsTrue()) return MaskOutcome();
    const Exprs test = {across * at.column.step, down * at.row.step,
                        margin.start + across * at.column.first + down * at.row.first};
    const Exprs opposite = {-test[0], -test[1], -test[2] - 1};
    constexpr Wide kMost = Wide{1} << 61;
    for (size_t i = 0; i < test.size(); ++i) {
      const Interval allowed = i < 2 ? Interval{-1, 1} : Interval{-kMost, kMost};
      if (test[i].overflowed() || !test[i].range().Within(allowed)) return std::nullopt;
    }
    for (size_t bit = 0; bit < tables_.most_tests_; ++bit) {
      if (3 * bit == tests_.size()) tests_.insert(tests_.end(), test.begin(), test.end());
      const auto first = tests_.begin() + static_cast<ptrdiff_t>(3 * bit);
      const Exprs known(first, first + 3);
      const bool is_same = SameDims(known, test);
      if (is_same || SameDims(known, opposite)) return MaskOutcome{int64_t{1} << bit, is_same};
    }
    return std::nullopt;
  }

  // Each of the next three changes a copy of a step, and is false if that has no table.

  bool SpellTriangle(Step& step, const MaskPlace& at) {
    const ValueId data = step.inputs[0], shift = InputAt(step, 1);
    const std::optional<Expr> diagonal = shift == kNoValue ? Expr(0) : rewriter_.Integer(shift);
    if (!diagonal) return false;
    const int64_t sign = AttributesOf(step).Flag("upper") ? 1 : -1;
    const ValueId keeps = Flags({-sign * *diagonal, {-sign, sign}}, at, data);
    const DType dtype = rewriter_.DTypeOf(data);
    const ValueId zero = Constant(data, dtype, {}, std::vector<uint8_t>(BitWidth(dtype) / 8));
    Become(step, "Where", {keeps, Table(data, at), zero});
    return true;
  }

  bool SliceTable(Step& step, MaskPlace at) {
    Exprs& starts = step.params.at("starts");
    const Exprs& strides = step.params.at("steps");
    if (!strides.back().Is(1) || !strides.end()[-2].Is(1)) return false;
    at.row.first = at.row.first + std::exchange(starts.end()[-2], 0);
    at.column.first = at.column.first + starts.back();
    step.inputs = {Table(step.inputs[0], at)};
    return true;
  }

  bool JoinTables(Step& step, MaskPlace at) {
    const Expr axis = step.params.at("axis")[0] - std::ssize(rewriter_.ShapeOf(step.outputs[0]));
    if (!axis.constant() || axis.Is(-2)) return false;
    for (ValueId& id : step.inputs) {
      const Expr width = axis.Is(-1) ? rewriter_.ShapeOf(id).back() : 0;
      id = Table(id, at);
      at.column.first = at.column.first - width;
    }
    return true;
  }

  MaskTables& tables_;
  Rewriter& rewriter_;
  Exprs tests_;
  bool emits_ = false;
  int steps_left_ = kMaxMaskSteps;
};

std::optional<MaskTable> MaskTables::Make(Rewriter& rewriter, ValueId mask, const Expr& queries,
                                          const Expr& keys) {
  return Maker(*this, rewriter).Make(mask, queries, keys);
}

}  // namespace shapeproof::passes
