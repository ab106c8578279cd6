#include "engine/backends/portable/widening.h"

#include <algorithm>
#include <deque>
#include <utility>
#include <vector>

#include "base/status_macros.h"
#include "engine/backends/portable/element.h"
#include "engine/backends/portable/launch.h"

namespace shapeproof {
namespace {

// Each takes in those before it.
enum class Widening : uint8_t { kRareTypes, kBytes, kMixedFloats };

DType Wider(DType dtype, Widening widening, const KernelRequest& request) {
  if (IsFloat(dtype)) {
    return widening == Widening::kMixedFloats || dtype == DType::kF64 ? DType::kF64 : DType::kF32;
  }
  // A bool beside other data is a condition or a mask.
  if (dtype == DType::kBool && InputDType(request, 0) != dtype) return dtype;
  if (dtype == DType::kBool) return widening == Widening::kRareTypes ? DType::kU8 : DType::kI32;
  if (dtype == DType::kU32) return DType::kI64;
  const bool byte = BitWidth(dtype) == 8;
  if (!IsInteger(dtype) || BitWidth(dtype) >= 32) return dtype;
  return byte && widening == Widening::kRareTypes ? dtype : DType::kI32;
}

// A constant for a kernel to pack.
StoredTensor Widened(const StoredTensor& narrow, DType dtype) {
  return {dtype, narrow.shape, [&narrow, dtype] { return LoadConverted(narrow, dtype); }};
}

struct Conversion {
  bool is_output;
  size_t position;
  DType wide;
  std::unique_ptr<Kernel> cast;
};

// The calls that one launch makes, kept in the memo of the call that asks for them.
struct InnerCalls {
  InnerCalls() = default;
  InnerCalls(const InnerCalls&) = default;
  // Every launch fills them in anew, so a change to the call need not cost them their memory.
  InnerCalls& operator=(InnerCalls&& /*empty*/) noexcept { return *this; }

  mutable KernelCall wide;
  mutable std::vector<KernelCall> casts;
};

class WideningKernel final : public Kernel {
 public:
  absl::Status Make(const KernelFactory& create, const KernelRequest& narrow, KernelRequest wide) {
    for (size_t i = 0; i < wide.constants.size(); ++i) {
      if (wide.constants[i] == nullptr || wide.input_dtypes[i] == narrow.input_dtypes[i]) continue;
      wide.constants[i] =
          &constants_.emplace_back(Widened(*wide.constants[i], wide.input_dtypes[i]));
    }
    SP_ASSIGN_OR_RETURN(kernel_, create(wide));
    for (const bool is_output : {false, true}) {
      const std::vector<DType>& from = is_output ? wide.output_dtypes : narrow.input_dtypes;
      const std::vector<DType>& to = is_output ? narrow.output_dtypes : wide.input_dtypes;
      for (size_t i = 0; i < from.size(); ++i) {
        if (from[i] == to[i]) continue;
        SP_ASSIGN_OR_RETURN(auto cast, create({"Cast", nullptr, {from[i]}, {to[i]}, {nullptr}}));
        conversions_.push_back({is_output, i, is_output ? from[i] : to[i], std::move(cast)});
      }
    }
    output_dtypes_ = narrow.output_dtypes;
    return absl::OkStatus();
  }

  absl::Status Launch(const KernelCall& call) override {
    const InnerCalls& inner = call.memo.Get([] { return InnerCalls(); });
    SP_RETURN_IF_ERROR(Follow(call, inner));
    SP_RETURN_IF_ERROR(Convert(inner, false));
    SP_RETURN_IF_ERROR(kernel_->Launch(inner.wide));
    return Convert(inner, true);
  }

  bool Reads(int input) const override { return kernel_->Reads(input); }

 private:
  // Brings the inner calls up to date. Their vectors keep their room, so this does not allocate.
  absl::Status Follow(const KernelCall& call, const InnerCalls& inner) const {
    KernelCall& wide = inner.wide;
    wide.inputs = call.inputs;
    wide.outputs = call.outputs;
    if (wide.params != call.params) wide.params = call.params;
    wide.scratch = call.scratch;
    inner.casts.resize(conversions_.size());
    for (size_t i = 0; i < conversions_.size(); ++i) {
      const Conversion& conversion = conversions_[i];
      DeviceTensor& operand =
          (conversion.is_output ? wide.outputs : wide.inputs)[conversion.position];
      KernelCall& cast = inner.casts[i];
      cast.inputs.resize(1);
      cast.outputs.resize(1);
      (conversion.is_output ? cast.outputs : cast.inputs)[0] = operand;
      operand.dtype = conversion.wide;
      const int64_t count = IsUsed(conversion) ? ElementCount(operand.shape) : 0;
      SP_ASSIGN_OR_RETURN(operand.data,
                          call.scratch->Take<char>(count * ElementBytes(operand.dtype)));
      (conversion.is_output ? cast.inputs : cast.outputs)[0] = operand;
    }
    // An output with no name has room for its own dtype only, and the kernel may write a wider one.
    for (size_t i = 0; i < wide.outputs.size(); ++i) {
      DeviceTensor& output = wide.outputs[i];
      if (output_dtypes_[i] != DType::kUnknown || output.dtype == DType::kUnknown) continue;
      SP_ASSIGN_OR_RETURN(output.data, call.scratch->Take<double>(ElementCount(output.shape)));
    }
    return absl::OkStatus();
  }

  bool IsUsed(const Conversion& conversion) const {
    return conversion.is_output || Reads(static_cast<int>(conversion.position));
  }

  absl::Status Convert(const InnerCalls& inner, bool outputs) const {
    for (size_t i = 0; i < conversions_.size(); ++i) {
      const Conversion& conversion = conversions_[i];
      if (conversion.is_output != outputs || !IsUsed(conversion)) continue;
      SP_RETURN_IF_ERROR(conversion.cast->Launch(inner.casts[i]));
    }
    return absl::OkStatus();
  }

  std::deque<StoredTensor> constants_;
  std::unique_ptr<Kernel> kernel_;
  std::vector<Conversion> conversions_;
  std::vector<DType> output_dtypes_;
};

}  // namespace

absl::StatusOr<Tensor> LoadConverted(const StoredTensor& constant, DType dtype) {
  SP_ASSIGN_OR_RETURN(Tensor in, constant.load());
  if (in.dtype == dtype) return in;
  SP_ASSIGN_OR_RETURN(Tensor out, Tensor::Allocate(dtype, in.shape));
  for (int64_t i = 0, size = in.size(); i < size; ++i) {
    StoreAs(dtype, out.data.get(), i, LoadAs<double>(in.dtype, in.data.get(), i));
  }
  return out;
}

KernelOr CreateOrWiden(const KernelFactory& create, const KernelRequest& request) {
  KernelOr exact = create(request);
  if (!absl::IsUnimplemented(exact.status())) return exact;
  const bool has_doubles = std::ranges::count(request.input_dtypes, DType::kF64) > 0 ||
                           std::ranges::count(request.output_dtypes, DType::kF64) > 0;
  for (const Widening widening : {Widening::kRareTypes, Widening::kBytes, Widening::kMixedFloats}) {
    // Floats are made doubles only to match one.
    if (widening == Widening::kMixedFloats && !has_doubles) continue;
    KernelRequest wide = request;
    for (std::vector<DType>* dtypes : {&wide.input_dtypes, &wide.output_dtypes}) {
      for (DType& dtype : *dtypes) dtype = Wider(dtype, widening, request);
    }
    auto kernel = std::make_unique<WideningKernel>();
    absl::Status made = kernel->Make(create, request, std::move(wide));
    if (made.ok()) return kernel;
    if (!absl::IsUnimplemented(made)) return made;
  }
  return exact;
}

}  // namespace shapeproof
