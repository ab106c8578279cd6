#include "engine/formats/onnx/annotator.h"

#include <set>
#include <utility>

#include "base/status_macros.h"
#include "engine/formats/errors.h"
#include "engine/formats/onnx/export.h"
#include "engine/formats/onnx/writer.h"
#include "engine/graph/patch.h"
#include "engine/graph/traversal.h"

namespace shapeproof {

absl::Status WriteAnnotatedOnnx(const OnnxGraph& model, const std::string& model_path,
                                const std::vector<DeclaredType>& types, const std::string& path) {
  const Graph& graph = model.graph;
  // What is said of an input is the model's own word.
  std::set<ValueId> inputs(graph.inputs.begin(), graph.inputs.end());
  ForEachNode(graph, [&](const Node& node) {
    for (const auto& [name, body] : node.bodies)
      inputs.insert(body.inputs.begin(), body.inputs.end());
  });
  GraphPatch patch(graph);
  for (ValueId id = 0; id < std::ssize(graph.values); ++id) {
    const bool is_input = inputs.contains(id) || graph.values[id].overridable;
    if (!is_input && types[id].dtype != DType::kUnknown) patch.Declare(id, types[id]);
  }
  SP_ASSIGN_OR_RETURN(const Graph annotated, std::move(patch).Apply());
  SP_ASSIGN_OR_RETURN(std::string bytes, Within(model_path, ExportOnnx(annotated, model)));
  return WriteOnnxCopy(model, std::move(bytes), path);
}

}  // namespace shapeproof
