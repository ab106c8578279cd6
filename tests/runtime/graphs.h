// Small graphs written by name, and sessions over them.
#pragma once

#include <algorithm>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "engine/backends/cpu/cpu_device.h"
#include "engine/prove/verify/verifier.h"
#include "engine/runtime/session.h"

namespace shapeproof {

using Floats = std::vector<float>;
using Names = std::vector<std::string>;

template <typename T>
Tensor TensorOf(DType dtype, const Shape& shape, const std::vector<T>& elements) {
  Tensor tensor = Tensor::Allocate(dtype, shape).value();
  std::ranges::copy(elements, tensor.as<T>());
  return tensor;
}

inline Tensor F32(const Floats& list) { return TensorOf(DType::kF32, {std::ssize(list)}, list); }
inline Tensor I64(const std::vector<int64_t>& list) {
  return TensorOf(DType::kI64, {std::ssize(list)}, list);
}
inline Floats FloatsIn(const Tensor& x) { return {x.as<float>(), x.as<float>() + x.size()}; }

class TestModel {
 public:
  void Input(const std::string& name, DType dtype, std::vector<DeclaredDim> shape) {
    graph.inputs.push_back(Id(name));
    graph.values.back().declared = {dtype, std::move(shape)};
  }

  void Constant(const std::string& name, Tensor tensor) {
    const ValueId id = Id(name);
    graph.values[id].constant = StoredTensor::Of(std::move(tensor));
  }

  // It is named after its first output.
  Node MakeNode(const std::string& op, const Names& inputs, const Names& outputs,
                Attributes attributes = {}) {
    return {outputs[0], "", op, 18, Ids(inputs), Ids(outputs), std::move(attributes)};
  }

  Node& Add(const std::string& op, const Names& inputs, const Names& outputs,
            Attributes attributes = {}) {
    return graph.nodes.emplace_back(MakeNode(op, inputs, outputs, std::move(attributes)));
  }

  std::vector<ValueId> Ids(const Names& names) {
    std::vector<ValueId> ids;
    for (const std::string& name : names) ids.push_back(name.empty() ? kNoValue : Id(name));
    return ids;
  }

  ValueId Id(const std::string& name) {
    const auto [found, added] = ids_.try_emplace(name, graph.values.size());
    if (added) graph.values.push_back({name, {}, {}});
    return found->second;
  }

  void Finish(const Names& outputs) {
    graph.outputs = Ids(outputs);
    analysis = Verify(graph, {}).value();
  }

  std::unique_ptr<Session> Open(const SessionOptions& options,
                                std::unique_ptr<Device> device = OpenCpuDevice(1).value()) const {
    return Session::Create(graph, analysis, std::move(device), options).value();
  }

  Graph graph;
  Analysis analysis;

 private:
  std::map<std::string, ValueId> ids_;
};

}  // namespace shapeproof
