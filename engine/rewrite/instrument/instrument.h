#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/contract/file/contract_file.h"
#include "engine/formats/onnx/reader.h"
#include "engine/prove/verify/verifier.h"

namespace shapeproof {

// A guard raises an error, makes an added output false, or does both.
enum class OnFailure : uint8_t { kRaise, kFlag, kBoth };

struct Instrumented {
  std::string bytes;
  std::vector<std::string> guards;  // The names of their nodes.
  // What is not proved, and could not be written as ONNX either.
  std::vector<ContractFile::Unchecked> unguarded;
};

// Verifies the model that was read from `path`, and adds what is left to check as nodes. Guards
// that it has already are replaced. kFailedPrecondition if it is invalid.
absl::StatusOr<Instrumented> Instrument(const OnnxGraph& model, const std::string& path,
                                        const VerifyOptions& options, OnFailure on_failure);

}  // namespace shapeproof
