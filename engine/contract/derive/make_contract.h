#pragma once

#include "absl/status/statusor.h"
#include "engine/contract/file/contract_file.h"
#include "engine/prove/verify/verifier.h"

namespace shapeproof {

// Verifies the graph, and states all that can be checked from its inputs alone. The fingerprint is
// left to the caller. kFailedPrecondition if the graph is invalid.
absl::StatusOr<ContractFile> MakeContract(Graph graph, const VerifyOptions& options);

}  // namespace shapeproof
