#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "engine/formats/model_file.h"
#include "engine/formats/onnx/external_data.h"

namespace shapeproof {

// Of a model without any contract that is stored in it, and of all the external data that a proof
// can read. Where that data lies does not count, so a copy has the fingerprint of its original.
absl::StatusOr<std::string> Fingerprint(const ModelFile& model, const ExternalData& data);

// An error that shows both, unless the model has this fingerprint.
absl::Status MatchFingerprint(const std::string& expected, const ModelFile& model,
                              const ExternalData& data);

}  // namespace shapeproof
