#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "ops/lang/rule.h"

namespace shapeproof {

// What an operator does with ragged inputs. Its rule is written for dense ones, and is applied as
// if to one component.
enum class RaggedUse : uint8_t {
  kUnary,      // Inputs after the first are single values, or give only a dtype.
  kBroadcast,  // Element by element, with all inputs aligned at their ends.
  kMatMul,
  kTranspose,  // By the param `perm`.
  // The param `axes` says where these work.
  kSqueeze,
  kUnsqueeze,
  kReduction,
  kSoftmax,
  kNorm,  // Or from the param `axis` on. Its other inputs broadcast.
  // Along the param `axis`.
  kGather,
  kGatherElements,
  // The operators of the ragged domain.
  kAsNested,
  kUnnest,
  kToPadded,
  kFromPadded,
};

namespace ragged {

inline constexpr const char* kDomain = "shapeproof.ragged";
// The internal operators that work on packed values.
inline constexpr const char* kPackedDomain = "shapeproof.packed";

// How the ids of the constraints on ragged tensors end.
inline constexpr const char* kRefusal = "ragged";
inline constexpr const char* kOffsets = "offsets";
inline constexpr const char* kSameOffsets = "same_offsets";
inline constexpr const char* kDenseExtent = "dense_extent";
inline constexpr const char* kInBounds = "index_in_bounds";
inline constexpr const char* kNonempty = "nonempty";
inline constexpr const char* kFits = "fits";

// What the reference says of a use: how each constraint's id ends, and what it demands.
std::vector<std::pair<std::string, std::string>> ConstraintsOf(RaggedUse use);

}  // namespace ragged
}  // namespace shapeproof
