#pragma once

#include <map>
#include <unordered_set>
#include <vector>

#include "absl/status/status.h"
#include "engine/runtime/claim_ledger.h"
#include "engine/runtime/claims.h"

namespace shapeproof {

// Checks a run against all that the proof says of the values outside bodies.
class ClaimChecker {
 public:
  explicit ClaimChecker(const Workspace& space);

  // Once the inputs are in the workspace.
  absl::Status Start(const std::vector<int64_t>& dims);
  // Once the node has run. A false claim, or one that should be readable and is not, is a broken
  // guarantee. One that overflows is kResourceExhausted.
  absl::Status Confirm(const Node& node);

 private:
  struct Pending {
    const Node* node;
    ValueId value;
    ValueClaim claim;
  };

  absl::Status ObserveElements(ValueId id);
  // Reads the claims from `first` on, and all of them again while symbols get values. Only those
  // that stay open are kept.
  absl::Status Settle(size_t first);
  absl::Status AccountForOpenSymbols(const Node& node);
  absl::Status Broken(const Pending& pending, const std::string& how) const;

  const Workspace& space_;
  std::multimap<ValueId, ElementSymbol> element_symbols_;
  ClaimLedger ledger_;
  std::vector<Pending> open_;
  // Symbols for what a run does not show: the inside of a body, or an output that is left out.
  std::unordered_set<const ExprNode*> unseen_;
};

}  // namespace shapeproof
