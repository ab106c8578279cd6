#pragma once

#include <string>
#include <vector>

#include "engine/formats/mlir/tosa_reader.h"

namespace shapeproof {

// The file's text, with each tensor type refined by the sizes in `types`, which is by ValueId. All
// else stays as it was written.
std::string AnnotatedTosa(const TosaGraph& model, const std::vector<DeclaredType>& types);

}  // namespace shapeproof
