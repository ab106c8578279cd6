#include "engine/backends/cpu/memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "ops/types/tensor.h"

namespace shapeproof {

absl::StatusOr<std::shared_ptr<void>> AllocateAligned(size_t bytes) {
  constexpr size_t kCacheLine = 64;
  constexpr size_t kHugePage = size_t{2} << 20;
  const bool is_huge = bytes >= kHugePage;
  void* memory = nullptr;
  if (posix_memalign(&memory, is_huge ? kHugePage : kCacheLine, std::max(bytes, kCacheLine)) != 0) {
    return absl::ResourceExhaustedError(absl::StrCat("cannot allocate ", bytes, " bytes"));
  }
#ifdef MADV_HUGEPAGE
  // Only a hint: streaming large weights then misses the TLB less often.
  if (is_huge) madvise(memory, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
#endif
  return std::shared_ptr<void>(memory, std::free);
}

absl::StatusOr<std::shared_ptr<float>> AllocateFloats(absl::Span<const int64_t> shape) {
  SP_ASSIGN_OR_RETURN(const size_t bytes, ByteSize(DType::kF32, shape));
  SP_ASSIGN_OR_RETURN(const std::shared_ptr<void> memory, AllocateAligned(bytes));
  return std::static_pointer_cast<float>(memory);
}

}  // namespace shapeproof
