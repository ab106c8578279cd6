// Weights that are stored as blocks of small codes.

#include <array>
#include <string>

#include "base/text.h"
#include "engine/backends/cpu/fused_kernels.h"
#include "engine/backends/cpu/operators/cpu_kernel.h"
#include "engine/backends/cpu/operators/simd_dots.h"
#include "engine/backends/portable/narrow.h"
#include "engine/backends/portable/placement.h"
#include "engine/backends/portable/unary_function.h"

namespace shapeproof {
namespace {

// For what nbits_product.cc declines. A few columns at a time become floats, so the weights never
// exist whole.
absl::Status MatMulNBits(const CpuCall& c) {
  const Shape& shape = c.In(1).shape;
  const int64_t width = shape[0], blocks = shape[1], depth = c.In(0).shape.back();
  const int64_t block_size = c.Int("block_size"), padded = blocks * block_size;
  const int64_t rows = ElementCount(c.Out(0).shape) / width;
  const auto bits = static_cast<int>(c.Int("bits"));
  const DeviceTensor& zero_points = c.In(3);
  const auto* groups = Elements<int32_t>(c.In(4));
  const auto* bias = Elements<float>(c.In(5));
  const auto* addend = Elements<float>(c.In(fused::kNBitsAddend));
  const Activation activation = ActivationOf(c.cpu, c);
  const auto dequantize = [&](int64_t column, float* zeros, float* out) {
    if (zero_points.dtype == DType::kU8) {
      const uint8_t* codes = Elements<uint8_t>(zero_points) + column * CeilDiv(blocks * bits, 8);
      for (int64_t i = 0; i < blocks; ++i) zeros[i] = static_cast<float>(LoadCode(bits, codes, i));
    } else if (IsGiven(zero_points)) {
      std::copy_n(Elements<float>(zero_points) + column * blocks, blocks, zeros);
    } else {
      std::fill_n(zeros, blocks, static_cast<float>(1 << (bits - 1)));
    }
    const CodeBlocks in = {Elements<uint8_t>(c.In(1)) + column * blocks * shape[2],
                           Elements<float>(c.In(2)) + column * blocks,
                           zeros,
                           blocks,
                           block_size,
                           bits};
    if (groups == nullptr) return Dequantize(in, out);
    for (int64_t k = 0; k < depth; ++k) {
      out[k] = (static_cast<float>(LoadCode(bits, in.codes, k)) - zeros[groups[k]]) *
               in.scales[groups[k]];
    }
  };
  const auto multiply = [&](int64_t band, float* weights) {
    const int64_t first = band * kDotColumns, count = std::min(kDotColumns, width - first);
    for (int64_t i = 0; i < count; ++i)
      dequantize(first + i, weights + kDotColumns * padded, weights + i * padded);
    float* out = Elements<float>(c.Out(0)) + first;
    Compute(RowDots<float, float, float>{Elements<float>(c.In(0)), weights, out, rows, count, depth,
                                         padded, width});
    for (int64_t row = 0; row < rows; ++row, out += width) {
      for (int64_t i = 0; i < count; ++i) {
        if (bias != nullptr) out[i] += bias[first + i];
        if (addend != nullptr) out[i] += addend[row * width + first + i];
        out[i] = Clamped(out[i], activation.low, activation.high);
      }
      if (activation.curve != nullptr) activation.curve(out, out, count);
    }
  };
  return c.ForEachWith<float>(kDotColumns * padded + blocks, CeilDiv(width, kDotColumns),
                              (rows / 8 + 1) * depth * kDotColumns, multiply);
}

// What the sixteen codes of bitsandbytes stand for, as shares of their block's largest size.
float Bnb4Level(bool is_normal, int code) {
  static constexpr std::array<float, 8> kTwelfths = {0, 0.0625F, 8, 12, 4, 6, 2, 3};
  static constexpr std::array<float, 16> kNormalQuantiles = {
      -1,           -0.6961928F,  -0.52507305F,  -0.39491749F,
      -0.28444138F, -0.18477343F, -0.091050036F, 0,
      0.0795803F,   0.1609302F,   0.2461123F,    0.33791524F,
      0.44070983F,  0.562617F,    0.72295684F,   1};
  return is_normal ? kNormalQuantiles[code] : kTwelfths[code % 8] / (code < 8 ? 12.0F : -12.0F);
}

// The blocks run on from one column into the next, and a byte's first code is in its high bits.
absl::Status MatMulBnb4(const CpuCall& c) {
  const int64_t width = c.Int("N"), depth = c.Int("K"), block_size = c.Int("block_size");
  const int64_t rows = ElementCount(c.Out(0).shape) / width;
  const bool is_normal = c.Flag("quant_type");
  const auto* scales = Elements<float>(c.In(2));
  const auto multiply = [&](int64_t band, float* weights) {
    const int64_t first = band * kDotColumns, count = std::min(kDotColumns, width - first);
    for (int64_t i = 0, at = first * depth; i < count * depth; ++i, ++at) {
      const auto code = static_cast<int>(LoadCode(4, c.In(1).data, at ^ 1));
      weights[i] = Bnb4Level(is_normal, code) * scales[at / block_size];
    }
    Compute(RowDots<float, float, float>{Elements<float>(c.In(0)), weights,
                                         Elements<float>(c.Out(0)) + first, rows, count, depth,
                                         depth, width});
  };
  return c.ForEachWith<float>(kDotColumns * depth, CeilDiv(width, kDotColumns),
                              (rows / 8 + 4) * depth * kDotColumns, multiply);
}

absl::Status TakesTransposedWeights(const KernelRequest& request) {
  return AttributesOf(request).Flag("transB") ? TakesF32(request)
                                              : Unsupported(request, "transB = 0");
}

absl::Status GatherBlockQuantized(const CpuCall& c) {
  const DeviceTensor &data = c.In(0), &indices = c.In(1), &zeros = c.In(3);
  const Reals scales(c.In(2)), y(c.Out(0));
  const auto bits = static_cast<int>(c.Int("bits"));
  const bool is_packed = data.dtype == DType::kU8;
  const int64_t each = is_packed ? 8 / bits : 1, block_size = c.Int("block_size");
  Dims dims = DimsOf(data.shape);
  dims.back() *= each;
  const AroundAxis gathered = AroundAxis::Of(dims, c.Param("axis"));
  const AroundAxis blocked = AroundAxis::Of(dims, c.Param("blocked_axis"));
  const int64_t blocks = CeilDiv(blocked.length, block_size), count = ElementCount(indices.shape);
  // Each row of packed zero points starts on a byte.
  const int64_t zeros_in_row = CeilDiv(blocks, each) * each;
  const int usual_zero = is_packed ? 1 << (bits - 1) : 0;
  const int sign = data.dtype == DType::kI4 ? 8 : 0;
  const auto code = [&](const DeviceTensor& tensor, int64_t i) {
    return (static_cast<int>(LoadCode(is_packed ? bits : 4, tensor.data, i)) ^ sign) - sign;
  };
  c.ForEach(gathered.outer * count, 4 * gathered.inner, [&](int64_t item) {
    const int64_t index = IntegerOf(indices, item % count);
    const int64_t slice =
        item / count * gathered.length + (index < 0 ? index + gathered.length : index);
    // A run of elements shares its scale and zero point.
    for (int64_t i = 0, run = 0; i < gathered.inner; i += run) {
      const int64_t at = slice * gathered.inner + i, row = at / blocked.inner / blocked.length;
      const int64_t along = at / blocked.inner % blocked.length, block = along / block_size;
      run = blocked.inner > 1 ? 1
                              : std::min({block_size - along % block_size, blocked.length - along,
                                          gathered.inner - i});
      const auto place = [&](int64_t in_row) {
        return (row * in_row + block) * blocked.inner + at % blocked.inner;
      };
      const int zero = IsGiven(zeros) ? code(zeros, place(zeros_in_row)) : usual_zero;
      const double scale = scales[place(blocks)];
      for (int64_t k = 0; k < run; ++k) {
        y.Set(item * gathered.inner + i + k, (code(data, at + k) - zero) * scale);
      }
    }
  });
  return absl::OkStatus();
}

// GGUF's formats. Each function gives element `i` of one block.

float HalfAt(const uint8_t* bytes) {
  return static_cast<float>(Decode(FormatOf(DType::kF16), bytes[0] | bytes[1] << 8));
}

// Codes are stored in groups of `span` bytes: first the lowest bits of each byte, then the next.
int StripedCode(const uint8_t* bytes, int bits, int span, int i) {
  const int stripes = 8 / bits, stripe = i / span;
  return (bytes[stripe / stripes * span + i % span] >> (stripe % stripes * bits)) &
         ((1 << bits) - 1);
}

int Nibble(const uint8_t* bytes, int i) { return StripedCode(bytes, 4, 16, i); }
int FiveBits(const uint8_t* bytes, int i) {
  return Nibble(bytes + 4, i) | StripedCode(bytes, 1, 1, i) << 4;
}
int Signed(uint8_t byte) { return static_cast<int8_t>(byte); }

// Of q4_k and q5_k, whose eight parts each have a scale and an offset of 6 bits.
float ScaledPart(const uint8_t* block, int i, int code) {
  const int part = i / 32;
  const auto six_bits = [&](int which) {
    const uint8_t* bytes = block + 4 + part % 4;
    if (part < 4) return bytes[4 * which] & 63;
    return ((bytes[8] >> (4 * which)) & 15) | (bytes[4 * which] >> 6) << 4;
  };
  return HalfAt(block) * six_bits(0) * code - HalfAt(block + 2) * six_bits(1);
}

using ElementOfBlock = float (*)(const uint8_t* block, int i);

std::optional<ElementOfBlock> FindFormat(std::string_view name) {
  static const std::initializer_list<std::pair<const char*, ElementOfBlock>> kFormats = {
      {"gguf:q4_0", [](const uint8_t* b, int i) { return HalfAt(b) * (Nibble(b + 2, i) - 8); }},
      {"gguf:q4_1",
       [](const uint8_t* b, int i) { return HalfAt(b) * Nibble(b + 4, i) + HalfAt(b + 2); }},
      {"gguf:q5_0", [](const uint8_t* b, int i) { return HalfAt(b) * (FiveBits(b + 2, i) - 16); }},
      {"gguf:q5_1",
       [](const uint8_t* b, int i) { return HalfAt(b) * FiveBits(b + 4, i) + HalfAt(b + 2); }},
      {"gguf:q8_0", [](const uint8_t* b, int i) { return HalfAt(b) * Signed(b[2 + i]); }},
      {"gguf:q8_1", [](const uint8_t* b, int i) { return HalfAt(b) * Signed(b[4 + i]); }},
      {"gguf:q2_k",
       [](const uint8_t* b, int i) {
         return HalfAt(b + 80) * (b[i / 16] & 15) * StripedCode(b + 16, 2, 32, i) -
                HalfAt(b + 82) * (b[i / 16] >> 4);
       }},
      {"gguf:q3_k",
       [](const uint8_t* b, int i) {
         const int scale = StripedCode(b + 96, 4, 8, i / 16) | StripedCode(b + 104, 2, 4, i / 16)
                                                                   << 4;
         const int code = StripedCode(b + 32, 2, 32, i) | StripedCode(b, 1, 32, i) << 2;
         return HalfAt(b + 108) * (scale - 32) * (code - 4);
       }},
      {"gguf:q4_k",
       [](const uint8_t* b, int i) { return ScaledPart(b, i, StripedCode(b + 16, 4, 32, i)); }},
      {"gguf:q5_k",
       [](const uint8_t* b, int i) {
         return ScaledPart(b, i,
                           StripedCode(b + 48, 4, 32, i) | StripedCode(b + 16, 1, 32, i) << 4);
       }},
      {"gguf:q6_k",
       [](const uint8_t* b, int i) {
         const int code = StripedCode(b, 4, 64, i) | StripedCode(b + 128, 2, 32, i) << 4;
         return HalfAt(b + 208) * Signed(b[192 + i / 16]) * (code - 32);
       }},
      {"gguf:iq4_nl",
       [](const uint8_t* b, int i) {
         static constexpr std::array<int8_t, 16> kLevels = {
             -127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113};
         return HalfAt(b) * kLevels[Nibble(b + 2, i)];
       }},
      {"gguf:mxfp4", [](const uint8_t* b, int i) {
         return static_cast<float>(
             std::ldexp(Decode(FormatOf(DType::kF4E2M1), Nibble(b + 1, i)), b[0] - 127));
       }}};
  return FindByName(name, kFormats);
}

absl::Status DequantizePacked(const CpuCall& c) {
  const ElementOfBlock element = *FindFormat(c.Text("format"));
  const int64_t size = c.Params("block")[0], bytes = c.Params("block")[1];
  const Reals y(c.Out(0));
  c.ForEach(c.In(0).shape[0] / bytes, 16 * size, [&](int64_t block) {
    const uint8_t* in = Elements<uint8_t>(c.In(0)) + block * bytes;
    for (int i = 0; i < size; ++i) y.Set(block * size + i, element(in, i));
  });
  return absl::OkStatus();
}

absl::Status TakesFormat(const KernelRequest& request) {
  const std::string format(AttributesOf(request).Text("format"));
  return FindFormat(format) ? absl::OkStatus()
                            : Unsupported(request, "the format '" + Printable(format) + "'");
}

}  // namespace

CpuKernels PackedWeightKernels() {
  return {{"com.microsoft.MatMulNBits", MatMulNBits, TakesF32},
          {"com.microsoft.MatMulBnb4", MatMulBnb4, TakesTransposedWeights},
          {"com.microsoft.GatherBlockQuantized", GatherBlockQuantized},
          {"DequantizePacked", DequantizePacked, TakesFormat}};
}

}  // namespace shapeproof
