#include "engine/compile/fault.h"

#include <cstring>
#include <utility>

#include "absl/strings/cord.h"
#include "absl/strings/str_cat.h"

namespace shapeproof {
namespace {

std::string Key(const char* field) { return absl::StrCat("shapeproof/fault.", field); }

}  // namespace

Fault::Element ElementOf(std::string tensor, const Shape& shape, int64_t position,
                         std::string value) {
  Shape coordinates(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; position /= shape[axis]) {
    coordinates[axis] = position % shape[axis];
  }
  return {std::move(tensor), std::move(coordinates), std::move(value)};
}

absl::Status WithFault(absl::Status error, const Fault& fault) {
  const auto set = [&](const char* field, absl::string_view bytes) {
    error.SetPayload(Key(field), absl::Cord(bytes));
  };
  set("node", fault.node);
  set("op", fault.op);
  set("constraint", fault.constraint);
  set("why", fault.why);
  if (!fault.element) return error;
  const auto& [tensor, position, value] = *fault.element;
  set("tensor", tensor);
  set("position",
      {reinterpret_cast<const char*>(position.data()), position.size() * sizeof(int64_t)});
  set("value", value);
  return error;
}

Fault FaultOf(const absl::Status& error) {
  const auto get = [&](const char* field) {
    return std::string(error.GetPayload(Key(field)).value_or(absl::Cord()));
  };
  Fault fault = {get("node"), get("op"), get("constraint"), get("why")};
  if (get("value").empty()) return fault;
  const std::string bytes = get("position");
  Shape position(bytes.size() / sizeof(int64_t));
  if (!bytes.empty()) std::memcpy(position.data(), bytes.data(), bytes.size());
  fault.element = {get("tensor"), std::move(position), get("value")};
  return fault;
}

}  // namespace shapeproof
