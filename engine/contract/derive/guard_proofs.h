#pragma once

// The proofs that contracts and guard nodes are made from.

#include <optional>
#include <string>
#include <vector>

#include "engine/contract/file/contract_file.h"
#include "engine/prove/verify/verifier.h"
#include "solver/z3_backend.h"

namespace shapeproof {

// In both proofs, each axis of an input is a dim of its own, and the contract is not shortened.
struct GuardProofs {
  Verdict verdict;  // That of `check`, if the options asked for one.
  // About every input that the flags allow, unless there is a `partial`.
  Analysis whole;
  // About every input, but only as far into the graph as its formulas stay small.
  std::optional<Analysis> partial = {};
  // The flags that no guard can check, on which neither proof relies.
  std::vector<ContractFile::Unchecked> unreadable_flags = {};
};

// kFailedPrecondition if the graph is invalid. Nodes that share a name are renamed first, since
// findings go by names.
absl::StatusOr<GuardProofs> ProveForGuards(Graph& graph, VerifyOptions options, Z3Backend& z3);

// Which inputs a `whole` proof that needs a `partial` one leaves out, as a message, or "".
std::string UncoveredText(const Domain& domain);

}  // namespace shapeproof
