#pragma once

// How ONNX's messages lie in each other, for those who must reach every tensor or type of a file.

#include <cstdint>
#include <functional>
#include <string_view>

#include "absl/status/status.h"

namespace shapeproof {

// How deep bodies and calls of functions may lie in each other.
inline constexpr int kMaxNesting = 64;
// A body takes three messages. The rest leaves room for its types and tensors.
inline constexpr int kMaxMessageDepth = 4 * kMaxNesting;

enum class OnnxMessage {
  kModel,
  kTraining,
  kFunction,
  kGraph,
  kNode,
  kAttribute,
  kTensor,
  kSparseTensor,
  kValueInfo,
  kType,
  kTensorType,
  kContainerType,
  kMapType,
  kOther,
};

// A field that holds a message.
struct InnerMessage {
  OnnxMessage outer;
  uint32_t number;
  OnnxMessage kind;
  // What errors call it, if there may be only one. Fields of one name exclude each other.
  std::string_view single = {};
};

// Null for any other field.
const InnerMessage* FindInnerMessage(OnnxMessage outer, uint32_t number);

// Visits each TensorProto of a ModelProto. An error if the model is damaged, or repeats a message
// that should be single: protobuf would merge the two, and another runtime would then not run the
// model that is proved.
absl::Status ForEachTensor(std::string_view model,
                           const std::function<void(std::string_view)>& visit);
// Gives only that error.
absl::Status CheckMessages(std::string_view model);

}  // namespace shapeproof
