#include "engine/compile/dim_uses.h"

#include <unordered_map>

#include "engine/prove/verify/analysis.h"

namespace shapeproof {
namespace {

class DimUseFinder {
 public:
  DimUseFinder(const Domain& domain, const Program& program)
      : program_(program), placing_(program.values.size()) {
    for (size_t i = 0; i < domain.dims.size(); ++i) sets_[domain.dims[i].symbol] |= OnlyDim(i);
  }

  DimSet Visit(const Step& step) {
    if (step.kind == StepKind::kConcrete || step.data_dependent) return kEveryDim;
    if (step.shares >= 0) {
      placing_[step.outputs[0]] = placing_[step.inputs[step.shares]] | In(step.offset) |
                                  OfValue(step.outputs[0]);  // An empty view has no offset.
    }
    DimSet used = 0;
    for (const ValueId id : step.inputs) used |= OfValue(id);
    for (const ValueId id : step.outputs) used |= OfValue(id);
    for (const auto& [name, list] : step.params) used |= In(list);
    if (step.kind == StepKind::kFormula) {
      used |= In(*program_.values[step.outputs[0]].type.contents.elements);
    }
    if (step.check != nullptr && step.check->elements) {
      used |= In(step.check->elements->low) | In(step.check->elements->high);
    }
    return used;
  }

 private:
  DimSet In(const Expr& formula) const {
    if (formula.overflowed()) return kEveryDim;
    DimSet used = 0;
    for (const ExprNode* symbol : formula.symbols()) {
      const auto found = sets_.find(symbol);
      used |= found != sets_.end() ? found->second : kEveryDim;
    }
    return used;
  }

  DimSet In(const Exprs& formulas) const {
    DimSet used = 0;
    for (const Expr& formula : formulas) used |= In(formula);
    return used;
  }

  DimSet OfValue(ValueId id) const {
    if (id == kNoValue) return 0;
    const std::optional<Exprs>& shape = program_.values[id].type.shape;
    return shape ? In(*shape) | placing_[id] : kEveryDim;
  }

  const Program& program_;
  std::unordered_map<const ExprNode*, DimSet> sets_;
  // By ValueId: the dims that its place within its buffer depends on.
  std::vector<DimSet> placing_;
};

}  // namespace

void FindDimUses(const Domain& domain, Program& program) {
  DimUseFinder finder(domain, program);
  for (Step& step : program.steps) step.dims_used = finder.Visit(step);
}

}  // namespace shapeproof
