#include "engine/formats/onnx/writer.h"

#include <map>
#include <utility>
#include <vector>

#include "base/status_macros.h"
#include "engine/formats/errors.h"
#include "engine/formats/onnx/data_copies.h"
#include "engine/formats/onnx/wire_message.h"
#include "engine/formats/output_file.h"

namespace shapeproof {
namespace {

using DataFiles = std::map<std::string, std::shared_ptr<const InputFile>>;

absl::StatusOr<DataFiles> OpenDataFiles(std::string_view bytes, ExternalData data,
                                        const std::string& path) {
  SP_ASSIGN_OR_RETURN(const std::vector<OnnxTensorHeader> tensors, ExternalTensors(bytes));
  DataFiles files;
  for (const OnnxTensorHeader& tensor : tensors) {
    SP_ASSIGN_OR_RETURN(files[tensor.location()], data.Open(tensor.location()));
  }
  for (const auto& [location, file] : files) {
    if (!IsSameFile(file->absolute_path(), path)) continue;
    return Malformed("that file holds the model's external data; write to another");
  }
  if (!files.empty() && IsStream(path)) {
    return Malformed("a model with external data must be written to a file in a folder");
  }
  return files;
}

absl::Status WriteModel(const std::string& bytes, const std::string& path) {
  if (bytes.size() <= kMaxOnnxBytes) return WriteFileWhole(path, bytes);
  return absl::ResourceExhaustedError(absl::StrCat(
      path, ": the model would be over protobuf's 2 GiB; save it with external data first"));
}

}  // namespace

absl::StatusOr<std::string> InUsualOrder(std::string model) try {
  const absl::Cord ordered = wire::Message(model).Joined();
  if (ordered == model) return model;
  return std::string(ordered);
} catch (const protozero::exception&) {
  return Malformed("not an ONNX model, or a damaged one");
}

absl::Status WriteOnnxCopy(const OnnxGraph& model, std::string bytes, const std::string& path) {
  SP_ASSIGN_OR_RETURN(bytes, Within(path, InUsualOrder(std::move(bytes))));
  SP_ASSIGN_OR_RETURN(const DataFiles files, Within(path, OpenDataFiles(bytes, model.data, path)));
  if (files.empty()) return WriteModel(bytes, path);

  // The model comes last, so that it never names data that is not there.
  DataCopies copies(path, files.size());
  std::map<std::string, std::string> moved;
  for (const auto& [location, file] : files) {
    SP_ASSIGN_OR_RETURN(moved[location], copies.Provide(location, *file));
  }
  const auto relocate = [&](const std::string& location) { return moved.at(location); };
  SP_ASSIGN_OR_RETURN(bytes, Within(path, WithLocations(bytes, relocate)));
  SP_RETURN_IF_ERROR(WriteModel(bytes, path));
  copies.Keep();
  return absl::OkStatus();
}

}  // namespace shapeproof
