#include "engine/verify/verifier.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "engine/verify/contract.h"
#include "engine/verify/element_obligation.h"
#include "engine/verify/judge.h"
#include "engine/verify/memory_bound.h"
#include "ops/lang/instance.h"
#include "ops/registry.h"
#include "solver/printer.h"

namespace shapeproof {
namespace {

absl::StatusOr<Analysis> Analyse(const Graph& graph, const VerifyOptions& options, Z3Backend& z3,
                                 const DimValues* fixed);

// Walks a graph once, in order.
class Verifier {
 public:
  Verifier(const Graph& graph, const VerifyOptions& options, Z3Backend& z3, Analysis& analysis,
           bool confirms)
      : graph_(graph),
        options_(options),
        z3_(z3),
        analysis_(analysis),
        judge_(analysis.domain, z3),
        confirms_(confirms),
        from_contents_(graph.values.size()) {}

  absl::Status Run() {
    SP_RETURN_IF_ERROR(ReadSources());
    analysis_.nodes.resize(graph_.nodes.size());
    for (size_t i = 0; i < graph_.nodes.size() && !invalid_; ++i) {
      node_ = &graph_.nodes[i];
      result_ = &analysis_.nodes[i];
      Visit();
    }
    analysis_.contract = judge_.contract();
    analysis_.verdict = invalid_                                 ? Verdict::kInvalid
                        : analysis_.Count(Outcome::kRefuted) > 0 ? Verdict::kRefuted
                        : analysis_.Count(Outcome::kUnknown) > 0 ? Verdict::kUnknown
                        : analysis_.Count(Outcome::kRuntime) > 0 ? Verdict::kGuarded
                                                                 : Verdict::kProved;
    if (invalid_) analysis_.contract = {{false}, true};
    return absl::OkStatus();
  }

 private:
  absl::Status ReadSources() {
    const std::vector<Cond>& facts = analysis_.domain.facts;
    const Answer::Kind empty = AllOf(facts).IsFalse() ? Answer::Kind::kProved : judge_.ProveEmpty();
    if (empty == Answer::Kind::kProved) {
      return absl::InvalidArgumentError(
          "the assumptions and ranges contradict each other: no input is allowed");
    }
    if (empty == Answer::Kind::kUnknown) {
      analysis_.findings.push_back({Outcome::kUnknown, "", "", "domain",
                                    "the solver found no input that meets the assumptions"});
    }
    known_.resize(graph_.values.size());
    for (size_t id = 0; id < graph_.values.size(); ++id) {
      if (!graph_.values[id].constant) continue;
      SP_ASSIGN_OR_RETURN(known_[id], TensorInfo::OfConstant(*graph_.values[id].constant));
    }
    for (const InputSpec& input : analysis_.domain.inputs) {
      known_[input.value] = input.type;
      from_contents_[input.value] = true;
      memory_.NoteTensor(*input.type.shape);
    }
    analysis_.values = known_;
    return absl::OkStatus();
  }

  void Visit() {
    const absl::StatusOr<const Rule*> rule =
        Registry::BuiltIn().Find(node_->domain, node_->op, node_->opset);
    if (absl::IsInvalidArgument(rule.status())) {
      Decide({.id = node_->op + ".opset",
              .condition = false,
              .message = Message("{}", {std::string(rule.status().message())})});
      return;
    }
    if (!rule.ok()) return GiveUp(node_->op + ".rule", rule.status());
    result_->rule = *rule;
    Instance instance = Instantiate(**rule, MakeOperands());
    for (const Obligation& obligation : instance.obligations) {
      if (obligation.advisory) {
        Advise(obligation);
      } else if (obligation.elements) {
        DecideElements(obligation);
      } else {
        Decide(obligation);
      }
      if (invalid_) return;
    }
    if (!instance.status.ok()) GiveUp(instance.stopped_at, instance.status);
    result_->complete = instance.status.ok();
    for (auto& [name, values] : instance.params) Simplify(values);
    result_->params = std::move(instance.params);
    for (size_t i = 0; i < node_->outputs.size(); ++i) {
      if (node_->outputs[i] != kNoValue) Define(node_->outputs[i], std::move(instance.outputs[i]));
    }
  }

  Operands MakeOperands() {
    Operands operands = {{}, &node_->attributes, static_cast<int>(node_->outputs.size())};
    for (const ValueId id : node_->inputs) {
      operands.inputs.push_back(id == kNoValue ? nullptr : &known_[id]);
    }
    operands.unknown_elements = [this](int input) { return StandIns(node_->inputs[input]); };
    operands.new_size = [this](const std::string& name, const Expr& low, const Expr& high) {
      const Expr size =
          analysis_.pool->Symbol(absl::StrCat(node_->name, ".", name),
                                 Intersect(Hull(low.range(), high.range()), {0, kMaxElements}));
      judge_.AddHidden(size.node(), true);
      judge_.prover().Assume(size >= low && size <= high);
      return size;
    };
    operands.stays_within = [this](const Expr& value, const Interval& range) {
      return memory_.Of(value).Within(range) ||
             judge_.prover().Implies(value >= range.low && value <= range.high);
    };
    return operands;
  }

  // Gives each element of a small tensor a symbol of its own, within the tensor's bounds.
  std::optional<Exprs> StandIns(ValueId id) {
    TensorInfo& tensor = known_[id];
    const std::optional<Shape> shape = tensor.TrackableShape();
    if (!shape) return std::nullopt;
    const Bounds bounds = tensor.bounds();
    const Interval range =
        Intersect(RangeOf(tensor.dtype), Hull(bounds.low.range(), bounds.high.range()));
    Exprs elements;
    for (int64_t i = 0; i < ElementCount(*shape); ++i) {
      if (bounds.low.Is(bounds.high) || (bounds.attained && ElementCount(*shape) == 1)) {
        elements.push_back(bounds.low);
        continue;
      }
      const Expr element =
          analysis_.pool->Symbol(absl::StrCat(graph_.values[id].name, "[", i, "]"), range);
      judge_.AddHidden(element.node(), from_contents_[id]);
      judge_.prover().Assume(element >= bounds.low && element <= bounds.high);
      elements.push_back(element);
    }
    return tensor.contents.elements = elements;
  }

  void Simplify(Exprs& values) {
    for (Expr& value : values) value = judge_.prover().Simplify(value);
  }

  void Define(ValueId id, TensorInfo tensor) {
    if (tensor.shape) {
      Simplify(*tensor.shape);
      memory_.NoteTensor(*tensor.shape);
    }
    std::optional<Exprs>& elements = tensor.contents.elements;
    if (elements) Simplify(*elements);
    from_contents_[id] =
        elements ? std::any_of(elements->begin(), elements->end(),
                               [&](const Expr& e) { return judge_.DependsOnContents(e); })
                 : std::any_of(node_->inputs.begin(), node_->inputs.end(), [&](ValueId input) {
                     return input != kNoValue && from_contents_[input];
                   });
    CheckAnnotation(graph_.values[id], tensor);
    analysis_.values[id] = tensor;
    known_[id] = std::move(tensor);
  }

  // What the file declares of a value is a claim to check, never a fact to lean on.
  void CheckAnnotation(const Value& value, const TensorInfo& tensor) {
    const DeclaredType& declared = value.declared;
    if (!tensor.shape) return;
    bool wrong = declared.dtype != DType::kUnknown && declared.dtype != tensor.dtype;
    std::string dims;
    if (declared.shape) {
      wrong |= declared.shape->size() != tensor.shape->size();
      for (size_t axis = 0; axis < declared.shape->size(); ++axis) {
        const auto* size = std::get_if<int64_t>(&(*declared.shape)[axis]);
        absl::StrAppend(
            &dims, axis == 0 ? "" : ", ",
            size != nullptr ? absl::StrCat(*size) : std::get<std::string>((*declared.shape)[axis]));
        wrong = wrong ||
                (size != nullptr && judge_.prover().Prove((*tensor.shape)[axis] == *size).kind ==
                                        Answer::Kind::kRefuted);
      }
    }
    if (!wrong) return;
    Report(Outcome::kWarning, "annotation",
           absl::StrCat(value.name, " is declared as ", DTypeName(declared.dtype),
                        declared.shape ? "[" + dims + "]" : "", " but is ", TypeText(tensor)));
  }

  Finding& Report(Outcome outcome, const std::string& constraint, std::string message) {
    return analysis_.findings.emplace_back(
        Finding{outcome, node_->name, node_->op, constraint, std::move(message)});
  }

  void GiveUp(const std::string& constraint, const absl::Status& why) {
    judge_.MarkInexact();
    // The node that first lost track of a shape has been reported, and stands for those after it.
    const bool inherited = result_->rule != nullptr &&
                           std::any_of(node_->inputs.begin(), node_->inputs.end(), [&](ValueId id) {
                             return id != kNoValue && !known_[id].shape;
                           });
    if (!inherited) Report(Outcome::kUnknown, constraint, std::string(why.message()));
  }

  void Advise(const Obligation& advice) {
    if (judge_.prover().Implies(advice.condition)) return;
    Report(Outcome::kWarning, advice.id, advice.message.Text());
  }

  void Decide(Obligation obligation) {
    obligation.condition = Cond(judge_.prover().Simplify(obligation.condition.expr()));
    const Decision decision = judge_.Decide(obligation.condition);
    if (decision.outcome == Outcome::kProved) {
      ++result_->proved;
      return;
    }
    Finding& finding = Report(decision.outcome, obligation.id, obligation.message.Text());
    if (decision.outcome == Outcome::kRefuted) {
      Counterexample example = MakeCounterexample(obligation.message, decision.model);
      if (!confirms_ || Confirms(example)) finding.counterexample = std::move(example);
      if (!finding.counterexample && !decision.always) finding.outcome = Outcome::kUnknown;
    }
    invalid_ = decision.always;
    result_->checks.push_back(std::move(obligation));
  }

  void DecideElements(Obligation obligation) {
    const ValueId id = node_->inputs[obligation.elements->input];
    const std::string& name = graph_.values[id].name;
    const Restatement restated = Restate(obligation, known_[id], name);
    for (const Obligation& part : restated.necessary) {
      if (!invalid_) Decide(part);
    }
    if (invalid_) return;
    if (judge_.prover().Prove(restated.sufficient).kind == Answer::Kind::kProved) {
      result_->proved += restated.necessary.empty() ? 1 : 0;
      return;
    }
    obligation.message = Describe(*obligation.elements, name);
    // If the shapes alone decide these elements, some shape may fail whatever the contents.
    if (!from_contents_[id]) judge_.MarkInexact();
    Report(from_contents_[id] ? Outcome::kRuntime : Outcome::kUnknown, obligation.id,
           obligation.message.Text());
    Narrow(known_[id], *obligation.elements);
    result_->checks.push_back(std::move(obligation));
  }

  Counterexample MakeCounterexample(const Message& message, const Assignment& model) const {
    Counterexample example;
    Assignment dims;
    for (const InputDim& dim : analysis_.domain.dims) {
      example.dims.emplace_back(dim.name, ValueIn(model, dim.value).value_or(0));
      if (dim.symbol != nullptr) dims[dim.symbol] = example.dims.back().second;
    }
    example.message = message.Text([&](Expr formula) {
      for (const auto& [symbol, value] : dims) formula = Substitute(formula, symbol, value);
      return formula;
    });
    return example;
  }

  // Applies the rules again to plain numbers, where no simplification can have misled them.
  bool Confirms(const Counterexample& example) const {
    const DimValues fixed(example.dims.begin(), example.dims.end());
    const absl::StatusOr<Analysis> replay = Analyse(graph_, options_, z3_, &fixed);
    return replay.ok() && replay->verdict == Verdict::kInvalid;
  }

  const Graph& graph_;
  const VerifyOptions& options_;
  Z3Backend& z3_;
  Analysis& analysis_;
  Judge judge_;
  MemoryBound memory_;
  bool confirms_;
  bool invalid_ = false;
  // By ValueId: as in the analysis, with what the checks so far have added.
  std::vector<TensorInfo> known_;
  // By ValueId: whether the inputs' elements can change the value's.
  std::vector<bool> from_contents_;
  const Node* node_ = nullptr;
  NodeAnalysis* result_ = nullptr;
};

absl::StatusOr<Analysis> Analyse(const Graph& graph, const VerifyOptions& options, Z3Backend& z3,
                                 const DimValues* fixed) {
  Analysis analysis;
  analysis.pool = std::make_unique<ExprPool>();
  SP_ASSIGN_OR_RETURN(analysis.domain, MakeDomain(graph, options.domain, *analysis.pool,
                                                  fixed != nullptr ? *fixed : DimValues()));
  SP_RETURN_IF_ERROR(Verifier(graph, options, z3, analysis, fixed == nullptr).Run());
  return analysis;
}

}  // namespace

int Analysis::Count(Outcome outcome) const {
  int count = 0;
  for (const Finding& finding : findings) count += finding.outcome == outcome ? 1 : 0;
  for (const NodeAnalysis& node : nodes) count += outcome == Outcome::kProved ? node.proved : 0;
  return count;
}

absl::StatusOr<Analysis> Verify(const Graph& graph, const VerifyOptions& options) {
  Z3Backend z3(options.solver_time);
  SP_ASSIGN_OR_RETURN(Analysis analysis, Analyse(graph, options, z3, nullptr));
  if (options.shorten_contract) {
    analysis.contract.conditions = Shorten(analysis.contract.conditions, analysis.domain, z3);
  }
  return analysis;
}

}  // namespace shapeproof
