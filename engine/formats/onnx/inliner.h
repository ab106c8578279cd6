#pragma once

#include "absl/status/status.h"
#include "engine/formats/onnx/editable.h"

namespace shapeproof {

// Replaces each call of one of the model's functions with the function's nodes. `bytes` are those
// that `model` was read from; the reader has accepted them, so no function is recursive.
absl::Status InlineFunctions(std::string_view bytes, EditableModel& model);

}  // namespace shapeproof
