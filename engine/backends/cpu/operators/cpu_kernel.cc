#include "engine/backends/cpu/operators/cpu_kernel.h"

#include <atomic>

#include "absl/strings/str_cat.h"
#include "engine/backends/cpu/cpu_context.h"
#include "engine/backends/cpu/growing_cache.h"
#include "engine/backends/portable/element.h"

namespace shapeproof {
namespace {

constexpr int64_t kCacheLine = 64;

const DeviceTensor& OperandOrNone(const std::vector<DeviceTensor>& operands, size_t position) {
  const DeviceTensor* operand = OptionalOperand(operands, position);
  return operand != nullptr ? *operand : NoOperand();
}

}  // namespace

const DeviceTensor& NoOperand() {
  static const auto* const kNone = new DeviceTensor();
  return *kNone;
}

double Reals::Load(int64_t i) const { return LoadAs<double>(dtype_, data_, i); }

void Reals::Store(int64_t i, double value) const {
  if (*this) StoreAs(dtype_, data_, i, value);
}

int64_t IntegerOf(const DeviceTensor& tensor, int64_t i) {
  return LoadAs<int64_t>(tensor.dtype, tensor.data, i);
}

const DeviceTensor& CpuCall::In(size_t position) const {
  return OperandOrNone(call.inputs, position);
}

const DeviceTensor& CpuCall::Out(size_t position) const {
  return OperandOrNone(call.outputs, position);
}

void CpuCall::ForRanges(int64_t count, int64_t cost,
                        absl::FunctionRef<void(int64_t, int64_t)> run) const {
  if (count > 0) cpu.pool.ForRanges(count, std::max<int64_t>(cost, 1), run);
}

void CpuCall::ForEach(int64_t count, int64_t cost, absl::FunctionRef<void(int64_t)> run) const {
  if (count > 0) cpu.pool.ForEach(count, std::max<int64_t>(cost, 1), run);
}

absl::StatusOr<void*> CpuCall::TakeBytes(absl::Span<const int64_t> shape,
                                         int64_t element_bytes) const {
  SP_ASSIGN_OR_RETURN(const size_t count, ByteSize(DType::kU8, shape));
  return call.scratch->Take<char>(static_cast<int64_t>(count) * element_bytes);
}

absl::Status CpuCall::ForEachWithBytes(int64_t room, int64_t element_bytes, int64_t count,
                                       int64_t cost,
                                       absl::FunctionRef<void(int64_t, void*)> run) const {
  if (count == 0) return absl::OkStatus();
  SP_RETURN_IF_ERROR(ByteSize(DType::kU8, {room}).status());
  const int64_t tasks = std::clamp<int64_t>(
      cpu.pool.TaskCount(static_cast<double>(count) * static_cast<double>(cost)), 1, count);
  const int64_t stride = CeilDiv(room * element_bytes, kCacheLine) * kCacheLine;
  SP_ASSIGN_OR_RETURN(char* memory, Take<char>({tasks, stride}));
  const int64_t share = CeilDiv(count, tasks);
  cpu.pool.RunTasks(tasks, [&](int64_t task) {
    for (int64_t item = task * share; item < std::min(count, (task + 1) * share); ++item) {
      run(item, memory + task * stride);
    }
  });
  return absl::OkStatus();
}

absl::Status TakesReals(const KernelRequest& request) {
  const DType dtype = InputDType(request, 0);
  return IsConvertible(dtype) ? absl::OkStatus() : NoKernelError(request);
}

absl::Status TakesF32(const KernelRequest& request) {
  const auto is_other = [](DType dtype) { return IsFloat(dtype) && dtype != DType::kF32; };
  return std::ranges::any_of(request.input_dtypes, is_other) ? NoKernelError(request)
                                                             : absl::OkStatus();
}

absl::Status TakesF32OrF64(const KernelRequest& request) {
  const DType dtype = InputDType(request, 0);
  return dtype == DType::kF32 || dtype == DType::kF64 ? absl::OkStatus() : NoKernelError(request);
}

absl::Status TakesWideNumbers(const KernelRequest& request) {
  const DType dtype = InputDType(request, 0);
  const bool wide = dtype == DType::kI32 || dtype == DType::kI64 || dtype == DType::kU64;
  return wide ? absl::OkStatus() : TakesF32OrF64(request);
}

absl::Status Unsupported(const KernelRequest& request, std::string_view what) {
  return absl::UnimplementedError(
      absl::StrCat("no kernel for ", request.op, " with ", std::string(what)));
}

KernelOr CreateCpuKernel(const CpuContext& cpu, const KernelRequest& request,
                         const CpuKernel& kernel) {
  SP_RETURN_IF_ERROR(kernel.accepts(request));
  std::shared_ptr<void> packed;
  if (kernel.pack != nullptr && kernel.packed_input < std::ssize(request.constants)) {
    const StoredTensor* constant = request.constants[kernel.packed_input];
    if (constant != nullptr && constant->shape.size() == 2) {
      SP_ASSIGN_OR_RETURN(const Tensor matrix, constant->load());
      SP_ASSIGN_OR_RETURN(packed, kernel.pack(matrix));
    }
  }
  if (kernel.prepare != nullptr) {
    absl::StatusOr<std::shared_ptr<void>> prepared = kernel.prepare(request);
    if (absl::IsInvalidArgument(prepared.status())) {
      return KernelOf([fault = prepared.status()](const KernelCall&) { return fault; });
    }
    SP_ASSIGN_OR_RETURN(packed, std::move(prepared));
  }
  const auto bind = [&cpu, packed, attributes = AttributesOf(request), opset = request.opset](
                        const KernelCall& call, uint64_t launches) {
    return CpuCall{attributes, cpu, call, opset, packed.get(), launches};
  };
  const auto launches = std::make_shared<std::atomic<uint64_t>>(0);
  const auto launch = [=](const KernelCall& call) { return kernel.run(bind(call, (*launches)++)); };
  const MeasureFunction measure = [=](const KernelCall& call) {
    return kernel.measure(bind(call, 0));
  };
  std::unique_ptr<Kernel> made = KernelOf(launch, packed != nullptr ? kernel.packed_input : -1,
                                          kernel.measure != nullptr ? measure : nullptr);
  if (kernel.only_appends == nullptr) return made;
  return GrowingInPlace(std::move(made),
                        fused::FindAttentionOperator(request.domain, request.op)->first_past,
                        [=](const KernelCall& call) { return kernel.only_appends(bind(call, 0)); });
}

}  // namespace shapeproof
