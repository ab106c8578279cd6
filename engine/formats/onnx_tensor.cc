#include "engine/formats/onnx_tensor.h"

#include <algorithm>
#include <cstring>
#include <map>

#include "absl/strings/numbers.h"
#include "base/status_macros.h"
#include "engine/formats/elements.h"
#include "engine/formats/errors.h"
#include "engine/formats/wire.h"

namespace shapeproof {
namespace {

using File = std::shared_ptr<const MappedFile>;
using wire::Bytes;
using wire::Varint;

// Tensors this small are decoded while their page is mapped anyway. They are the shapes and axes
// that every check reads.
constexpr size_t kEagerBytes = 1024;

// The fields of TensorProto.
enum : uint32_t {
  kDims = 1,
  kDataType = 2,
  kSegment = 3,
  kFloatData = 4,
  kInt32Data = 5,
  kInt64Data = 7,
  kName = 8,
  kRawData = 9,
  kDoubleData = 10,
  kUint64Data = 11,
  kExternalData = 13,
  kDataLocation = 14,
};

struct Header {
  std::string name;
  int64_t dtype_number = 0;
  Shape shape;
  std::string_view raw;
  bool is_segment = false;
  bool is_external = false;
  std::map<std::string, std::string> external;
};

std::pair<std::string, std::string> ReadKeyAndValue(protozero::pbf_reader fields) {
  std::pair<std::string, std::string> entry;
  while (fields.next()) {
    switch (fields.tag_and_type()) {
      case Bytes(1):
        entry.first = fields.get_string();
        break;
      case Bytes(2):
        entry.second = fields.get_string();
        break;
      default:
        fields.skip();
    }
  }
  return entry;
}

Header ReadHeader(std::string_view message) {
  Header header;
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
      case Bytes(kExternalData):
        header.external.insert(ReadKeyAndValue(fields.get_message()));
        break;
      case Varint(kDataLocation):
        header.is_external = fields.get_int64() == 1;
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

absl::StatusOr<Tensor> LoadRaw(DType dtype, const Shape& shape, const File& file,
                               std::string_view raw) {
  const bool is_small = raw.size() <= kEagerBytes;
  const bool is_aligned = reinterpret_cast<uintptr_t>(raw.data()) % ScalarBytes(dtype) == 0;
  if (!is_small && is_aligned && dtype != DType::kBool) {
    // A weight that has been packed should not stay in memory twice.
    const auto release = [file, raw](void* /*data*/) { file->Evict(raw); };
    return Tensor{dtype, shape, std::shared_ptr<void>(const_cast<char*>(raw.data()), release)};
  }
  SP_ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(dtype, shape));
  std::copy(raw.begin(), raw.end(), tensor.as<char>());
  NormalizeBools(tensor);
  if (!is_small) file->Evict(raw);
  return tensor;
}

// How a tensor with no raw data spells its elements: as `count` entries of a repeated field.
struct TypedField {
  uint32_t number;
  int entry_bits;  // Of the tensor's memory.
  size_t count;

  bool is_varint() const { return number != kFloatData && number != kDoubleData; }
  uint32_t unpacked_key() const {
    if (is_varint()) return Varint(number);
    return number == kFloatData ? wire::Fixed32(number) : wire::Fixed64(number);
  }
};

TypedField TypedFieldOf(DType dtype, const Shape& shape) {
  uint32_t number = kInt32Data;
  if (dtype == DType::kF32 || dtype == DType::kC64) number = kFloatData;
  if (dtype == DType::kF64 || dtype == DType::kC128) number = kDoubleData;
  if (dtype == DType::kU32 || dtype == DType::kU64) number = kUint64Data;
  if (dtype == DType::kI64) number = kInt64Data;
  // Elements of 2 and 4 bits come packed into bytes, but those of 6 bits come one by one.
  const int entry_bits = BitWidth(dtype) == 6 ? 6 : ScalarBytes(dtype) * 8;
  const auto bits = static_cast<size_t>(ElementCount(shape)) * BitWidth(dtype);
  return {number, entry_bits, (bits + entry_bits - 1) / entry_bits};
}

// Checks the number of entries as far as the lengths of the fields tell it.
absl::Status CheckTypedCount(DType dtype, const Shape& shape, std::string_view message) {
  const TypedField field = TypedFieldOf(dtype, shape);
  const size_t shortest = field.is_varint() ? 1 : field.entry_bits / 8;
  const size_t longest = field.is_varint() ? protozero::max_varint_length : shortest;
  size_t unpacked = 0;
  size_t packed_bytes = 0;
  for (auto fields = wire::Fields(message); fields.next();) {
    if (fields.tag_and_type() == Bytes(field.number)) {
      packed_bytes += fields.get_view().size();
      continue;
    }
    if (fields.tag_and_type() == field.unpacked_key()) ++unpacked;
    fields.skip();
  }
  const size_t most = unpacked + packed_bytes / shortest;
  const size_t least = unpacked + packed_bytes / longest;
  if (least <= field.count && field.count <= most) return absl::OkStatus();
  const std::string found = least == most        ? absl::StrCat(most)
                            : most < field.count ? "fewer"
                                                 : "more";
  return WrongSize(dtype, shape, field.count, found, "values");
}

// Calls `visit` with the bits of each entry.
template <typename Visit>
void ForEachEntry(std::string_view message, const TypedField& field, Visit visit) {
  const auto visit_all = [&](const auto& entries) {
    for (const uint64_t entry : entries) visit(entry);
  };
  for (auto fields = wire::Fields(message); fields.next();) {
    const bool packed = fields.tag_and_type() == Bytes(field.number);
    if (!packed && fields.tag_and_type() != field.unpacked_key()) {
      fields.skip();
    } else if (field.is_varint()) {
      packed ? visit_all(fields.get_packed_uint64()) : visit(fields.get_uint64());
    } else if (field.number == kFloatData) {
      packed ? visit_all(fields.get_packed_fixed32()) : visit(fields.get_fixed32());
    } else {
      packed ? visit_all(fields.get_packed_fixed64()) : visit(fields.get_fixed64());
    }
  }
}

void StoreEntry(uint8_t* memory, size_t index, int bits, uint64_t entry) {
  if (bits % 8 == 0) {
    std::memcpy(memory + index * (bits / 8), &entry, bits / 8);
    return;
  }
  for (int bit = 0; bit < bits; ++bit) {
    const size_t position = index * bits + bit;
    memory[position / 8] |= ((entry >> bit) & 1) << (position % 8);
  }
}

absl::StatusOr<Tensor> LoadTyped(DType dtype, const Shape& shape, std::string_view message) {
  const TypedField field = TypedFieldOf(dtype, shape);
  SP_ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(dtype, shape));
  std::memset(tensor.data.get(), 0, tensor.bytes());
  size_t count = 0;
  try {
    ForEachEntry(message, field, [&](uint64_t entry) {
      if (dtype == DType::kBool) entry = entry != 0;
      if (count < field.count) StoreEntry(tensor.as<uint8_t>(), count, field.entry_bits, entry);
      ++count;
    });
  } catch (const protozero::exception&) {
    return Malformed("its values are damaged");
  }
  if (count == field.count) return tensor;
  return WrongSize(dtype, shape, field.count, absl::StrCat(count), "values");
}

absl::StatusOr<uint64_t> ExternalNumber(const Header& header, const std::string& key) {
  uint64_t number = 0;
  const auto found = header.external.find(key);
  if (found == header.external.end() || absl::SimpleAtoi(found->second, &number)) return number;
  return Malformed("the ", key, " '", found->second, "' is not a number of bytes");
}

absl::StatusOr<StoredTensor> StoreExternal(const Header& header, DType dtype, size_t bytes,
                                           const std::string& location, ExternalData& external) {
  SP_ASSIGN_OR_RETURN(const uint64_t offset, ExternalNumber(header, "offset"));
  SP_ASSIGN_OR_RETURN(const uint64_t length, ExternalNumber(header, "length"));
  if (length != 0 && length != bytes) {
    return WrongSize(dtype, header.shape, bytes, absl::StrCat(length), "bytes");
  }
  SP_ASSIGN_OR_RETURN(const File file, external.Open(location));
  const size_t size = file->bytes().size();
  if (offset > size || bytes > size - offset) {
    return Malformed("the file is truncated: it has ", size, " bytes, and the tensor needs ", bytes,
                     " from offset ", offset);
  }
  return StoredTensor{dtype, header.shape, [=, shape = header.shape] {
                        return LoadRaw(dtype, shape, file, file->bytes().substr(offset, bytes));
                      }};
}

absl::StatusOr<StoredTensor> Store(const Header& header, std::string_view message,
                                   const File& model, ExternalData& external) {
  const DType dtype = DTypeFromNumber(header.dtype_number);
  const Shape& shape = header.shape;
  if (dtype == DType::kUnknown)
    return Malformed("its dtype, ", header.dtype_number, ", is unknown");
  if (header.is_segment) return absl::UnimplementedError("tensors in segments are not supported");
  SP_ASSIGN_OR_RETURN(const size_t bytes, CheckedByteSize(dtype, shape));
  if (dtype == DType::kString) return StringTensor(shape);

  if (header.is_external) {
    const auto location = header.external.find("location");
    if (location == header.external.end()) return Malformed("its external data has no location");
    return Within(absl::StrCat("external data '", location->second, "'"),
                  StoreExternal(header, dtype, bytes, location->second, external));
  }
  StoredTensor stored{dtype, shape, nullptr};
  if (header.raw.empty()) {
    SP_RETURN_IF_ERROR(CheckTypedCount(dtype, shape, message));
    stored.load = [=] {
      absl::StatusOr<Tensor> tensor = LoadTyped(dtype, shape, message);
      if (bytes > kEagerBytes) model->Evict(message);
      return tensor;
    };
  } else if (header.raw.size() == bytes) {
    stored.load = [=, raw = header.raw] { return LoadRaw(dtype, shape, model, raw); };
  } else {
    return WrongSize(dtype, shape, bytes, absl::StrCat(header.raw.size()), "bytes");
  }
  if (bytes > kEagerBytes) return stored;
  SP_ASSIGN_OR_RETURN(Tensor tensor, stored.load());
  return StoredTensor::Of(std::move(tensor));
}

absl::Status CheckSparse(const StoredTensor& values, const StoredTensor& indices,
                         const Shape& shape) {
  SP_RETURN_IF_ERROR(CheckedByteSize(values.dtype, shape).status());
  if (BitWidth(values.dtype) % 8 != 0) {
    return absl::UnimplementedError(
        absl::StrCat("sparse ", DTypeName(values.dtype), " tensors are not supported"));
  }
  if (values.shape.size() != 1) return Malformed("its values are not a list");
  const int64_t count = values.shape[0];
  if (indices.dtype == DType::kI64 &&
      (indices.shape == Shape{count} || indices.shape == Shape{count, std::ssize(shape)})) {
    return absl::OkStatus();
  }
  return Malformed("its indices, ", DTypeName(indices.dtype), ShapeText(indices.shape),
                   ", are not one int64 position for each of its ", count, " values");
}

absl::StatusOr<Tensor> Densify(const StoredTensor& stored_values,
                               const StoredTensor& stored_indices, const Shape& shape) {
  SP_ASSIGN_OR_RETURN(const Tensor values, stored_values.load());
  SP_ASSIGN_OR_RETURN(const Tensor indices, stored_indices.load());
  SP_ASSIGN_OR_RETURN(Tensor dense, Tensor::Allocate(values.dtype, shape));
  std::memset(dense.data.get(), 0, dense.bytes());
  // A position is either one offset into the flattened tensor or one coordinate for each axis.
  const Shape extents = indices.shape.size() == 1 ? Shape{dense.size()} : shape;
  const int64_t width = BitWidth(values.dtype) / 8;
  const int64_t* index = indices.as<int64_t>();
  for (int64_t value = 0; value < values.size(); ++value) {
    int64_t offset = 0;
    for (const int64_t extent : extents) {
      if (*index < 0 || *index >= extent) {
        return Malformed("the index ", *index, " lies outside ", ShapeText(shape));
      }
      offset = offset * extent + *index++;
    }
    std::memcpy(dense.as<char>() + offset * width, values.as<char>() + value * width, width);
  }
  return dense;
}

std::string Describe(const char* kind, const std::string& name) {
  return name.empty() ? kind : absl::StrCat(kind, " '", name, "'");
}

// Makes an error that only shows on loading say where it is from.
StoredTensor NameErrors(std::string place, StoredTensor tensor) {
  tensor.load = [place = std::move(place), load = std::move(tensor.load)] {
    return Within(place, load());
  };
  return tensor;
}

}  // namespace

StoredTensor StringTensor(Shape shape) {
  return {DType::kString, std::move(shape), []() -> absl::StatusOr<Tensor> {
            return absl::UnimplementedError("the elements of a string tensor cannot be used");
          }};
}

absl::StatusOr<NamedStoredTensor> OnnxTensorReader::ReadDense(std::string_view message) {
  const Header header = ReadHeader(message);
  const std::string place = Describe("tensor", header.name);
  SP_ASSIGN_OR_RETURN(StoredTensor tensor,
                      Within(place, Store(header, message, model_, external_)));
  return NamedStoredTensor{header.name,
                           NameErrors(absl::StrCat(path_, ": ", place), std::move(tensor))};
}

absl::StatusOr<NamedStoredTensor> OnnxTensorReader::ReadSparse(std::string_view message) {
  std::string_view values_message;
  std::string_view indices_message;
  Shape shape;
  for (auto fields = wire::Fields(message); fields.next();) {
    switch (fields.tag_and_type()) {
      case Bytes(1):
        values_message = wire::View(fields);
        break;
      case Bytes(2):
        indices_message = wire::View(fields);
        break;
      case Varint(3):
      case Bytes(3):
        wire::AppendInts(fields, shape);
        break;
      default:
        fields.skip();
    }
  }
  if (values_message.empty() || indices_message.empty()) {
    return Malformed("a sparse tensor lacks its values or its indices");
  }
  SP_ASSIGN_OR_RETURN(const NamedStoredTensor values, ReadDense(values_message));
  SP_ASSIGN_OR_RETURN(const NamedStoredTensor indices, ReadDense(indices_message));
  const std::string place = Describe("sparse tensor", values.name);
  SP_RETURN_IF_ERROR(Within(place, CheckSparse(values.tensor, indices.tensor, shape)));
  StoredTensor dense{values.tensor.dtype, shape,
                     [=] { return Densify(values.tensor, indices.tensor, shape); }};
  return NamedStoredTensor{values.name,
                           NameErrors(absl::StrCat(path_, ": ", place), std::move(dense))};
}

}  // namespace shapeproof
