#include "engine/formats/onnx/reader.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "base/status_macros.h"
#include "engine/formats/errors.h"
#include "engine/formats/onnx/graph.h"
#include "engine/formats/onnx/metadata.h"
#include "engine/formats/onnx/schema.h"
#include "engine/formats/onnx/wire.h"

namespace shapeproof {
namespace {

using wire::AllBytes;
using wire::Varint;

// Names the files that are most often taken for a model.
absl::Status CheckNotAnotherFormat(std::string_view bytes) {
  if (bytes.empty()) return Malformed("the file is empty");
  if (bytes.starts_with("version https://git-lfs")) {
    return Malformed("the file is a Git LFS pointer, not the model; fetch it with 'git lfs pull'");
  }
  if (bytes.starts_with("PK\3\4")) {
    return Malformed("not an ONNX model: it is a zip archive, such as a PyTorch or .npz file");
  }
  return absl::OkStatus();
}

absl::StatusOr<OnnxGraph> ReadModel(const std::string& path,
                                    const std::shared_ptr<const ModelFile>& file) {
  const std::string_view bytes = file->bytes();
  SP_RETURN_IF_ERROR(CheckNotAnotherFormat(bytes));
  // ONNX has no magic number, but writers put the IR version first.
  const bool starts_as_model = static_cast<uint8_t>(bytes[0]) == Varint(1);
  absl::Status not_onnx = Malformed("not an ONNX model");

  std::vector<std::string_view> graphs;
  Opsets opsets;
  try {
    graphs = AllBytes(bytes, 7);
    for (const std::string_view import : AllBytes(bytes, 8)) AddOpsetImport(import, opsets);
  } catch (const protozero::end_of_buffer_exception&) {
    if (!starts_as_model) return not_onnx;
    return Malformed("the file is truncated: it ends inside a field, after ", bytes.size(),
                     " bytes");
  } catch (const protozero::exception&) {
    return starts_as_model ? Malformed("not an ONNX model, or a damaged one") : not_onnx;
  }
  if (!starts_as_model && (graphs.empty() || opsets.empty())) return not_onnx;
  if (graphs.empty()) {
    return Malformed("the file has no graph: it is truncated, or not an ONNX model");
  }
  // Protobuf would merge them, so another runtime would not run the graph that is proved.
  if (graphs.size() > 1) return Malformed("the file has two graphs, as if models had been joined");
  if (opsets.empty()) return Malformed("the model has no opset import; it may be truncated");
  SP_RETURN_IF_ERROR(CheckOpsets(opsets));
  SP_RETURN_IF_ERROR(CheckMessages(bytes));

  try {
    OnnxFunctions functions;
    for (const std::string_view message : AllBytes(bytes, 25)) {
      SP_RETURN_IF_ERROR(AddFunction(message, functions));
    }
    return ReadOnnxGraph(graphs[0], path, file, opsets, functions);
  } catch (const protozero::exception& error) {
    return Malformed("the graph is damaged (protobuf: ", error.what(), ")");
  }
}

}  // namespace

absl::StatusOr<std::string> OnnxGraph::Metadata(std::string_view key) const {
  SP_ASSIGN_OR_RETURN(const MetadataSplit split, SplitMetadata(file->bytes(), key));
  return std::string(split.value.value_or(""));
}

bool OnnxGraph::HasCalls() const {
  return std::ranges::any_of(sources.parts, [](const auto& one) { return one.call != kNoSource; });
}

absl::StatusOr<OnnxGraph> ReadOnnxLazily(const std::string& path) {
  SP_ASSIGN_OR_RETURN(const auto file, Within(path, ModelFile::Outline(path)));
  return Within(path, ReadModel(path, file));
}

absl::StatusOr<OnnxGraph> ReadOnnxFile(const std::string& path) {
  SP_ASSIGN_OR_RETURN(const auto file, Within(path, ModelFile::Whole(path)));
  absl::StatusOr<OnnxGraph> graph = ReadModel(path, file);
  file->Evict(file->bytes());
  return Within(path, std::move(graph));
}

absl::StatusOr<OnnxGraph> ReadOnnxBytes(std::string_view bytes, const std::string& path) {
  SP_ASSIGN_OR_RETURN(const auto file, Within(path, ModelFile::CopyOf(bytes)));
  return Within(path, ReadModel(path, file));
}

absl::StatusOr<Graph> ReadOnnx(const std::string& path) {
  SP_ASSIGN_OR_RETURN(OnnxGraph read, ReadOnnxLazily(path));
  return std::move(read.graph);
}

}  // namespace shapeproof
