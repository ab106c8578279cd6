#include "engine/backends/transfer.h"

#include "base/status_macros.h"
#include "engine/backends/stream.h"
#include "ops/types/tensor_info.h"

namespace shapeproof {

bool IsOnDevice(Device& device, const Tensor& tensor) {
  return device.stream() != nullptr && device.stream()->Holds(tensor.data.get());
}

absl::StatusOr<std::shared_ptr<void>> Place(Device& device, const Tensor& host) {
  if (device.SharesHostMemory()) return host.data;
  SP_ASSIGN_OR_RETURN(std::shared_ptr<void> memory, device.Allocate(host.bytes()));
  SP_RETURN_IF_ERROR(device.Upload(host.data.get(), memory.get(), host.bytes()));
  return memory;
}

absl::StatusOr<Tensor> Download(Device& device, const DeviceTensor& tensor) {
  SP_ASSIGN_OR_RETURN(Tensor host, Tensor::Allocate(tensor.dtype, tensor.shape));
  SP_RETURN_IF_ERROR(device.Download(tensor.data, host.data.get(), host.bytes()));
  return host;
}

absl::StatusOr<Wide> ElementAt(Device& device, const DeviceTensor& tensor, int64_t position) {
  const int bytes = BitWidth(tensor.dtype) / 8;
  uint64_t raw = 0;
  SP_RETURN_IF_ERROR(
      device.Download(static_cast<const char*>(tensor.data) + position * bytes, &raw, bytes));
  return IntegerAt(tensor.dtype, &raw, 0);
}

size_t BytesOf(const DeviceTensor& tensor) {
  return (static_cast<size_t>(ElementCount(tensor.shape)) * BitWidth(tensor.dtype) + 7) / 8;
}

}  // namespace shapeproof
