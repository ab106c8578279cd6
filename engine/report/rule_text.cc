#include <algorithm>

#include "absl/strings/str_cat.h"
#include "engine/report/report.h"
#include "ops/lang/pattern.h"

namespace shapeproof {
namespace {

std::string Signature(const Rule& rule) {
  std::string inputs;
  for (int i = 0; i < std::ssize(rule.inputs()); ++i) {
    absl::StrAppend(&inputs, i == 0 ? "" : ", ", rule.inputs()[i].name(),
                    rule.variadic_inputs()        ? "..."
                    : i >= rule.required_inputs() ? "?"
                                                  : "");
  }
  std::string attributes;
  for (const auto& [name, attribute] : rule.attributes()) {
    absl::StrAppend(&attributes, attributes.empty() ? "  attributes: " : ", ", name,
                    attribute.args().size() > 1 ? " = " + ToString(attribute.args()[1]) : "");
  }
  return absl::StrCat(rule.op(), "(", inputs, ")\n", attributes, attributes.empty() ? "" : "\n");
}

}  // namespace

std::string RuleText(const Rule& rule) {
  std::string text = Signature(rule);
  std::vector<std::string> definitions;
  const auto section = [&](const char* title, const std::vector<Constraint>& constraints) {
    absl::StrAppend(&text, "  ", title, ":\n");
    for (const Constraint& constraint : constraints) {
      absl::StrAppend(&text, "    ", constraint.id, constraint.advisory ? " (a warning)" : "", ": ",
                      ToString(constraint.term), "\n");
      if (!constraint.explanation.empty()) {
        absl::StrAppend(&text, "      (", constraint.explanation, ")\n");
      }
      for (const Term& named : PartsOf(constraint.term, TermKind::kNamed)) {
        std::string definition = absl::StrCat(named.name(), " := ", ToString(named.args()[0]));
        if (std::find(definitions.begin(), definitions.end(), definition) == definitions.end()) {
          definitions.push_back(std::move(definition));
        }
      }
    }
  };
  section("requires", rule.requirements());
  section("guarantees", rule.guarantees());
  if (!definitions.empty()) text += "  where:\n";
  for (const std::string& definition : definitions)
    absl::StrAppend(&text, "    ", definition, "\n");
  return text;
}

}  // namespace shapeproof
