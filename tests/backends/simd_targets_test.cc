// Sessions use only the best instruction set. This compares each of the others with it.

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>
#include <vector>

#include "engine/backends/cpu/cast.h"
#include "engine/backends/cpu/operators/simd_gates.h"
#include "engine/backends/cpu/simd_attention.h"
#include "engine/backends/cpu/simd_gemm.h"
#include "engine/backends/cpu/simd_line_winograd.h"
#include "engine/backends/cpu/simd_matrices.h"
#include "engine/backends/cpu/simd_rows.h"
#include "engine/backends/cpu/simd_windows.h"
#include "engine/backends/cpu/simd_winograd.h"
#include "engine/backends/portable/element.h"
#include "gtest/gtest.h"
#include "hwy/targets.h"

namespace shapeproof {
namespace {

using Floats = std::vector<float>;

constexpr int64_t kRoom = 4096;

// Runs some kernels on rows of `size`, reading `in` and writing to a zeroed `out`.
using Exercise = void (*)(const float* in, int64_t size, float* out);

void ExpectTargetsAgree(Exercise exercise) {
  Floats in(kRoom);
  for (size_t i = 0; i < in.size(); ++i) in[i] = 2 * std::sin(static_cast<float>(i * i % 1009));
  in[50] = NAN;
  in[70] = -INFINITY;
  const int64_t supported = hwy::SupportedTargets();
  for (const int64_t size : {1, 3, 8, 16, 21, 48, 77}) {
    Floats best(kRoom);
    exercise(in.data(), size, best.data());
    for (const int64_t target : {HWY_AVX2, HWY_STATIC_TARGET}) {
      if ((supported & target) == 0) continue;
      Floats out(kRoom);
      hwy::DisableTargets(target - 1);
      exercise(in.data(), size, out.data());
      hwy::DisableTargets(0);
      for (size_t i = 0; i < out.size(); ++i) {
        if (out[i] == best[i] || (std::isnan(out[i]) && std::isnan(best[i]))) continue;
        ASSERT_NEAR(out[i], best[i], 2e-5 * (1 + std::abs(best[i])))
            << hwy::TargetName(target) << ", size " << size << ", at " << i;
      }
    }
  }
}

TEST(SimdTargets, TheWidestIsChosen) {
#if HWY_ARCH_X86
  const int lanes = __builtin_cpu_supports("avx512bw") ? 16
                    : __builtin_cpu_supports("avx2")   ? 8
                                                       : 4;
#else
  const int lanes = HWY_STATIC_TARGET == HWY_SCALAR ? 1 : 4;
#endif
  EXPECT_EQ(SelectSimdGemm().panel_width, 2 * lanes);
}

TEST(SimdTargets, Rows) {
  ExpectTargetsAgree([](const float* in, int64_t size, float* out) {
    const SimdRows rows = SelectSimdRows();
    for (int curve = 0; curve <= static_cast<int>(fused::Curve::kHardSwish); ++curve) {
      rows.find_curve(static_cast<fused::Curve>(curve))(in, out += size, size);
    }
    for (int op = 0; op < static_cast<int>(fused::Opcode::kCurve); ++op) {
      rows.find_binary(static_cast<fused::Opcode>(op))({in, false}, {in + 1, op == 1}, out += size,
                                                       size);
    }
    rows.softmax(in + 60, out += size, size);
    rows.log_softmax(in, out += size, size);
    rows.normalize(in + 100, {1e-5F, true, in, in + 1}, out += size, size);
    out[size] = rows.largest(in, size);
    out[size + 1] = rows.smallest(in + 60, size);
  });
}

TEST(SimdTargets, Gates) {
  ExpectTargetsAgree([](const float* in, int64_t size, float* out) {
    const SimdGates simd = SelectSimdGates();
    const GateRows gates = {in, in + 1000, size};
    std::copy_n(in + 2000, 5 * size, out);
    simd.lstm(gates, out, out + size);
    simd.gru(gates, in + 3000, out + 2 * size);
    simd.reset_state(gates, in + 3000, out + 3 * size);
    simd.gru_after_reset(gates, out + 4 * size);
  });
}

TEST(SimdTargets, Matrices) {
  ExpectTargetsAgree([](const float* in, int64_t size, float* out) {
    const SimdMatrices matrices = SelectSimdMatrices();
    matrices.copy({in, 7, size, 1, 9}, out, size);
    matrices.mix_rows({in, 5, size, size + 1}, in + 200, out += 7 * size);
    std::vector<uint8_t> mask(size);
    for (int64_t i = 0; i < size; i += 3) mask[i] = 1;
    matrices.choose(mask.data(), 1, {{-1, 2}, {false, true}}, out, size);
    // The longest takes 8, 4, 2 and 1 vectors of AVX-512, and a rest.
    matrices.mix_rows({in + 100, 3, 3 * size + 10, 300}, in + 200, out + size);
  });
}

TEST(SimdTargets, Attention) {
  ExpectTargetsAgree([](const float* in, int64_t size, float* out) {
    constexpr int64_t kTokens = 11, kQueries = 4;
    const SimdAttention attention = SelectSimdAttention();
    for (const bool streams : {false, true}) {
      alignas(64) float rows[kRoom] = {};
      const TokenRows tokens = {DType::kF32, rows,     kTokens,     size,
                                size,        in + 100, kTokens - 2, streams};
      attention.score(tokens, in + 1000, kQueries + 1, 0.25F, out, kTokens);
      EXPECT_TRUE(std::equal(rows, rows + tokens.carried * size, in + 100));
      attention.mix(tokens, in + 2000, kQueries - 1, kTokens, out += (kQueries + 1) * kTokens);
      out += kQueries * size;
    }
    std::copy_n(in + 60, size, out);
    const Exponentials sum = attention.exponentiate(out, size);
    out += size;
    *out++ = sum.peak;
    *out++ = static_cast<float>(sum.total);
    *out++ = attention.magnitude({in + 30, 2, size, size + 1});
    attention.rotate_halves(in, {in + 200, in + 400, size, size}, out);
    attention.rotate_neighbours(in, {in + 200, in + 400, size}, out + 2 * size);
  });
}

TEST(SimdTargets, AttentionReadsHalvesAsTheirFloats) {
  ExpectTargetsAgree([](const float* in, int64_t size, float* out) {
    constexpr int64_t kTokens = 11, kQueries = 4;
    const SimdAttention attention = SelectSimdAttention();
    const auto attend = [&](const TokenRows& tokens, float* results) {
      attention.score(tokens, in + 1000, kQueries, 0.25F, results, kTokens);
      attention.mix(tokens, in + 2000, kQueries, kTokens, results + kQueries * kTokens);
    };
    const int64_t count = kTokens * size, each = kQueries * (kTokens + size);
    for (const DType dtype : {DType::kF16, DType::kBF16}) {
      std::vector<uint16_t> past(count);
      std::vector<float> widened(count), expected(each);
      RoundToHalves(dtype, in + 100, past.data(), count);
      for (int64_t i = 0; i < count; ++i) widened[i] = LoadAs<float>(dtype, past.data(), i);
      attend({DType::kF32, widened.data(), kTokens, size, size}, expected.data());
      alignas(64) uint16_t rows[kRoom] = {};
      attend({dtype, rows, kTokens, size, size, past.data(), kTokens, /*streams=*/true}, out);
      EXPECT_TRUE(std::ranges::equal(past, std::span(rows, count)));
      EXPECT_TRUE(std::ranges::equal(expected, std::span(out, each)));
      out += each;
    }
  });
}

TEST(SimdTargets, Products) {
  ExpectTargetsAgree([](const float* in, int64_t size, float* out) {
    constexpr int64_t kDepth = 5;
    constexpr int64_t kColumns = int64_t{kRowPanels} * kMaxPanelWidth;
    const SimdGemm gemm = SelectSimdGemm();
    const int64_t width = gemm.panel_width;
    alignas(64) float panels[kColumns * kDepth];
    for (int64_t i = 0; i < kColumns * kDepth; ++i) {
      panels[i] = in[100 + i / width % kDepth * kColumns + i / width / kDepth * width + i % width];
    }
    for (int64_t at = 0; at < size; at += width) {
      const Epilogue epilogue = {2, in + 200 + at, in + at, size, {-3, 3}};
      gemm.multiply({{in, 7},
                     panels + at * kDepth,
                     size % 14,
                     std::min(width, size - at),
                     kDepth,
                     out + at,
                     size,
                     epilogue});
    }
    for (int64_t at = 0; at < kColumns; at += kRowPanels * width) {
      gemm.multiply_row({{in},
                         panels + at * kDepth,
                         1,
                         kRowPanels * width,
                         kDepth,
                         out + kRoom / 2 + at,
                         0,
                         {1, in + at}},
                        kDepth * width);
    }
  });
}

// Every number of f16 and bf16 is widened, and a few are multiplied as a row of panels.
TEST(SimdTargets, NarrowPanels) {
  ExpectTargetsAgree([](const float* in, int64_t size, float* out) {
    const SimdGemm gemm = SelectSimdGemm();
    std::vector<uint16_t> bits(kRoom);
    // Zeros, subnormals, infinities and NaN are among these.
    for (size_t i = 0; i < bits.size(); ++i) bits[i] = static_cast<uint16_t>(i * 128 + i / 512);
    gemm.f16.widen(bits.data(), out, 1000 + size);
    gemm.bf16.widen(bits.data(), out + 1100, 1000 + size);
    constexpr int64_t kColumns = int64_t{kRowPanels} * kMaxPanelWidth;
    const int64_t width = gemm.panel_width;
    std::iota(bits.begin(), bits.end(), 0x3c00);
    const auto* panels = reinterpret_cast<const float*>(bits.data());
    for (const DType dtype : {DType::kF16, DType::kBF16}) {
      float* row = out + (dtype == DType::kF16 ? 2500 : 3000);
      for (int64_t at = 0; at < kColumns; at += kRowPanels * width) {
        gemm.For(dtype).multiply_row(
            {{in + size}, panels + at / 2, 1, kRowPanels * width, 1, row + at, 0}, width / 2);
      }
    }
  });
}

TEST(SimdTargets, Windows) {
  ExpectTargetsAgree([](const float* in, int64_t size, float* out) {
    const SimdWindows windows = SelectSimdWindows();
    for (const WindowKernel kernel : {windows.convolve, windows.maximum, windows.average}) {
      for (const int64_t pixels : {2, 9}) {
        kernel({in,
                out,
                size,
                pixels,
                size,
                2,
                9 * size,
                3,
                size,
                in + 100,
                3 * size,
                in + 200,
                {.low = -4, .hard_swish = size > 8, .scale = 2}});
        out += pixels * size;
      }
    }
    // More taps than a stretch.
    windows.average({in + 100, out, size, 1, size, 3000, 1, 3, 7});
    windows.sum_channels(in, 5, size, nullptr, out + size);
    windows.sum_channels(in, 5, size, in + 500, out + 2 * size);
  });
}

TEST(SimdTargets, Winograd) {
  ExpectTargetsAgree([](const float* in, int64_t size, float* out) {
    constexpr int64_t kChannels = kMinWinogradChannels;
    const SimdWinograd winograd = SelectSimdWinograd();
    std::vector<const float*> pixels(kWinogradTerms);
    for (int64_t i = 0; i < kWinogradTerms; ++i) pixels[i] = in + 100 + i * size;
    winograd.filters(in + 100, size, kChannels, out, kChannels);
    winograd.input(pixels.data(), kChannels, out + 1000, kChannels);
    winograd.output(in + 100, size, {out + 2000, 4 * kChannels, kChannels, 4, 3, in, in + 10, {0}});
    winograd.energies(in + 100, size, in, kChannels, out + 3000);
    winograd.peaks(in + size, 3, kChannels, out + 3100);
  });
}

TEST(SimdTargets, LineWinograd) {
  ExpectTargetsAgree([](const float* in, int64_t size, float* out) {
    const SimdLineWinograd winograd = SelectSimdLineWinograd();
    const bool has_first = size % 2 == 0, has_last = size % 3 == 0;
    winograd.filters(in + kMaxPanelWidth, kMaxPanelWidth,
                     {out, kMaxPanelWidth, has_first, has_last});
    std::vector<const float*> pixels(kLineTerms);
    for (int64_t i = 0; i < kLineTerms; ++i) pixels[i] = in + 100 + i * size;
    winograd.input(pixels.data(), kMinWinogradChannels + size,
                   {out + 1000, 100, has_first, has_last});
    std::vector<float> terms(in + 100, in + 2000);
    const LineTile tile = {0, std::min<int64_t>(size, kLineTile)};
    const int64_t width = SelectSimdGemm().panel_width;
    for (int64_t at = 0; at < size; at += width) {
      winograd.output({terms.data() + at, 100, has_first, has_last}, &tile, 1,
                      {out + 2000 + at,
                       in + at,
                       in + 200 + at,
                       std::min(width, size - at),
                       size,
                       {.leak = 0.5F, .shift = 1}});
    }
  });
}

}  // namespace
}  // namespace shapeproof
