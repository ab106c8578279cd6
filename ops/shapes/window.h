// Sliding windows. Lists have one entry for each spatial axis; `pads` has all the leading pads,
// then all the trailing ones.
#pragma once

#include "ops/lang/datum.h"

namespace shapeproof {

// How far a dilated kernel reaches.
Exprs WindowSpans(const Exprs& kernel, const Exprs& dilations);

// The pads that make the output ceil(size / stride) long. An odd one goes at the end if `upper`.
Exprs SamePads(const Exprs& sizes, const Exprs& spans, const Exprs& strides, bool upper);

// How many windows there are. With `ceil`, the last may overhang, unless it would start in the
// trailing pad.
Exprs WindowCounts(const Exprs& sizes, const Exprs& spans, const Exprs& strides, const Exprs& pads,
                   bool ceil);

// The output of a transposed convolution.
Exprs TransposedSizes(const Exprs& sizes, const Exprs& spans, const Exprs& strides,
                      const Exprs& pads, const Exprs& output_padding);

// The pads that cut `full` down to `wanted`, or none where it is no longer than that.
Exprs PadsToReach(const Exprs& full, const Exprs& wanted, bool upper);

Exprs MultiplyEach(const Exprs& a, const Exprs& b);

}  // namespace shapeproof
