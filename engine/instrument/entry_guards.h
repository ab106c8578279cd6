#pragma once

#include <vector>

#include "engine/instrument/guard_chain.h"

namespace shapeproof {

// How each input dim of the analysis is read. One that only an optional input has is left out.
Readings ReadingsOfInputDims(const Analysis& analysis);

// Guards the domain that the proof rests on, and then `conditions`. More symbols are added to
// `readings`, which are those of the chain.
void GuardEntry(const std::vector<Cond>& conditions, Readings& readings, GuardChain& chain);

}  // namespace shapeproof
