// A domain as flags: the prover's, and those that a builder leaves in a model's metadata.
#pragma once

#include <shapeproof/model.hpp>
#include <string>
#include <string_view>

#include "engine/prove/verify/domain_flags.h"

namespace shapeproof {

// Both hold.
DomainFlags FlagsOf(api::Domain first, const api::Domain& second = {});

// `model` is the bytes of a ModelProto. Only dims, assumptions and values are stored.
absl::StatusOr<api::Domain> ReadStoredDomain(std::string_view model);
absl::StatusOr<std::string> WithStoredDomain(std::string model, const api::Domain& domain);

}  // namespace shapeproof
