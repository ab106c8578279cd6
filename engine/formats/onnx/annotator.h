#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "engine/formats/onnx/reader.h"

namespace shapeproof {

// Writes a copy of the model read from `model_path` in which the outputs of nodes and graphs have
// `types`, which are by ValueId. A type with no dtype is skipped. All other bytes are kept.
absl::Status WriteAnnotatedOnnx(const OnnxGraph& model, const std::string& model_path,
                                const std::vector<DeclaredType>& types, const std::string& path);

}  // namespace shapeproof
