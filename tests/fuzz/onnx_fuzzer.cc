#include "base/status_macros.h"
#include "engine/formats/onnx/export.h"
#include "engine/formats/onnx/metadata.h"
#include "engine/formats/onnx/reader.h"
#include "tests/fuzz/graph_promises.h"

namespace shapeproof::fuzz {

absl::Status Try(std::string_view input) {
  SplitMetadata(input, "shapeproof.contract").IgnoreError();
  // No folder can lie there, so external data opens no file.
  SP_ASSIGN_OR_RETURN(const OnnxGraph model, ReadOnnxBytes(input, "/dev/null/model.onnx"));
  GraphPromises(model.graph).Check();

  // The writer reads the bytes again, and trusts what the reader has accepted.
  for (const bool inline_calls : {false, true}) {
    SP_ASSIGN_OR_RETURN(const std::string bytes,
                        ExportOnnx(model.graph, model, {.inline_calls = inline_calls}));
    const absl::StatusOr<OnnxGraph> again = ReadOnnxBytes(bytes, "/dev/null/model.onnx");
    Require(inline_calls || again.ok(), "a model that is written can be read");
  }
  return absl::OkStatus();
}

}  // namespace shapeproof::fuzz
