#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "engine/backends/cpu/cpu_context.h"
#include "engine/backends/device.h"

namespace shapeproof {

// A cache of this many elements has left the CPU's own caches by the time that the next run reads
// it.
inline constexpr int64_t kElementsToStream = 4096;

// The kernel, with these as its FirstPast and OnlyAppends.
std::unique_ptr<Kernel> GrowingInPlace(std::unique_ptr<Kernel> kernel, int first_past,
                                       std::function<bool(const KernelCall&)> only_appends);

// Matrices of keys or values, which are those of the past followed by fresh rows.
class GrowingCache {
 public:
  GrowingCache() = default;
  GrowingCache(const DeviceTensor& past, const DeviceTensor& fresh, const DeviceTensor& present);

  // Whether the past is yet to be copied, and `rows` is the first of `count` whole matrices.
  bool StartsWith(const TokenRows& rows, int64_t count) const;

  // Writes the fresh rows of the present, and perhaps the others.
  void Write(const CpuContext& cpu, bool with_past) const;
  // A matrix of the present, for a kernel that is to copy the past as it reads.
  TokenRows Carrying(int64_t matrix) const;

 private:
  int64_t BytesOfRows(int64_t rows) const { return rows * size_ * ElementBytes(dtype_); }

  DType dtype_ = DType::kF32;
  const char *past_ = nullptr, *fresh_ = nullptr;
  char* present_ = nullptr;
  int64_t count_ = 0, past_rows_ = 0, fresh_rows_ = 0, size_ = 0, room_ = 0;
};

}  // namespace shapeproof
