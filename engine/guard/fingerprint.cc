#define XXH_INLINE_ALL
#include <xxhash.h>

#include "absl/strings/str_cat.h"
#include "engine/formats/onnx_metadata.h"
#include "engine/guard/contract_file.h"

namespace shapeproof {

absl::StatusOr<std::string> Fingerprint(std::string_view model) {
  // A file that is not ONNX has no place for a contract, and counts whole.
  const absl::StatusOr<MetadataSplit> split = SplitMetadata(model, kContractKey);
  XXH3_state_t state;
  XXH3_INITSTATE(&state);
  XXH3_128bits_reset(&state);
  for (const std::string_view piece : split.ok() ? split->rest : std::vector{model}) {
    XXH3_128bits_update(&state, piece.data(), piece.size());
  }
  const XXH128_hash_t hash = XXH3_128bits_digest(&state);
  return absl::StrCat("xxh128:", absl::Hex(hash.high64, absl::kZeroPad16),
                      absl::Hex(hash.low64, absl::kZeroPad16));
}

}  // namespace shapeproof
