#pragma once

// A model's metadata_props. Each function takes the bytes of a ModelProto, and reads only its
// outermost fields.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace shapeproof {

struct MetadataSplit {
  std::optional<std::string_view> value;
  // Joined, these are the model without any entry for the key.
  std::vector<std::string_view> rest;
};
absl::StatusOr<MetadataSplit> SplitMetadata(std::string_view model, std::string_view key);

// The model with this one entry for the key, at its end.
absl::StatusOr<std::string> WithMetadata(std::string_view model, std::string_view key,
                                         std::string_view value);

}  // namespace shapeproof
