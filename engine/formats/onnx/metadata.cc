#include "engine/formats/onnx/metadata.h"

#include "base/status_macros.h"
#include "engine/formats/errors.h"
#include "engine/formats/onnx/wire_writer.h"

namespace shapeproof {
namespace {

constexpr uint32_t kMetadataField = 14;

}  // namespace

absl::StatusOr<MetadataSplit> SplitMetadata(std::string_view model, std::string_view key) try {
  MetadataSplit split;
  const char* kept = model.data();
  const char* start = model.data();
  for (auto fields = wire::Fields(model); fields.next(); start = fields.data().data()) {
    if (fields.tag_and_type() != wire::Bytes(kMetadataField)) {
      fields.skip();
    } else if (const std::string_view entry = wire::View(fields); wire::Part(entry, 1) == key) {
      split.value = wire::Part(entry, 2);
      split.rest.emplace_back(kept, start);
      kept = fields.data().data();
    }
  }
  split.rest.emplace_back(kept, model.data() + model.size());
  return split;
} catch (const protozero::exception&) {
  return Malformed("not an ONNX model, or a damaged one");
}

absl::StatusOr<std::string> WithMetadata(std::string_view model, std::string_view key,
                                         std::string_view value) {
  SP_ASSIGN_OR_RETURN(const MetadataSplit split, SplitMetadata(model, key));
  std::string entry, field;
  wire::AppendBytes(1, key, entry);
  wire::AppendBytes(2, value, entry);
  wire::AppendBytes(kMetadataField, entry, field);
  std::string edited;
  edited.reserve(model.size() + field.size());
  for (const std::string_view piece : split.rest) edited += piece;
  edited += field;
  return edited;
}

}  // namespace shapeproof
