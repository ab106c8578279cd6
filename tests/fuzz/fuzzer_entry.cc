#include <cstddef>
#include <cstdint>

#include "tests/fuzz/target.h"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer looks for this name.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const absl::Status status = shapeproof::fuzz::Try({reinterpret_cast<const char*>(data), size});
  shapeproof::fuzz::Require(status.ok() || !status.message().empty(), "an error says why");
  return 0;
}
