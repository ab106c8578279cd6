#include "engine/contract/file/fingerprint.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "engine/contract/file/contract_file.h"
#include "engine/formats/errors.h"
#include "engine/formats/onnx/metadata.h"
#include "ops/types/weights.h"

namespace shapeproof {
namespace {

constexpr const char* kOfFile = "xxh128:";
constexpr const char* kOfFileAndData = "xxh128+data:";

class Hash {
 public:
  Hash() {
    XXH3_INITSTATE(&state_);
    XXH3_128bits_reset(&state_);
  }

  TakeBytes Taker() {
    return [this](std::string_view piece) {
      XXH3_128bits_update(&state_, piece.data(), piece.size());
      return absl::OkStatus();
    };
  }

  std::string Text(const char* prefix) const {
    const XXH128_hash_t hash = XXH3_128bits_digest(&state_);
    return absl::StrCat(prefix, absl::Hex(hash.high64, absl::kZeroPad16),
                        absl::Hex(hash.low64, absl::kZeroPad16));
  }

 private:
  XXH3_state_t state_;
};

// A file that is not ONNX has no place for a contract, and counts whole.
std::vector<std::string_view> WithoutContract(std::string_view model) {
  const absl::StatusOr<MetadataSplit> split = SplitMetadata(model, kContractKey);
  return split.ok() ? split->rest : std::vector{model};
}

absl::StatusOr<std::string> OfFile(const ModelFile& model) {
  Hash hash;
  for (const std::string_view piece : WithoutContract(model.bytes())) {
    SP_RETURN_IF_ERROR(model.ReadInPieces(piece, hash.Taker()));
  }
  return hash.Text(kOfFile);
}

absl::StatusOr<std::string> OfFileAndData(const ModelFile& model,
                                          const std::vector<OnnxTensorHeader>& tensors,
                                          ExternalData data) {
  SP_ASSIGN_OR_RETURN(std::string bytes, model.Read(model.bytes()));
  SP_ASSIGN_OR_RETURN(bytes, WithLocations(bytes, [](const std::string&) { return ""; }));
  Hash hash;
  const TakeBytes take = hash.Taker();
  for (const std::string_view piece : WithoutContract(bytes)) SP_RETURN_IF_ERROR(take(piece));
  for (const OnnxTensorHeader& tensor : tensors) {
    SP_ASSIGN_OR_RETURN(const DataExtent extent, data.Find(tensor));
    if (IsLargeWeight(tensor.dtype(), tensor.shape)) continue;
    SP_RETURN_IF_ERROR(Within(DescribeData(tensor.location()),
                              extent.file->ReadInPieces(extent.offset, extent.size, take)));
  }
  return hash.Text(kOfFileAndData);
}

}  // namespace

absl::StatusOr<std::string> Fingerprint(const ModelFile& model, const ExternalData& data) {
  const absl::StatusOr<std::vector<OnnxTensorHeader>> tensors = ExternalTensors(model.bytes());
  return tensors.ok() && !tensors->empty() ? OfFileAndData(model, *tensors, data) : OfFile(model);
}

absl::Status MatchFingerprint(const std::string& expected, const ModelFile& model,
                              const ExternalData& data) {
  // The prefix says what was hashed. Release 0.1 hashed only the file, of any model.
  SP_ASSIGN_OR_RETURN(const std::string actual,
                      expected.starts_with(kOfFile) ? OfFile(model) : Fingerprint(model, data));
  if (actual == expected) return absl::OkStatus();
  return Malformed("the contract is for another model",
                   expected.starts_with(kOfFileAndData) ? ", or for other external data" : "",
                   ": it has the fingerprint ", expected, ", and this file has ", actual);
}

}  // namespace shapeproof
