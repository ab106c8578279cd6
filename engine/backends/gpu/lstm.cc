// LSTM as exporters write it: one product for all the inputs, and then a launch for each step.

#include "engine/backends/gpu/kernels/lstm.h"

#include <algorithm>

#include "engine/backends/gpu/launching.h"

namespace shapeproof::gpu {
namespace {

enum Input : uint8_t { kX, kW, kR, kBias, kLengths, kHidden, kCells, kPeepholes };

absl::Status RunLstm(Gpu& gpu, const KernelCall& call, bool reverses) {
  SP_RETURN_IF_ERROR(CheckFits(call));
  const DeviceTensor &x = call.inputs[kX], &recurrent = call.inputs[kR];
  if (CountOf(x) == 0) return Declined();
  const int64_t steps = x.shape[0], batch = x.shape[1], directions = recurrent.shape[0];
  const int64_t width = recurrent.shape[1], hidden = recurrent.shape[2];
  const int64_t size = directions * batch * hidden;
  Scratch& scratch = *call.scratch;
  SP_ASSIGN_OR_RETURN(const Floats projected,
                      TakeFloats(scratch, x.dtype, directions * steps * batch * width));
  SP_RETURN_IF_ERROR(gpu.Multiply({x.dtype,
                                   directions,
                                   steps * batch,
                                   width,
                                   x.shape[2],
                                   {x.data, false, 0},
                                   {call.inputs[kW].data, true, width * x.shape[2]},
                                   projected.data},
                                  scratch));
  // A step reads one pair and writes the other.
  Floats states[2][2];
  for (auto& pair : states) {
    for (Floats& state : pair) {
      SP_ASSIGN_OR_RETURN(state, TakeFloats(scratch, DType::kF32, size));
    }
  }
  LstmStep kernel = {TeamsFor(size, std::min<int64_t>(hidden, kWarp), 1),
                     0,
                     static_cast<int>(steps),
                     static_cast<int>(batch),
                     static_cast<int>(hidden),
                     reverses,
                     projected,
                     FloatsOf(recurrent),
                     FloatsAt(call.inputs, kBias),
                     FloatsAt(call.inputs, kHidden),
                     FloatsAt(call.inputs, kCells),
                     {},
                     {},
                     FloatsAt(call.outputs, 0)};
  for (; kernel.step < steps; ++kernel.step) {
    const auto target = [&](size_t state) {
      const Floats last = FloatsAt(call.outputs, 1 + state);
      return last && kernel.step + 1 == steps ? last : states[kernel.step % 2][state];
    };
    kernel.hidden_after = target(0);
    kernel.cells_after = target(1);
    SP_RETURN_IF_ERROR(gpu.Launch(kernel));
    kernel.hidden_before = kernel.hidden_after;
    kernel.cells_before = kernel.cells_after;
  }
  return absl::OkStatus();
}

FastKernelOr MakeLstm(const Context& context, const KernelRequest& request) {
  const NodeAttributes attributes = AttributesOf(request);
  if (!IsComputedInF32(InputDType(request, 0)) ||
      InputDType(request, kLengths) != DType::kUnknown ||
      InputDType(request, kPeepholes) != DType::kUnknown ||
      !attributes.List<std::string>("activations").empty() ||
      attributes.Find<float>("clip") != nullptr || attributes.Flag("layout") ||
      attributes.Flag("input_forget")) {
    return FastKernel();
  }
  SP_RETURN_IF_ERROR(context.gpu.PrepareToMultiply());
  return Calling(context, RunLstm, attributes.Text("direction") == "reverse");
}

}  // namespace

void AddLstmKernels(FastKernels& table) { table.Add({"LSTM"}, MakeLstm); }

}  // namespace shapeproof::gpu
