// The border between the public classes and the engine. Only here do errors become exceptions.
#pragma once

#include <shapeproof/tensor.hpp>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "base/text.h"
#include "ops/types/attribute.h"

namespace shapeproof {

struct [[gnu::visibility("hidden")]] api::Access {
  template <typename Public>
  static auto& StateOf(const Public& object) {
    return *object.state_;
  }
  template <typename Public, typename... Fields>
  static Public Make(Fields && ... fields) {
    using State = typename Public::State;
    return Public(std::make_shared<const State>(State{std::forward<Fields>(fields)...}));
  }

  // These share the elements.
  static api::Tensor Publish(shapeproof::Tensor tensor, DLDevice device = {kDLCPU, 0});
  static shapeproof::Tensor Unwrap(const api::Tensor& tensor);
};

using api::Access;

template <typename... Parts>
[[noreturn]] void Throw(const Parts&... parts) {
  throw api::Error(Printable(absl::StrCat(parts...)));
}

// kFailedPrecondition becomes InvalidModel.
void OrThrow(const absl::Status& status);

template <typename T>
T OrThrow(absl::StatusOr<T> result) {
  OrThrow(result.status());
  return *std::move(result);
}

inline DType Unwrap(api::DType dtype) { return DTypeFromNumber(static_cast<int>(dtype)); }
inline api::DType Publish(DType dtype) { return static_cast<api::DType>(dtype); }

api::Tensors Publish(std::vector<NamedTensor> tensors);

// A copy, since a proof relies on the elements of a constant.
StoredTensor Store(const api::Tensor& tensor);

Attribute Unwrap(const api::Attribute& attribute);
api::Attribute Publish(const Attribute& attribute);

}  // namespace shapeproof
