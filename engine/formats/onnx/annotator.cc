#include "engine/formats/onnx/annotator.h"

#include <optional>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "engine/formats/errors.h"
#include "engine/formats/onnx/value_info.h"
#include "engine/formats/onnx/wire_writer.h"
#include "engine/formats/onnx/writer.h"

namespace shapeproof {
namespace {

using wire::AllBytes;
using wire::AppendBytes;
using wire::Edit;
using wire::Part;
using wire::Rewrite;

// None for a GraphProto that has nothing to add, or is read as part of a function.
std::optional<std::string> AnnotateGraph(std::string_view graph, const OnnxGraph& model,
                                         const std::vector<DeclaredType>& types) {
  const auto ids = model.values_by_message.find(graph.data());
  if (ids == model.values_by_message.end()) return std::nullopt;
  std::unordered_map<std::string_view, const DeclaredType*> known;
  for (const ValueId id : ids->second) {
    if (types[id].dtype != DType::kUnknown) known[model.graph.values[id].name] = &types[id];
  }
  // What is said of an input is the model's own word.
  for (const std::string_view input : AllBytes(graph, 11)) known.erase(Part(input, 1));

  const Edit edit_attribute = [&](uint32_t number, std::string_view contents) {
    return number == 6 ? AnnotateGraph(contents, model, types) : std::nullopt;
  };
  const Edit edit_node = [&](uint32_t number, std::string_view contents) {
    return number == 5 ? Rewrite(contents, edit_attribute) : std::nullopt;
  };
  std::unordered_set<std::string_view> written;
  std::optional<std::string> annotated =
      Rewrite(graph, [&](uint32_t number, std::string_view contents) -> std::optional<std::string> {
        if (number == 1) return Rewrite(contents, edit_node);
        if (number != 12 && number != 13) return std::nullopt;
        const auto type = known.find(Part(contents, 1));
        if (type == known.end()) return std::nullopt;
        written.insert(type->first);
        return ValueInfoMessage(type->first, *type->second, contents);
      });
  for (const std::string_view node : AllBytes(graph, 1)) {
    for (const std::string_view name : AllBytes(node, 2)) {
      const auto type = known.find(name);
      if (type == known.end() || written.contains(name)) continue;
      if (!annotated) annotated.emplace(graph);
      AppendBytes(13, ValueInfoMessage(name, *type->second, ""), *annotated);
    }
  }
  return annotated;
}

}  // namespace

absl::Status WriteAnnotatedOnnx(const OnnxGraph& model, const std::string& model_path,
                                const std::vector<DeclaredType>& types, const std::string& path) {
  std::optional<std::string> bytes;
  try {
    bytes = Rewrite(model.file->bytes(), [&](uint32_t number, std::string_view contents) {
      return number == 7 ? AnnotateGraph(contents, model, types) : std::nullopt;
    });
  } catch (const protozero::exception& error) {
    return Malformed(model_path, ": the graph is damaged (protobuf: ", error.what(), ")");
  }
  if (!bytes) bytes.emplace(model.file->bytes());
  return WriteOnnxCopy(model, *std::move(bytes), path);
}

}  // namespace shapeproof
