#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "engine/formats/onnx/function.h"
#include "engine/formats/onnx/reader.h"

namespace shapeproof {

// Reads the main GraphProto of the model at `path`, with its bodies, and inlines the calls of
// `functions`. Malformed wire data throws protozero::exception.
absl::StatusOr<OnnxGraph> ReadOnnxGraph(std::string_view message, const std::string& path,
                                        const std::shared_ptr<const ModelFile>& file,
                                        const Opsets& opsets, const OnnxFunctions& functions);

}  // namespace shapeproof
