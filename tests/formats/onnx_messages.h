#pragma once

// Spells ONNX messages field by field, so that tests can write what no exporter would. Messages
// join with +.

#include <cstdint>
#include <string>
#include <vector>

#include "ops/types/tensor.h"
#include "protozero/pbf_writer.hpp"

namespace shapeproof::messages {

inline std::string Int(uint32_t field, int64_t value) {
  std::string bytes;
  protozero::pbf_writer(bytes).add_int64(field, value);
  return bytes;
}

inline std::string Float(uint32_t field, float value) {
  std::string bytes;
  protozero::pbf_writer(bytes).add_float(field, value);
  return bytes;
}

inline std::string Bytes(uint32_t field, const std::string& value) {
  std::string bytes;
  protozero::pbf_writer(bytes).add_bytes(field, value);
  return bytes;
}

inline std::string Packed(uint32_t field, const std::vector<int64_t>& values) {
  std::string bytes;
  protozero::pbf_writer(bytes).add_packed_int64(field, values.begin(), values.end());
  return bytes;
}

inline std::string TensorHeader(const std::string& name, DType dtype, const Shape& shape) {
  return Packed(1, shape) + Int(2, static_cast<int>(dtype)) + Bytes(8, name);
}

inline std::string External(const std::string& key, const std::string& value) {
  return Int(14, 1) + Bytes(13, Bytes(1, key) + Bytes(2, value));
}

inline std::string FixedDim(int64_t size) { return Bytes(1, Int(1, size)); }
inline std::string NamedDim(const std::string& name) { return Bytes(1, Bytes(2, name)); }
inline std::string Typed(DType dtype, const std::string& dims) {
  return Bytes(2, Bytes(1, Int(1, static_cast<int>(dtype)) + Bytes(2, dims)));
}
inline std::string Attr(const std::string& name, const std::string& value) {
  return Bytes(5, Bytes(1, name) + value);
}

// The fields of a graph.
inline std::string Input(const std::string& name, const std::string& type = "") {
  return Bytes(11, Bytes(1, name) + type);
}
inline std::string Output(const std::string& name, const std::string& type = "") {
  return Bytes(12, Bytes(1, name) + type);
}
inline std::string Annotation(const std::string& name, const std::string& type) {
  return Bytes(13, Bytes(1, name) + type);
}
inline std::string Initializer(const std::string& tensor) { return Bytes(5, tensor); }
inline std::string Op(const std::string& op, const std::vector<std::string>& inputs,
                      const std::string& output, const std::string& rest = "") {
  std::string node;
  for (const std::string& input : inputs) node += Bytes(1, input);
  return Bytes(1, node + Bytes(2, output) + Bytes(4, op) + rest);
}

inline std::string Opset(const std::string& domain, int64_t version) {
  return Bytes(8, Bytes(1, domain) + Int(2, version));
}
inline std::string Model(const std::string& graph, const std::string& opsets = Opset("", 17)) {
  return Int(1, 8) + Bytes(7, graph) + opsets;
}

}  // namespace shapeproof::messages
