#include "engine/formats/onnx/schema.h"

#include <algorithm>
#include <array>

#include "base/status_macros.h"
#include "engine/formats/errors.h"
#include "engine/formats/onnx/wire.h"

namespace shapeproof {
namespace {

using enum OnnxMessage;

constexpr std::string_view kAttributeValue = "the value of an attribute";
constexpr std::string_view kKindOfType = "the kind of a type";

constexpr InnerMessage kInnerMessages[] = {
    {kNode, 5, kAttribute},
    {kGraph, 1, kNode},
    {kGraph, 5, kTensor},
    {kGraph, 11, kValueInfo},
    {kGraph, 12, kValueInfo},
    {kGraph, 13, kValueInfo},
    {kGraph, 15, kSparseTensor},
    {kAttribute, 5, kTensor, kAttributeValue},
    {kAttribute, 6, kGraph, kAttributeValue},
    {kAttribute, 14, kType, kAttributeValue},
    {kAttribute, 22, kSparseTensor, kAttributeValue},
    {kAttribute, 10, kTensor},
    {kAttribute, 11, kGraph},
    {kAttribute, 23, kSparseTensor},
    {kValueInfo, 2, kType, "the type of a value"},
    {kType, 1, kTensorType, kKindOfType},
    {kType, 4, kContainerType, kKindOfType},
    {kType, 5, kMapType, kKindOfType},
    {kType, 7, kOther, kKindOfType},
    {kType, 8, kTensorType, kKindOfType},
    {kType, 9, kContainerType, kKindOfType},
    {kTensorType, 2, kOther, "the shape of a type"},
    {kContainerType, 1, kType, "the type in a sequence or an optional"},
    {kMapType, 2, kType, "the type of a map's values"},
    {kSparseTensor, 1, kTensor, "the list of values of a sparse tensor"},
    {kSparseTensor, 2, kTensor, "the list of indices of a sparse tensor"},
    {kModel, 7, kGraph, "the model's graph"},
    {kModel, 20, kTraining},
    {kModel, 25, kFunction},
    {kTraining, 1, kGraph},
    {kTraining, 2, kGraph},
    {kFunction, 7, kNode},
    {kFunction, 11, kAttribute},
};

absl::Status Walk(OnnxMessage kind, std::string_view message, int depth,
                  const std::function<void(std::string_view)>& visit) {
  if (depth > kMaxMessageDepth) {
    return Malformed("graphs or types are nested over ", kMaxNesting, " deep");
  }
  if (kind == kTensor) visit(message);
  if (kind == kTensor || kind == kOther) return absl::OkStatus();
  std::array<std::string_view, 2> singles;  // No message has more.
  for (auto fields = wire::Fields(message); fields.next();) {
    const bool is_bytes = fields.wire_type() == protozero::pbf_wire_type::length_delimited;
    const InnerMessage* inner = is_bytes ? FindInnerMessage(kind, fields.tag()) : nullptr;
    if (inner == nullptr) {
      fields.skip();
      continue;
    }
    if (!inner->single.empty()) {
      if (std::ranges::count(singles, inner->single) > 0) {
        return Malformed(std::string(inner->single), " is given twice");
      }
      singles = {inner->single, singles[0]};
    }
    SP_RETURN_IF_ERROR(Walk(inner->kind, wire::View(fields), depth + 1, visit));
  }
  return absl::OkStatus();
}

}  // namespace

const InnerMessage* FindInnerMessage(OnnxMessage outer, uint32_t number) {
  const auto* found = std::ranges::find_if(kInnerMessages, [&](const InnerMessage& inner) {
    return inner.outer == outer && inner.number == number;
  });
  return found == std::end(kInnerMessages) ? nullptr : found;
}

absl::Status ForEachTensor(std::string_view model,
                           const std::function<void(std::string_view)>& visit) try {
  return Walk(kModel, model, 0, visit);
} catch (const protozero::exception& error) {
  return Malformed("the graph is damaged (protobuf: ", error.what(), ")");
}

absl::Status CheckMessages(std::string_view model) {
  return ForEachTensor(model, [](std::string_view /*tensor*/) {});
}

}  // namespace shapeproof
