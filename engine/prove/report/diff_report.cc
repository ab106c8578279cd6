#include "engine/prove/report/diff_report.h"

#include <nlohmann/json.hpp>

#include "absl/strings/str_cat.h"
#include "base/json_text.h"
#include "base/text.h"
#include "engine/prove/report/report.h"

namespace shapeproof {
namespace {

constexpr size_t kMaxDiffLine = 280;

const char* StatusOf(const Difference& difference) {
  return OutcomeName(difference.is_loss ? Outcome::kRefuted : Outcome::kUnknown);
}

nlohmann::ordered_json LostInputsJson(const std::optional<LostInputs>& inputs) {
  if (!inputs) return nullptr;
  nlohmann::ordered_json json = {{"dims", nlohmann::ordered_json::object()}};
  for (const auto& [name, size] : inputs->dims) json["dims"][name] = static_cast<int64_t>(size);
  for (const auto& [name, fill] : inputs->values) json["values"][name] = static_cast<int64_t>(fill);
  if (!inputs->message.empty()) json["message"] = inputs->message;
  return json;
}

}  // namespace

Verdict VerdictOf(const GraphComparison& comparison) {
  if (comparison.differences.empty()) return Verdict::kProved;
  return comparison.differences[0].is_loss ? Verdict::kRefuted : Verdict::kUnknown;
}

std::string DiffText(const GraphComparison& comparison) {
  const Verdict verdict = VerdictOf(comparison);
  std::string text;
  const auto line = [&](const auto&... parts) {
    absl::StrAppend(&text, Abridged(Printable(absl::StrCat(parts...)), kMaxDiffLine), "\n");
  };
  line(VerdictName(verdict), ": ",
       verdict == Verdict::kProved    ? "NEW runs wherever OLD does, with outputs of the same types"
       : verdict == Verdict::kRefuted ? "NEW loses something that OLD has"
                                      : "no loss was found, but not everything could be decided");
  for (const Difference& one : comparison.differences) {
    line("");
    line("[", StatusOf(one), "] ", one.constraint,
         one.is_loss || one.node.empty() ? "" : " may fail", ": ", one.message);
    if (!one.node.empty()) line("  node   ", one.op, " '", one.node, "' of NEW");
    const std::optional<LostInputs>& inputs = one.counterexample;
    if (!inputs || inputs->message.empty()) continue;
    if (!inputs->dims.empty()) line("  lost   at ", DimsText(inputs->dims));
    if (!inputs->values.empty()) line("  with   every element of ", DimsText(inputs->values));
    if (inputs->message != one.message) line("         ", inputs->message);
  }
  if (!comparison.notes.empty()) line("");
  for (const std::string& note : comparison.notes) line(note);
  return text;
}

std::string DiffJson(const GraphComparison& comparison) {
  nlohmann::ordered_json json = {{"format", 1},
                                 {"verdict", VerdictName(VerdictOf(comparison))},
                                 {"counterexample", nullptr},
                                 {"findings", nlohmann::ordered_json::array()},
                                 {"notes", comparison.notes}};
  for (const Difference& one : comparison.differences) {
    json["findings"].push_back({{"status", StatusOf(one)},
                                {"node", one.node},
                                {"op", one.op},
                                {"constraint", one.constraint},
                                {"message", one.message},
                                {"counterexample", LostInputsJson(one.counterexample)}});
    if (json["counterexample"].is_null())
      json["counterexample"] = LostInputsJson(one.counterexample);
  }
  return IndentedJson(json);
}

}  // namespace shapeproof
