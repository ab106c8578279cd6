// A domain as flags: the prover's, and those that a builder leaves in a model's metadata.
#pragma once

#include <shapeproof/model.hpp>
#include <string>

#include "engine/formats/onnx/reader.h"
#include "engine/prove/verify/domain_flags.h"

namespace shapeproof {

// Both hold.
DomainFlags FlagsOf(api::Domain first, const api::Domain& second = {});

// Only dims, assumptions and values are stored. The second takes the bytes of a ModelProto.
absl::StatusOr<api::Domain> ReadStoredDomain(const OnnxGraph& model);
absl::StatusOr<std::string> WithStoredDomain(std::string model, const api::Domain& domain);

}  // namespace shapeproof
