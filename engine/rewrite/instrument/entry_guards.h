#pragma once

#include <vector>

#include "engine/rewrite/instrument/guard_chain.h"

namespace shapeproof {

// How each input dim of the analysis is read. One that only an optional input has is left out.
Readings ReadingsOfInputDims(const Analysis& analysis);

// Guards what the flags demand, and then `conditions`. `allowed` covers all that the flags allow.
// More symbols are added to `readings`, which are those of the chain.
void GuardEntry(const Domain& allowed, const std::vector<Cond>& conditions, Readings& readings,
                GuardChain& chain);

// From now on the chain's guards apply only to the inputs that its analysis covers. The first of
// them are for `conditions`.
void GuardCovered(const std::vector<Cond>& conditions, GuardChain& chain);

}  // namespace shapeproof
