// Between host tensors and a device's.
#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "engine/backends/device.h"
#include "solver/wide.h"

namespace shapeproof {

// Whether a caller's tensor lies in memory that only the device can reach.
bool IsOnDevice(Device& device, const Tensor& tensor);
// The host tensor's own memory if the device can use it, otherwise a copy.
absl::StatusOr<std::shared_ptr<void>> Place(Device& device, const Tensor& host);
absl::StatusOr<Tensor> Download(Device& device, const DeviceTensor& tensor);
// Of an integral tensor.
absl::StatusOr<Wide> ElementAt(Device& device, const DeviceTensor& tensor, int64_t position);
// For a tensor that exists, so that its size cannot overflow.
size_t BytesOf(const DeviceTensor& tensor);

}  // namespace shapeproof
