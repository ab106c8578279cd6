#pragma once

// The flags that say which inputs are allowed, and how their texts are read.

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/graph/graph.h"
#include "ops/types/dtype.h"

namespace shapeproof {

struct DomainFlags {
  std::vector<std::string> dims = {};         // seq=1..512
  std::vector<std::string> assumptions = {};  // total == past + seq
  std::vector<std::string> values = {};       // input_ids=0..30521
  std::vector<std::string> dtypes = {};       // x=f16,f32
  std::vector<std::string> ranks = {};        // x=3
  std::vector<std::string> shapes = {};       // mask=batch,past + seq
};

absl::Status BadFlag(const char* flag, const std::string& text, absl::string_view why);

// NAME=LOW..HIGH, where either end may be left out, or NAME=VALUE.
struct RangeFlag {
  std::string name;
  std::string low;
  std::string high;
};
absl::StatusOr<RangeFlag> ReadRangeFlag(const char* flag, const std::string& text);

// INPUT=DIM,DIM
struct ShapeFlag {
  size_t input = 0;  // Its place in Graph::inputs.
  std::vector<DeclaredDim> dims = {};
  // Those that must be expressions of other dims, since they are not spelled as names.
  std::vector<std::string> expressions = {};
};
absl::StatusOr<ShapeFlag> ReadShapeFlag(const Graph& graph, const std::string& text);

// As we name it (f32), or as ONNX, NumPy and PyTorch do (float, float32).
std::optional<DType> ReadDType(absl::string_view word);

// The place in Graph::inputs of the input that the flag `flag text` names.
absl::StatusOr<size_t> FindInput(const Graph& graph, const char* flag, const std::string& text,
                                 const std::string& name);

}  // namespace shapeproof
