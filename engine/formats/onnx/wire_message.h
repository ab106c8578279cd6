#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <string_view>

#include "absl/strings/cord.h"
#include "engine/formats/onnx/wire.h"
#include "protozero/buffer_string.hpp"

namespace shapeproof::wire {

// A message that is being written. Its fields come out by rising number, as protobuf writes them.
// What it keeps of another message is not copied, and must outlive it.
class Message {
 public:
  Message() = default;
  // Keeps the fields of `old`, but for those of the `replaced` numbers.
  explicit Message(std::string_view old, std::initializer_list<uint32_t> replaced = {}) {
    auto fields = Fields(old);
    const char* start = old.data();
    for (bool has_more = fields.next(); has_more;) {
      // A long list that is not packed is kept in one piece.
      const uint32_t number = fields.tag();
      const char* end = nullptr;
      for (; has_more && fields.tag() == number; has_more = fields.next()) {
        fields.skip();
        end = fields.data().data();
      }
      if (std::ranges::count(replaced, number) == 0) fields_[number].Append(Lent({start, end}));
      start = end;
    }
  }

  void Keep(uint32_t number, std::string_view contents) { AddCord(number, Lent(contents)); }
  void Add(uint32_t number, const Message& inner) { AddCord(number, inner.Joined()); }
  void Add(uint32_t number, std::string_view contents) {
    AddCord(number, absl::Cord(absl::string_view(contents.data(), contents.size())));
  }
  void Add(uint32_t number, int64_t value) { AddHead(number, Varint(number), value); }
  void Add(uint32_t number, float value) {
    std::string field;
    protozero::add_varint_to_buffer(&field, Fixed32(number));
    fields_[number].Append(field.append(reinterpret_cast<const char*>(&value), sizeof value));
  }

  // `old`, with this one field in place of those of its number.
  template <typename Contents>
  static Message With(std::string_view old, uint32_t number, const Contents& contents) {
    Message message(old, {number});
    message.Add(number, contents);
    return message;
  }

  absl::Cord Joined() const {
    absl::Cord all;
    for (const auto& [number, fields] : fields_) all.Append(fields);
    return all;
  }

 private:
  static absl::Cord Lent(std::string_view bytes) {
    return absl::MakeCordFromExternal({bytes.data(), bytes.size()}, [] {});
  }
  void AddHead(uint32_t number, uint32_t key, uint64_t value) {
    std::string head;
    protozero::add_varint_to_buffer(&head, key);
    protozero::add_varint_to_buffer(&head, value);
    fields_[number].Append(head);
  }
  void AddCord(uint32_t number, const absl::Cord& contents) {
    AddHead(number, Bytes(number), contents.size());
    fields_[number].Append(contents);
  }

  std::map<uint32_t, absl::Cord> fields_;
};

}  // namespace shapeproof::wire
