// Pack and Unpack. A group of codes is one number, and the groups of a line are one stream of bits.

#include "engine/backends/cpu/operators/cpu_kernel.h"
#include "engine/backends/portable/placement.h"

namespace shapeproof {
namespace {

// Words are little-endian, so the stream is walked in bytes.
struct Coding {
  Coding(const CpuCall& c, const DeviceTensor& unpacked, const DeviceTensor& packed)
      : codes(AroundAxis::Of(unpacked.shape, c.Param("axis"))),
        words(AroundAxis::Of(packed.shape, c.Param("axis"))),
        radix(c.Param("radix")),
        size(c.Param("group_size")),
        bits(c.Param("group_bits")),
        word_bytes(BitWidth(packed.dtype) / 8),
        stream(Elements<uint8_t>(packed)) {}

  uint8_t& ByteOf(int64_t start, int64_t bit) const {
    return stream[(start + bit / 8 / word_bytes * words.inner) * word_bytes + bit / 8 % word_bytes];
  }

  AroundAxis codes, words;
  int64_t radix, size, bits, word_bytes;
  uint8_t* stream;
};

absl::Status Pack(const CpuCall& c) {
  const Coding coding(c, c.In(0), c.Out(0));
  const AroundAxis& codes = coding.codes;
  std::fill_n(coding.stream, ElementCount(c.Out(0).shape) * coding.word_bytes, 0);
  c.ForEach(codes.lines(), 16 * codes.length, [&](int64_t line) {
    const uint8_t* digits = Elements<uint8_t>(c.In(0)) + codes.Start(line);
    const int64_t start = coding.words.Start(line);
    for (int64_t first = 0, bit = 0; first < codes.length; first += coding.size) {
      uint64_t group = 0;
      for (int64_t i = std::min(first + coding.size, codes.length); i-- > first;) {
        group = group * coding.radix + digits[i * codes.inner];
      }
      for (int64_t i = 0; i < coding.bits; ++i, ++bit) {
        coding.ByteOf(start, bit) |= ((group >> i) & 1) << (bit % 8);
      }
    }
  });
  return absl::OkStatus();
}

// What a group holds beyond its digits is dropped, so every code is below the radix.
absl::Status Unpack(const CpuCall& c) {
  const Coding coding(c, c.Out(0), c.In(0));
  const AroundAxis& codes = coding.codes;
  c.ForEach(codes.lines(), 16 * codes.length, [&](int64_t line) {
    uint8_t* digits = Elements<uint8_t>(c.Out(0)) + codes.Start(line);
    const int64_t start = coding.words.Start(line);
    for (int64_t first = 0, bit = 0; first < codes.length; first += coding.size) {
      uint64_t group = 0;
      for (int64_t i = 0; i < coding.bits; ++i, ++bit) {
        group |= static_cast<uint64_t>((coding.ByteOf(start, bit) >> (bit % 8)) & 1) << i;
      }
      for (int64_t i = first; i < std::min(first + coding.size, codes.length); ++i) {
        digits[i * codes.inner] = static_cast<uint8_t>(group % coding.radix);
        group /= coding.radix;
      }
    }
  });
  return absl::OkStatus();
}

}  // namespace

CpuKernels PackingKernels() { return {{"Pack", Pack}, {"Unpack", Unpack}}; }

}  // namespace shapeproof
