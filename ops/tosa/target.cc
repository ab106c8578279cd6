#include "ops/tosa/target.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status_macros.h"

namespace shapeproof::tosa {
namespace {

// By bit.
constexpr std::array kNames = {"pro_int",     "pro_fp",       "int16",  "int4",     "bf16",
                               "fp8e4m3",     "fp8e5m2",      "fft",    "variable", "controlflow",
                               "doubleround", "inexactround", "dynamic"};

absl::StatusOr<Features> Parse(const std::vector<std::string>& names, const char* kind,
                               Features allowed) {
  Features features = 0;
  for (const std::string& name : names) {
    // The specification writes PRO-INT and EXT-BF16.
    std::string word = absl::AsciiStrToLower(absl::StripAsciiWhitespace(name));
    std::replace(word.begin(), word.end(), '-', '_');
    if (word.starts_with("ext_")) word.erase(0, 4);
    if (allowed == kExtensions && (word.empty() || word == "none")) continue;
    const Features one = Features{1}
                         << (std::find(kNames.begin(), kNames.end(), word) - kNames.begin());
    if ((one & allowed) == 0) {
      return absl::InvalidArgumentError(absl::StrCat("there is no ", kind, " '", name, "'; the ",
                                                     kind, "s are ",
                                                     absl::StrJoin(FeatureNames(allowed), ", ")));
    }
    features |= one;
  }
  return features;
}

}  // namespace

absl::StatusOr<Features> ParseTarget(const std::vector<std::string>& profiles,
                                     const std::vector<std::string>& extensions) {
  if (profiles.empty() && extensions.empty()) return kProfiles | kExtensions;
  SP_ASSIGN_OR_RETURN(const Features base, Parse(profiles, "profile", kProfiles));
  SP_ASSIGN_OR_RETURN(const Features added, Parse(extensions, "extension", kExtensions));
  return (profiles.empty() ? kProfiles : base) | added;
}

std::vector<std::string> FeatureNames(Features features) {
  std::vector<std::string> names;
  for (size_t bit = 0; bit < kNames.size(); ++bit) {
    if ((features >> bit & 1) != 0) names.emplace_back(kNames[bit]);
  }
  return names;
}

std::string FeatureText(Features features) {
  std::string text;
  for (const Features kind : {kProfiles, kExtensions}) {
    const std::vector<std::string> names = FeatureNames(features & kind);
    if (names.empty()) continue;
    absl::StrAppend(&text, text.empty() ? "the " : " and the ",
                    kind == kProfiles ? "profile" : "extension", names.size() > 1 ? "s " : " ",
                    absl::StrJoin(names, ", "));
  }
  return text;
}

}  // namespace shapeproof::tosa
