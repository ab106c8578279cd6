#include "engine/contract/guard/fed_tensor.h"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cstring>

#include "base/status_macros.h"
#include "engine/formats/errors.h"

namespace shapeproof {
namespace {

// DLPack's codes from version 0.8 on, which older headers lack.
constexpr uint8_t kBoolCode = 6;
struct NarrowFloat {
  uint8_t code;
  DType dtype;
};
constexpr NarrowFloat kNarrowFloats[] = {{10, DType::kF8E4M3FN}, {11, DType::kF8E4M3FNUZ},
                                         {12, DType::kF8E5M2},   {13, DType::kF8E5M2FNUZ},
                                         {14, DType::kF8E8M0},   {15, DType::kF6E2M3},
                                         {16, DType::kF6E3M2},   {17, DType::kF4E2M1}};

Arc AllowedArc(DType dtype, Interval range, bool outside) {
  const Wide count = Wide{1} << BitWidth(dtype);
  const Wide least = IsSignedInteger(dtype) ? -count / 2 : 0;
  if (dtype == DType::kBool) {
    // Any byte but 0 is true.
    range = Intersect(range, {0, 1});
    if (!range.IsEmpty() && range.high == 1) range.high = count - 1;
  }
  range = Intersect(range, {least, least + count - 1});
  const Wide inside = std::max<Wide>(range.high - range.low + 1, 0);
  const Wide size = outside ? count - inside : inside;
  return {static_cast<uint64_t>(outside ? range.high + 1 : range.low),
          static_cast<uint64_t>(size - 1), size == 0};
}

}  // namespace

DType DTypeOf(const DLDataType& type) {
  using enum DType;
  if (type.lanes != 1 || type.bits == 0) return kUnknown;
  // By the logarithm of the bits.
  const auto among = [&](std::initializer_list<DType> dtypes, int least_bits) {
    const size_t place = std::countr_zero(type.bits) - std::countr_zero<unsigned>(least_bits);
    return (type.bits & (type.bits - 1)) == 0 && place < dtypes.size() ? dtypes.begin()[place]
                                                                       : kUnknown;
  };
  switch (type.code) {
    case kDLInt:
      return among({kI2, kI4, kI8, kI16, kI32, kI64}, 2);
    case kDLUInt:
      return among({kBool, kU2, kU4, kU8, kU16, kU32, kU64}, 1);
    case kDLFloat:
      return among({kF16, kF32, kF64}, 16);
    case kDLOpaqueHandle:
      return kString;
    case kDLBfloat:
      return among({kBF16}, 16);
    case kDLComplex:
      return among({kC64, kC128}, 64);
    case kBoolCode:
      return among({kBool}, 8);
    default:
      for (const auto& [code, dtype] : kNarrowFloats) {
        if (code == type.code && BitWidth(dtype) == type.bits) return dtype;
      }
      return kUnknown;
  }
}

DLDataType DLPackTypeOf(DType dtype) {
  static const auto kTypes = [] {
    std::array<DLDataType, kDTypeCount> types = {};
    for (uint8_t code = 0; code <= std::end(kNarrowFloats)[-1].code; ++code) {
      for (const uint8_t bits : {2, 4, 6, 8, 16, 32, 128, 64}) {
        const DType found = DTypeOf({code, bits, 1});
        if (found != DType::kUnknown) types[static_cast<int>(found)] = {code, bits, 1};
      }
    }
    return types;
  }();
  return kTypes[static_cast<int>(dtype)];
}

absl::Status FedElements::Open(const DLTensor& tensor, DeviceReader* device,
                               const std::optional<ContractFile::Slice>& slice) {
  tensor_ = &tensor;
  dtype_ = DTypeOf(tensor.dtype);
  slice_ = slice;
  const absl::Span<const int64_t> shape(tensor.shape, tensor.ndim);
  SP_RETURN_IF_ERROR(ByteSize(dtype_, shape).status());
  StridedElements& elements = scan_.elements;
  int64_t dense_stride = ElementCount(shape);
  if (dense_stride == 0 || (slice && slice->index >= shape[slice->axis])) {
    elements.count = 0;
    return absl::OkStatus();
  }
  if (!IsOnHost(tensor)) {
    if (device == nullptr || !device->Reaches(tensor.device)) {
      return Malformed("its contents must be checked, but this call cannot read DLPack device ",
                       static_cast<int>(tensor.device.device_type), ":", tensor.device.device_id);
    }
    device_ = device;
  }
  if (tensor.data == nullptr) return Malformed("its data is null");
  elements.bytes = BitWidth(dtype_) / 8;
  elements.data = static_cast<const char*>(tensor.data) + tensor.byte_offset;
  if (reinterpret_cast<uintptr_t>(elements.data) % std::min(elements.bytes, 8) != 0) {
    return Malformed("its data is not aligned for its dtype");
  }
  for (int axis = 0; axis < tensor.ndim; ++axis) {
    dense_stride /= shape[axis];
    const int64_t stride = tensor.strides != nullptr ? tensor.strides[axis] : dense_stride;
    if (shape[axis] == 1) continue;  // Its stride may be anything.
    if (slice && axis == slice->axis) {
      elements.data += slice->index * stride * elements.bytes;
    } else {
      elements.Append({shape[axis], stride * elements.bytes});
    }
  }
  return absl::OkStatus();
}

void FedElements::AllowIntegers(int column, const Interval& range, bool outside) {
  scan_.allowed[column] = AllowedArc(dtype_, range, outside);
  scan_.period = column + 1;
}

void FedElements::AllowFloats(double low, double high) {
  scan_.is_float = true;
  scan_.low = low;
  scan_.high = high;
}

absl::StatusOr<std::optional<int64_t>> FedElements::FindViolation() const {
  int64_t position = 0;
  if (device_ != nullptr) {
    SP_ASSIGN_OR_RETURN(position, device_->FirstViolation(scan_));
  } else {
    position = FirstViolationOnHost(scan_);
  }
  return position < elements().count ? std::optional(position) : std::nullopt;
}

absl::StatusOr<uint64_t> FedElements::BitsAt(int64_t position) const {
  static_assert(std::endian::native == std::endian::little);
  uint64_t bits = 0;
  if (device_ != nullptr) {
    SP_RETURN_IF_ERROR(device_->Download(elements().At(position), &bits, elements().bytes));
  } else {
    std::memcpy(&bits, elements().At(position), elements().bytes);
  }
  return bits;
}

absl::StatusOr<Wide> FedElements::IntegerAt(int64_t position) const {
  SP_ASSIGN_OR_RETURN(const uint64_t bits, BitsAt(position));
  if (dtype_ == DType::kBool) return Wide{bits != 0 ? 1 : 0};
  const int unused = 64 - BitWidth(dtype_);
  return IsSignedInteger(dtype_) ? Wide{static_cast<int64_t>(bits << unused) >> unused}
                                 : Wide{bits};
}

absl::StatusOr<std::string> FedElements::TextAt(int64_t position) const {
  if (IsIntegral(dtype_)) {
    SP_ASSIGN_OR_RETURN(const Wide value, IntegerAt(position));
    return ToString(value);
  }
  SP_ASSIGN_OR_RETURN(const uint64_t bits, BitsAt(position));
  return FloatText(dtype_ == DType::kF32 ? std::bit_cast<float>(static_cast<uint32_t>(bits))
                                         : std::bit_cast<double>(bits),
                   dtype_);
}

Shape FedElements::Coordinates(int64_t position) const {
  Shape coordinates(tensor_->ndim);
  for (int axis = tensor_->ndim - 1; axis >= 0; --axis) {
    if (slice_ && axis == slice_->axis) {
      coordinates[axis] = slice_->index;
    } else {
      coordinates[axis] = position % tensor_->shape[axis];
      position /= tensor_->shape[axis];
    }
  }
  return coordinates;
}

std::string RangeRequirement(const std::string& subject, const std::string& range, bool outside) {
  return absl::StrCat("every element of ", subject, " must lie ", outside ? "outside " : "in ",
                      range);
}

std::string FloatText(double value, DType precision) {
  char text[32];
  const auto written = precision == DType::kF32
                           ? std::to_chars(text, std::end(text), static_cast<float>(value))
                           : std::to_chars(text, std::end(text), value);
  return {text, written.ptr};
}

}  // namespace shapeproof
