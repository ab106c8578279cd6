// `check` with more than one model. One that cannot be read does not stop the others.

#include <algorithm>
#include <array>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "engine/cli/commands.h"
#include "engine/prove/report/combined_report.h"

namespace shapeproof {
namespace {

int Worse(int a, int b) {
  constexpr std::array kFromBest = {kExitOk, kExitUnknown, kExitFailed, kExitBadCall};
  return std::ranges::find(kFromBest, a) < std::ranges::find(kFromBest, b) ? b : a;
}

}  // namespace

absl::StatusOr<CommandResult> CheckSeveral(const Arguments& arguments) {
  if (arguments.format == "html" || !arguments.counterexample.empty() ||
      !arguments.emit_smt.empty()) {
    return absl::InvalidArgumentError(
        "--format html, --counterexample and --emit-smt take one model at a time");
  }
  CommandResult all;
  std::vector<ModelReport> reports;
  for (const std::string& model : arguments.models) {
    Arguments one = arguments;
    one.model = model;
    one.output.clear();
    const absl::StatusOr<CommandResult> result = RunOnModel(std::move(one));
    all.exit_code = Worse(all.exit_code, result.ok() ? result->exit_code : kExitBadCall);
    if (result.ok()) {
      reports.push_back({model, result->printed, result->verdict});
      all.remarks.insert(all.remarks.end(), result->remarks.begin(), result->remarks.end());
    } else {
      reports.push_back({model, result.status()});
      all.remarks.push_back(absl::StrCat("error: ", model, " was not checked"));
    }
  }
  const auto combine = arguments.format == "json"    ? CombinedJson
                       : arguments.format == "sarif" ? CombinedSarif
                                                     : CombinedText;
  all.printed = combine(reports);
  SP_RETURN_IF_ERROR(Redirect(arguments, all));
  return all;
}

}  // namespace shapeproof
