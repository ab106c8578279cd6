#include "engine/formats/onnx/value_info.h"

#include <optional>

#include "engine/formats/errors.h"

namespace shapeproof {
namespace {

using wire::AllBytes;
using wire::Bytes;
using wire::Message;
using wire::Part;
using wire::Varint;

DeclaredDim ReadDim(std::string_view message) {
  DeclaredDim dim = std::string();
  for (auto fields = wire::Fields(message); fields.next();) {
    // A size and a name exclude each other, and the last one counts.
    if (fields.tag_and_type() == Varint(1) || fields.tag_and_type() == Bytes(2)) dim = "";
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

DeclaredType ReadTensorType(std::string_view message) {
  DeclaredType type = {DTypeFromNumber(wire::FindInt(message, 1)), std::nullopt};
  if (const auto shape = wire::FindBytes(message, 2)) {
    type.shape.emplace();
    for (const std::string_view dim : AllBytes(*shape, 1)) type.shape->push_back(ReadDim(dim));
  }
  return type;
}

// The values of a map are scalars, whatever shape a converter gives them.
DeclaredType ReadMapType(std::string_view message) {
  const DType value = ReadTensorType(Part(Part(message, 2), 1)).dtype;
  const DType map = MapOf(DTypeFromNumber(wire::FindInt(message, 1)), value);
  return map == DType::kUnknown ? DeclaredType() : DeclaredType{map, std::vector<DeclaredDim>()};
}

// Each of these spells one message, and keeps from the `old` one all that is not a dtype or a
// size, such as denotations.

Message ShapeMessage(const std::vector<DeclaredDim>& dims, std::string_view old) {
  const std::vector<std::string_view> old_dims = AllBytes(old, 1);
  Message shape(old, {1});
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    Message dim(old_dims.size() == dims.size() ? old_dims[axis] : "", {1, 2});
    if (const auto* size = std::get_if<int64_t>(&dims[axis])) {
      dim.Add(1, *size);
    } else if (const auto& name = std::get<std::string>(dims[axis]); !name.empty()) {
      dim.Add(2, name);
    }
    shape.Add(1, dim);
  }
  return shape;
}

Message TensorTypeMessage(const DeclaredType& type, std::string_view old) {
  Message tensor = type.shape ? Message(old, {1, 2}) : Message(old, {1});
  tensor.Add(1, static_cast<int64_t>(type.dtype));
  if (type.shape) tensor.Add(2, ShapeMessage(*type.shape, Part(old, 2)));
  return tensor;
}

Message TypeMessage(DeclaredType type, std::string_view old) {
  // The kinds of type exclude each other.
  Message message(old, {1, 4, 5, 7, 8, 9});
  if (type.is_optional || type.is_sequence) {
    const uint32_t kind = type.is_optional ? 9 : 4;
    (type.is_optional ? type.is_optional : type.is_sequence) = false;
    const Message inside = TypeMessage(std::move(type), Part(Part(old, kind), 1));
    message.Add(kind, Message::With(Part(old, kind), 1, inside));
  } else if (IsMap(type.dtype)) {
    Message map(Part(old, 5), {1, 2});
    map.Add(1, static_cast<int64_t>(MapKeyType(type.dtype)));
    map.Add(2, TypeMessage({MapValueType(type.dtype), std::nullopt}, Part(Part(old, 5), 2)));
    message.Add(5, map);
  } else {
    message.Add(1, TensorTypeMessage(type, Part(old, 1)));
  }
  return message;
}

}  // namespace

// Follows a dense tensor or a map, a sequence of them, and an optional of any of those.
DeclaredType ReadType(std::string_view type) {
  const auto optional = wire::FindBytes(type, 9);
  if (optional) type = Part(*optional, 1);
  const auto sequence = wire::FindBytes(type, 4);
  if (sequence) type = Part(*sequence, 1);
  const auto map = wire::FindBytes(type, 5);
  DeclaredType declared = map ? ReadMapType(*map) : ReadTensorType(Part(type, 1));
  declared.is_optional = optional.has_value();
  declared.is_sequence = sequence.has_value();
  return declared;
}

absl::Status AppendValueInfo(std::string_view message, std::vector<ValueInfo>& infos) {
  const ValueInfo& info =
      infos.emplace_back(ValueInfo{std::string(Part(message, 1)), ReadType(Part(message, 2))});
  if (!info.type.shape || std::ssize(*info.type.shape) <= kMaxRank) return absl::OkStatus();
  return Malformed("the value '", info.name, "' has rank ", info.type.shape->size(),
                   ", over the limit of ", kMaxRank);
}

Message ValueInfoMessage(std::string_view name, const DeclaredType& type, std::string_view old) {
  Message info(old, {1, 2});
  info.Add(1, name);
  info.Add(2, TypeMessage(type, Part(old, 2)));
  return info;
}

}  // namespace shapeproof
