#include "engine/cpu/memory.h"

#include <algorithm>
#include <cstdlib>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "ops/types/tensor.h"

namespace shapeproof {

absl::StatusOr<std::shared_ptr<void>> AllocateAligned(size_t bytes) {
  constexpr size_t kCacheLine = 64;
  void* memory = nullptr;
  if (posix_memalign(&memory, kCacheLine, std::max(bytes, kCacheLine)) != 0) {
    return absl::ResourceExhaustedError(absl::StrCat("cannot allocate ", bytes, " bytes"));
  }
  return std::shared_ptr<void>(memory, std::free);
}

absl::StatusOr<std::shared_ptr<float>> AllocateFloats(absl::Span<const int64_t> shape) {
  SP_ASSIGN_OR_RETURN(const size_t bytes, ByteSize(DType::kF32, shape));
  SP_ASSIGN_OR_RETURN(const std::shared_ptr<void> memory, AllocateAligned(bytes));
  return std::static_pointer_cast<float>(memory);
}

}  // namespace shapeproof
