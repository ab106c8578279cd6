#pragma once

// How many iterations a loop's condition allows.

#include "engine/prove/verify/control/control_node.h"

namespace shapeproof {

// A proof assumes that a loop ends within this many iterations: years, at one a microsecond.
inline constexpr int64_t kMaxTrips = int64_t{1} << 48;
// So few iterations that a 32-bit counter does not wrap, and an f32 holds it.
inline constexpr int64_t kFewTrips = int64_t{1} << 24;

// How many iterations start if each ends by testing `again`, where that is a formula.
std::optional<Expr> TripsWhile(const Cond& again, const Expr& iteration);

struct TripBound {
  Expr most;
  Expr least;
};
// The same for a condition of several parts, of which some may be of any form.
TripBound BoundTrips(const Cond& again, const Expr& iteration, Prover& prover);

// Gives symbols to the integers from outside a Loop that its condition is computed from. One that
// the body made would stand for a single iteration.
void NameLimits(ControlNode& at);

}  // namespace shapeproof
