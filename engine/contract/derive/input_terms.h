#pragma once

#include <string>
#include <vector>

#include "engine/contract/file/contract_file.h"
#include "engine/prove/verify/domain.h"

namespace shapeproof {

// What the model's declarations and the user's flags demand of the inputs: the part of a contract
// that needs no proof, and all that a session checks before it picks a plan.
struct InputTerms {
  ContractFile contract;
  // For each condition of the contract's domain, how a breach of its flag is worded. But for
  // --dim, the values of its dims come after that.
  std::vector<std::string> flags = {};
};

InputTerms InputTermsOf(const Graph& graph, const Domain& domain);

// What the flags demand of one dim, and of several. These are text, since a formula takes the dims'
// ranges for granted.
std::vector<std::string> RangeConditions(const std::string& name, const Interval& range);
std::vector<std::string> Relations(const Domain& domain);

}  // namespace shapeproof
