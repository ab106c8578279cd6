#pragma once

// Helpers for taking protocol buffers apart and putting them together again.

#include <algorithm>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/formats/onnx/wire.h"
#include "protozero/buffer_string.hpp"

namespace shapeproof::wire {

// Unlike pbf_writer, this takes contents of any size; the caller checks the total.
inline void AppendBytes(uint32_t number, std::string_view contents, std::string& message) {
  protozero::add_varint_to_buffer(&message, Bytes(number));
  protozero::add_varint_to_buffer(&message, contents.size());
  message += contents;
}

inline void AppendInt(uint32_t number, int64_t value, std::string& message) {
  protozero::add_varint_to_buffer(&message, Varint(number));
  protozero::add_varint_to_buffer(&message, static_cast<uint64_t>(value));
}

// The fields of `message` but those of these numbers.
inline std::string Without(std::string_view message, std::initializer_list<uint32_t> numbers) {
  std::string kept;
  const char* start = message.data();
  for (auto fields = Fields(message); fields.next(); start = fields.data().data()) {
    const bool dropped = std::find(numbers.begin(), numbers.end(), fields.tag()) != numbers.end();
    fields.skip();
    if (!dropped) kept.append(start, fields.data().data());
  }
  return kept;
}

inline std::vector<std::string_view> AllBytes(std::string_view message, uint32_t number) {
  std::vector<std::string_view> found;
  auto fields = Fields(message);
  while (fields.next(number, protozero::pbf_wire_type::length_delimited)) {
    found.push_back(View(fields));
  }
  return found;
}

inline std::string_view Part(std::string_view message, uint32_t number) {
  return FindBytes(message, number).value_or("");
}

// New contents for a field that holds a string or a message, or none to keep it.
using Edit = std::function<std::optional<std::string>(uint32_t number, std::string_view contents)>;

// None if `edit` changes nothing. Fields that it keeps are copied as they are spelled.
inline std::optional<std::string> Rewrite(std::string_view message, const Edit& edit) {
  std::optional<std::string> rewritten;
  const char* copied = message.data();
  const char* start = message.data();
  for (auto fields = Fields(message); fields.next(); start = fields.data().data()) {
    if (fields.wire_type() != protozero::pbf_wire_type::length_delimited) {
      fields.skip();
      continue;
    }
    const uint32_t number = fields.tag();
    const std::optional<std::string> contents = edit(number, View(fields));
    if (!contents) continue;
    if (!rewritten) rewritten.emplace().reserve(message.size());
    rewritten->append(copied, start);
    AppendBytes(number, *contents, *rewritten);
    copied = fields.data().data();
  }
  if (rewritten) rewritten->append(copied, message.data() + message.size());
  return rewritten;
}

}  // namespace shapeproof::wire
