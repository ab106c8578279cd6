#include "engine/formats/onnx/tensor_header.h"

#include "engine/formats/errors.h"
#include "engine/formats/onnx/wire.h"

namespace shapeproof {

absl::StatusOr<size_t> OnnxTensorHeader::Bytes() const {
  if (dtype() == DType::kUnknown) return Malformed("its dtype, ", dtype_number, ", is unknown");
  return CheckedByteSize(dtype(), shape);
}

std::string OnnxTensorHeader::location() const {
  const auto found = external.find("location");
  return found == external.end() ? "" : found->second;
}

OnnxTensorHeader ReadOnnxTensorHeader(std::string_view message) {
  using namespace tensor_field;
  using wire::Bytes;
  using wire::Varint;
  OnnxTensorHeader header;
  for (auto fields = wire::Fields(message); fields.next();) {
    switch (fields.tag_and_type()) {
      case Varint(kDims):
      case Bytes(kDims):
        wire::AppendInts(fields, header.shape);
        break;
      case Varint(kDataType):
        header.dtype_number = fields.get_int64();
        break;
      case Bytes(kSegment):
        header.is_segment = true;
        fields.skip();
        break;
      case Bytes(kName):
        header.name = fields.get_string();
        break;
      case Bytes(kRawData):
        header.raw = wire::View(fields);
        break;
      case Bytes(kExternalData): {
        // Of a repeated key, ONNX and ONNX Runtime take the last.
        const std::string_view entry = wire::View(fields);
        header.external[std::string(wire::Part(entry, 1))] = wire::Part(entry, 2);
        break;
      }
      case Varint(kDataLocation):
        header.data_location = fields.get_int64();
        break;
      default:
        fields.skip();
    }
  }
  return header;
}

absl::StatusOr<size_t> CheckedByteSize(DType dtype, const Shape& shape) {
  if (std::ssize(shape) > kMaxRank) {
    return Malformed("its rank is ", shape.size(), ", over the limit of ", kMaxRank);
  }
  return ByteSize(dtype, shape);
}

absl::Status WrongSize(DType dtype, const Shape& shape, size_t needed, const std::string& found,
                       const char* unit) {
  return Malformed(DTypeName(dtype), ShapeText(shape), " needs ", needed, " ", unit,
                   ", but the file holds ", found);
}

}  // namespace shapeproof
