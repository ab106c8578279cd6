#include "tests/backends/harness.h"

#include <cmath>
#include <cstring>

#include "base/status_macros.h"
#include "engine/backends/portable/element.h"
#include "gtest/gtest.h"

namespace shapeproof {
namespace {

// Uploads tensors, and keeps their memory alive.
struct Uploader {
  absl::StatusOr<DeviceTensor> Upload(const Tensor& tensor) {
    if (tensor.dtype == DType::kUnknown) return DeviceTensor{};
    SP_ASSIGN_OR_RETURN(memory.emplace_back(), device.Allocate(tensor.bytes()));
    SP_RETURN_IF_ERROR(device.Upload(tensor.data.get(), memory.back().get(), tensor.bytes()));
    return DeviceTensor{tensor.dtype, tensor.shape, memory.back().get()};
  }

  Device& device;
  std::vector<std::shared_ptr<void>> memory = {};
};

std::string Describe(const Case& test) {
  std::string text = test.op;
  for (const Tensor& input : test.inputs) {
    text += std::string(" ") + DTypeName(input.dtype) + ShapeText(input.shape);
  }
  return text + (test.constant_weights ? " with constant weights" : "");
}

}  // namespace

Tensor TensorOf(DType dtype, const Shape& shape, const std::vector<double>& values) {
  Tensor tensor = Tensor::Allocate(dtype, shape).value();
  for (int64_t i = 0; i < tensor.size(); ++i) StoreAs(dtype, tensor.data.get(), i, values.at(i));
  return tensor;
}

Tensor Int64s(const Shape& shape, const std::vector<int64_t>& values) {
  Tensor tensor = Tensor::Allocate(DType::kI64, shape).value();
  for (int64_t i = 0; i < tensor.size(); ++i) tensor.as<int64_t>()[i] = values.at(i);
  return tensor;
}

absl::StatusOr<std::vector<Tensor>> RunCase(Device& device, const Case& test) {
  KernelRequest request = {test.op, &test.attributes, {}, {}, {}};
  for (const Tensor& input : test.inputs) request.input_dtypes.push_back(input.dtype);
  for (const OutputSpec& output : test.outputs) request.output_dtypes.push_back(output.dtype);
  request.constants.resize(test.inputs.size());
  StoredTensor weights;
  if (test.constant_weights) {
    weights = StoredTensor::Of(test.inputs[1]);
    request.constants[1] = &weights;
  }
  SP_ASSIGN_OR_RETURN(const auto kernel, device.CreateKernel(request));

  Uploader uploader = {device};
  Scratch scratch(device);
  KernelCall call = {{}, {}, test.params, &scratch};
  for (size_t i = 0; i < test.inputs.size(); ++i) {
    SP_ASSIGN_OR_RETURN(call.inputs.emplace_back(), uploader.Upload(test.inputs[i]));
    if (!kernel->Reads(static_cast<int>(i))) call.inputs[i].data = nullptr;
  }
  std::vector<Tensor> results(test.outputs.size());
  for (size_t i = 0; i < results.size(); ++i) {
    if (test.outputs[i].dtype != DType::kUnknown) {
      SP_ASSIGN_OR_RETURN(results[i],
                          Tensor::Allocate(test.outputs[i].dtype, test.outputs[i].shape));
      // An element that the kernel fails to write stands out.
      std::fill_n(results[i].as<char>(), results[i].bytes(), 0x7b);
    }
    SP_ASSIGN_OR_RETURN(call.outputs.emplace_back(), uploader.Upload(results[i]));
  }
  SP_RETURN_IF_ERROR(kernel->Launch(call));
  for (size_t i = 0; i < results.size(); ++i) {
    SP_RETURN_IF_ERROR(
        device.Download(call.outputs[i].data, results[i].data.get(), results[i].bytes()));
  }
  return results;
}

absl::StatusOr<std::optional<int64_t>> FindViolationIn(Device& device, const Tensor& tensor,
                                                       const ElementRanges& ranges) {
  Uploader uploader = {device};
  SP_ASSIGN_OR_RETURN(const DeviceTensor uploaded, uploader.Upload(tensor));
  return device.FindViolation(uploaded, ranges);
}

void ExpectClose(const Tensor& actual, const Tensor& expected, double tolerance) {
  const DType dtype = expected.dtype;
  if (dtype == DType::kUnknown) return;
  for (int64_t i = 0; i < expected.size(); ++i) {
    if (IsFloat(dtype)) {
      const auto got = LoadAs<double>(dtype, actual.data.get(), i);
      const auto want = LoadAs<double>(dtype, expected.data.get(), i);
      if (got == want || (std::isnan(got) && std::isnan(want))) continue;
      ASSERT_TRUE(std::isfinite(want) && std::abs(got - want) <= tolerance * (1 + std::abs(want)))
          << "element " << i << " is " << got << ", not " << want;
    } else {
      const int bytes = ElementBytes(dtype);
      ASSERT_EQ(std::memcmp(actual.as<char>() + i * bytes, expected.as<char>() + i * bytes, bytes),
                0)
          << "element " << i << " is " << LoadAs<int64_t>(dtype, actual.data.get(), i) << ", not "
          << LoadAs<int64_t>(dtype, expected.data.get(), i);
    }
  }
}

void ExpectSameResults(Device& device, Device& reference, const std::vector<Case>& cases) {
  for (const Case& test : cases) {
    SCOPED_TRACE(Describe(test));
    const auto actual = RunCase(device, test);
    const auto expected = RunCase(reference, test);
    ASSERT_TRUE(actual.ok()) << actual.status();
    ASSERT_TRUE(expected.ok()) << expected.status();
    for (size_t i = 0; i < actual->size(); ++i) ExpectClose((*actual)[i], (*expected)[i], 5e-5);
  }
}

void ExpectFindsViolations(Device& device) {
  const auto find = [&](const Tensor& tensor, const ElementRanges& ranges) {
    return FindViolationIn(device, tensor, ranges).value().value_or(-1);
  };
  for (const DType dtype : {DType::kI8, DType::kU8, DType::kI16, DType::kU16, DType::kI32,
                            DType::kU32, DType::kI64, DType::kU64}) {
    SCOPED_TRACE(DTypeName(dtype));
    const Tensor tensor = TensorOf(dtype, {3, 2}, {1, 9, 0, 7, 5, 9});
    EXPECT_EQ(find(tensor, {{0}, {9}}), -1);
    EXPECT_EQ(find(tensor, {{0}, {8}}), 1);
    EXPECT_EQ(find(tensor, {{0, 7}, {4, 9}}), 4);
    EXPECT_EQ(find(tensor, {{0}, {0}, /*forbidden=*/true}), 2);
    EXPECT_EQ(find(TensorOf(dtype, {0}, {}), {{1}, {0}}), -1);
  }
  EXPECT_EQ(find(TensorOf(DType::kI8, {2}, {-3, -4}), {{-3}, {3}}), 1);
  EXPECT_EQ(find(TensorOf(DType::kBool, {2}, {1, 0}), {{1}, {1}}), 1);
  EXPECT_EQ(find(TensorOf(DType::kU64, {2}, {1, 1e19}), {{INT64_MIN}, {INT64_MAX}}), 1);
  EXPECT_FALSE(FindViolationIn(device, TensorOf(DType::kF32, {}, {0}), {{0}, {1}}).ok());
}

}  // namespace shapeproof
