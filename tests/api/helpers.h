#pragma once

#include <gmock/gmock.h>

#include <functional>
#include <shapeproof/shapeproof.hpp>

namespace shapeproof::api {

using enum DType;
using testing::ElementsAre;
using testing::HasSubstr;

// The message of the Error that `call` throws.
inline std::string ErrorOf(const std::function<void()>& call) {
  try {
    call();
  } catch (const Error& error) {
    return error.what();
  }
  return "nothing was thrown";
}

inline CheckFailure FailureOf(const Session& session, const Tensors& inputs) {
  try {
    session.Run(inputs);
  } catch (const CheckFailure& failure) {
    return failure;
  }
  return CheckFailure("the run passed");
}

template <typename T>
std::vector<T> Elements(const Tensor& tensor) {
  return {tensor.elements<T>().begin(), tensor.elements<T>().end()};
}

template <typename T>
Tensor Vector(const std::vector<T>& elements) {
  return Tensor::Of<T>({std::ssize(elements)}, elements);
}

inline Model Lookup() {
  Builder b;
  const Value table = b.Input("table", kF32, {Dim("rows")});
  b.Output("y", b.Op("Gather", {table, b.Input("ids", kI64, {Dim("count")})}));
  return b.Build();
}

inline Tensors Feed(const std::vector<int64_t>& ids) {
  return {{"table", Vector<float>({10, 20, 30})}, {"ids", Vector(ids)}};
}

// The elements of the output "y".
template <typename T>
std::vector<T> Y(const Model& model, const Tensors& inputs = {}) {
  return Elements<T>(Session(model).Run(inputs).outputs.at("y"));
}

}  // namespace shapeproof::api
