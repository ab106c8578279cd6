#include "engine/compile/accuracy.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <string>

#include "absl/strings/str_split.h"
#include "engine/backends/portable/element.h"
#include "ops/shapes/exact_float.h"

namespace shapeproof {
namespace {

struct Numerics {
  Accuracy accuracy;
  Monotony monotony;
};

// Any other operator is approximate on floats, and exact on integers.
std::map<std::string, Numerics> ListNumerics() {
  using enum Accuracy;
  using enum Monotony;
  const std::pair<Numerics, const char*> lines[] = {
      {{kExact, kEverywhere},
       "Ceil CenterCropPad Clip Compress Concat DepthToSpace Expand Flatten Floor Gather "
       "GatherElements GatherND Greater GreaterOrEqual Identity Less LessOrEqual Max Min Neg Pad "
       "ReduceMax ReduceMin Relu Reshape Round Scatter ScatterElements ScatterND Sign Slice "
       "SpaceToDepth Split Squeeze Tile Transpose Trilu Unsqueeze Where"},
      {{kExact, kAwayFromZero}, "Abs"},
      {{kExact, kNone},
       "ArgMax ArgMin BitCast ConstantOfShape Equal EyeLike GlobalMaxPool Hardmax IsInf IsNaN "
       "MaxPool Mod NonZero OneHot TopK Unique"},
      {{kRoundedOnce, kEverywhere}, "Add Cast CastLike Mul Sub"},
      {{kRoundedOnce, kAwayFromZero}, "Div Reciprocal"},
      {{kRoundedOnce, kNone}, "DequantizeLinear QuantizeLinear"},
      {{kFunction, kEverywhere}, "Exp Log Sqrt"},
      {{kFunction, kAwayFromZero}, "Pow"},
      {{kFunction, kNone}, "Cos Sin"},
      {{kSums, kEverywhere}, "CumSum ReduceMean ReduceSum Sum"},
      {{kSums, kNone},
       "Conv CumProd Einsum Gemm MatMul Range ReduceL1 ReduceL2 ReduceProd ReduceSumSquare"},
      {{kApproximate, kEverywhere}, "Erf Mean Sigmoid Softplus Tanh"},
      {{kApproximate, kNone},
       "BlackmanWindow HammingWindow HannWindow ReduceLogSum ReduceLogSumExp Shrink"},
      {{kUnspecified, kNone},
       "DynamicQuantizeLinear DynamicQuantizeLSTM DynamicQuantizeMatMul GridSample MatMulNBits "
       "MaxRoiPool MaxUnpool MelWeightMatrix QAttention Resize ReverseSequence RoiAlign Upsample"}};
  std::map<std::string, Numerics> table;
  for (const auto& [numerics, names] : lines) {
    for (const absl::string_view name : absl::StrSplit(names, ' ')) table.emplace(name, numerics);
  }
  return table;
}

// Null if it is not listed. A scatter that reduces is not the copy that its name stands for.
const Numerics* FindNumerics(const Node& node) {
  static const auto* const table = new std::map<std::string, Numerics>(ListNumerics());
  const auto found = table->find(node.op);
  const bool reduces = AttributeOr<std::string>(node.attributes, "reduction", "none") != "none";
  return found == table->end() || reduces ? nullptr : &found->second;
}

template <typename Test>
bool AnyNumber(const Tensor& x, const Test& test) {
  for (int64_t i = 0, size = x.size(); i < size; ++i) {
    if (test(LoadAs<double>(x.dtype, x.data.get(), i))) return true;
  }
  return false;
}

bool IsLeftOpen(const Node& node, const std::vector<Tensor>& inputs, DType result) {
  const Tensor& x = inputs[0];
  if (node.op.starts_with("Reduce")) {
    return x.size() == 0 && node.op != "ReduceSum" && node.op != "ReduceProd";
  }
  if (node.op == "TopK") return AttributeOr<int64_t>(node.attributes, "sorted", 1) != 1;
  if (node.op == "OneHot") return AnyNumber(x, [](double at) { return at != std::floor(at); });
  if (node.op == "BitShift") {
    return AnyNumber(inputs[1], [&](double by) { return by < 0 || by >= BitWidth(x.dtype); });
  }
  if (!node.op.starts_with("Cast") || !IsFloat(x.dtype) || !IsInteger(result)) return false;
  const auto least = static_cast<double>(RangeOf(result).low);
  const auto limit = static_cast<double>(RangeOf(result).high + 1);
  return AnyNumber(x, [&](double value) { return std::trunc(value) < least || value >= limit; });
}

double LargestSize(const Tensor& x) {
  double largest = 0;
  for (int64_t i = 0, size = x.size(); i < size; ++i) {
    largest = std::max(largest, std::fabs(FloatAt(x, i)));
  }
  return largest;
}

// The greatest power of two, up to 1, that divides every element. It stops at a tiny one.
double CommonUnit(const Tensor& x) {
  double unit = 1;
  for (int64_t i = 0, size = x.size(); i < size; ++i) {
    while (unit > 0x1p-60 && std::fmod(FloatAt(x, i), unit) != 0) unit /= 2;
  }
  return unit;
}

}  // namespace

Accuracy AccuracyOf(const Node& node, const std::vector<Tensor>& inputs, DType result) {
  if (IsLeftOpen(node, inputs, result)) return Accuracy::kUnspecified;
  if (const Numerics* listed = FindNumerics(node)) return listed->accuracy;
  const bool has_floats = IsFloat(result) || std::ranges::any_of(inputs, IsFloat, &Tensor::dtype);
  return has_floats ? Accuracy::kApproximate : Accuracy::kExact;
}

Monotony MonotonyOf(const Node& node, DType result) {
  if (node.op.starts_with("Cast") && result == DType::kBool) return Monotony::kAwayFromZero;
  const Numerics* listed = FindNumerics(node);
  return listed != nullptr ? listed->monotony : Monotony::kNone;
}

bool SumsAreExact(const std::vector<Tensor>& inputs, DType result) {
  double units = 1;
  int64_t terms = 1;
  for (const Tensor& input : inputs) {
    if (!IsFloat(input.dtype)) continue;
    units *= 1 + LargestSize(input) / CommonUnit(input);
    terms = std::max(terms, input.size());
  }
  return units * static_cast<double>(terms) <= std::ldexp(1.0, PrecisionOf(result));
}

Tolerance ToleranceFor(const std::vector<Tensor>& inputs, const Tensor& result, bool elementwise) {
  // Hundreds of units in the last place of an f32, also for an f64, and a few in that of a half.
  const double each = IsHalf(result.dtype) ? std::ldexp(4.0, -PrecisionOf(result.dtype)) : 0x1p-16;
  if (elementwise) return {each, each};
  // Terms may cancel, and each adds an error.
  double size = 1;
  int64_t terms = result.size();
  for (const Tensor& input : inputs) {
    if (!IsFloat(input.dtype)) continue;
    size *= 1 + LargestSize(input);
    terms = std::max(terms, input.size());
  }
  const double all = each * (1 + static_cast<double>(terms) / 64);
  return {all, all * size};
}

}  // namespace shapeproof
