#include "engine/prove/audit/audit.h"

namespace shapeproof {

void ApplyAudit(const Audit& audit, Analysis& analysis, Explanation& explanation) {
  if (!Contradicts(&audit)) {
    if (!audit.first_doubt.empty()) explanation.notes.push_back(audit.first_doubt);
    return;
  }
  analysis.verdict = Verdict::kUnknown;
  for (auto& [choice, verdict] : analysis.choices) verdict = Verdict::kUnknown;
  analysis.contract = {{}, false};
  explanation.suggest.reset();
  explanation.notes = {"One of the two solvers is at fault, and not the model."};
  std::vector<Diagnostic> first(audit.contradictions.size());
  for (size_t i = 0; i < first.size(); ++i) first[i].finding = audit.contradictions[i];
  explanation.diagnostics.insert(explanation.diagnostics.begin(), first.begin(), first.end());
}

}  // namespace shapeproof
