// The steps that the passes make and a device runs. All but StridedCopy work on f32, or
// also on f16 and bf16 if the device says so. Beside those, a constant may still be f32. On any
// other device, the weights of a product or a convolution may be of f16 or bf16.
//
// A *strided* input i is read through the params "offset_i", "dims_i" and "strides_i": a row-major
// walk over those dims meets its elements in order, counted from the start of the input's memory.
// Without them, it is simply broadcast to the output.
//
// An *activation* is the attributes "low" and "high", which clamp, and then "curve". Each may be
// left out.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace shapeproof::fused {

enum class Curve : uint8_t {
  kNeg,
  kAbs,
  kRelu,
  kSigmoid,
  kTanh,
  kErf,
  kExp,
  kSqrt,
  kReciprocal,
  kSquare,
  kCube,
  kGelu,
  kTanhGelu,
  kSilu,
  kSin,
  kCos,
  kHardSwish,
};

inline std::string InputParam(const char* name, size_t input) {
  return std::string(name) + "_" + std::to_string(input);
}

// The inputs of the next two. The weights and the bias are constants. The bias has an element for
// each column or channel, and the addend one for each output. Either may be left out.
enum ProductInput : uint8_t { kData, kWeights, kBias, kAddend };

// activation(data * weights + bias + addend), for a matrix of weights, turned if "transB" is 1.
inline constexpr const char* kMatMul = "PackedMatMul";

// Not a step of its own: com.microsoft's MatMulNBits may be given an addend after its bias, with an
// element for each output, and an activation.
enum NBitsInput : uint8_t {
  kNBitsData,
  kNBitsCodes,
  kNBitsScales,
  kNBitsZeroPoints,
  kNBitsGroups,
  kNBitsBias,
  kNBitsAddend,
};

// activation(Conv(data, weights) + bias + addend) with one or two spatial axes. The data, the
// addend and the output have their channels last. "group", "strides" and "dilations" are
// attributes, and "pads_begin" is a param. There is no addend unless there is one group.
//
// On the CPU, an activation with no curve but kHardSwish may go on with the attributes "leak", the
// slope below 0, and then "scale" and "shift".
inline constexpr const char* kConv = "ChannelsLastConv";

// MaxPool, or AveragePool over the taps inside the image, with the channels last. The params are
// "kernel", "strides", "dilations" and "pads_begin".
inline constexpr const char* kMaxPool = "ChannelsLastMaxPool";
inline constexpr const char* kAveragePool = "ChannelsLastAveragePool";

// For each channel of data whose channels are last, 1 / Sqrt(variance + "epsilon"). The second
// input has the means. For f32 on the CPU.
inline constexpr const char* kInverseDeviation = "ChannelsLastInverseDeviation";

// Divides each row of data + residual by its root mean square, after taking its mean away if
// "centers" is 1. "epsilon" is added to the mean square, and the param "row_size" is at least 1.
// The gain and the shift are one row each. All inputs but the data may be left out.
inline constexpr const char* kNorm = "FusedNorm";
enum NormInput : uint8_t { kRows, kGain, kShift, kResidual };

// softmax(masks(scale * queries * keys)) * values, for a batch of matrices. All inputs are strided,
// and the last two dims of each are the axes of a matrix; the keys are already turned. The output
// is strided too, under the number of the inputs, with contiguous rows.
//
// A mask has contiguous rows or repeats along them. One of f32 is added. For one of bool, the
// attributes "constants" and "keeps" have a pair at its place, for false and true: the score
// becomes the constant, plus its old value if it is kept. "zeroed_rows" is a ZeroedRows.
inline constexpr const char* kAttention = "FusedAttention";
// The rows whose weights are 0: those for which the softmax gives NaN, or whose scores are all
// -inf.
enum class ZeroedRows : uint8_t { kNone, kNan, kHidden };
// What a device is asked for, to learn whether its kAttention has ZeroedRows::kHidden, and these:
//
// - Mask i may be a table, with the param "tests_i". That has three numbers for each test, which
//   holds if a * key + b * query + c >= 0, where a and b are -1, 0 or 1. A score is masked by the
//   row of the table whose bit j tells whether test j holds.
// - Keys and values may be of f16 or bf16, if the elements of a token are contiguous.
// - It may append to caches. Two more inputs then follow, which count for no params: fresh keys and
//   values. Each is joined to the past, in the place of the keys or values, along the last axis but
//   one. That gives outputs 1 and 2, which are read as the keys and values.
inline constexpr const char* kFullAttention = "FullAttention";
inline constexpr int kMaxMaskTests = 4;
enum AttentionInput : uint8_t { kQueries, kKeys, kValues, kFirstMask };

// Not steps of their own: with kFullAttention, these operators take a table in place of their mask
// or bias, and caches of f16 or bf16 beside operands of f32.
struct AttentionOperator {
  std::string_view domain, op;
  size_t mask;
  int first_past;  // As in Kernel::FirstPast.
};
inline constexpr AttentionOperator kAttentionOperators[] = {
    {"", "Attention", 3, 4},
    {"com.microsoft", "MultiHeadAttention", 5, 6},
    {"com.microsoft", "GroupQueryAttention", 10, 3}};

// Null for any other.
constexpr const AttentionOperator* FindAttentionOperator(std::string_view domain,
                                                         std::string_view op) {
  for (const AttentionOperator& known : kAttentionOperators) {
    if (known.domain == domain && known.op == op) return &known;
  }
  return nullptr;
}

// data * cos + Concat(-second half, first half) * sin, along the rows of the data. Those of all
// three inputs are contiguous. The param "offsets" says where each input starts, and
// "data_strides", "cos_strides" and "sin_strides" how it steps along the output's other axes. For
// f32.
inline constexpr const char* kRotary = "FusedRotary";

// Runs the instructions in the attribute "code" on each element. All inputs are strided. An
// instruction is an Opcode and two operands, which number the inputs and then the instructions. The
// second operand of kCurve is a Curve. kLeak multiplies a negative first operand by the second.
// The last instruction gives the output.
inline constexpr const char* kElementwise = "FusedElementwise";
enum class Opcode : uint8_t { kAdd, kSub, kMul, kDiv, kMax, kMin, kLeak, kCurve };
inline constexpr int kInstructionSize = 3;
inline constexpr int kMaxOperands = 24;  // Inputs and instructions together.

// Writes out its one strided input.
inline constexpr const char* kStridedCopy = "StridedCopy";

}  // namespace shapeproof::fused
