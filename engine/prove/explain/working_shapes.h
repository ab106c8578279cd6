#pragma once

#include <string>
#include <vector>

#include "engine/prove/explain/inquiry.h"

namespace shapeproof {

// The working shape closest to a counterexample, and the closest on its other side.
std::vector<DimSizes> NearestWorking(const Inquiry& inquiry, const DimSizes& failing);

// A sentence for each dim that may vary, but works at only one size.
std::vector<std::string> StuckDims(const Inquiry& inquiry);

}  // namespace shapeproof
