#include "absl/strings/str_cat.h"
#include "engine/prove/report/html/parts.h"
#include "engine/prove/report/phrases.h"
#include "ops/lang/claim.h"
#include "solver/printer.h"

namespace shapeproof::html {
namespace {

constexpr size_t kMaxStatementBytes = 400;

// Fields are parted by tabs and rows by newlines, neither of which is left in escaped text.
Markup Row(Outcome outcome, const std::string& node, const std::string& constraint,
           std::string statement, const DTypeChoice& dtypes) {
  if (statement.size() > kMaxStatementBytes)
    statement.replace(kMaxStatementBytes, std::string::npos, "…");
  if (!dtypes.empty()) absl::StrAppend(&statement, " (with ", ChoiceText(dtypes), ")");
  const Markup tab = Markup::Trusted("\t");
  return OutcomeName(outcome) + tab + node + tab + constraint + tab + statement +
         Markup::Trusted("\n");
}

// A message says what goes wrong, so it does not suit what was proved.
std::string Statement(const Decided& decided) {
  const Obligation& obligation = decided.obligation;
  if (decided.outcome == Outcome::kProved && obligation.claim) return ToString(*obligation.claim);
  std::string message = obligation.message.Text();
  return message.empty() ? ToString(obligation.condition) : message;
}

Markup Rows(const Analysis& analysis) {
  Markup rows;
  const auto add = [&](const Analysis& choice) {
    for (const Decided& decided : choice.obligations) {
      rows += Row(decided.outcome, decided.node == nullptr ? "" : decided.node->name,
                  decided.obligation.id, Statement(decided), choice.dtypes);
    }
  };
  add(analysis);
  for (const Analysis& other : analysis.other_choices) add(other);
  // Such as an operator with no rule.
  for (const Finding& finding : analysis.findings) {
    if (finding.obligation >= 0 || finding.outcome == Outcome::kWarning) continue;
    rows += Row(finding.outcome, finding.node, finding.constraint, finding.message, finding.dtypes);
  }
  return rows;
}

}  // namespace

Markup ObligationTable(const Analysis& analysis) {
  return Markup::Trusted(R"(
<div class="filters">
<input id="filter" type="search" placeholder="Filter by node, constraint or text" aria-label="Filter">
<select id="status" aria-label="Status"><option value="">any status</option></select>
<output id="matches"></output>
</div>
<noscript>The table needs JavaScript.</noscript>
<table id="obligations" class="listing">
<thead><tr><th>Status</th><th>Node</th><th>Constraint</th><th>Statement</th></tr></thead>
<tbody></tbody>
</table>
<button id="more" type="button" hidden>Show more</button>
)") + Element("template", Rows(analysis), {{"id", "rows"}});
}

}  // namespace shapeproof::html
