#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "ops/types/attribute.h"
#include "ops/types/tensor.h"

namespace shapeproof {

// A dense row-major tensor in a device's memory. An operand that is left out has DType::kUnknown.
struct DeviceTensor {
  DType dtype = DType::kUnknown;
  Shape shape;
  void* data = nullptr;
};

// What an operator's rule has worked out for its kernel, by name: a normalised axis, resolved pads.
using KernelParams = std::map<std::string, std::vector<int64_t>, std::less<>>;

// What is known of a node when the model loads.
struct KernelRequest {
  std::string op;
  const Attributes* attributes = nullptr;  // Outlives the kernel.
  std::vector<DType> input_dtypes;
  std::vector<DType> output_dtypes;
  // One for each input: the tensor if it is a constant, otherwise null. Outlives the kernel.
  std::vector<const StoredTensor*> constants;
};

// One launch. Every constraint of the operator holds, and the outputs are allocated at their final
// shapes, apart from the inputs. At least one output has elements; an input may have none.
struct KernelCall {
  std::vector<DeviceTensor> inputs;
  std::vector<DeviceTensor> outputs;
  KernelParams params;
};

class Kernel {
 public:
  virtual ~Kernel() = default;

  virtual absl::Status Launch(const KernelCall& call) = 0;

  // False for an input whose `data` may be null: a weight that the kernel packed when it was made.
  virtual bool Reads(int /*input*/) const { return true; }
};

// Element i of an integer tensor is held to the inclusive range number i % low.size().
struct ElementRanges {
  std::vector<int64_t> low;
  std::vector<int64_t> high;
  bool forbidden = false;  // Elements must lie outside their range, not inside.
};

// Where tensors live and kernels run. Work takes effect in the order in which it was asked for.
// One thread at a time may use a device and its kernels, which must not outlive it.
class Device {
 public:
  virtual ~Device() = default;

  // True if kernels can be handed a host Tensor's memory as it is.
  virtual bool SharesHostMemory() const = 0;
  // Aligned to 64 bytes or more.
  virtual absl::StatusOr<std::shared_ptr<void>> Allocate(size_t bytes) = 0;
  // Both are done with the host memory when they return.
  virtual absl::Status Upload(const void* host, void* device, size_t bytes) = 0;
  virtual absl::Status Download(const void* device, void* host, size_t bytes) = 0;

  // kUnimplemented, naming the operator and dtypes, if there is no such kernel.
  virtual absl::StatusOr<std::unique_ptr<Kernel>> CreateKernel(const KernelRequest& request) = 0;

  // The flat position of the first element that breaks `ranges`, if one does.
  virtual absl::StatusOr<std::optional<int64_t>> FindViolation(const DeviceTensor& tensor,
                                                               const ElementRanges& ranges) = 0;
};

}  // namespace shapeproof
