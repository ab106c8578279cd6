// What a TOSA implementation offers. Rules read it from the attributes `target` and `level`.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace shapeproof::tosa {

inline constexpr const char* kDomain = "tosa";

// A set of profiles and extensions. The empty set of needs is met by either profile.
using Features = int64_t;

inline constexpr Features kProInt = 1 << 0;
inline constexpr Features kProFp = 1 << 1;
inline constexpr Features kInt16 = 1 << 2;
inline constexpr Features kInt4 = 1 << 3;
inline constexpr Features kBFloat16 = 1 << 4;
inline constexpr Features kFp8E4M3 = 1 << 5;
inline constexpr Features kFp8E5M2 = 1 << 6;
inline constexpr Features kFft = 1 << 7;
inline constexpr Features kVariable = 1 << 8;
inline constexpr Features kControlFlow = 1 << 9;
inline constexpr Features kDoubleRound = 1 << 10;
inline constexpr Features kInexactRound = 1 << 11;
inline constexpr Features kDynamic = 1 << 12;

inline constexpr Features kProfiles = kProInt | kProFp;
inline constexpr Features kExtensions = 2 * kDynamic - 1 - kProfiles;

// With no names at all, everything is on. With extensions alone, both profiles are.
absl::StatusOr<Features> ParseTarget(const std::vector<std::string>& profiles,
                                     const std::vector<std::string>& extensions);

std::vector<std::string> FeatureNames(Features features);
// "the profile pro_fp and the extension bf16"
std::string FeatureText(Features features);

}  // namespace shapeproof::tosa
