#include <array>

#include "absl/strings/str_cat.h"
#include "base/text.h"
#include "engine/report/report.h"
#include "solver/printer.h"

namespace shapeproof {
namespace {

const char* Meaning(Verdict verdict) {
  constexpr std::array kMeanings = {
      "no allowed input can break an operator's constraint",
      "no allowed shape fails by itself, but some contents may; those are checked at run time",
      "at some allowed shape the model fails, whatever the contents",
      "no allowed input can run",
      "nothing was refuted, but not everything could be decided",
  };
  return kMeanings[static_cast<size_t>(verdict)];
}

std::string DimsText(const Counterexample& example) {
  std::string text;
  for (const auto& [name, size] : example.dims) {
    absl::StrAppend(&text, text.empty() ? "" : ", ", QuoteName(name), " = ", ToString(size));
  }
  return text;
}

std::string ChoiceText(const DTypeChoice& choice) {
  std::string text;
  for (const auto& [input, dtype] : choice) {
    absl::StrAppend(&text, text.empty() ? "" : ", ", input, " as ", DTypeName(dtype));
  }
  return text;
}

}  // namespace

std::string TextReport(const Report& report) {
  const Graph& graph = report.graph;
  const Analysis& analysis = report.analysis;
  const bool all_values = report.all_values;
  std::string text;
  const auto line = [&](const auto&... pieces) {
    absl::StrAppend(&text, Printable(absl::StrCat(pieces...)), "\n");
  };
  line(VerdictName(analysis.verdict), ": ", Meaning(analysis.verdict));
  for (const auto& [choice, verdict] : analysis.choices) {
    line("  with ", ChoiceText(choice), ": ", VerdictName(verdict));
  }
  for (const Finding& finding : analysis.findings) {
    line("");
    line("[", OutcomeName(finding.outcome), "] ", finding.constraint,
         finding.node.empty() ? "" : absl::StrCat(" at node '", finding.node, "'"),
         finding.dtypes.empty() ? "" : " with " + ChoiceText(finding.dtypes));
    line("  ", finding.message);
    if (!finding.counterexample || finding.counterexample->dims.empty()) continue;
    const std::string& numbers = finding.counterexample->message;
    line("  fails at ", DimsText(*finding.counterexample),
         numbers == finding.message ? "" : ": " + numbers);
  }
  line("");
  if (!analysis.contract.conditions.empty() && analysis.verdict != Verdict::kInvalid) {
    line(analysis.contract.exact ? "The shapes that work are those with:"
                                 : "The shapes that work have, at least:");
    for (const Cond& condition : analysis.contract.conditions) line("  ", ToString(condition));
  }
  const auto type_line = [&](size_t id) {
    line("  ", graph.values[id].name, ": ", TypeText(analysis.values[id]));
  };
  if (all_values) {
    line("Tensors:");
    for (size_t id = 0; id < graph.values.size(); ++id) type_line(id);
  }
  if (analysis.verdict != Verdict::kInvalid) {
    line("Outputs:");
    for (const ValueId id : graph.outputs) type_line(id);
  }
  line("Obligations: ", analysis.Count(Outcome::kProved), " proved, ",
       analysis.Count(Outcome::kRuntime), " checked at run time, ",
       analysis.Count(Outcome::kRefuted), " refuted, ", analysis.Count(Outcome::kUnknown),
       " unknown");
  return text;
}

}  // namespace shapeproof
