#include "engine/formats/onnx_reader.h"

#include <limits>
#include <map>
#include <optional>
#include <string_view>
#include <utility>

#include "base/status_macros.h"
#include "engine/formats/errors.h"
#include "engine/formats/mapped_file.h"
#include "engine/formats/onnx_node.h"
#include "engine/formats/onnx_tensor.h"
#include "engine/formats/wire.h"
#include "engine/graph/builder.h"

namespace shapeproof {
namespace {

using wire::Bytes;
using wire::Varint;

// How much of the file is read between two evictions.
constexpr ptrdiff_t kEvictionBytes = ptrdiff_t{4} << 20;

using Opsets = std::map<std::string, int64_t>;

struct ValueInfo {
  std::string name;
  DeclaredType type;
};

DeclaredDim ReadDim(protozero::pbf_reader fields) {
  DeclaredDim dim = std::string();
  while (fields.next()) {
    if (fields.tag_and_type() == Varint(1)) {
      if (const int64_t size = fields.get_int64(); size >= 0) dim = size;
    } else if (fields.tag_and_type() == Bytes(2)) {
      if (std::string name = fields.get_string(); name != "?" && name != "-1") dim = name;
    } else {
      fields.skip();
    }
  }
  return dim;
}

DeclaredType ReadTensorType(protozero::pbf_reader fields) {
  DeclaredType type;
  while (fields.next()) {
    if (fields.tag_and_type() == Varint(1)) {
      type.dtype = DTypeFromNumber(fields.get_int64());
    } else if (fields.tag_and_type() == Bytes(2)) {
      auto& shape = type.shape.emplace();
      auto dims = fields.get_message();
      while (dims.next(1, protozero::pbf_wire_type::length_delimited)) {
        shape.push_back(ReadDim(dims.get_message()));
      }
    } else {
      fields.skip();
    }
  }
  return type;
}

absl::Status AppendValueInfo(std::string_view message, std::vector<ValueInfo>& infos) {
  ValueInfo& info = infos.emplace_back();
  for (auto fields = wire::Fields(message); fields.next();) {
    if (fields.tag_and_type() == Bytes(1)) {
      info.name = fields.get_string();
    } else if (fields.tag_and_type() == Bytes(2)) {
      // Of the kinds of type, only the first, a dense tensor, is followed.
      auto kinds = fields.get_message();
      if (kinds.next(1, protozero::pbf_wire_type::length_delimited)) {
        info.type = ReadTensorType(kinds.get_message());
      }
    } else {
      fields.skip();
    }
  }
  if (!info.type.shape || std::ssize(*info.type.shape) <= kMaxRank) return absl::OkStatus();
  return Malformed("the value '", info.name, "' has rank ", info.type.shape->size(),
                   ", over the limit of ", kMaxRank);
}

// Turns the fields of a GraphProto into a Graph.
class GraphReader {
 public:
  GraphReader(const std::string& path, const std::shared_ptr<const MappedFile>& file, Opsets opsets)
      : file_(file), tensors_(path, file), opsets_(std::move(opsets)) {}

  absl::StatusOr<Graph> Read(std::string_view message) && {
    const char* resident = message.data();
    for (auto fields = wire::Fields(message); fields.next();) {
      SP_RETURN_IF_ERROR(ReadField(fields));
      if (const char* position = fields.data().data(); position - resident > kEvictionBytes) {
        file_->Evict({resident, position});
        resident = position;
      }
    }
    if (outputs_.empty()) return Malformed("the graph has no outputs");
    for (ValueInfo& input : inputs_) {
      if (builder_.IsConstant(input.name)) continue;
      SP_RETURN_IF_ERROR(builder_.AddInput(input.name, std::move(input.type)));
    }
    for (ValueInfo& info : annotations_) builder_.Annotate(info.name, std::move(info.type));
    for (ValueInfo& output : outputs_) {
      builder_.AddOutput(output.name);
      builder_.Annotate(output.name, std::move(output.type));
    }
    return std::move(builder_).Build();
  }

 private:
  absl::Status ReadField(protozero::pbf_reader& field) {
    switch (field.tag_and_type()) {
      case Bytes(1):
        return AddNode(wire::View(field));
      case Bytes(5):
        return AddInitializer(tensors_.ReadDense(wire::View(field)));
      case Bytes(11):
        return AppendValueInfo(wire::View(field), inputs_);
      case Bytes(12):
        return AppendValueInfo(wire::View(field), outputs_);
      case Bytes(13):
        return AppendValueInfo(wire::View(field), annotations_);
      case Bytes(15):
        return AddInitializer(tensors_.ReadSparse(wire::View(field)));
      default:
        field.skip();
        return absl::OkStatus();
    }
  }

  absl::Status AddInitializer(absl::StatusOr<NamedStoredTensor> read) {
    if (!read.ok()) return read.status();
    return builder_.AddConstant(read->name, std::move(read->tensor));
  }

  absl::Status AddNode(std::string_view message) {
    SP_ASSIGN_OR_RETURN(OnnxNode read, ReadOnnxNode(message, node_count_++, tensors_));
    const auto opset = opsets_.find(read.node.domain);
    if (opset == opsets_.end()) {
      return Malformed("node '", read.node.name, "' is from the domain '",
                       read.node.domain.empty() ? "ai.onnx" : read.node.domain,
                       "', for which the model has no opset import");
    }
    if (read.IsConstant()) {
      SP_ASSIGN_OR_RETURN(StoredTensor value, ConstantValue(read));
      return builder_.AddConstant(read.outputs[0], std::move(value));
    }
    read.node.opset = static_cast<int>(opset->second);
    return builder_.AddNode(std::move(read.node), read.inputs, read.outputs);
  }

  std::shared_ptr<const MappedFile> file_;
  OnnxTensorReader tensors_;
  Opsets opsets_;
  GraphBuilder builder_;
  size_t node_count_ = 0;
  std::vector<ValueInfo> inputs_;
  std::vector<ValueInfo> outputs_;
  std::vector<ValueInfo> annotations_;
};

void ReadOpsetImport(protozero::pbf_reader fields, Opsets& opsets) {
  std::string domain;
  int64_t version = 0;
  while (fields.next()) {
    switch (fields.tag_and_type()) {
      case Bytes(1):
        domain = CanonicalDomain(fields.get_string());
        break;
      case Varint(2):
        version = fields.get_int64();
        break;
      default:
        fields.skip();
    }
  }
  opsets[domain] = version;
}

absl::Status CheckOpsets(const Opsets& opsets) {
  if (opsets.empty()) return Malformed("the model has no opset import; it may be truncated");
  for (const auto& [domain, version] : opsets) {
    if (version < 0 || version > std::numeric_limits<int>::max()) {
      return Malformed("the opset import of the domain '", domain, "' has version ", version);
    }
    if (domain.empty() && version < kOldestOnnxOpset) {
      return absl::UnimplementedError(
          absl::StrCat("the model uses opset ", version, ", and the oldest supported is ",
                       kOldestOnnxOpset, "; onnx.version_converter can upgrade it"));
    }
  }
  return absl::OkStatus();
}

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

absl::StatusOr<Graph> ReadModel(const std::string& path,
                                const std::shared_ptr<const MappedFile>& file) {
  const std::string_view bytes = file->bytes();
  SP_RETURN_IF_ERROR(CheckNotAnotherFormat(bytes));
  // ONNX has no magic number, but writers put the IR version first.
  const bool starts_as_model = bytes[0] == Varint(1);
  const absl::Status not_onnx = Malformed("not an ONNX model");

  std::optional<std::string_view> graph;
  Opsets opsets;
  try {
    for (auto fields = wire::Fields(bytes); fields.next();) {
      switch (fields.tag_and_type()) {
        case Bytes(7):
          graph = wire::View(fields);
          break;
        case Bytes(8):
          ReadOpsetImport(fields.get_message(), opsets);
          break;
        default:
          fields.skip();
      }
    }
  } catch (const protozero::end_of_buffer_exception&) {
    if (!starts_as_model) return not_onnx;
    return Malformed("the file is truncated: it ends inside a field, after ", bytes.size(),
                     " bytes");
  } catch (const protozero::exception&) {
    return starts_as_model ? Malformed("not an ONNX model, or a damaged one") : not_onnx;
  }
  if (!starts_as_model && (!graph || opsets.empty())) return not_onnx;
  if (!graph) return Malformed("the file has no graph: it is truncated, or not an ONNX model");
  SP_RETURN_IF_ERROR(CheckOpsets(opsets));

  try {
    return GraphReader(path, file, std::move(opsets)).Read(*graph);
  } catch (const protozero::exception& error) {
    return Malformed("the graph is damaged (protobuf: ", error.what(), ")");
  }
}

}  // namespace

absl::StatusOr<Graph> ReadOnnx(const std::string& path) {
  SP_ASSIGN_OR_RETURN(const auto file, Within(path, MappedFile::Open(path)));
  file->SetReadAhead(false);
  absl::StatusOr<Graph> graph = ReadModel(path, file);
  file->Evict(file->bytes());
  file->SetReadAhead(true);
  return Within(path, std::move(graph));
}

}  // namespace shapeproof
