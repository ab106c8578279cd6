#pragma once

#include <dlpack/dlpack.h>

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/contract/file/contract_file.h"
#include "engine/contract/guard/element_scan.h"
#include "solver/wide.h"

namespace shapeproof {

// kUnknown for a type that ONNX does not have. Opaque handles are strings.
DType DTypeOf(const DLDataType& type);
// Of 0 bits for DType::kUnknown.
DLDataType DLPackTypeOf(DType dtype);

// Null unless the tensor's own fields make no sense.
inline const char* DescriptorFault(const DLTensor& tensor) {
  if (tensor.ndim < 0 || tensor.ndim > kMaxRank) return "its ndim is out of range";
  if (tensor.ndim > 0 && tensor.shape == nullptr) return "its shape is null";
  for (int axis = 0; axis < tensor.ndim; ++axis) {
    if (tensor.shape[axis] < 0) return "it has a negative dim";
  }
  return nullptr;
}

inline bool IsOnHost(const DLTensor& tensor) {
  const DLDeviceType type = tensor.device.device_type;
  return type == kDLCPU || type == kDLCUDAHost || type == kDLROCMHost;
}

// Reads memory that the host cannot.
class DeviceReader {
 public:
  virtual ~DeviceReader() = default;

  virtual bool Reaches(const DLDevice& device) const = 0;
  // As scan.FirstViolation(0, 1). There is at least one element.
  virtual absl::StatusOr<int64_t> FirstViolation(const ElementScan& scan) = 0;
  virtual absl::Status Download(const void* from, void* to, int bytes) = 0;
};

// The elements of a caller's tensor, or of one slice of it. Only what gives text or coordinates
// allocates.
class FedElements {
 public:
  // For a dtype of whole bytes. `device` may be null. A slice past the axis's end has no elements.
  absl::Status Open(const DLTensor& tensor, DeviceReader* device,
                    const std::optional<ContractFile::Slice>& slice = {});

  const StridedElements& elements() const { return scan_.elements; }

  // Sets the range of column `column`, where the last one set ends the period: position p is held
  // to the range of column p % period.
  void AllowIntegers(int column, const Interval& range, bool outside);
  void AllowFloats(double low, double high);
  // The row-major position of the first element that is not allowed.
  absl::StatusOr<std::optional<int64_t>> FindViolation() const;

  absl::StatusOr<Wide> IntegerAt(int64_t position) const;
  absl::StatusOr<std::string> TextAt(int64_t position) const;
  // In the whole tensor.
  Shape Coordinates(int64_t position) const;

 private:
  absl::StatusOr<uint64_t> BitsAt(int64_t position) const;

  const DLTensor* tensor_ = nullptr;
  DType dtype_ = DType::kUnknown;
  DeviceReader* device_ = nullptr;  // Null for host memory.
  std::optional<ContractFile::Slice> slice_;
  ElementScan scan_;
};

// "every element of input_ids must lie in -30522..30521"
std::string RangeRequirement(const std::string& subject, const std::string& range, bool outside);
// In the fewest digits that read back as the same number.
std::string FloatText(double value, DType precision);

}  // namespace shapeproof
