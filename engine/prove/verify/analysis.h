#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "engine/prove/verify/domain.h"
#include "ops/lang/operands.h"
#include "ops/lang/rule.h"

namespace shapeproof {

enum class Verdict : uint8_t { kProved, kGuarded, kRefuted, kInvalid, kUnknown };

// What became of one obligation.
enum class Outcome : uint8_t { kProved, kRuntime, kRefuted, kUnknown, kWarning };

// Dtypes for the inputs that --dtype names.
using DTypeChoice = std::map<std::string, DType>;

struct Counterexample {
  DimSizes dims;
  std::string message;  // The finding's, in numbers.
};

struct Finding {
  Outcome outcome = Outcome::kUnknown;
  std::string node = {};
  std::string op = {};
  std::string constraint = {};
  std::string message = {};
  std::optional<Counterexample> counterexample = {};
  DTypeChoice dtypes = {};
  const Node* at = nullptr;  // Null for a finding about the whole graph.
  // Its place in the `obligations` of the analysis for its dtypes, or -1 if it has no formula.
  int obligation = -1;
};

// `node` may be null.
Finding FindingAt(const Node* node, Outcome outcome, std::string constraint, std::string message);

absl::StatusOr<const Rule*> FindRule(const Node& node);
// "Loop.same_type", "tosa.add.declared_type"
std::string ConstraintId(const Node& node, const char* name);
// An obligation that is not one of a rule's.
Obligation Demanding(const Node& node, const char* name, const Cond& condition, Message message);

// An obligation and what became of it.
struct Decided {
  const Node* node = nullptr;  // At any depth. After a split, a node is met once for each branch.
  Obligation obligation;
  Outcome outcome = Outcome::kProved;
  // The first `fact_count` are its own. Later obligations add to the list.
  std::shared_ptr<std::vector<Cond>> shared_facts = nullptr;
  size_t fact_count = 0;
  // It must hold only in a branch or an iteration, as one of a loop on what its body gives.
  bool is_conditional = false;

  // What it may rely on, beyond the symbols' own ranges.
  std::vector<Cond> Facts() const {
    return {shared_facts->begin(), shared_facts->begin() + fact_count};
  }
};

// A symbol that stands for one element of a small integer tensor.
struct ElementSymbol {
  const ExprNode* symbol = nullptr;
  ValueId value = kNoValue;
  int64_t position = 0;  // Row-major.
};

struct Contract {
  // Over input dims alone, and read in order. A shape that breaks one cannot run.
  std::vector<Cond> conditions;
  // No allowed shape that meets them all fails by itself.
  bool exact = true;
};

struct NodeAnalysis {
  const Rule* rule = nullptr;  // Null if there is none.
  // The rule was applied to its end, so the checks and params here are all there are.
  bool complete = false;
  int proved = 0;
  // What is left to check before the node runs, in order.
  std::vector<Obligation> checks;
  std::map<std::string, Exprs> params;
};

// All that verification found out. It refers to its graph's nodes and constants.
//
// Each formula and each proof may rely on the checks of the nodes before its own, so the nodes must
// run in the graph's order.
struct Analysis {
  int Count(Outcome outcome) const;
  // For a graph that some allowed input can run.
  Verdict VerdictOfFindings() const;
  // This analysis or one of `other_choices`.
  const Analysis& ForChoice(const DTypeChoice& choice) const;

  std::unique_ptr<ExprPool> pool;
  Domain domain;
  Verdict verdict = Verdict::kUnknown;
  std::vector<Finding> findings;
  // Under --dtype, each choice. The fields below are those of the first that some input can run.
  std::vector<std::pair<DTypeChoice, Verdict>> choices;
  std::vector<Analysis> other_choices;
  DTypeChoice dtypes;
  Contract contract;
  bool cut_short = false;           // The analysis gave up where `keeps_formulas_small` told it to.
  std::vector<TensorInfo> values;   // By ValueId, as each is when it is made.
  std::vector<NodeAnalysis> nodes;  // In the graph's order.
  // In the order of the analysis. Those that are proved are here only if `keep_proofs` was asked
  // for.
  std::vector<Decided> obligations;
  std::vector<ElementSymbol> element_symbols;
  // What nodes make of constants. Some of `values` point here.
  std::vector<std::unique_ptr<const StoredTensor>> constants;
  // Whether a size or an index depends on how a runtime treats f16 and bf16.
  bool relies_on_halves = false;
};

}  // namespace shapeproof
