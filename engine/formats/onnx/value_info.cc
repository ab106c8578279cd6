#include "engine/formats/onnx/value_info.h"

#include <optional>

#include "engine/formats/errors.h"
#include "engine/formats/onnx/wire_writer.h"

namespace shapeproof {
namespace {

using wire::AllBytes;
using wire::AppendBytes;
using wire::Bytes;
using wire::Part;
using wire::Varint;
using wire::Without;

DeclaredDim ReadDim(protozero::pbf_reader fields) {
  DeclaredDim dim = std::string();
  while (fields.next()) {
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

// Each of these spells one message, and keeps from the `old` one all that is not a dtype or a
// size, such as denotations.

std::string ShapeMessage(const std::vector<DeclaredDim>& dims, std::string_view old) {
  const std::vector<std::string_view> old_dims = AllBytes(old, 1);
  std::string shape;
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    std::string dim;
    if (const auto* size = std::get_if<int64_t>(&dims[axis])) {
      wire::AppendInt(1, *size, dim);
    } else if (const auto& name = std::get<std::string>(dims[axis]); !name.empty()) {
      AppendBytes(2, name, dim);
    }
    if (old_dims.size() == dims.size()) dim += Without(old_dims[axis], {1, 2});
    AppendBytes(1, dim, shape);
  }
  return shape + Without(old, {1});
}

std::string TensorTypeMessage(const DeclaredType& type, std::string_view old) {
  std::string tensor;
  wire::AppendInt(1, static_cast<int>(type.dtype), tensor);
  if (!type.shape) return tensor + Without(old, {1});
  AppendBytes(2, ShapeMessage(*type.shape, Part(old, 2)), tensor);
  return tensor + Without(old, {1, 2});
}

std::string TypeMessage(DeclaredType type, std::string_view old) {
  std::string message;
  if (type.is_optional || type.is_sequence) {
    const uint32_t kind = type.is_optional ? 9 : 4;
    (type.is_optional ? type.is_optional : type.is_sequence) = false;
    std::string container;
    AppendBytes(1, TypeMessage(std::move(type), Part(Part(old, kind), 1)), container);
    AppendBytes(kind, container + Without(Part(old, kind), {1}), message);
  } else {
    AppendBytes(1, TensorTypeMessage(type, Part(old, 1)), message);
  }
  // The kinds of type exclude each other.
  return message + Without(old, {1, 4, 5, 7, 8, 9});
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

std::string ValueInfoMessage(std::string_view name, const DeclaredType& type,
                             std::string_view old) {
  std::string info;
  AppendBytes(1, name, info);
  AppendBytes(2, TypeMessage(type, Part(old, 2)), info);
  return info + Without(old, {1, 2});
}

}  // namespace shapeproof
