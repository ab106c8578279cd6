#include "engine/prove/report/phrases.h"

#include <array>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace shapeproof {

const char* VerdictName(Verdict verdict) {
  constexpr std::array kNames = {"proved", "guarded", "refuted", "invalid", "unknown"};
  return kNames[static_cast<size_t>(verdict)];
}

const char* OutcomeName(Outcome outcome) {
  constexpr std::array kNames = {"proved", "runtime", "refuted", "unknown", "warning"};
  return kNames[static_cast<size_t>(outcome)];
}

const char* VerdictMeaning(const Report& report) {
  if (Contradicts(report.audit)) {
    return "cvc5 contradicts the prover, so nothing that is called proved or refuted here is "
           "certain";
  }
  constexpr std::array kMeanings = {
      "no allowed input can break an operator's constraint",
      "no allowed shape fails by itself, but some contents may; those are checked at run time",
      "at some allowed shape the model fails, whatever the contents",
      "no allowed input can run",
      "nothing was refuted, but not everything could be decided",
  };
  return kMeanings[static_cast<size_t>(report.analysis.verdict)];
}

std::string AuditText(const Audit& audit) {
  return absl::StrCat(audit.confirmed, " confirmed by cvc5, ", audit.undecided, " undecided, ",
                      audit.contradicted, " contradicted");
}

std::string ChoiceText(const DTypeChoice& choice) {
  return absl::StrJoin(choice, ", ", [](std::string* out, const auto& input) {
    absl::StrAppend(out, input.first, " as ", DTypeName(input.second));
  });
}

const char* SourceKind(const Value& value) { return value.constant ? "constant" : "input"; }

}  // namespace shapeproof
