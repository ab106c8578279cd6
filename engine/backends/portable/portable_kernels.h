#pragma once

#include "engine/backends/portable/broadcast.h"
#include "engine/backends/portable/cast.h"
#include "engine/backends/portable/fold.h"
#include "engine/backends/portable/indexing.h"
#include "engine/backends/portable/kernel_table.h"
#include "engine/backends/portable/matmul.h"
#include "engine/backends/portable/movement.h"
#include "engine/backends/portable/normalize.h"
#include "engine/backends/portable/padding.h"
#include "engine/backends/portable/placement.h"
#include "engine/backends/portable/reduce.h"
#include "engine/backends/portable/segment_kernels.h"
#include "engine/backends/portable/unary.h"
#include "engine/backends/portable/window.h"

namespace shapeproof {

// The kernels that run on any launcher (see launch.h).
template <typename Launcher>
void AddPortableKernels(KernelTable<Launcher>& table) {
  // Functions of one number.
  using enum UnaryOp;
  // clang-format off
  table.template AddEach<UnaryOp>(MakeUnary<Launcher>, {
#define SP_ENTRY(name, formula) {#name, k##name},
      SP_UNARY_OPERATORS(SP_ENTRY)
#undef SP_ENTRY
      {"Neg", kNeg}, {"Abs", kAbs}, {"Relu", kRelu}, {"Sign", kSign}, {"BitwiseNot", kBitNot},
      {"Gelu", kGelu}, {"LeakyRelu", kLeakyRelu}, {"ThresholdedRelu", kThresholdedRelu},
      {"HardSigmoid", kHardSigmoid}, {"Swish", kSwish}, {"Elu", kSelu}, {"Selu", kSelu},
      {"Celu", kCelu}, {"Shrink", kShrink}, {"com.microsoft.Gelu", kGelu},
      {"com.microsoft.FastGelu", kTanhGelu}, {"com.microsoft.QuickGelu", kSwish}});
  // clang-format on
  table.Add({"Clip"}, MakeClip<Launcher>);
  table.Add({"Not"}, MakePredicate<Launcher>, Predicate{.zero = true});
  table.Add({"IsNaN"}, MakePredicate<Launcher>, Predicate{.nan = true});
  table.Add({"IsInf"}, MakePredicate<Launcher>, Predicate());

  // Element-wise, with broadcasting.
  // clang-format off
  table.template AddEach<BinaryOp>(MakeArithmetic<Launcher>, {
      {"Add", BinaryOp::kAdd}, {"Sum", BinaryOp::kAdd}, {"Sub", BinaryOp::kSub},
      {"Mul", BinaryOp::kMul}, {"Div", BinaryOp::kDiv}, {"Max", BinaryOp::kMax},
      {"Min", BinaryOp::kMin}, {"Mod", BinaryOp::kFlooredMod}, {"PRelu", BinaryOp::kPRelu},
      {"BitShift", BinaryOp::kShiftRight}, {"BitwiseAnd", BinaryOp::kBitAnd},
      {"BitwiseOr", BinaryOp::kBitOr}, {"BitwiseXor", BinaryOp::kBitXor}});
  // clang-format on
  table.Add({"Mean"}, MakeMean<Launcher>);
  table.Add({"Pow"}, MakePow<Launcher>);
  table.Add({"Where"}, Moving(DescribeWhere, 1));
  const auto paired = MakePairedActivation<Launcher>;
  table.Add({"SwiGLU"}, paired, UnaryOp::kSwish, /*gates=*/true);
  table.Add({"GeGLU"}, paired, UnaryOp::kGelu, /*gates=*/true);
  table.Add({"com.microsoft.BiasGelu"}, paired, UnaryOp::kGelu, /*gates=*/false);
  table.Add({"com.microsoft.FastGelu"}, paired, UnaryOp::kTanhGelu, /*gates=*/false);
  table.Add({"Less"}, MakeCompare<Launcher>, Comparison{true, false, false});
  table.Add({"LessOrEqual"}, MakeCompare<Launcher>, Comparison{true, true, false});
  table.Add({"Equal"}, MakeCompare<Launcher>, Comparison{false, true, false});
  table.Add({"GreaterOrEqual"}, MakeCompare<Launcher>, Comparison{false, true, true});
  table.Add({"Greater"}, MakeCompare<Launcher>, Comparison{false, false, true});
  table.Add({"And"}, MakeLogic<Launcher>, TruthTable{0, 0, 1});
  table.Add({"Or"}, MakeLogic<Launcher>, TruthTable{0, 1, 1});
  table.Add({"Xor"}, MakeLogic<Launcher>, TruthTable{0, 1, 0});
  table.Add({"Equal"}, MakeLogic<Launcher>, TruthTable{1, 0, 1});
  table.Add({"Cast", "CastLike"}, MakeCast<Launcher>);
  table.Add({"Range"}, MakeRange<Launcher>);

  // Moving elements.
  table.Add({"ConstantOfShape"}, MakeFill<Launcher>);
  AddCopyKernels(table);
  table.Add({"CenterCropPad"}, Moving(PlanCenterCropPad));
  table.Add({"Pad"}, Moving(PlanPad));
  table.Add({"Tile"}, Moving(PlanTile));
  table.Add({"EyeLike"}, MakeEye<Launcher>);
  table.Add({"OneHot"}, Moving(DescribeOneHot, 2));
  table.Add({"ReverseSequence"}, Moving(DescribeReverseSequence));
  table.Add({"TensorScatter"}, Moving(DescribeTensorScatter));
  table.Add({"Trilu"}, Moving(DescribeTrilu));
  table.Add({"Gather"}, MakeGather<Launcher>, DescribeGather);
  table.Add({"GatherElements"}, MakeGather<Launcher>, DescribeGatherElements);
  table.Add({"GatherND"}, MakeGather<Launcher>, DescribeGatherNd);
  table.Add({"Scatter", "ScatterElements"}, MakeScatter<Launcher>, PlanScatterElements);
  table.Add({"ScatterND"}, MakeScatter<Launcher>, PlanScatterNd);

  // Reductions and normalisations.
  table.template AddEach<ReduceOp>(MakeReduce<Launcher>, kReductions);
  table.Add({"Softmax"}, MakeSoftmax<Launcher>, /*logarithm=*/false);
  table.Add({"LogSoftmax"}, MakeSoftmax<Launcher>, /*logarithm=*/true);
  table.Add({"ReduceProd"}, MakeFold<Launcher>, FoldOp::kProduct);
  table.Add({"ReduceL1"}, MakeFold<Launcher>, FoldOp::kSumOfSizes);
  table.Add({"ReduceSumSquare"}, MakeFold<Launcher>, FoldOp::kSumOfSquares);
  table.Add({"ReduceL2", "GlobalLpPool"}, MakeFold<Launcher>, FoldOp::kNorm);
  table.Add({"ReduceLogSum"}, MakeFold<Launcher>, FoldOp::kLogSum);
  table.Add({"ReduceLogSumExp"}, MakeFold<Launcher>, FoldOp::kLogSumExp);
  table.Add({"ArgMax"}, MakePeak<Launcher>, /*largest=*/true, /*marks=*/false);
  table.Add({"ArgMin"}, MakePeak<Launcher>, /*largest=*/false, /*marks=*/false);
  table.Add({"Hardmax"}, MakePeak<Launcher>, /*largest=*/true, /*marks=*/true);
  table.Add({"CumSum"}, MakeRunningTotal<Launcher>, FoldOp::kSum);
  table.Add({"CumProd"}, MakeRunningTotal<Launcher>, FoldOp::kProduct);
  table.Add({"LogCumSumExp"}, MakeRunningTotal<Launcher>, FoldOp::kLogSumExp);
  table.template AddEach<Normalization>(MakeNormalization<Launcher>, kNormalizations);
  Normalization skip = {
      .skips = true, .scale = 2, .bias = 3, .skip_bias = 4, .mean = 1, .inverse_deviation = 2};
  table.Add({"com.microsoft.SkipLayerNormalization"}, MakeNormalization<Launcher>, skip);
  skip.centers = false;
  skip.skip_bias = std::exchange(skip.bias, -1);
  table.Add({"com.microsoft.SkipSimplifiedLayerNormalization"}, MakeNormalization<Launcher>, skip);
  table.Add({"BatchNormalization"}, MakeBatchNorm<Launcher>);

  // Products and windows.
  table.Add({"MatMul", "Gemm", "com.microsoft.FusedMatMul"}, MakeMatMul<Launcher>);
  table.Add({"Conv"}, MakeConv<Launcher>, /*transposed=*/false);
  table.Add({"ConvTranspose"}, MakeConv<Launcher>, /*transposed=*/true);
  table.Add({"MaxPool"}, MakeMaxPool<Launcher>);
  table.Add({"AveragePool", "LpPool"}, MakeSumPool<Launcher>);

  // On packed ragged tensors.
  table.Add({"shapeproof.packed.IndexFaults"}, AtAnyDType(DescribeIndexFaults));
  table.Add({"shapeproof.packed.LengthFaults"}, AtAnyDType(DescribeLengthFaults));
  table.Add({"shapeproof.packed.OffsetFaults"}, AtAnyDType(DescribeOffsetFaults));
  table.Add({"shapeproof.packed.SegmentGather"}, MakeSegmentGather<Launcher>);
  table.Add({"shapeproof.packed.SegmentMatMul"}, MakeSegmentMatMul<Launcher>);
  table.Add({"shapeproof.packed.SegmentPad"}, Moving(DescribePadSegments));
  table.Add({"shapeproof.packed.SegmentReduce"}, MakeSegmentReduce<Launcher>);
  table.Add({"shapeproof.packed.SegmentSoftmax"}, MakeSegmentSoftmax<Launcher>);
  table.Add({"shapeproof.packed.SegmentSpread"}, MakeSegmentUnpad<Launcher>);
  table.Add({"shapeproof.packed.SegmentUnpad"}, MakeSegmentUnpad<Launcher>);
}

}  // namespace shapeproof
