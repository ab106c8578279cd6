#include "engine/prove/report/inferred_types.h"

#include <map>
#include <string>

#include "absl/strings/str_cat.h"
#include "engine/prove/verify/split.h"
#include "engine/prove/verify/value_kind.h"
#include "solver/printer.h"

namespace shapeproof {
namespace {

// A formula is repeated for each value, and nobody reads one that is larger.
constexpr int64_t kMaxFormulaSize = 200;

// Runtimes reuse memory between tensors whose dims have the same names, so a name must never stand
// for two sizes, though two symbols may share one.
class DimNames {
 public:
  DeclaredDim Of(const Expr& dim) {
    if (dim.constant() && dim.range().Within({0, INT64_MAX})) {
      return static_cast<int64_t>(*dim.constant());
    }
    if (dim.constant() || dim.overflowed() || dim.node()->tree_size > kMaxFormulaSize) {
      return std::string();
    }
    const std::string name = dim.kind() == ExprKind::kSymbol ? dim.node()->name : ToString(dim);
    return meanings_.try_emplace(name, dim).first->second.Is(dim) ? name : std::string();
  }

  void Reserve(const std::string& name, const Expr& meaning) { meanings_.emplace(name, meaning); }

 private:
  std::map<std::string, Expr> meanings_;
};

// After branches of different ranks, the nodes are analysed once for each, and the values in their
// bodies may hold what only one pass found.
void ForgetBodiesAfterSplits(const std::vector<Node>& nodes, const Analysis& analysis, bool forget,
                             std::vector<DeclaredType>& types) {
  bool after_split = forget;
  for (const Node& node : nodes) {
    for (const auto& entry : node.bodies) {
      ForgetBodiesAfterSplits(entry.second.nodes, analysis, after_split, types);
    }
    after_split |= SplitsTheAnalysis(node, analysis);
    for (const ValueId id : node.outputs) {
      if (forget && id != kNoValue) types[id] = {};
    }
  }
}

absl::Status WhyInvalid(const Analysis& analysis) {
  std::string cause;
  for (const Finding& finding : analysis.findings) {
    if (finding.outcome != Outcome::kRefuted) continue;
    cause = absl::StrCat(": node '", finding.node, "' breaks ", finding.constraint, ": ",
                         finding.message);
  }
  return absl::FailedPreconditionError(absl::StrCat("the model is invalid", cause));
}

}  // namespace

absl::StatusOr<std::vector<DeclaredType>> InferredTypes(const Graph& graph,
                                                        const Analysis& analysis,
                                                        const Analysis& general) {
  if (analysis.verdict == Verdict::kInvalid) return WhyInvalid(analysis);
  for (const ValueId id : graph.inputs) {
    const Value& input = graph.values[id];
    if (analysis.values[id].dtype == input.declared.dtype) continue;
    return absl::InvalidArgumentError(absl::StrCat(
        "annotations must fit the dtype that the model declares for '", input.name, "'"));
  }
  DimNames names;
  for (const InputDim& dim : analysis.domain.dims) names.Reserve(dim.name, dim.value);
  std::vector<DeclaredType> types(graph.values.size());
  for (size_t id = 0; id < types.size(); ++id) {
    const TensorInfo& value = analysis.values[id];
    if (!HasKnownKind(value)) continue;
    DeclaredType& type = types[id];
    type.dtype = value.dtype;
    type.is_sequence = value.length.has_value();
    type.is_optional = value.has_value.has_value();
    if (!value.shape) continue;
    type.shape.emplace().reserve(value.shape->size());
    const std::optional<Exprs>& anywhere = general.values[id].shape;
    for (size_t axis = 0; axis < value.shape->size(); ++axis) {
      // A runtime folds a number into the graph, so it must hold for an empty input too.
      const Expr& dim = (*value.shape)[axis];
      const bool misleads = dim.constant() && anywhere && anywhere->size() == value.shape->size() &&
                            !(*anywhere)[axis].Is(dim);
      type.shape->push_back(misleads ? std::string() : names.Of(dim));
    }
  }
  ForgetBodiesAfterSplits(graph.nodes, analysis, false, types);
  return types;
}

}  // namespace shapeproof
