// Checks one operator's constraints on actual tensors, for those who write their own kernels.
// Link the CMake target shapeproof::operator_check. Any number of threads may call it at once.
#pragma once

#include <shapeproof/guard.h>

#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace shapeproof::guard {

// An ONNX node, without its inputs.
struct Operator {
  using Attribute = std::variant<int64_t, float, std::string, std::vector<int64_t>,
                                 std::vector<float>, std::vector<std::string>>;

  std::string name;  // "Gather"
  int opset = 0;
  std::map<std::string, Attribute> attributes = {};
  int output_count = 1;
  std::string domain = {};  // Empty for the standard operators.
};

struct [[nodiscard]] OperatorResult {
  explicit operator bool() const { return status == SHAPEPROOF_OK; }

  // SHAPEPROOF_ERROR if not every constraint could be checked.
  shapeproof_status status = SHAPEPROOF_ERROR;
  // The first that is broken, such as "Gather.index_in_bounds". Those after it may rely on it.
  std::string constraint = {};
  std::string message = {};
  // On success, one for each output. It is empty if contents decide it, as for NonZero.
  std::vector<std::optional<std::vector<int64_t>>> output_shapes = {};
};

// An optional input that is left out is null. Inputs may be strided. One whose contents matter,
// such as indices, must be in host memory.
OperatorResult CheckOperator(const Operator& op, const std::vector<const DLTensor*>& inputs);

}  // namespace shapeproof::guard
