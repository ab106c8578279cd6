#include "engine/formats/onnx_value_info.h"

#include <optional>

#include "engine/formats/errors.h"
#include "engine/formats/wire.h"

namespace shapeproof {
namespace {

using wire::Bytes;
using wire::Varint;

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

}  // namespace

// Follows a dense tensor, a sequence of them, and an optional of either.
DeclaredType ReadType(std::string_view type) {
  const auto optional = wire::FindBytes(type, 9);
  if (optional) type = wire::FindBytes(*optional, 1).value_or("");
  const auto sequence = wire::FindBytes(type, 4);
  if (sequence) type = wire::FindBytes(*sequence, 1).value_or("");
  DeclaredType declared = ReadTensorType(wire::Fields(wire::FindBytes(type, 1).value_or("")));
  declared.is_optional = optional.has_value();
  declared.is_sequence = sequence.has_value();
  return declared;
}

absl::Status AppendValueInfo(std::string_view message, std::vector<ValueInfo>& infos) {
  ValueInfo& info = infos.emplace_back();
  for (auto fields = wire::Fields(message); fields.next();) {
    if (fields.tag_and_type() == Bytes(1)) {
      info.name = fields.get_string();
    } else if (fields.tag_and_type() == Bytes(2)) {
      info.type = ReadType(wire::View(fields));
    } else {
      fields.skip();
    }
  }
  if (!info.type.shape || std::ssize(*info.type.shape) <= kMaxRank) return absl::OkStatus();
  return Malformed("the value '", info.name, "' has rank ", info.type.shape->size(),
                   ", over the limit of ", kMaxRank);
}

}  // namespace shapeproof
