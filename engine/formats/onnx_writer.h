#pragma once

#include <string>

#include "absl/status/status.h"
#include "engine/formats/onnx_reader.h"

namespace shapeproof {

// Writes `bytes`, a changed copy of the model that was read from `model_path`. An error if the copy
// could not be loaded from `path`.
absl::Status WriteOnnxCopy(const OnnxGraph& model, const std::string& model_path,
                           const std::string& bytes, const std::string& path);

}  // namespace shapeproof
