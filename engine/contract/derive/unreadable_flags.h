#pragma once

#include <vector>

#include "engine/contract/file/contract_file.h"
#include "engine/prove/verify/verifier.h"

namespace shapeproof {

// A guard reads no optional and no sequence, so its proof must not rely on a flag that limits one,
// or that ties other inputs to its dims. Takes all that out of `options`, and lists those flags.
std::vector<ContractFile::Unchecked> TakeUnreadableFlags(const Graph& graph,
                                                         VerifyOptions& options);

}  // namespace shapeproof
