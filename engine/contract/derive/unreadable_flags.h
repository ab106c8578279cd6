#pragma once

#include <vector>

#include "engine/contract/file/contract_file.h"
#include "engine/prove/verify/verifier.h"

namespace shapeproof {

// A guard reads no optional, so its proof must not rely on a flag that ties other inputs to the
// dims of one. Takes each such --assume and --values out of `options`, and lists them.
std::vector<ContractFile::Unchecked> TakeUnreadableFlags(const Graph& graph,
                                                         VerifyOptions& options);

}  // namespace shapeproof
