#include <algorithm>

#include "absl/strings/str_cat.h"
#include "engine/prove/explain/parts.h"
#include "engine/prove/verify/verifier.h"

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
                                               .keeps_formulas_small = true,
                                               .least_size_of_interest = kDefaultDimRange.high + 1},
                                              inquiry.z3);
  inquiry.z3.LimitWork(std::nullopt);
  if (!far.ok()) return {};

  std::vector<Diagnostic> warnings;
  std::vector<bool> warned(near.domain.dims.size());
  std::vector<Finding> findings = far->findings;
  std::ranges::stable_sort(findings, {}, ExampleSize);
  for (const Finding& finding : findings) {
    const auto is_known = [&](const Finding& other) {
      return other.at == finding.at && other.constraint == finding.constraint &&
             other.outcome != Outcome::kWarning;
    };
    if (!finding.counterexample || std::ranges::any_of(near.findings, is_known)) continue;
    DimSizes sizes;
    for (size_t i = 0; i < warned.size(); ++i) {
      const auto& [name, size] = finding.counterexample->dims[i];
      if (!EndsByDefault(near.domain.dims[i]) || size <= kDefaultDimRange.high) continue;
      if (!warned[i]) sizes.emplace_back(name, size);
      warned[i] = true;
    }
    if (sizes.empty()) continue;
    const std::string message =
        absl::StrCat("it fails beyond the default range, at ", DimsText(sizes), ": ",
                     finding.counterexample->message);
    warnings.emplace_back().finding =
        FindingAt(finding.at, Outcome::kWarning, finding.constraint, message);
  }
  return warnings;
}

}  // namespace shapeproof
