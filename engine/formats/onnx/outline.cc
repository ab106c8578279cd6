#include "engine/formats/onnx/outline.h"

#include <algorithm>
#include <string_view>

#include "base/status_macros.h"
#include "engine/formats/model_file.h"
#include "engine/formats/onnx/schema.h"
#include "engine/formats/onnx/tensor_header.h"
#include "engine/formats/onnx/wire.h"

namespace shapeproof {
namespace {

constexpr size_t kLeastReadBytes = 4096;
// A key, and then a length or a number.
constexpr size_t kFieldHeadBytes = 2 * size_t{protozero::max_varint_length};

class OutlineReader {
 public:
  OutlineReader(const InputFile& file, char* image) : file_(file), image_(image) {}

  absl::Status ReadMessage(OnnxMessage kind, std::string_view message, int depth) try {
    if (depth > kMaxMessageDepth) return Fetch(message.data(), message.size());
    for (auto fields = wire::Fields(message); fields.length() > 0;) {
      SP_RETURN_IF_ERROR(Fetch(fields.data().data(), kFieldHeadBytes));
      fields.next();
      if (fields.wire_type() != protozero::pbf_wire_type::length_delimited) {
        fields.skip();
        continue;
      }
      const uint32_t number = fields.tag();
      const std::string_view contents = wire::View(fields);
      const bool is_short = contents.size() <= kSmallTensorBytes;
      if (const InnerMessage* inner = is_short ? nullptr : FindInnerMessage(kind, number)) {
        SP_RETURN_IF_ERROR(ReadMessage(inner->kind, contents, depth + 1));
      } else if (is_short || kind != OnnxMessage::kTensor || !tensor_field::HoldsElements(number)) {
        SP_RETURN_IF_ERROR(Fetch(contents.data(), contents.size()));
      }
    }
    return absl::OkStatus();
  } catch (const protozero::exception&) {
    return absl::OkStatus();
  }

 private:
  // No call starts before an earlier one.
  absl::Status Fetch(const char* start, size_t size) {
    const auto offset = static_cast<size_t>(start - image_);
    if (std::min(offset + size, file_.size()) <= fetched_) return absl::OkStatus();
    const size_t begin = std::max(offset, fetched_);
    fetched_ = std::min(std::max(offset + size, begin + kLeastReadBytes), file_.size());
    return file_.Read(begin, fetched_ - begin, image_ + begin);
  }

  const InputFile& file_;
  char* image_;
  size_t fetched_ = 0;  // Where the last read ended.
};

}  // namespace

absl::Status ReadOnnxOutline(const InputFile& file, char* image) {
  return OutlineReader(file, image).ReadMessage(OnnxMessage::kModel, {image, file.size()}, 0);
}

}  // namespace shapeproof
