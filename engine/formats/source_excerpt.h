// Lines of a text file that travel with an error about it.
#pragma once

#include <string>

#include "absl/status/status.h"
#include "absl/strings/cord.h"

namespace shapeproof {

inline constexpr const char* kExcerptKey = "shapeproof/excerpt";

inline absl::Status WithExcerpt(absl::Status status, const std::string& lines) {
  status.SetPayload(kExcerptKey, absl::Cord(lines));
  return status;
}

// Empty if it has none.
inline std::string ExcerptOf(const absl::Status& status) {
  return std::string(status.GetPayload(kExcerptKey).value_or(absl::Cord()));
}

}  // namespace shapeproof
