#pragma once

#include "absl/status/status.h"
#include "ops/lang/instance.h"

namespace shapeproof::ragged {

// Whether the node reads or makes a ragged tensor.
bool Concerns(const Rule& rule, const Operands& operands);

// Applies a rule as it is written, adding to the instance.
using DenseApplication = absl::Status (*)(const Rule&, const Operands&, Instance&);

// Applies a rule to a node that Concerns() picks out, and whose signature is right.
absl::Status Apply(const Rule& rule, const Operands& operands, DenseApplication dense,
                   Instance& instance);

// The first ragged input, or the number of inputs if there is none.
size_t FirstRagged(const Tensors& inputs);

}  // namespace shapeproof::ragged
