#pragma once

#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/cord.h"
#include "absl/strings/str_cat.h"

namespace shapeproof {

// The error for a file that breaks its format.
template <typename... Parts>
absl::Status Malformed(const Parts&... parts) {
  return absl::InvalidArgumentError(absl::StrCat(parts...));
}

// Puts "place: " before the message of an error.
inline absl::Status Within(const std::string& place, const absl::Status& status) {
  if (status.ok()) return status;
  return {status.code(), absl::StrCat(place, ": ", status.message())};
}

template <typename T>
absl::StatusOr<T> Within(const std::string& place, absl::StatusOr<T> result) {
  if (result.ok()) return result;
  return Within(place, result.status());
}

// Lines of a text file that travel with an error about it.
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
