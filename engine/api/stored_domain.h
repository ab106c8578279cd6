// The assumptions that a builder leaves in a model's metadata: one flag of the command line on each
// line.
#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "engine/prove/verify/domain.h"

namespace shapeproof {

// `model` is the bytes of a ModelProto. Only dims, assumptions and values are stored.
absl::StatusOr<DomainFlags> ReadStoredDomain(std::string_view model);
absl::StatusOr<std::string> WithStoredDomain(std::string model, const DomainFlags& flags);

// Adds what was stored to the caller's flags.
void AddStoredDomain(const DomainFlags& stored, DomainFlags& flags);

}  // namespace shapeproof
