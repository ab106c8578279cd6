#pragma once

// What `contract` and `instrument` share: which conditions on the input dims are checked before the
// model starts, and which obligations that leaves.

#include <functional>
#include <vector>

#include "engine/contract/file/contract_file.h"
#include "engine/prove/verify/verifier.h"
#include "solver/z3_backend.h"

namespace shapeproof {

struct EntryConditions {
  std::vector<Cond> conditions;
  // The unproved obligations that they do not imply, in the order of the analysis.
  std::vector<const Decided*> left;
};

// Shortens the contract of an analysis from ProveForGuards. Each original condition that Z3 does
// not confirm to follow from the short ones stays. Only conditions that are `usable` are taken.
EntryConditions ChooseEntryConditions(const Analysis& analysis, Z3Backend& z3,
                                      const std::function<bool(const Cond&)>& usable);

// An obligation in the words of reports.
ContractFile::Unchecked Describe(const Decided& decided);
// The findings that are not proved and have no formula, such as an operator with no rule.
std::vector<const Finding*> FindingsWithoutFormula(const Analysis& analysis);

}  // namespace shapeproof
