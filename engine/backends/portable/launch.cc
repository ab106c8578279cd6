#include "engine/backends/portable/launch.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status_macros.h"
#include "base/text.h"

namespace shapeproof {
namespace {

class FunctionKernel final : public Kernel {
 public:
  FunctionKernel(LaunchFunction launch, int unread_input, MeasureFunction measure)
      : launch_(std::move(launch)), measure_(std::move(measure)), unread_input_(unread_input) {}

  absl::Status Launch(const KernelCall& call) override {
    SP_RETURN_IF_ERROR(CheckRanks(call));
    return launch_(call);
  }

  absl::StatusOr<int64_t> Measure(const KernelCall& call) override {
    SP_RETURN_IF_ERROR(CheckRanks(call));
    return measure_ ? measure_(call) : Kernel::Measure(call);
  }

  bool Reads(int input) const override { return input != unread_input_; }

 private:
  LaunchFunction launch_;
  MeasureFunction measure_;
  int unread_input_;
};

std::string DTypesText(const std::vector<DType>& dtypes) {
  return absl::StrJoin(dtypes, ", ", [](std::string* text, DType dtype) {
    text->append(dtype == DType::kUnknown ? "none" : DTypeName(dtype));
  });
}

}  // namespace

std::unique_ptr<Kernel> KernelOf(LaunchFunction launch, int unread_input, MeasureFunction measure) {
  if (!launch) return nullptr;
  return std::make_unique<FunctionKernel>(std::move(launch), unread_input, std::move(measure));
}

std::string QualifiedName(const KernelRequest& request) {
  return request.domain.empty() ? request.op : request.domain + "." + request.op;
}

absl::Status CheckRanks(const KernelCall& call) {
  for (const std::vector<DeviceTensor>* operands : {&call.inputs, &call.outputs}) {
    for (const DeviceTensor& operand : *operands) {
      if (operand.shape.size() <= kMaxRank) continue;
      return absl::UnimplementedError(absl::StrCat("a tensor has rank ", operand.shape.size(),
                                                   ", and kernels take at most ", kMaxRank));
    }
  }
  return absl::OkStatus();
}

absl::Status NoKernelError(const KernelRequest& request) {
  return absl::UnimplementedError(absl::StrCat("no kernel for ", Printable(QualifiedName(request)),
                                               "(", DTypesText(request.input_dtypes), ") -> ",
                                               DTypesText(request.output_dtypes)));
}

NodeAttributes AttributesOf(const KernelRequest& request) {
  return {request.domain, request.op, request.opset, request.attributes};
}

DType InputDType(const KernelRequest& request, size_t input) {
  return input < request.input_dtypes.size() ? request.input_dtypes[input] : DType::kUnknown;
}

const DeviceTensor* OptionalOperand(const std::vector<DeviceTensor>& operands, size_t position) {
  const bool present = position < operands.size() && operands[position].dtype != DType::kUnknown;
  return present ? &operands[position] : nullptr;
}

bool AllAre(const std::vector<DType>& dtypes, DType dtype, size_t first) {
  for (size_t i = first; i < dtypes.size(); ++i) {
    if (dtypes[i] != dtype && dtypes[i] != DType::kUnknown) return false;
  }
  return true;
}

const std::vector<int64_t>& ListParam(const KernelCall& call, const char* name) {
  return call.params.at(name);
}

int64_t ScalarParam(const KernelCall& call, const char* name) {
  return ListParam(call, name).at(0);
}

}  // namespace shapeproof
