#pragma once

#include <memory>

#include "engine/backends/device.h"

namespace shapeproof {

// Hands each kernel of `host` operands in allocations of their own, of exactly their size. In the
// runtime's arenas and pools, AddressSanitizer would miss most overruns. Outputs and scratch memory
// start as a pattern, so that an element which is never written shows.
std::unique_ptr<Device> Fenced(std::unique_ptr<Device> host);

}  // namespace shapeproof
