#include "engine/formats/onnx/external_data.h"

#include "absl/strings/numbers.h"
#include "base/status_macros.h"
#include "engine/formats/errors.h"
#include "engine/formats/onnx/data_path.h"
#include "engine/formats/onnx/schema.h"
#include "engine/formats/onnx/wire_writer.h"

namespace shapeproof {
namespace {

using Relocate = std::function<std::string(const std::string&)>;

absl::StatusOr<uint64_t> NumberOf(const OnnxTensorHeader& tensor, const std::string& key) {
  uint64_t number = 0;
  const auto found = tensor.external.find(key);
  if (found == tensor.external.end() || absl::SimpleAtoi(found->second, &number)) return number;
  return Malformed("the ", key, " '", found->second, "' is not a number of bytes");
}

absl::StatusOr<DataExtent> ExtentIn(std::shared_ptr<const InputFile> file,
                                    const OnnxTensorHeader& tensor) {
  SP_ASSIGN_OR_RETURN(const size_t bytes, tensor.Bytes());
  SP_ASSIGN_OR_RETURN(const uint64_t offset, NumberOf(tensor, "offset"));
  SP_ASSIGN_OR_RETURN(const uint64_t length, NumberOf(tensor, "length"));
  if (length != 0 && length != bytes) {
    return WrongSize(tensor.dtype(), tensor.shape, bytes, absl::StrCat(length), "bytes");
  }
  if (offset > file->size() || bytes > file->size() - offset) {
    return Malformed("the file is truncated: it has ", file->size(),
                     " bytes, and the tensor needs ", bytes, " from offset ", offset);
  }
  return DataExtent{std::move(file), offset, bytes};
}

std::optional<std::string> RelocatedTensor(std::string_view message, const Relocate& relocate) {
  const OnnxTensorHeader tensor = ReadOnnxTensorHeader(message);
  if (!tensor.is_external()) return std::nullopt;
  std::string entry;
  wire::AppendBytes(1, "location", entry);
  wire::AppendBytes(2, relocate(tensor.location()), entry);
  return wire::Rewrite(message, [&](uint32_t number, std::string_view old) {
    const bool is_location =
        number == tensor_field::kExternalData && wire::Part(old, 1) == "location";
    return is_location ? std::optional(entry) : std::nullopt;
  });
}

std::optional<std::string> Relocated(OnnxMessage kind, std::string_view message,
                                     const Relocate& relocate) {
  if (kind == OnnxMessage::kTensor) return RelocatedTensor(message, relocate);
  return wire::Rewrite(message, [&](uint32_t number, std::string_view contents) {
    const InnerMessage* inner = FindInnerMessage(kind, number);
    return inner != nullptr ? Relocated(inner->kind, contents, relocate) : std::nullopt;
  });
}

}  // namespace

absl::StatusOr<std::shared_ptr<const InputFile>> ExternalData::Open(const std::string& location) {
  if (const auto found = files_.find(location); found != files_.end()) return found->second;
  const std::string place = DescribeData(location);
  SP_ASSIGN_OR_RETURN(const auto path, Within(place, FindDataFile(model_path_, location)));
  SP_ASSIGN_OR_RETURN(auto file, Within(place, InputFile::Open(path)));
  files_.emplace(location, file);
  return file;
}

absl::StatusOr<DataExtent> ExternalData::Find(const OnnxTensorHeader& tensor) {
  if (!tensor.external.contains("location")) return Malformed("its external data has no location");
  SP_ASSIGN_OR_RETURN(auto file, Open(tensor.location()));
  return Within(DescribeData(tensor.location()), ExtentIn(std::move(file), tensor));
}

std::string DescribeData(const std::string& location) {
  return absl::StrCat("external data '", location, "'");
}

absl::StatusOr<std::vector<OnnxTensorHeader>> ExternalTensors(std::string_view model) {
  std::vector<OnnxTensorHeader> tensors;
  SP_RETURN_IF_ERROR(ForEachTensor(model, [&](std::string_view message) {
    OnnxTensorHeader tensor = ReadOnnxTensorHeader(message);
    if (tensor.is_external()) tensors.push_back(std::move(tensor));
  }));
  return tensors;
}

absl::StatusOr<std::string> WithLocations(std::string_view model, const Relocate& relocate) try {
  // This bounds the recursion.
  SP_RETURN_IF_ERROR(CheckMessages(model));
  std::optional<std::string> relocated = Relocated(OnnxMessage::kModel, model, relocate);
  return relocated ? *std::move(relocated) : std::string(model);
} catch (const protozero::exception& error) {
  return Malformed("the graph is damaged (protobuf: ", error.what(), ")");
}

}  // namespace shapeproof
