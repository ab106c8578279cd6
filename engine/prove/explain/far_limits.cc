#include "engine/prove/explain/far_limits.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "engine/prove/verify/verifier.h"
#include "solver/printer.h"

namespace shapeproof {
namespace {

constexpr int64_t kWork = 1'000'000;
// Room for what an int32 cannot hold, yet few more cases in the rounding of a float.
constexpr Wide kFarSize = Wide{1} << 32;

}  // namespace

std::vector<Diagnostic> FarLimits(const Inquiry& inquiry) {
  const Analysis& near = inquiry.analysis;
  if (near.verdict == Verdict::kInvalid || near.verdict == Verdict::kUnknown ||
      std::ranges::none_of(near.domain.dims, EndsByDefault)) {
    return {};
  }
  inquiry.z3.LimitWork(kWork);
  const absl::StatusOr<Analysis> far = Verify(inquiry.graph,
                                              {.domain = inquiry.flags,
                                               .shorten_contract = false,
                                               .fed = near.dtypes,
                                               .coverage = {.sizes = {1, kFarSize}},
                                               .keeps_formulas_small = true},
                                              inquiry.z3);
  inquiry.z3.LimitWork(std::nullopt);
  if (!far.ok()) return {};

  std::vector<Diagnostic> warnings;
  std::vector<bool> warned(near.domain.dims.size());
  std::vector<Finding> findings = far->findings;
  std::ranges::stable_sort(findings, {}, [](const Finding& finding) {
    return finding.counterexample ? Total(finding.counterexample->dims) : 0;
  });
  for (const Finding& finding : findings) {
    const auto is_known = [&](const Finding& other) {
      return other.at == finding.at && other.constraint == finding.constraint &&
             other.outcome != Outcome::kWarning;
    };
    if (!finding.counterexample || std::ranges::any_of(near.findings, is_known)) continue;
    std::vector<std::string> sizes;
    for (size_t i = 0; i < warned.size(); ++i) {
      const auto& [name, size] = finding.counterexample->dims[i];
      if (!EndsByDefault(near.domain.dims[i]) || size <= kDefaultDimRange.high) continue;
      if (!warned[i]) sizes.push_back(absl::StrCat(QuoteName(name), " = ", ToString(size)));
      warned[i] = true;
    }
    if (sizes.empty()) continue;
    warnings.emplace_back().finding = {
        .outcome = Outcome::kWarning,
        .node = finding.node,
        .op = finding.op,
        .constraint = finding.constraint,
        .message = absl::StrCat("it fails beyond the default range, at ",
                                absl::StrJoin(sizes, ", "), ": ", finding.counterexample->message),
        .at = finding.at};
  }
  return warnings;
}

}  // namespace shapeproof
