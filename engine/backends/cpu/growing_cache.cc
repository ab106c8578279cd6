#include "engine/backends/cpu/growing_cache.h"

#include <algorithm>

#include "engine/backends/portable/launch.h"

namespace shapeproof {
namespace {

class GrowingKernel final : public Kernel {
 public:
  GrowingKernel(std::unique_ptr<Kernel> kernel, int first_past,
                std::function<bool(const KernelCall&)> only_appends)
      : kernel_(std::move(kernel)),
        first_past_(first_past),
        only_appends_(std::move(only_appends)) {}

  absl::Status Launch(const KernelCall& call) override { return kernel_->Launch(call); }
  int FirstPast() const override { return first_past_; }
  bool OnlyAppends(const KernelCall& call) const override { return only_appends_(call); }

 private:
  std::unique_ptr<Kernel> kernel_;
  int first_past_;
  std::function<bool(const KernelCall&)> only_appends_;
};

}  // namespace

std::unique_ptr<Kernel> GrowingInPlace(std::unique_ptr<Kernel> kernel, int first_past,
                                       std::function<bool(const KernelCall&)> only_appends) {
  return std::make_unique<GrowingKernel>(std::move(kernel), first_past, std::move(only_appends));
}

GrowingCache::GrowingCache(const DeviceTensor& past, const DeviceTensor& fresh,
                           const DeviceTensor& present)
    : dtype_(present.dtype),
      past_(Elements<char>(past)),
      fresh_(Elements<char>(fresh)),
      present_(Elements<char>(present)),
      count_(ElementCount(present.shape) > 0 ? DimProduct(past.shape, 0, past.shape.size() - 2)
                                             : 0),
      past_rows_(past.shape.end()[-2]),
      fresh_rows_(fresh.shape.end()[-2]),
      size_(present.shape.back()),
      room_(present.room) {}

bool GrowingCache::StartsWith(const TokenRows& rows, int64_t count) const {
  return room_ == 0 && count == count_ && rows.rows == present_ &&
         rows.count == past_rows_ + fresh_rows_ && rows.size == size_ && rows.stride == size_;
}

void GrowingCache::Write(const CpuContext& cpu, bool with_past) const {
  if (count_ == 0) return;
  const int64_t past = BytesOfRows(past_rows_), fresh = BytesOfRows(fresh_rows_);
  with_past &= room_ == 0;
  cpu.pool.ForEach(count_, (fresh_rows_ + (with_past ? past_rows_ : 0)) * size_,
                   [&](int64_t matrix) {
                     char* present = present_ + matrix * std::max(past + fresh, BytesOfRows(room_));
                     if (with_past) std::copy_n(past_ + matrix * past, past, present);
                     std::copy_n(fresh_ + matrix * fresh, fresh, present + past);
                   });
}

TokenRows GrowingCache::Carrying(int64_t matrix) const {
  const int64_t rows = past_rows_ + fresh_rows_;
  return {.dtype = dtype_,
          .rows = present_ + matrix * BytesOfRows(rows),
          .count = rows,
          .size = size_,
          .stride = size_,
          .past = past_ + matrix * BytesOfRows(past_rows_),
          .carried = past_rows_,
          .streams = count_ * rows * size_ >= kElementsToStream};
}

}  // namespace shapeproof
