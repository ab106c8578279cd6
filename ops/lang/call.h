#pragma once

#include <tuple>
#include <type_traits>
#include <utility>

#include "ops/lang/term.h"

namespace shapeproof {
namespace call_internal {

template <typename T>
T Blank() {
  if constexpr (std::is_same_v<T, Cond>) {
    return false;
  } else {
    return T();
  }
}

template <typename T>
absl::StatusOr<Datum> Pack(T result) {
  return Datum(std::move(result));
}

template <typename T>
absl::StatusOr<Datum> Pack(absl::StatusOr<T> result) {
  if (!result.ok()) return result.status();
  return Datum(*std::move(result));
}

template <typename Result, typename... Params>
TermFunction Adapt(Result (*function)(Params...)) {
  return [function](const std::vector<Datum>& data) -> absl::StatusOr<Datum> {
    std::tuple<std::decay_t<Params>...> values(Blank<std::decay_t<Params>>()...);
    absl::Status status;
    size_t next = 0;
    std::apply([&](auto&... value) { (status.Update(Unpack(data[next++], value)), ...); }, values);
    if (!status.ok()) return status;
    return Pack(std::apply(function, values));
  };
}

}  // namespace call_internal

// A term that applies a C++ function over symbolic dims, and prints as `name(args)`. A name
// stands for one function.
template <typename Result, typename... Params, typename... Args>
Term Call(const char* name, Result (*function)(Params...), const Args&... args) {
  static_assert(sizeof...(Params) == sizeof...(Args));
  return Term(TermKind::kCall, name, {Term(args)...}, call_internal::Adapt(function));
}

}  // namespace shapeproof
