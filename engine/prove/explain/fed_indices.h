#pragma once

#include <map>

#include "engine/prove/explain/inquiry.h"

namespace shapeproof {

// What the run-time checks that read an input's own elements ask of them. Most only limit ids to
// the size of a table, or lengths to a dim.
struct FedIndices {
  std::map<const InputSpec*, Bounds> ranges = {};  // Over the input dims.
  bool are_all_checks = true;
  // Parts of one input go to tables of different sizes, or some of its elements are categories that
  // no range describes. So no range both gives a proof and admits its normal use.
  bool differ_within_an_input = false;
};

FedIndices FindFedIndices(const Inquiry& inquiry);

}  // namespace shapeproof
