#include "engine/contract/derive/make_contract.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "engine/contract/derive/entry_conditions.h"
#include "engine/contract/derive/guard_proofs.h"
#include "engine/contract/derive/input_terms.h"
#include "engine/contract/derive/input_views.h"
#include "engine/prove/report/report.h"
#include "engine/prove/verify/split.h"
#include "engine/prove/verify/value_kind.h"
#include "ops/lang/categories.h"
#include "solver/parser.h"
#include "solver/printer.h"
#include "solver/rewrite.h"

namespace shapeproof {
namespace {

// Writes the contract for one choice of dtypes.
class ContractMaker {
 public:
  ContractMaker(const Graph& graph, const Analysis& analysis)
      : graph_(graph), analysis_(analysis), views_(graph, analysis) {}

  ContractFile Make(Z3Backend& z3) && {
    AddInputs();
    const EntryConditions entry = ChooseEntryConditions(
        analysis_, z3, [&](const Cond& cond) { return Spell(cond.expr()).has_value(); });
    for (const Cond& cond : entry.conditions) file_.dim_conditions.push_back(ToString(cond));
    // Their shapes are spelt with dims alone, so they come before the elements get names.
    for (const ValueId id : graph_.outputs) AddOutput(id);
    NameElements();
    std::set<const Node*> always_reached;
    for (const Node& node : graph_.nodes) {
      always_reached.insert(&node);
      if (SplitsTheAnalysis(node, analysis_)) break;
    }
    for (const Decided* decided : entry.left) {
      const bool added =
          always_reached.contains(decided->node) && !decided->is_conditional &&
          (decided->obligation.elements ? AddRange(*decided) : AddCondition(decided->obligation));
      if (!added) AddUnchecked(Describe(*decided));
    }
    for (const Finding* finding : FindingsWithoutFormula(analysis_)) {
      AddUnchecked({finding->node, finding->constraint, finding->message});
    }
    return std::move(file_);
  }

 private:
  const std::string& NameOf(ValueId id) const { return graph_.values[id].name; }

  void AddUnchecked(ContractFile::Unchecked item) {
    if (listed_.insert(item.Text()).second) file_.unchecked.push_back(std::move(item));
  }

  void AddInputs() {
    file_ = InputTermsOf(graph_, analysis_.domain).contract;
    for (const ContractFile::Input& input : file_.inputs) {
      for (const auto& size : input.shape) {
        const auto* name = std::get_if<std::string>(&size);
        if (name != nullptr && !names_.contains(*name))
          names_[*name] = scratch_.Symbol(*name, {0, INT64_MAX});
      }
    }
    for (const InputDim& dim : analysis_.domain.dims) {
      if (dim.symbol != nullptr && names_.contains(dim.name)) spelt_[dim.symbol] = dim.value;
    }
    std::erase_if(file_.domain, [&](const std::string& text) {
      if (ReadsBack(text)) return false;
      AddUnchecked({"", "domain", text});
      return true;
    });
  }

  void AddOutput(ValueId id) {
    const TensorInfo& type = analysis_.values[id];
    ContractFile::Output& output = file_.outputs.emplace_back(
        ContractFile::Output{NameOf(id), IsMap(type.dtype) ? DType::kUnknown : type.dtype});
    if (!type.shape || IsContainer(type)) return;
    output.shape.emplace();
    for (const Expr& dim : *type.shape) output.shape->push_back(Spell(dim).value_or(""));
  }

  void NameElements() {
    const std::map<std::string, Expr> dims = names_;
    for (const auto& [symbol, value, position] : analysis_.element_symbols) {
      const std::optional<InputView> view = views_.Of(value);
      if (!view || !view->in_order) continue;
      if (view->slice && analysis_.values[view->input].shape->size() != 1) continue;
      const std::string name =
          absl::StrCat(NameOf(view->input), "[", view->slice ? view->slice->index : position, "]");
      if (dims.contains(name)) continue;
      names_.try_emplace(name, scratch_.Symbol(name, {INT64_MIN, UINT64_MAX}));
      spelt_[symbol] = analysis_.pool->Symbol(name, symbol->range);
    }
  }

  bool ReadsBack(const std::string& text) {
    const auto lookup = [&](const std::string& name) -> absl::StatusOr<Expr> {
      if (names_.contains(name)) return names_[name];
      return absl::NotFoundError(name);
    };
    return ParseExpr(text, lookup).ok();
  }

  // Empty if it needs more than the inputs, or is more than the guard library can read.
  std::optional<std::string> Spell(const Expr& expr) {
    for (const ExprNode* symbol : expr.symbols()) {
      if (!spelt_.contains(symbol)) return std::nullopt;
    }
    RewriteCache renamed = spelt_;
    std::string text = ToString(Rewrite(expr, std::identity(), renamed));
    return ReadsBack(text) ? std::optional(std::move(text)) : std::nullopt;
  }

  bool AddCondition(const Obligation& obligation) {
    const std::optional<std::string> text = Spell(obligation.condition.expr());
    if (!text || obligation.condition.expr().constant()) return false;
    if (listed_.insert(*text).second) file_.element_conditions.push_back(*text);
    return true;
  }

  bool AddRange(const Decided& decided) {
    const Node& node = *decided.node;
    const ElementCondition& wanted = *decided.obligation.elements;
    const ValueId id = node.inputs[wanted.input];
    const std::optional<InputView> view = views_.Of(id);
    if (!view || (!view->in_order && wanted.low.size() > 1)) return false;
    ContractFile::Range range = {.input = NameOf(view->input),
                                 .slice = view->slice,
                                 .outside = wanted.forbidden,
                                 .node = node.name,
                                 .constraint = decided.obligation.id};
    for (size_t i = 0; i < wanted.low.size(); ++i) {
      const std::optional<std::string> low = Spell(wanted.low[i]);
      const std::optional<std::string> high = Spell(wanted.high[i]);
      if (!low || !high) return false;
      range.low.push_back(*low);
      range.high.push_back(*high);
    }
    file_.ranges.push_back(range);
    if (!wanted.categories) return true;
    // Each range costs a pass over the input.
    constexpr size_t kMaxGaps = 64;
    const std::vector<Interval> gaps = wanted.categories->Gaps();
    if (gaps.size() > kMaxGaps) return false;
    range.outside = true;
    for (const Interval& gap : gaps) {
      range.low = {ToString(gap.low)};
      range.high = {ToString(gap.high)};
      file_.ranges.push_back(range);
    }
    return true;
  }

  const Graph& graph_;
  const Analysis& analysis_;
  InputViews views_;
  ContractFile file_;
  // The symbols that the inputs decide, each with one that has the name it goes by in the file.
  RewriteCache spelt_;
  // Those names, as the guard library will read them.
  ExprPool scratch_;
  std::map<std::string, Expr> names_;
  std::set<std::string> listed_;
};

// Makes what a narrower proof found apply only to the inputs that it covers.
void LimitToCovered(const Domain& domain, ContractFile& file) {
  for (const InputDim& dim : domain.dims) {
    if (dim.derived) continue;
    const auto [low, high] = dim.value.range();
    file.covers.push_back({dim.name, static_cast<int64_t>(low), static_cast<int64_t>(high)});
  }
  if (std::string text = UncoveredText(domain); !text.empty()) {
    file.unchecked.push_back({"", "domain", std::move(text)});
  }
  if (domain.assumed_labels.IsTrue()) return;
  const std::string broken = ToString(!domain.assumed_labels);
  for (auto* conditions : {&file.dim_conditions, &file.element_conditions}) {
    for (std::string& text : *conditions) absl::StrAppend(&text, " || ", broken);
  }
  // A range and an output's shape have no place for a condition.
  for (const ContractFile::Range& range : std::exchange(file.ranges, {})) {
    if (range.node.empty()) continue;
    file.unchecked.push_back({range.node, range.constraint, "the range of " + range.input});
  }
  for (ContractFile::Output& output : file.outputs) {
    if (output.shape) std::ranges::fill(*output.shape, "");
  }
}

void AddForEveryInput(ContractFile partial, ContractFile& file) {
  for (std::string& text : partial.dim_conditions) {
    std::erase(file.dim_conditions, text);
    file.domain.push_back(std::move(text));
  }
  for (ContractFile::Range& range : partial.ranges) {
    range.always = true;
    const auto is_same = [&](const auto& other) {
      return other.node == range.node && other.constraint == range.constraint;
    };
    std::erase_if(file.ranges, [&](const ContractFile::Range& other) {
      return !other.always && other.input == range.input && is_same(other);
    });
    if (!range.node.empty()) std::erase_if(file.unchecked, is_same);
    file.ranges.push_back(std::move(range));
  }
}

// Lets `file` take the dtypes of `other` too, if the two differ in nothing else.
bool MergeDTypes(ContractFile& file, ContractFile other) {
  for (size_t i = 0; i < file.inputs.size(); ++i) {
    std::vector<DType>& dtypes = file.inputs[i].dtypes;
    const DType added = other.inputs[i].dtypes[0];
    if (std::count(dtypes.begin(), dtypes.end(), added) == 0) dtypes.push_back(added);
    other.inputs[i].dtypes = dtypes;
  }
  for (size_t i = 0; i < file.outputs.size(); ++i) {
    if (file.outputs[i].dtype != other.outputs[i].dtype) file.outputs[i].dtype = DType::kUnknown;
    other.outputs[i].dtype = file.outputs[i].dtype;
  }
  return ToJson(file) == ToJson(other);
}

}  // namespace

absl::StatusOr<ContractFile> MakeContract(Graph graph, const VerifyOptions& options) {
  Z3Backend z3(options.solver_time);
  SP_ASSIGN_OR_RETURN(const GuardProofs proofs, ProveForGuards(graph, options, z3));
  const Analysis& analysis = proofs.whole;
  for (const ValueId id : graph.inputs) {
    if (analysis.values[id].shape || IsContainer(analysis.values[id])) continue;
    return absl::InvalidArgumentError(NoRankText(graph.values[id].name));
  }
  ContractFile file = ContractMaker(graph, analysis).Make(z3);
  for (const Analysis& other : analysis.other_choices) {
    if (other.verdict == Verdict::kInvalid ||
        !MergeDTypes(file, ContractMaker(graph, other).Make(z3))) {
      return absl::InvalidArgumentError(
          "the choices that --dtype allows have different conditions; write a contract for each");
    }
  }
  if (proofs.partial) {
    LimitToCovered(analysis.domain, file);
    AddForEveryInput(ContractMaker(graph, *proofs.partial).Make(z3), file);
  }
  std::ranges::copy(proofs.unreadable_flags, std::back_inserter(file.unchecked));
  file.verdict = VerdictName(proofs.verdict);
  return file;
}

}  // namespace shapeproof
