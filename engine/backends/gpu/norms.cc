// Normalisations by layer, root mean square, group and instance.

#include "engine/backends/fused_steps.h"
#include "engine/backends/gpu/kernels/rows.h"
#include "engine/backends/gpu/launching.h"
#include "engine/backends/portable/normalize.h"

namespace shapeproof::gpu {
namespace {

template <typename T>
absl::Status LaunchHeld(Gpu& gpu, Norm norm) {
  using Held = NormalizeHeldRows<T>;
  const int packs = norm.row_size / Held::kWidth;
  if (norm.row_size % Held::kWidth != 0 || packs > Held::kHeld * Held::kThreads) return Declined();
  for (const Floats& floats : {norm.in, norm.residual, norm.gain, norm.shift, norm.out}) {
    if (!IsAligned(floats.data, kVectorBytes)) return Declined();
  }
  // Few rows are spread over more threads, which shortens each one's chain of loads.
  constexpr int kManyRows = 1024;
  static_cast<Teams&>(norm) =
      TeamsFor(norm.groups, packs, norm.groups < kManyRows ? 1 : Held::kHeld);
  return gpu.Launch(Held{norm});
}

absl::Status LaunchFused(Gpu& gpu, const KernelCall& call, Norm norm) {
  SP_RETURN_IF_ERROR(CheckFits(call));
  norm.row_size = static_cast<int>(ScalarParam(call, "row_size"));
  const int rows = CountOf(call.outputs[0]) / norm.row_size;
  static_cast<Teams&>(norm) = TeamsFor(rows, norm.row_size, 4);
  norm.in = FloatsOf(call.inputs[fused::kRows]);
  norm.residual = FloatsAt(call.inputs, fused::kResidual);
  norm.gain = FloatsAt(call.inputs, fused::kGain);
  norm.shift = FloatsAt(call.inputs, fused::kShift);
  norm.out = FloatsOf(call.outputs[0]);
  SP_ASSIGN_OR_RETURN(norm.gains, WalkOf({rows, norm.row_size}, {0, 1}));
  norm.shifts = norm.gains;
  const DType dtype = norm.out.dtype;
  absl::Status held = (dtype == DType::kF32   ? LaunchHeld<float>
                       : dtype == DType::kF16 ? LaunchHeld<F16>
                                              : LaunchHeld<BF16>)(gpu, norm);
  return absl::IsUnimplemented(held) ? gpu.Launch(NormalizeRows{norm}) : held;
}

absl::Status LaunchWhole(Gpu& gpu, const KernelCall& call, const Normalization& form) {
  SP_RETURN_IF_ERROR(CheckFits(call));
  const NormalizedRows rows = RowsOf(call, form);
  SP_ASSIGN_OR_RETURN(const Walk gains, WalkOf(PartOf(rows.affine, 0)));
  SP_ASSIGN_OR_RETURN(const Walk shifts, WalkOf(PartOf(rows.affine, 1)));
  return gpu.Launch(NormalizeRows{
      {TeamsFor(rows.rows, rows.row_size, 4), static_cast<int>(rows.row_size), form.centers,
       form.epsilon, FloatsOf(call.inputs[0]), Floats(), FloatsAt(call.inputs, form.scale),
       FloatsAt(call.inputs, form.bias), FloatsOf(call.outputs[0]), gains, shifts}});
}

FastKernel MakeFusedNorm(const Context& context, const KernelRequest& request) {
  Norm norm;
  norm.centers = AttributesOf(request).Flag("centers");
  norm.epsilon = AttributesOf(request).Float("epsilon");
  return Calling(context, LaunchFused, norm);
}

FastKernel MakeNorm(const Context& context, const KernelRequest& request,
                    const Normalization& operands) {
  const std::optional<Normalization> form = FitNormalization(operands, request);
  if (!form || request.output_dtypes.size() > 1 || !IsComputedInF32(InputDType(request, 0)))
    return {};
  return Calling(context, LaunchWhole, *form);
}

}  // namespace

void AddNormKernels(FastKernels& table) {
  table.Add({fused::kNorm}, MakeFusedNorm);
  table.AddEach<Normalization>(MakeNorm, kNormalizations);
}

}  // namespace shapeproof::gpu
