#pragma once

#include "absl/status/status.h"
#include "engine/formats/input_file.h"

namespace shapeproof {

// Reads an ONNX file into `image`, which has its size, but skips each run of a tensor's elements
// that is longer than kSmallTensorBytes. Where a message is damaged, the damage is read, so
// whoever parses the image meets it too.
absl::Status ReadOnnxOutline(const InputFile& file, char* image);

}  // namespace shapeproof
