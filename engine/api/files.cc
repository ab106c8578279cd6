#include <shapeproof/files.hpp>

#include "engine/api/model_state.h"
#include "engine/formats/feeds.h"
#include "engine/formats/numpy/npz.h"
#include "engine/formats/output_file.h"
#include "engine/runtime/input_binding.h"

namespace shapeproof::api {

Tensors ReadInputs(const Model& model, const std::vector<std::string>& sources) {
  RequireOnnx(model, "run");
  return Publish(OrThrow(ReadFeeds(sources, InputNames(GraphOf(model)))));
}

void WriteNpz(const std::string& path, const Tensors& tensors,
              const std::vector<ValueType>& order) {
  std::vector<NamedTensor> listed;
  for (const ValueType& value : order) {
    const auto found = tensors.find(value.name);
    if (found == tensors.end() || found->second.device().device_type != kDLCPU) {
      Throw(path, ": no tensor named '", value.name, "' is in host memory");
    }
    listed.push_back({value.name, Access::Unwrap(found->second)});
  }
  OrThrow(shapeproof::WriteNpz(path, listed));
}

void WriteFile(const std::string& path, const std::string& contents) {
  OrThrow(WriteFileWhole(path, contents));
}

}  // namespace shapeproof::api
