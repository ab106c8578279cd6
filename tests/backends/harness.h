#pragma once

#include <memory>
#include <string>
#include <vector>

#include "engine/backends/device.h"

namespace shapeproof {

struct OutputSpec {
  DType dtype;
  Shape shape;
};

// One launch, with its operands in host memory.
struct Case {
  std::string op;
  std::vector<Tensor> inputs;
  std::vector<OutputSpec> outputs;
  KernelParams params = {};
  Attributes attributes = {};
  bool constant_weights = false;  // Offers input 1 to the kernel when it is made.
};

Tensor TensorOf(DType dtype, const Shape& shape, const std::vector<double>& values);
Tensor Int64s(const Shape& shape, const std::vector<int64_t>& values);

absl::StatusOr<std::vector<Tensor>> RunCase(Device& device, const Case& test);
absl::StatusOr<std::optional<int64_t>> FindViolationIn(Device& device, const Tensor& tensor,
                                                       const ElementRanges& ranges);

// Floats must agree within tolerance * (1 + |expected|), and all else exactly.
void ExpectClose(const Tensor& actual, const Tensor& expected, double tolerance);
void ExpectSameResults(Device& device, Device& reference, const std::vector<Case>& cases);
// Checks FindViolation for every dtype that it takes.
void ExpectFindsViolations(Device& device);

// Runs the portable functors one item at a time, as a GPU thread would, with no fast path.
std::unique_ptr<Device> OpenReferenceDevice();

// Seeded cases at awkward sizes. Together they cover every operator.
std::vector<Case> ElementwiseCases();
std::vector<Case> MovementCases();
std::vector<Case> ProductCases();
std::vector<Case> WindowCases();
std::vector<Case> ReductionCases();

}  // namespace shapeproof
