#include <algorithm>
#include <map>
#include <tuple>

#include "engine/graph/traversal.h"
#include "engine/prove/explain/parts.h"
#include "engine/prove/verify/collected_constraints.h"

namespace shapeproof {
namespace {

using Group = std::vector<const Finding*>;

// A min or a max is a limit that one constant sets, so two different ones are two causes.
bool HasLimit(const Expr& expr) {
  if (expr.kind() == ExprKind::kMin || expr.kind() == ExprKind::kMax) return true;
  return std::any_of(expr.args().begin(), expr.args().end(), HasLimit);
}

// Whether `later` is the same trouble with the same dims, met again further down: each stage of a
// pyramid needs a larger image than the one before.
bool Continues(const Inquiry& inquiry, const Finding& earlier, const Finding& later,
               const std::vector<bool>& upstream_of_later) {
  if (earlier.outcome != Outcome::kRefuted || earlier.constraint != later.constraint ||
      earlier.dtypes != later.dtypes) {
    return false;
  }
  const Expr& before = RecordOf(inquiry.analysis, earlier)->obligation.condition.expr();
  const Expr& after = RecordOf(inquiry.analysis, later)->obligation.condition.expr();
  const std::vector<ValueId>& made = earlier.at->outputs;
  return !before.symbols().empty() && before.symbols() == after.symbols() && !HasLimit(before) &&
         !HasLimit(after) && std::any_of(made.begin(), made.end(), [&](ValueId id) {
           return id != kNoValue && upstream_of_later[id];
         });
}

std::vector<Group> Groups(const Inquiry& inquiry) {
  std::vector<Group> groups;
  std::map<std::tuple<Outcome, std::string, std::string, DTypeChoice>, size_t> by_message;
  for (const Finding& finding : inquiry.analysis.findings) {
    size_t place = groups.size();
    if (finding.outcome == Outcome::kRefuted) {
      const std::vector<bool> upstream = inquiry.dataflow.Upstream(finding.at->inputs);
      const auto continued = std::find_if(groups.begin(), groups.end(), [&](const Group& group) {
        return Continues(inquiry, *group[0], finding, upstream);
      });
      place = continued - groups.begin();
    }
    // Where a refutation does not depend on the dims, equal words do not make it the same fault.
    const Decided* record = RecordOf(inquiry.analysis, finding);
    if (place == groups.size() && !(record && record->obligation.condition.IsFalse())) {
      const auto key =
          std::tuple(finding.outcome, finding.constraint, finding.message, finding.dtypes);
      place = by_message.emplace(key, place).first->second;
    }
    if (place == groups.size()) groups.emplace_back();
    groups[place].push_back(&finding);
  }
  return groups;
}

void AddRepeat(Diagnostic& diagnostic, const Node* node) {
  std::vector<const Node*>& repeats = diagnostic.repeats;
  if (node == diagnostic.finding.at || (!repeats.empty() && repeats.back() == node)) return;
  repeats.push_back(node);
}

// Whether another node is the same operator on operands of the same form, as in a repeated layer.
bool HasLookalike(const Analysis& analysis, const Graph& graph, const Node& failing) {
  const auto alike = [&](ValueId a, ValueId b) {
    if (a == kNoValue || b == kNoValue) return a == b;
    const TensorInfo& one = analysis.values[a];
    const TensorInfo& other = analysis.values[b];
    // What varied before the fault may be a concrete number after it.
    const auto same_form = [](const Expr& x, const Expr& y) { return x.Is(y) || !y.constant(); };
    return one.dtype == other.dtype && one.shape && other.shape &&
           std::ranges::equal(*one.shape, *other.shape, same_form);
  };
  bool found = false;
  ForEachNode(graph, [&](const Node& node) {
    found |= &node != &failing && node.op == failing.op &&
             std::ranges::equal(node.inputs, failing.inputs, alike);
  });
  return found;
}

// Once a fault is found it is assumed away, so the nodes that share it were proved. A second
// analysis that forgets each time shows them.
void AddLaterNodes(const Inquiry& inquiry, std::vector<Diagnostic>& diagnostics) {
  std::map<std::pair<std::string, std::string>, Diagnostic*> faults;
  CollectOptions options;
  for (Diagnostic& diagnostic : diagnostics) {
    const Finding& finding = diagnostic.finding;
    if (finding.outcome != Outcome::kRefuted || finding.dtypes != inquiry.analysis.dtypes ||
        !diagnostic.repeats.empty() ||
        !HasLookalike(inquiry.analysis, inquiry.graph, *finding.at)) {
      continue;
    }
    faults[{finding.constraint, RecordOf(inquiry.analysis, finding)->obligation.message.Text()}] =
        &diagnostic;
    options.forgotten.insert(finding.constraint);
  }
  if (faults.empty() || inquiry.analysis.verdict == Verdict::kInvalid) return;
  const absl::StatusOr<CollectedConstraints> collected = CollectConstraints(
      inquiry.graph, inquiry.flags, {inquiry.analysis.dtypes}, options, inquiry.z3);
  if (!collected.ok()) return;
  for (const Demand& demand : collected->demands) {
    const auto fault = faults.find({demand.obligation.id, demand.obligation.message.Text()});
    if (fault != faults.end()) AddRepeat(*fault->second, demand.node);
  }
}

}  // namespace

std::vector<Diagnostic> GroupByCause(const Inquiry& inquiry) {
  std::vector<Diagnostic> diagnostics;
  for (const Group& group : Groups(inquiry)) {
    Diagnostic& diagnostic = diagnostics.emplace_back();
    diagnostic.finding =
        *std::ranges::min(group, {}, [](const Finding* one) { return ExampleSize(*one); });
    for (const Finding* finding : group) AddRepeat(diagnostic, finding->at);
  }
  AddLaterNodes(inquiry, diagnostics);
  return diagnostics;
}

}  // namespace shapeproof
