#include "engine/prove/verify/dtype_choices.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/status_macros.h"
#include "solver/printer.h"

namespace shapeproof {
namespace {

constexpr size_t kMaxChoices = 1024;

using Allowed = std::map<std::string, std::vector<DType>>;

absl::Status Restrict(const Graph& graph, const std::string& text, Allowed& allowed) {
  const auto bad = [&](const auto&... why) {
    return BadFlag("--dtype", text, absl::StrCat(why...));
  };
  const size_t equals = text.rfind('=');
  if (equals == std::string::npos) return bad("expected INPUT=DTYPE,DTYPE");
  const std::string name = text.substr(0, equals);
  SP_RETURN_IF_ERROR(FindInput(graph, "--dtype", text, name).status());
  const auto earlier = allowed.find(name);
  std::vector<DType> dtypes;
  const std::vector<std::string> words = absl::StrSplit(text.substr(equals + 1), ',');
  for (const std::string& word : words) {
    const std::optional<DType> dtype = ReadDType(word);
    if (!dtype) return bad("'", word, "' is no dtype; they are named like f32, bf16, i64 and bool");
    const auto among = [&](const auto& list) { return std::ranges::count(list, *dtype) > 0; };
    if (!among(dtypes) && (earlier == allowed.end() || among(earlier->second))) {
      dtypes.push_back(*dtype);
    }
  }
  if (dtypes.empty()) return bad("no dtype is left for that input");
  allowed[name] = dtypes;
  return absl::OkStatus();
}

// A shape is ruled out only by a condition that every choice which can run has.
void KeepShared(Contract& contract, const Contract& other) {
  std::set<std::string> theirs;
  for (const Cond& condition : other.conditions) theirs.insert(ToString(condition));
  const size_t dropped = std::erase_if(contract.conditions, [&](const Cond& condition) {
    return !theirs.erase(ToString(condition));
  });
  contract.exact &= other.exact && dropped == 0 && theirs.empty();
}

}  // namespace

absl::StatusOr<std::vector<DTypeChoice>> DTypeChoices(const Graph& graph,
                                                      const std::vector<std::string>& flags,
                                                      const DTypeChoice& fed) {
  Allowed allowed;
  for (const std::string& text : flags) SP_RETURN_IF_ERROR(Restrict(graph, text, allowed));
  std::vector<DTypeChoice> choices(1);
  for (auto& [name, dtypes] : allowed) {
    if (const auto given = fed.find(name); given != fed.end()) {
      dtypes = {std::count(dtypes.begin(), dtypes.end(), given->second) ? given->second
                                                                        : dtypes[0]};
    }
    if (choices.size() * dtypes.size() > kMaxChoices) {
      return absl::InvalidArgumentError(
          absl::StrCat("--dtype allows over ", kMaxChoices, " combinations"));
    }
    std::vector<DTypeChoice> wider;
    for (const DTypeChoice& choice : choices) {
      for (const DType dtype : dtypes) wider.emplace_back(choice)[name] = dtype;
    }
    choices = std::move(wider);
  }
  return choices;
}

Analysis MergeChoices(const std::vector<DTypeChoice>& choices, std::vector<Analysis> analyses) {
  const auto runs = [](const Analysis& analysis) { return analysis.verdict != Verdict::kInvalid; };
  const auto first = std::find_if(analyses.begin(), analyses.end(), runs);
  Analysis& merged = first == analyses.end() ? analyses[0] : *first;
  std::vector<Finding> findings;
  for (size_t i = 0; i < choices.size() && !choices[i].empty(); ++i) {
    for (const Finding& finding : analyses[i].findings)
      findings.emplace_back(finding).dtypes = choices[i];
    merged.choices.emplace_back(choices[i], analyses[i].verdict);
    if (&analyses[i] == &merged) continue;
    if (runs(analyses[i])) KeepShared(merged.contract, analyses[i].contract);
    merged.contract.exact &= runs(analyses[i]) == runs(merged);
  }
  if (!merged.choices.empty()) merged.findings = std::move(findings);
  if (runs(merged)) merged.verdict = merged.VerdictOfFindings();
  for (Analysis& other : analyses) {
    if (&other != &merged) merged.other_choices.push_back(std::move(other));
  }
  return std::move(merged);
}

}  // namespace shapeproof
