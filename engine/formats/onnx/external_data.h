#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/formats/input_file.h"
#include "engine/formats/onnx/tensor_header.h"

namespace shapeproof {

// Where the elements of one tensor lie.
struct DataExtent {
  std::shared_ptr<const InputFile> file;
  size_t offset = 0;
  size_t size = 0;
};

// The files that hold a model's weights. Each is opened once, and a copy shares those that are
// open, so all who read a tensor get the bytes that the proof saw.
class ExternalData {
 public:
  ExternalData() = default;
  explicit ExternalData(std::string model_path) : model_path_(std::move(model_path)) {}

  absl::StatusOr<std::shared_ptr<const InputFile>> Open(const std::string& location);
  // An error unless the file has room for the tensor.
  absl::StatusOr<DataExtent> Find(const OnnxTensorHeader& tensor);

 private:
  std::string model_path_;
  std::map<std::string, std::shared_ptr<const InputFile>> files_;
};

// What errors call the file.
std::string DescribeData(const std::string& location);

// Those of a ModelProto that lie in other files, also in bodies and functions.
absl::StatusOr<std::vector<OnnxTensorHeader>> ExternalTensors(std::string_view model);

// A ModelProto with each location of external data replaced.
absl::StatusOr<std::string> WithLocations(
    std::string_view model, const std::function<std::string(const std::string&)>& relocate);

}  // namespace shapeproof
