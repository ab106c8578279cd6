#include "engine/formats/mlir/constant.h"

#include <algorithm>
#include <charconv>
#include <cstring>
#include <functional>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "ops/tosa/floats.h"

namespace shapeproof::mlir {
namespace {

// The bits of the element at a row-major position.
using Elements = std::function<uint64_t(int64_t)>;

uint64_t ReadElement(Scanner& in, DType dtype) {
  if (dtype == DType::kBool && in.EatWord("true")) return 1;
  if (dtype == DType::kBool && in.EatWord("false")) return 0;
  const size_t at = in.Here();
  std::string_view number = in.Number();
  const bool negative = number.starts_with('-');
  const bool is_hex = number.substr(negative ? 1 : 0).starts_with("0x");
  // For a float, hexadecimal gives the bits.
  if (double value = 0; IsFloat(dtype) && !is_hex) {
    if (!absl::SimpleAtod({number.data(), number.size()}, &value)) in.Fail(at, "expected a number");
    return tosa::FloatBits(value, dtype);
  }
  number.remove_prefix((negative ? 1 : 0) + (is_hex ? 2 : 0));
  const char *const first = number.data(), *const last = first + number.size();
  uint64_t size = 0;
  const auto [end, error] = std::from_chars(first, last, size, is_hex ? 16 : 10);
  // An integer without a sign in its type may be written either way.
  const uint64_t most = dtype == DType::kBool ? 1 : ~uint64_t{0} >> (64 - BitWidth(dtype));
  if (error != std::errc() || end != last || size > (negative ? most / 2 + 1 : most)) {
    in.Fail(at, absl::StrCat("this is no value of ", DTypeName(dtype)));
  }
  return (negative ? 0 - size : size) & most;
}

void ReadList(Scanner& in, DType dtype, const Shape& shape, size_t axis,
              std::vector<uint64_t>& elements) {
  const size_t at = in.Here();
  if (axis == shape.size()) return elements.push_back(ReadElement(in, dtype));
  int64_t count = 0;
  in.Expect("[");
  in.ListUntil("]", [&] {
    ++count;
    ReadList(in, dtype, shape, axis + 1, elements);
  });
  if (count == shape[axis]) return;
  in.Fail(at, absl::StrCat("this list has ", count, " entries, but its type says ", shape[axis]));
}

uint64_t BytesAt(std::string_view digits, int64_t first, int64_t count) {
  uint64_t bits = 0;
  for (int64_t i = first + count - 1; i >= first; --i) {
    bits = bits << 8 | HexDigit(digits[2 * i]) << 4 | HexDigit(digits[2 * i + 1]);
  }
  return bits;
}

// Each element takes whole bytes, least first; but LLVM 21 packs i1. Null if the length is wrong.
absl::StatusOr<Elements> ReadHex(const Source& source, std::string_view digits, DType dtype,
                                 int64_t count) {
  const auto* const bad = std::find_if_not(digits.begin(), digits.end(), absl::ascii_isxdigit);
  if (bad != digits.end()) {
    return source.Error(bad - source.text().data(), "expected a hexadecimal digit");
  }
  const int64_t width = (BitWidth(dtype) + 7) / 8;
  const auto has_bytes = [&](int64_t bytes) { return std::ssize(digits) == 2 * bytes; };
  if (dtype == DType::kBool && has_bytes((count + 7) / 8)) {
    return Elements([=](int64_t i) { return BytesAt(digits, i / 8, 1) >> (i % 8) & 1; });
  }
  if (!has_bytes(width) && !has_bytes(count * width)) return Elements();
  const int64_t step = has_bytes(width) ? 0 : width;
  const uint64_t mask = dtype == DType::kBool ? 1 : ~uint64_t{0};
  return Elements([=](int64_t i) { return BytesAt(digits, i * step, width) & mask; });
}

absl::StatusOr<Elements> ReadDense(const Source& source, Span span, DType dtype,
                                   const Shape& shape) {
  const int64_t count = ElementCount(shape);
  Scanner in(source, span.begin);
  if (in.Peek() == '"') {
    const std::string_view text = in.RawString();
    if (!text.starts_with("0x")) return source.Error(span.begin, "expected \"0x\" and digits");
    SP_ASSIGN_OR_RETURN(Elements elements, ReadHex(source, text.substr(2), dtype, count));
    if (elements) return elements;
    return source.Error(span.begin, absl::StrCat("these digits are not ", count, " elements of ",
                                                 DTypeName(dtype)));
  }
  const auto elements = std::make_shared<std::vector<uint64_t>>();
  const bool is_list = in.Peek() == '[';
  if (count > 0 || in.Here() < span.end) {
    ReadList(in, dtype, is_list ? shape : Shape(), 0, *elements);
  }
  if (in.Here() < span.end) in.FailExpecting("'>'");
  SP_RETURN_IF_ERROR(in.status());
  return Elements([=](int64_t i) { return (*elements)[is_list ? i : 0]; });
}

absl::StatusOr<Tensor> Load(DType dtype, const Shape& shape, const Elements& elements) {
  SP_ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(dtype, shape));
  const int bytes = BitWidth(dtype) / 8;
  auto* const data = tensor.as<uint8_t>();
  for (int64_t i = 0, count = tensor.size(); i < count; ++i) {
    const uint64_t bits = elements(i);
    if (bytes > 0) {
      std::memcpy(data + i * bytes, &bits, bytes);
    } else {
      data[i / 2] = i % 2 == 0 ? bits & 0xf : data[i / 2] | bits << 4;
    }
  }
  return tensor;
}

}  // namespace

absl::StatusOr<std::optional<StoredTensor>> ReadConstant(const Source& source, const Module& module,
                                                         const Attribute& attribute, DType dtype,
                                                         const std::shared_ptr<const void>& owner) {
  // A blob starts with its alignment.
  constexpr size_t kHeaderDigits = 8;
  const std::optional<Shape>& shape = attribute.type.shape;
  if ((!IsIntegral(dtype) && !tosa::IsTosaFloat(dtype)) || !shape || shape->size() > kMaxRank ||
      !ByteSize(dtype, *shape).ok()) {
    return std::nullopt;
  }
  Elements elements;
  if (attribute.kind != Attribute::Kind::kResource) {
    SP_ASSIGN_OR_RETURN(elements, ReadDense(source, attribute.span, dtype, *shape));
  } else if (const auto blob = module.resources.find(attribute.text);
             blob != module.resources.end() && blob->second.size() >= kHeaderDigits) {
    SP_ASSIGN_OR_RETURN(
        elements, ReadHex(source, blob->second.substr(kHeaderDigits), dtype, ElementCount(*shape)));
  }
  if (!elements) return std::nullopt;
  return StoredTensor{dtype, *shape,
                      [dtype, shape = *shape, elements = std::move(elements), owner] {
                        return Load(dtype, shape, elements);
                      }};
}

}  // namespace shapeproof::mlir
