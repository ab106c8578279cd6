// Nodes that only the engine makes. Each does part of the work of one of the user's nodes, and may
// rely on what the others have checked, so a model must not be able to hold one.
#pragma once

#include <string>

#include "ops/types/attribute.h"

namespace shapeproof::internal {

// A tensor that cannot be loaded, which nothing that reads or builds a model gives.
inline constexpr const char* kSeal = "__seal";
// The operator of the user's node, with its domain. The ids of constraints start with it.
inline constexpr const char* kStandsFor = "__stands_for";
// For a condition on a table of faults: the rest of its id, and ElementCondition::faults.
inline constexpr const char* kConstraint = "__constraint";
inline constexpr const char* kFaults = "__faults";

inline void Seal(Attributes& attributes, const std::string& stands_for) {
  attributes[kSeal] = StoredTensor();
  attributes[kStandsFor] = stands_for;
}

inline bool IsSealed(const Attributes& attributes) {
  const auto* seal = FindAttribute<StoredTensor>(attributes, kSeal);
  return seal != nullptr && seal->load == nullptr;
}

}  // namespace shapeproof::internal
