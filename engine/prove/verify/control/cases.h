#pragma once

// No formula gives a rank. So where one depends on a condition, the rest of the graph is visited
// once for each case.

#include "engine/prove/verify/control/control_node.h"

namespace shapeproof {

// What is `yes` where `taken` holds, and `no` elsewhere. Either is empty if no input gets there.
Results JoinCases(const Cond& taken, bool by_contents, const Results& yes, const Results& no);

// `is_alone` says that no input has got through the other case.
using BeginCase = std::function<void(bool is_taken, bool is_alone)>;
// Each visit starts with `begin`, which defines the values of the node `before`, if there is one.
Results VisitRestTwice(Analyzer& analyzer, const Cond& taken, bool by_contents,
                       const RestOfGraph& rest, const Node* before, const BeginCase& begin);

// For an operator with no body. Empty if its rank is settled, or too many cases are open.
std::optional<Cond> CaseToSplitOn(SymbolicState& state, const Node& node);
// `rest` starts with that operator.
Results VisitInCases(Analyzer& analyzer, const Cond& condition, const RestOfGraph& rest);

}  // namespace shapeproof
