#include "base/status_macros.h"
#include "engine/formats/onnx/editable.h"
#include "engine/formats/onnx/inliner.h"
#include "engine/formats/onnx/metadata.h"
#include "engine/formats/onnx/reader.h"
#include "tests/fuzz/graph_promises.h"

namespace shapeproof::fuzz {

absl::Status Try(std::string_view input) {
  SplitMetadata(input, "shapeproof.contract").IgnoreError();
  // No folder can lie there, so external data opens no file.
  SP_ASSIGN_OR_RETURN(const OnnxGraph model, ReadOnnxBytes(input, "/dev/null/model.onnx"));
  GraphPromises(model.graph).Check();

  // The rewriters read the bytes again, and trust what the reader has accepted.
  SP_ASSIGN_OR_RETURN(EditableModel editable, EditableModel::Read(input));
  SP_RETURN_IF_ERROR(InlineFunctions(input, editable));
  Require(!editable.Bytes().empty(), "a model can be written again");
  return absl::OkStatus();
}

}  // namespace shapeproof::fuzz
