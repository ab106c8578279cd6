#pragma once

#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/formats/mapped_file.h"

namespace shapeproof {

// The files that hold a model's weights. A model is not trusted: were it free to name any file, it
// could copy that file into its outputs.
class ExternalData {
 public:
  explicit ExternalData(std::string model_path) : model_path_(std::move(model_path)) {}

  // Maps each file once. An error if `location` leads out of the model's folder.
  absl::StatusOr<std::shared_ptr<const MappedFile>> Open(const std::string& location);
  // Those opened so far.
  std::vector<std::string> Locations() const;

 private:
  std::string model_path_;
  std::map<std::string, std::shared_ptr<const MappedFile>> files_;
};

}  // namespace shapeproof
