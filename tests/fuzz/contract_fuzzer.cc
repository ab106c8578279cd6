#include <algorithm>
#include <array>
#include <vector>

#include "base/status_macros.h"
#include "engine/contract/guard/input_check.h"
#include "engine/contract/guard/loaded_contract.h"
#include "tests/fuzz/target.h"

namespace shapeproof::fuzz {
namespace {

constexpr size_t kMaxInputBytes = 1 << 12;

DLDataType AsDLPack(DType dtype) {
  const auto bits = static_cast<uint8_t>(BitWidth(dtype));
  for (const uint8_t code : {kDLInt, kDLUInt, kDLBfloat, kDLComplex}) {
    if (DTypeOf({code, bits, 1}) == dtype) return {code, bits, 1};
  }
  return {kDLFloat, bits, 1};
}

// Checks inputs of the contract's types, with `size` for each named dim and `byte` throughout.
void CheckInputs(const LoadedContract& contract, int64_t size, char byte) {
  const size_t count = contract.file.inputs.size();
  std::vector<Shape> shapes(count);
  std::vector<std::vector<char>> elements(count);
  std::vector<DLTensor> inputs;
  bool has_elements = true;
  for (size_t i = 0; i < count; ++i) {
    for (const auto& axis : contract.axes[i]) shapes[i].push_back(axis.size < 0 ? size : axis.size);
    const DType dtype = contract.file.inputs[i].dtypes[0];
    const size_t bytes = ByteSize(dtype, shapes[i]).value_or(SIZE_MAX);
    has_elements &= bytes <= kMaxInputBytes;
    elements[i].assign(std::min(bytes, kMaxInputBytes), byte);
    inputs.push_back({elements[i].data(),
                      {kDLCPU, 0},
                      static_cast<int>(shapes[i].size()),
                      AsDLPack(dtype),
                      shapes[i].data(),
                      nullptr,
                      0});
  }
  InputCheck check(contract, inputs, nullptr);
  if (!check.CheckShapes().ok()) return;
  std::array<int64_t, SHAPEPROOF_MAX_RANK> shape;
  for (size_t output = 0; output < contract.output_shapes.size(); ++output) {
    check.WriteOutputShape(output, shape.data()).IgnoreError();
  }
  if (has_elements) check.CheckContents().IgnoreError();
}

}  // namespace

absl::Status Try(std::string_view input) {
  SP_ASSIGN_OR_RETURN(const LoadedContract contract, LoadedContract::Parse(input));
  for (const int64_t size : {0, 1, 3, INT32_MAX}) CheckInputs(contract, size, size == 3 ? 127 : 0);
  const std::string written = ToJson(contract.file);
  const absl::StatusOr<ContractFile> again = ContractFromJson(written);
  Require(again.ok() && ToJson(*again) == written, "a contract reads back the same");
  return absl::OkStatus();
}

}  // namespace shapeproof::fuzz
