#include "engine/prove/verify/offsets_tracer.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "ops/ragged/use.h"
#include "ops/shapes/axes.h"
#include "ops/types/ragged.h"

namespace shapeproof {

Expr OffsetsTracer::NewSymbol(const std::string& name, int64_t most, bool from_contents) {
  const Expr symbol = analysis_.pool->Symbol(name, {0, most});
  judge_.AddDataSymbol({symbol.node(), 0, most, from_contents});
  return symbol;
}

// The judge forgets what it learnt while a loop's invariants were being tried out.
bool OffsetsTracer::IsRemembered(const Expr& formula) const {
  return std::ranges::all_of(formula.symbols(), [&](const ExprNode* symbol) {
    return judge_.data_symbols().OccurIn(Expr(symbol)) ||
           std::ranges::count(analysis_.domain.dims, symbol, &InputDim::symbol) > 0;
  });
}

std::shared_ptr<const Exprs> OffsetsTracer::ElementsOf(ValueId id) const {
  const TensorInfo& source = type_of_(lineage_->Source(id));
  for (const TensorInfo* x : {&type_of_(id), &source}) {
    if (x->contents.elements) return std::make_shared<const Exprs>(*x->contents.elements);
  }
  const StoredTensor* stored = source.stored;
  if (stored == nullptr || BitWidth(stored->dtype) < 8) return nullptr;
  const absl::StatusOr<Tensor> tensor = stored->load();
  if (!tensor.ok()) return nullptr;
  Exprs elements;
  for (int64_t i = 0, size = tensor->size(); i < size; ++i) {
    elements.emplace_back(IntegerAt(tensor->dtype, tensor->data.get(), i));
  }
  return std::make_shared<const Exprs>(std::move(elements));
}

bool OffsetsTracer::TraceUnnested(ValueId offsets, OffsetsFacts& facts) const {
  const ValueId source = lineage_->Source(offsets);
  const Node* node = lineage_->Maker(source);
  if (node == nullptr || node->domain != ragged::kDomain || node->op != "Unnest" ||
      node->outputs[0] == source || !type_of_(source).shape) {
    return false;
  }
  const TensorInfo& nested = type_of_(node->inputs[0]);
  facts.dim = (*nested.shape)[nested.ragged->axis];
  facts.elements = nested.ragged->offsets;
  facts.rising = facts.valid = true;
  facts.last = nested.ragged->total;
  facts.lengths = nested.ragged->lengths;
  if (!facts.total) facts.total = facts.last;
  return true;
}

// Sums that wrap fall somewhere, so valid offsets have exactly these lengths.
void OffsetsTracer::TraceSums(const Lineage::Sums& sums, const Expr& count,
                              OffsetsFacts& facts) const {
  const Bounds each = type_of_(sums.lengths).bounds();
  facts.rising = each.low >= 0 && each.high * count <= RangeOf(sums.summed_as).high;
  facts.lengths = each;
  if (each.low.Is(each.high)) {
    facts.last = each.low * count;
  } else if (const std::shared_ptr<const Exprs> lengths = ElementsOf(sums.lengths)) {
    facts.last = Sum(*lengths);
  }
}

void OffsetsTracer::TraceSteps(ValueId offsets, OffsetsFacts& facts) const {
  const std::optional<Expr> step = lineage_->StepOf(offsets);
  if (!step) return;
  const Bounds all = type_of_(lineage_->Source(offsets)).bounds();
  facts.rising = all.low == 0 && *step >= 0;
  facts.last = all.high;
  facts.lengths = {*step, *step, true};
}

// Whether `total` is a symbol that stands for the last offset. One that it merely mentions may be
// from a branch, and then means nothing where the other is taken.
bool OffsetsTracer::EndsAt(const Expr& total, ValueId offsets,
                           const std::optional<Lineage::Sums>& sums) {
  return std::ranges::any_of(total.symbols(), [&](const ExprNode* symbol) {
    const auto& all = analysis_.element_symbols;
    const auto element = std::ranges::find(all, symbol, &ElementSymbol::symbol);
    const bool is_last =
        element != all.end()
            ? lineage_->IsLastOf(element->value, element->position, offsets, judge_.prover())
            : sums && judge_.data_symbols().OccurIn(Expr(symbol)) &&
                  lineage_->IsCountOf(Expr(symbol), sums->lengths, judge_.prover());
    return is_last && judge_.prover().Implies(total == Expr(symbol));
  });
}

void OffsetsTracer::Trace(ValueId offsets, bool from_contents, OffsetsFacts& facts) {
  if (!lineage_) lineage_.emplace(graph_, type_of_);
  if (TraceUnnested(offsets, facts)) return;
  const std::optional<Lineage::Sums> sums = lineage_->SumsOf(offsets, judge_.prover());
  const std::string& name = graph_.values[offsets].name;
  Family& family = families_[{sums.has_value(), lineage_->Source(sums ? sums->lengths : offsets)}];
  if (family.dim.constant() || !IsRemembered(family.dim)) {
    family = {NewSymbol(absl::StrCat("ragged(", name, ")"), kMaxElements, true)};
  }
  facts.dim = family.dim;
  facts.elements = ElementsOf(offsets);
  if (facts.elements) {
    if (!facts.total) facts.total = facts.elements->back();
    return;
  }

  const Expr count = type_of_(offsets).shape->front() - 1;
  sums ? TraceSums(*sums, count, facts) : TraceSteps(offsets, facts);
  if (!facts.last && facts.total && EndsAt(*facts.total, offsets, sums)) facts.last = facts.total;
  const DType summed_as = sums ? sums->summed_as : DType::kUnknown;
  for (const Check& check : family.checks) {
    if (check.summed_as != summed_as || !IsRemembered(check.total) ||
        !judge_.prover().Implies(check.passed)) {
      continue;
    }
    facts.rising = true;
    if (!facts.last) facts.last = check.total;
    break;
  }
  const bool has_end = facts.last || !facts.total;
  if (!facts.total) {
    facts.total = facts.last ? *facts.last : NewSymbol(name + ".last", kMaxElements, from_contents);
  }
  if (judge_.prover().Implies(facts.rising)) facts.rising = true;
  // A last offset that is known is checked against the total by an obligation of its own.
  facts.valid = facts.rising && has_end;
  const Bounds all = type_of_(offsets).bounds();
  const Cond possible =
      all.low <= 0 && all.high >= *facts.total && (count > 0 || *facts.total == 0);
  if (facts.valid.IsTrue() || possible.IsFalse()) return;
  facts.valid = facts.valid || NewSymbol(name + ".valid", 1, from_contents) == 1;
  // The formulas above may rest on the conditions of the branches round this node.
  const Cond reached = NewSymbol(name + ".reached", 1, from_contents) == 1;
  judge_.Assume(reached);
  const Cond ends_there = facts.last.value_or(*facts.total) == *facts.total;
  family.checks.push_back({reached && facts.valid && ends_there, *facts.total, summed_as});
}

bool LeavesRaggedChecks(const Analysis& analysis) {
  const auto is_ragged = [&](ValueId id) { return id != kNoValue && analysis.values[id].ragged; };
  return std::ranges::any_of(analysis.obligations, [&](const Decided& decided) {
    return decided.outcome == Outcome::kRuntime &&
           (decided.node->domain == ragged::kDomain ||
            std::ranges::any_of(decided.node->inputs, is_ragged));
  });
}

}  // namespace shapeproof
