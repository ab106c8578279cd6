#pragma once

#include <shapeproof/model.hpp>
#include <string>
#include <vector>

#include "engine/api/access.h"
#include "engine/formats/onnx/reader.h"
#include "engine/prove/verify/verifier.h"

namespace shapeproof {

struct api::Model::State {
  OnnxGraph source;  // Its file is null if the model was built.
  std::string path;  // What reports call it.
  DomainFlags assumed;
  int built_opset = 0;
  size_t function_count = 1;  // A TOSA file may have several, side by side.
};

inline const Graph& GraphOf(const api::Model& model) { return Access::StateOf(model).source.graph; }

// For the end of a StopScope: what was found after a stop must not be shown.
void ThrowIfStopped();

// The domain is the model's own and the caller's together. A stop ends the walk.
VerifyOptions OptionsFor(const api::Model& model, const api::Domain& domain,
                         double timeout_seconds);

std::vector<api::ValueType> TypesOf(const std::vector<ValueId>& ids, const Graph& graph,
                                    const Analysis& analysis);

}  // namespace shapeproof
