#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "engine/formats/onnx/reader.h"

namespace shapeproof {

// No protobuf library reads a larger message.
inline constexpr size_t kMaxOnnxBytes = INT32_MAX;

// A ModelProto with its fields by rising number, as protobuf writes them. It means the same, but
// OpenVINO knows an ONNX file by its first fields.
absl::StatusOr<std::string> InUsualOrder(std::string model);

// Writes `bytes`, a changed copy of `model`, so that it loads from `path`: external data that is
// not in that folder is copied there.
absl::Status WriteOnnxCopy(const OnnxGraph& model, std::string bytes, const std::string& path);

}  // namespace shapeproof
