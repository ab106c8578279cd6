#include "engine/explain/explainer.h"

namespace shapeproof {

Explanation Explain(const Graph&, const VerifyOptions&, const Analysis& analysis) {
  Explanation explanation;
  for (const Finding& finding : analysis.findings) {
    explanation.diagnostics.emplace_back().finding = finding;
  }
  return explanation;
}

}  // namespace shapeproof
