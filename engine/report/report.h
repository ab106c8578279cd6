#pragma once

#include <string>

#include "engine/graph/graph.h"
#include "engine/verify/analysis.h"
#include "ops/lang/rule.h"

namespace shapeproof {

const char* VerdictName(Verdict verdict);
const char* OutcomeName(Outcome outcome);

// With `all_values`, the type of every value is listed, not only those of the outputs.
std::string TextReport(const Graph& graph, const Analysis& analysis, bool all_values);
std::string JsonReport(const Graph& graph, const Analysis& analysis, bool all_values);

// An operator's requirements and guarantees.
std::string RuleText(const Rule& rule);

}  // namespace shapeproof
