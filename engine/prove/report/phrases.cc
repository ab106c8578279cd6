#include "engine/prove/report/phrases.h"

#include <array>

#include "absl/strings/str_cat.h"
#include "solver/printer.h"

namespace shapeproof {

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

std::string DimsText(const DimSizes& dims) {
  std::string text;
  for (const auto& [name, size] : dims) {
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

const char* SourceKind(const Value& value) { return value.constant ? "constant" : "input"; }

}  // namespace shapeproof
