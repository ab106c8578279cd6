#include "engine/rewrite/instrument/node_checks.h"

#include <algorithm>
#include <deque>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "engine/prove/verify/value_kind.h"
#include "ops/lang/instance.h"
#include "ops/registry.h"
#include "solver/printer.h"

namespace shapeproof {
namespace {

using Kind = Reading::Kind;

constexpr size_t kMaxQuotedCondition = 120;

// A node's inputs, with a symbol that can be read in the place of each formula.
class ReadableInputs {
 public:
  ReadableInputs(const Node& node, bool after_split, const Graph& graph, const Analysis& analysis,
                 Readings& readings)
      : node_(node), after_split_(after_split), analysis_(analysis), readings_(readings) {
    for (const ValueId id : node.inputs) {
      TensorInfo& tensor =
          tensors_.emplace_back(id == kNoValue ? TensorInfo() : analysis.values[id]);
      if (id != kNoValue && !graph.values[id].constant) ReadShape(id, tensor);
    }
    for (size_t i = 0; i < tensors_.size(); ++i) {
      const ValueId id = node.inputs[i];
      if (id == kNoValue || graph.values[id].constant) continue;
      tensors_[i].contents = {.floats = tensors_[i].contents.floats};
      if (analysis.values[id].contents.elements) ReadElements(i);
    }
  }

  Operands MakeOperands() {
    Operands operands = {{}, &node_.attributes, static_cast<int>(node_.outputs.size())};
    for (size_t i = 0; i < tensors_.size(); ++i) {
      operands.inputs.push_back(node_.inputs[i] == kNoValue ? nullptr : &tensors_[i]);
    }
    operands.unknown_elements = [this](int input) { return ReadElements(input); };
    return operands;
  }

  // After a split, what the analysis says of a value may be true of just the branch that does not
  // fail. These say that it is that one.
  Cond assumed() const { return AllOf(assumed_); }

 private:
  Expr Symbol(const Reading& reading, const Interval& range) {
    const Expr symbol = analysis_.pool->Symbol("read", range);
    readings_[symbol.node()] = reading;
    return symbol;
  }

  // Sizes that are proved equal share a symbol, so that nothing proved is checked.
  Expr Replace(const Expr& known, const Reading& reading, const Interval& range) {
    if (known.constant()) {
      if (after_split_) assumed_.push_back(Symbol(reading, range) == known);
      return known;
    }
    if (after_split_ || known.overflowed()) return Symbol(reading, range);
    if (!shared_.contains(known.node())) shared_[known.node()] = Symbol(reading, range);
    return shared_[known.node()];
  }

  void ReadShape(ValueId id, TensorInfo& tensor) {
    if (tensor.has_value) {
      tensor.has_value = Symbol({Kind::kHasValue, id}, {0, 1}) == 1;
    } else if (tensor.length) {
      tensor.length = Replace(*tensor.length, {Kind::kLength, id}, kAnyDimRange);
    } else if (std::optional<Exprs>& shape = tensor.shape) {
      Replace(shape->size(), {Kind::kRank, id}, {0, kMaxRank});
      for (int64_t axis = 0; axis < std::ssize(*shape); ++axis) {
        (*shape)[axis] = Replace((*shape)[axis], {Kind::kDim, id, axis}, kAnyDimRange);
      }
    }
  }

  std::optional<Exprs> ReadElements(size_t input) {
    const ValueId id = node_.inputs[input];
    TensorInfo& tensor = tensors_[input];
    const std::optional<Shape> shape = tensor.TrackableShape();
    // A u64 does not fit the guards' arithmetic.
    if (!shape || IsContainer(tensor) || tensor.dtype == DType::kU64) return std::nullopt;
    const std::optional<Exprs>& known = analysis_.values[id].contents.elements;
    Exprs elements;
    for (int64_t i = 0; i < ElementCount(*shape); ++i) {
      elements.push_back(Replace(known ? (*known)[i] : Expr::Overflow(), {Kind::kElement, id, i},
                                 RangeOf(tensor.dtype)));
    }
    tensor.contents = Contents::Of(elements);
    return elements;
  }

  const Node& node_;
  bool after_split_;
  const Analysis& analysis_;
  Readings& readings_;
  std::deque<TensorInfo> tensors_;
  std::unordered_map<const ExprNode*, Expr> shared_;
  std::vector<Cond> assumed_;
};

Exprs FormulasOf(const NodeCheck& check) {
  Exprs formulas = {check.condition.expr()};
  if (!check.elements) return formulas;
  formulas.insert(formulas.end(), check.elements->low.begin(), check.elements->low.end());
  formulas.insert(formulas.end(), check.elements->high.begin(), check.elements->high.end());
  return formulas;
}

bool IsReadable(const NodeCheck& check, const Readings& readings) {
  for (const Expr& formula : FormulasOf(check)) {
    if (formula.overflowed()) return false;
    for (const ExprNode* symbol : formula.symbols()) {
      if (!readings.contains(symbol)) return false;
    }
  }
  return true;
}

// What the obligations require, in the model's own terms.
std::string NameOf(const std::vector<const Decided*>& group) {
  std::vector<std::string> parts;
  for (const Decided* decided : group) {
    const Obligation& obligation = decided->obligation;
    std::string text = "requires " + ToString(obligation.condition);
    if (obligation.condition.expr().constant() || text.size() > kMaxQuotedCondition) {
      text = obligation.message.Text();
    }
    if (std::count(parts.begin(), parts.end(), text) == 0) parts.push_back(std::move(text));
  }
  return absl::StrCat(group[0]->obligation.id, " at ", group[0]->node->name, ": ",
                      absl::StrJoin(parts, "; "));
}

}  // namespace

std::vector<ValueId> NodeCheck::Reads(const Readings& readings) const {
  std::vector<ValueId> ids;
  if (elements) ids.push_back(tensor);
  for (const Expr& formula : FormulasOf(*this)) {
    for (const ExprNode* symbol : formula.symbols()) ids.push_back(readings.at(symbol).value);
  }
  return ids;
}

NodeChecks MakeNodeChecks(const Node& node, const std::vector<const Decided*>& unproved,
                          bool after_split, const Graph& graph, const Analysis& analysis,
                          Readings& readings) {
  const absl::StatusOr<const Rule*> rule =
      Registry::BuiltIn().Find(node.domain, node.op, node.opset);
  if (!rule.ok()) return {{}, unproved};
  ReadableInputs inputs(node, after_split, graph, analysis, readings);
  const Instance instance = Instantiate(**rule, inputs.MakeOperands());
  NodeChecks result;
  if (!inputs.assumed().IsTrue()) result.checks.push_back({NameOf(unproved), inputs.assumed()});

  std::vector<std::string> ids;
  for (const Decided* decided : unproved) {
    const std::string& id = decided->obligation.id;
    if (std::count(ids.begin(), ids.end(), id) == 0) ids.push_back(id);
  }
  for (const std::string& id : ids) {
    std::vector<const Decided*> group;
    std::copy_if(unproved.begin(), unproved.end(), std::back_inserter(group),
                 [&](const Decided* decided) { return decided->obligation.id == id; });
    // One check for all that the constraint says of shapes, and one for each tensor's elements.
    std::vector<NodeCheck> checks = {{NameOf(group)}};
    bool reached = false;
    for (const Obligation& obligation : instance.obligations) {
      if (obligation.id != id || obligation.advisory) continue;
      reached = true;
      checks[0].condition = checks[0].condition && obligation.condition;
      if (const std::optional<ElementCondition>& elements = obligation.elements) {
        checks.push_back({checks[0].name, true, elements, node.inputs[elements->input]});
      }
    }
    const size_t unreadable =
        std::erase_if(checks, [&](const NodeCheck& check) { return !IsReadable(check, readings); });
    std::copy_if(
        checks.begin(), checks.end(), std::back_inserter(result.checks),
        [](const NodeCheck& check) { return check.elements || !check.condition.IsTrue(); });
    const bool whole = instance.has_all_obligations || instance.status.ok() ||
                       (reached && instance.stopped_at != id);
    if (unreadable > 0 || !whole) {
      result.missed.insert(result.missed.end(), group.begin(), group.end());
    }
  }
  return result;
}

}  // namespace shapeproof
