#pragma once

#include <string>

#include "absl/status/status.h"
#include "engine/formats/onnx_reader.h"

namespace shapeproof {

// No protobuf library reads a larger message.
inline constexpr size_t kMaxOnnxBytes = INT32_MAX;

// Writes `bytes`, a changed copy of the model that was read from `model_path`. An error if the copy
// could not be loaded from `path`.
absl::Status WriteOnnxCopy(const OnnxGraph& model, const std::string& model_path,
                           const std::string& bytes, const std::string& path);

}  // namespace shapeproof
