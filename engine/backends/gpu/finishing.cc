#include "engine/backends/gpu/finishing.h"

namespace shapeproof::gpu {

absl::Status MakeAndFinish(Gpu& gpu, const KernelCall& call, const Finishing& finishing,
                           absl::FunctionRef<absl::Status(const Epilogue&, void* out)> make) {
  const Floats out = FloatsOf(call.outputs[0]);
  const int64_t count = ElementCount(call.outputs[0].shape);
  if (count > kMaxCount) return Declined();
  const Epilogue epilogue = {finishing.bias.data, finishing.addend.data,
                             finishing.activation.IsRelu()};
  absl::Status whole = make(epilogue, out.data);
  ChainBuilder rest;
  if (whole.ok()) {
    rest.PushDense(out, count);
    if (!epilogue.relu) rest.Apply(finishing.activation);
    return rest.size() > 1 ? rest.Launch(gpu, out) : absl::OkStatus();
  }
  if (!absl::IsUnimplemented(whole) || epilogue.empty()) return whole;
  Floats bare = out;
  if (finishing.addend.data == out.data) {
    SP_ASSIGN_OR_RETURN(bare, TakeFloats(*call.scratch, out.dtype, count));
  }
  SP_RETURN_IF_ERROR(make({}, bare.data));
  rest.PushDense(bare, count);
  if (finishing.bias) rest.AddCycle(finishing.bias, finishing.channels, finishing.run);
  if (finishing.addend) rest.AddCycle(finishing.addend, count, 1);
  rest.Apply(finishing.activation);
  return rest.Launch(gpu, out);
}

absl::Status MultiplyAndFinish(Gpu& gpu, const KernelCall& call, const void* weights, bool turned,
                               int64_t depth, const Finishing& finishing) {
  const DeviceTensor& result = call.outputs[0];
  const int64_t columns = finishing.channels;
  return MakeAndFinish(gpu, call, finishing, [&](const Epilogue& epilogue, void* out) {
    return gpu.Multiply({result.dtype,
                         1,
                         ElementCount(result.shape) / columns,
                         columns,
                         depth,
                         {call.inputs[0].data, false, 0},
                         {weights, turned, 0},
                         out,
                         1,
                         epilogue},
                        *call.scratch);
  });
}

}  // namespace shapeproof::gpu
