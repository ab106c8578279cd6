#include "engine/report/phrases.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "solver/printer.h"

namespace shapeproof {

const char* VerdictMeaning(Verdict verdict) {
  constexpr std::array kMeanings = {
      "no allowed input can break an operator's constraint",
      "no allowed shape fails by itself, but some contents may; those are checked at run time",
      "at some allowed shape the model fails, whatever the contents",
      "no allowed input can run",
      "nothing was refuted, but not everything could be decided",
  };
  return kMeanings[static_cast<size_t>(verdict)];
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

std::string ShellText(const std::vector<std::string>& words) {
  const auto plain = [](char c) {
    return absl::ascii_isalnum(c) || absl::StrContains("_-.,=/:", c);
  };
  std::string text;
  for (const std::string& word : words) {
    if (!text.empty()) text += ' ';
    text += !word.empty() && std::all_of(word.begin(), word.end(), plain)
                ? word
                : absl::StrCat("'", absl::StrReplaceAll(word, {{"'", "'\\''"}}), "'");
  }
  return text;
}

const char* SourceKind(const Value& value) { return value.constant ? "constant" : "input"; }

}  // namespace shapeproof
