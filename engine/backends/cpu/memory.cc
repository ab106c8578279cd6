#include "engine/backends/cpu/memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "ops/types/tensor.h"

namespace shapeproof {
namespace {

constexpr size_t kHugePageSize = size_t{2} << 20;
// From this size, a block has pages of its own. They go back to the system when it is freed, and
// leave no hole in the heap.
constexpr size_t kLeastMappedSize = size_t{256} << 10;

std::shared_ptr<void> MapOwnPages(size_t bytes) {
  if (bytes > SIZE_MAX - kHugePageSize) return nullptr;
  const bool is_huge = bytes >= kHugePageSize;
  const size_t mapped = bytes + (is_huge ? kHugePageSize : 0);
  void* const start =
      mmap(nullptr, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) return nullptr;
  void* memory = start;
  size_t room = mapped;
  if (is_huge) std::align(kHugePageSize, bytes, memory, room);
#ifdef MADV_HUGEPAGE
  // Only a hint: streaming large weights then misses the TLB less often.
  if (is_huge) madvise(memory, bytes / kHugePageSize * kHugePageSize, MADV_HUGEPAGE);
#endif
  return {memory, [start, mapped](void* /*memory*/) { munmap(start, mapped); }};
}

}  // namespace

absl::StatusOr<std::shared_ptr<void>> AllocateAligned(size_t bytes) {
  constexpr size_t kCacheLine = 64;
  void* memory = nullptr;
  if (bytes >= kLeastMappedSize) {
    if (std::shared_ptr<void> pages = MapOwnPages(bytes)) return pages;
  } else if (posix_memalign(&memory, kCacheLine, std::max(bytes, kCacheLine)) == 0) {
    return std::shared_ptr<void>(memory, std::free);
  }
  return absl::ResourceExhaustedError(absl::StrCat("cannot allocate ", bytes, " bytes"));
}

absl::StatusOr<std::shared_ptr<float>> AllocateFloats(absl::Span<const int64_t> shape) {
  SP_ASSIGN_OR_RETURN(const size_t bytes, ByteSize(DType::kF32, shape));
  SP_ASSIGN_OR_RETURN(const std::shared_ptr<void> memory, AllocateAligned(bytes));
  return std::static_pointer_cast<float>(memory);
}

}  // namespace shapeproof
