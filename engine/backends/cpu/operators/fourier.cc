#include "engine/backends/cpu/operators/fourier.h"

#include <cstdlib>
#include <memory_resource>
#include <new>

#include "absl/strings/str_cat.h"

// A launch must not allocate, and pocketfft takes no allocator. Its calls find these functions
// before the C library's, so a transform's temporaries come from the caller's memory.
namespace pocketfft::detail {

thread_local std::pmr::memory_resource* temporaries = nullptr;

void* malloc(size_t bytes) {
  return temporaries != nullptr ? temporaries->allocate(bytes) : std::malloc(bytes);
}

void free(void* memory) {
  if (temporaries == nullptr) std::free(memory);
}

}  // namespace pocketfft::detail

#define POCKETFFT_CACHE_SIZE 16
#define POCKETFFT_NO_MULTITHREADING
#define POCKETFFT_NO_VECTORS
#include "pocketfft.hpp"

namespace shapeproof {

using FourierPlan = pocketfft::detail::pocketfft_c<double>;

absl::StatusOr<Fourier> Fourier::Plan(int64_t size) try {
  return Fourier(pocketfft::detail::get_plan<FourierPlan>(size));
} catch (const std::bad_alloc&) {
  return absl::ResourceExhaustedError(
      absl::StrCat("out of memory for a Fourier transform of size ", size));
}

// Bluestein's method takes the most: three buffers of a padded size, which is under 7/3 of `size`.
int64_t Fourier::Room(int64_t size) { return 7 * size; }

void Fourier::Transform(std::complex<double>* signal, bool inverse,
                        std::complex<double>* room) const {
  const auto& plan = *static_cast<const FourierPlan*>(plan_.get());
  std::pmr::monotonic_buffer_resource memory(
      room, Room(static_cast<int64_t>(plan.length())) * sizeof(*room));
  pocketfft::detail::temporaries = &memory;
  plan.exec(reinterpret_cast<pocketfft::detail::cmplx<double>*>(signal), 1.0, !inverse);
  pocketfft::detail::temporaries = nullptr;
}

}  // namespace shapeproof
