#pragma once

#include "absl/status/statusor.h"
#include "engine/prove/audit/audit.h"
#include "engine/prove/verify/verifier.h"
#include "solver/cvc5_process.h"
#include "solver/journal.h"

namespace shapeproof {

// Watches a graph being verified, and has cvc5 confirm each obligation and each step before it.
class Auditor {
 public:
  explicit Auditor(absl::Duration budget) : cvc5_(budget) {}

  absl::Status Start() { return cvc5_.Start(); }
  absl::StatusOr<Analysis> Verify(const Graph& graph, VerifyOptions options, Z3Backend& z3);
  // `analysis` is what Verify gave.
  Audit Examine(const Analysis& analysis);

 private:
  Cvc5Process cvc5_;
  Journals journals_;
};

}  // namespace shapeproof
