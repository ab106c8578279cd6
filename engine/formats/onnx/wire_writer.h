#pragma once

// Helpers for changing a few fields of a protocol buffer, and no other byte.

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "engine/formats/onnx/wire.h"
#include "protozero/buffer_string.hpp"

namespace shapeproof::wire {

// Unlike pbf_writer, this takes contents of any size; the caller checks the total.
inline void AppendBytes(uint32_t number, std::string_view contents, std::string& message) {
  protozero::add_varint_to_buffer(&message, Bytes(number));
  protozero::add_varint_to_buffer(&message, contents.size());
  message += contents;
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
