#include "solver/box_search.h"

#include <algorithm>
#include <optional>
#include <unordered_map>

#include "solver/enclosure.h"

namespace shapeproof {
namespace {

// In formulas evaluated over a box. All of it takes about as long as Z3 does to start a query.
constexpr int64_t kBoxWork = 6000;
constexpr size_t kMaxBoxFormulas = 400;
constexpr Interval kBoxRange = {-(Wide{1} << 100), Wide{1} << 100};

struct Box {
  std::array<Interval, kMaxBoxSymbols> ranges;
  // How many values the next split takes off each symbol. It grows while they yield nothing.
  std::array<Wide, kMaxBoxSymbols> strides;
  size_t depth = 0;
};

// Parts a symbol's values below `at` from the others.
struct Cut {
  size_t symbol;
  Wide at;
};

Interval TruthOf(bool must, bool may) { return {must ? 1 : 0, may ? 1 : 0}; }

class BoxSearch {
 public:
  SatResult Run(const std::vector<Cond>& conditions) {
    for (const Cond& condition : conditions) roots_.push_back(Add(condition.expr()));
    if (!fits_) return {};
    std::vector<Box> open(1);
    for (size_t i = 0; i < symbols_.size(); ++i) open[0].ranges[i] = symbols_[i]->range;
    open[0].strides.fill(1);
    for (int64_t work = 0; !open.empty(); work += std::ssize(formulas_)) {
      if (work > kBoxWork) return {};
      const Box box = open.back();
      open.pop_back();
      if (!Evaluate(box)) continue;
      if (std::ranges::all_of(roots_, [&](size_t root) { return IsDecided(root); })) {
        return ModelIn(box);
      }
      if (!Split(box, open)) return {};
    }
    return {SatResult::Status::kUnsat};
  }

 private:
  // Its operands come before it.
  struct Formula {
    Expr expr;
    std::vector<size_t> operands = {};
    size_t symbol = 0;
    Enclosure value = {};
    // Where a comparison or a choice that is open in this box changes, if one symbol decides it.
    std::optional<Cut> threshold = {};
    bool matters = false;
  };

  size_t Add(const Expr& expr) {
    if (const auto found = places_.find(expr.node()); found != places_.end()) return found->second;
    fits_ &= !expr.overflowed() && formulas_.size() < kMaxBoxFormulas;
    if (!fits_) return 0;
    Formula formula = {.expr = expr, .value = Enclosure::Within(expr.range())};
    for (const Expr& arg : expr.args()) formula.operands.push_back(Add(arg));
    if (expr.kind() == ExprKind::kSymbol) {
      formula.symbol = symbols_.size();
      symbols_.push_back(expr.node());
      fits_ &= symbols_.size() <= kMaxBoxSymbols && expr.range().Within(kBoxRange) &&
               !expr.range().IsEmpty();
    }
    if (expr.node() != nullptr) places_[expr.node()] = formulas_.size();
    formulas_.push_back(std::move(formula));
    return formulas_.size() - 1;
  }

  bool IsDecided(size_t place) const { return formulas_[place].value.range.IsPoint(); }

  // False if a condition fails throughout the box.
  bool Evaluate(const Box& box) {
    for (size_t i = 0; i < symbols_.size(); ++i)
      widths_[i] = box.ranges[i].high - box.ranges[i].low;
    for (Formula& formula : formulas_) {
      if (formula.expr.constant()) continue;
      formula.threshold.reset();
      formula.value = Enclose(formula, box);
      formula.value.range = Intersect(formula.value.range, formula.expr.range());
      formula.value.Tighten(widths_);
    }
    return std::ranges::none_of(roots_,
                                [&](size_t root) { return formulas_[root].value.range.high == 0; });
  }

  Enclosure Enclose(Formula& formula, const Box& box) const {
    const ExprNode& node = *formula.expr.node();
    const auto operand = [&](size_t i) -> const Enclosure& {
      return formulas_[formula.operands[i]].value;
    };
    switch (node.kind) {
      case ExprKind::kSymbol: {
        Enclosure symbol = Enclosure::Exactly(box.ranges[formula.symbol].low);
        symbol.slopes[formula.symbol] = 1;
        symbol.range = box.ranges[formula.symbol];
        return symbol;
      }
      case ExprKind::kSum: {
        Enclosure sum = Enclosure::Exactly(node.constant);
        for (size_t i = 0; i < node.args.size(); ++i) {
          sum = PlusMultiple(sum, operand(i), node.coefficients[i]);
        }
        return sum;
      }
      case ExprKind::kProduct: {
        Enclosure product = operand(0);
        for (size_t i = 1; i < node.args.size(); ++i) product = ProductOf(product, operand(i));
        return product;
      }
      case ExprKind::kDiv:
        return QuotientOf(operand(0), operand(1), widths_);
      case ExprKind::kMod:
        return RemainderOf(operand(0), operand(1), widths_);
      case ExprKind::kMin:
      case ExprKind::kMax:
        return Extreme(formula, operand(0), operand(1), box);
      case ExprKind::kSelect:
        if (operand(0).range.IsPoint()) return operand(operand(0).range.low == 1 ? 1 : 2);
        return Enclosure::Within(Hull(operand(1).range, operand(2).range));
      case ExprKind::kAnd:
      case ExprKind::kOr:
        return Enclosure::Within(Joined(formula));
      default:
        formula.threshold = SignChange(operand(0), box);
        return Enclosure::Within(Compared(node.kind, operand(0).range));
    }
  }

  static Interval Compared(ExprKind kind, const Interval& value) {
    if (kind == ExprKind::kNonNegative) return TruthOf(value.low >= 0, value.high >= 0);
    const bool is_zero = value.low == 0 && value.high == 0;
    return kind == ExprKind::kZero ? TruthOf(is_zero, value.Contains(0))
                                   : TruthOf(!value.Contains(0), !is_zero);
  }

  Interval Joined(const Formula& formula) const {
    Interval true_parts = {0, 0};
    for (const size_t part : formula.operands) {
      true_parts.low += formulas_[part].value.range.low;
      true_parts.high += formulas_[part].value.range.high;
    }
    const Wide needed = formula.expr.kind() == ExprKind::kAnd ? std::ssize(formula.operands) : 1;
    return TruthOf(true_parts.low >= needed, true_parts.high >= needed);
  }

  Enclosure Extreme(Formula& formula, const Enclosure& a, const Enclosure& b,
                    const Box& box) const {
    const bool least = formula.expr.kind() == ExprKind::kMin;
    Enclosure difference = PlusMultiple(a, b, -1);
    difference.Tighten(widths_);
    if (difference.range.high <= 0) return least ? a : b;
    if (difference.range.low >= 0) return least ? b : a;
    formula.threshold = SignChange(difference, box);
    const auto pick = [&](Wide x, Wide y) { return least ? std::min(x, y) : std::max(x, y); };
    return Enclosure::Within({pick(a.range.low, b.range.low), pick(a.range.high, b.range.high)});
  }

  std::optional<Cut> SignChange(const Enclosure& value, const Box& box) const {
    const auto varies = [](Wide slope) { return slope != 0; };
    if (!value.range.Contains(0) || !value.rest.IsPoint() ||
        std::ranges::count_if(value.slopes, varies) != 1) {
      return std::nullopt;
    }
    const size_t symbol = std::ranges::find_if(value.slopes, varies) - value.slopes.begin();
    const Wide root = FloorDiv(-value.rest.low, value.slopes[symbol]);
    return Cut{symbol, box.ranges[symbol].low + std::min(std::max<Wide>(root, 1), widths_[symbol])};
  }

  // Takes values off the end that is nearer to 0.
  static Cut Peel(size_t symbol, const Box& box) {
    const Interval& range = box.ranges[symbol];
    if (range.low < 0 && range.high >= 0) return {symbol, 0};
    const Wide count = std::min(box.strides[symbol], (range.high - range.low + 1) / 2);
    return {symbol, range.low >= 0 ? range.low + count : range.high + 1 - count};
  }

  // False if no symbol is left to split, as where a number is too large to compute.
  bool Split(const Box& box, std::vector<Box>& open) {
    for (Formula& formula : formulas_) formula.matters = false;
    for (const size_t root : roots_) formulas_[root].matters = true;
    std::optional<Cut> threshold;
    std::array<size_t, kMaxBoxSymbols> symbols = {};
    size_t count = 0;
    for (size_t place = formulas_.size(); place-- > 0;) {
      const Formula& formula = formulas_[place];
      if (!formula.matters || IsDecided(place)) continue;
      for (const size_t operand : formula.operands) formulas_[operand].matters = true;
      if (formula.threshold) threshold = formula.threshold;
      if (formula.expr.kind() == ExprKind::kSymbol) symbols[count++] = formula.symbol;
    }
    if (count == 0) return false;
    const Cut cut = threshold ? *threshold : Peel(symbols[count - 1 - box.depth % count], box);
    Box near = box;
    near.depth += threshold ? 0 : 1;
    Box far = near;
    (cut.at > 0 ? near : far).ranges[cut.symbol].high = cut.at - 1;
    (cut.at > 0 ? far : near).ranges[cut.symbol].low = cut.at;
    near.strides[cut.symbol] = 1;
    far.strides[cut.symbol] = threshold ? 1 : std::min(box.strides[cut.symbol] * 8, kBoxRange.high);
    open.insert(open.end(), {far, near});
    return true;
  }

  SatResult ModelIn(const Box& box) const {
    SatResult found = {SatResult::Status::kSat};
    for (size_t i = 0; i < symbols_.size(); ++i) {
      found.model[symbols_[i]] = std::clamp<Wide>(0, box.ranges[i].low, box.ranges[i].high);
    }
    return found;
  }

  std::vector<Formula> formulas_;
  std::unordered_map<const ExprNode*, size_t> places_;
  std::vector<size_t> roots_;
  std::vector<const ExprNode*> symbols_;
  Widths widths_ = {};
  bool fits_ = true;
};

}  // namespace

SatResult SearchBoxes(const std::vector<Cond>& conditions) { return BoxSearch().Run(conditions); }

}  // namespace shapeproof
