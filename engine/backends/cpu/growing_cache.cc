#include "engine/backends/cpu/growing_cache.h"

#include <algorithm>

#include "engine/backends/portable/launch.h"

namespace shapeproof {

GrowingCache::GrowingCache(const DeviceTensor& past, const DeviceTensor& fresh,
                           const DeviceTensor& present)
    : past_(Elements<float>(past)),
      fresh_(Elements<float>(fresh)),
      present_(Elements<float>(present)),
      count_(ElementCount(present.shape) > 0 ? DimProduct(past.shape, 0, past.shape.size() - 2)
                                             : 0),
      past_rows_(past.shape.end()[-2]),
      fresh_rows_(fresh.shape.end()[-2]),
      size_(present.shape.back()) {}

bool GrowingCache::StartsWith(const TokenRows& rows, int64_t count) const {
  return count == count_ && rows.rows == present_ && rows.count == past_rows_ + fresh_rows_ &&
         rows.size == size_ && rows.stride == size_;
}

void GrowingCache::Write(const CpuContext& cpu, bool with_past) const {
  if (count_ == 0) return;
  const int64_t past = past_rows_ * size_, fresh = fresh_rows_ * size_;
  cpu.pool.ForEach(count_, fresh + (with_past ? past : 0), [&](int64_t matrix) {
    float* present = present_ + matrix * (past + fresh);
    if (with_past) std::copy_n(past_ + matrix * past, past, present);
    std::copy_n(fresh_ + matrix * fresh, fresh, present + past);
  });
}

TokenRows GrowingCache::Carrying(int64_t matrix) const {
  return {.rows = present_ + matrix * matrix_size(),
          .count = past_rows_ + fresh_rows_,
          .size = size_,
          .stride = size_,
          .past = past_ + matrix * past_rows_ * size_,
          .carried = past_rows_,
          .streams = count_ * matrix_size() >= kFloatsToStream};
}

}  // namespace shapeproof
