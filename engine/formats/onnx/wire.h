#pragma once

// Helpers for reading protocol buffers with protozero, which throws on malformed bytes.

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "protozero/pbf_reader.hpp"

namespace shapeproof::wire {

// The keys of fields, to compare with pbf_reader::tag_and_type(). Matching the wire type too means
// that no field is ever decoded as what it is not.
constexpr uint32_t Varint(uint32_t number) {
  return protozero::tag_and_type(number, protozero::pbf_wire_type::varint);
}
constexpr uint32_t Bytes(uint32_t number) {
  return protozero::tag_and_type(number, protozero::pbf_wire_type::length_delimited);
}
constexpr uint32_t Fixed32(uint32_t number) {
  return protozero::tag_and_type(number, protozero::pbf_wire_type::fixed32);
}
constexpr uint32_t Fixed64(uint32_t number) {
  return protozero::tag_and_type(number, protozero::pbf_wire_type::fixed64);
}

inline protozero::pbf_reader Fields(std::string_view message) {
  return {message.data(), message.size()};
}

inline std::string_view View(protozero::pbf_reader& field) {
  const protozero::data_view view = field.get_view();
  return {view.data(), view.size()};
}

// The last field of this number that holds a string or a message.
inline std::optional<std::string_view> FindBytes(std::string_view message, uint32_t number) {
  std::optional<std::string_view> found;
  auto fields = Fields(message);
  while (fields.next(number, protozero::pbf_wire_type::length_delimited)) found = View(fields);
  return found;
}

inline std::string_view Part(std::string_view message, uint32_t number) {
  return FindBytes(message, number).value_or("");
}

template <typename Text = std::string_view>
std::vector<Text> AllBytes(std::string_view message, uint32_t number) {
  std::vector<Text> found;
  auto fields = Fields(message);
  while (fields.next(number, protozero::pbf_wire_type::length_delimited)) {
    found.emplace_back(View(fields));
  }
  return found;
}

// The last field of this number that holds an integer, or 0.
inline int64_t FindInt(std::string_view message, uint32_t number) {
  int64_t found = 0;
  auto fields = Fields(message);
  while (fields.next(number, protozero::pbf_wire_type::varint)) found = fields.get_int64();
  return found;
}

inline bool IsPacked(const protozero::pbf_reader& field) {
  return field.wire_type() == protozero::pbf_wire_type::length_delimited;
}

// Reads one occurrence of a repeated int64 field, packed or not.
inline void AppendInts(protozero::pbf_reader& field, std::vector<int64_t>& values) {
  if (!IsPacked(field)) return values.push_back(field.get_int64());
  for (const int64_t value : field.get_packed_int64()) values.push_back(value);
}

inline void AppendFloats(protozero::pbf_reader& field, std::vector<float>& values) {
  if (!IsPacked(field)) return values.push_back(field.get_float());
  for (const float value : field.get_packed_float()) values.push_back(value);
}

}  // namespace shapeproof::wire
