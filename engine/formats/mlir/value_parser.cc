#include "engine/formats/mlir/value_parser.h"

#include <array>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"

namespace shapeproof::mlir {
namespace {

using enum DType;

// Far above TOSA's own limit, which the rules enforce. An alias is copied to each of its uses.
constexpr size_t kMaxWrittenRank = 256;
// Each is compared with those before it.
constexpr size_t kMaxAttributes = 1024;

constexpr std::array<std::pair<std::string_view, DType>, 18> kScalars = {{
    {"f32", kF32},
    {"i32", kI32},
    {"i8", kI8},
    {"i1", kBool},
    {"index", kIndex},
    {"f16", kF16},
    {"i16", kI16},
    {"bf16", kBF16},
    {"i4", kI4},
    {"i48", kI48},
    {"i64", kI64},
    {"f64", kF64},
    {"ui8", kU8},
    {"f8E4M3FN", kF8E4M3FN},
    {"f8E5M2", kF8E5M2},
    {"ui16", kU16},
    {"ui32", kU32},
    {"ui64", kU64},
}};

// Empty if the word names no type.
std::optional<DType> DTypeOfWord(std::string_view word) {
  for (const auto& [name, dtype] : kScalars) {
    if (word == name) return dtype;
  }
  for (const std::string_view name : {"memref", "vector", "complex", "tuple", "none", "tensor"}) {
    if (word == name) return kOther;
  }
  for (const std::string_view start : {"i", "si", "ui", "f", "tf"}) {
    const bool has_width = word.size() > start.size() && absl::ascii_isdigit(word[start.size()]);
    if (has_width && word.starts_with(start)) return kOther;
  }
  return std::nullopt;
}

}  // namespace

Type ValueParser::ReadType() {
  const size_t begin = in_.Here();
  Type type = in_.EatWord("tensor") ? ReadTensorType() : ReadElementType();
  type.span = {begin, in_.Behind()};
  return type;
}

Type ValueParser::ReadElementType() {
  if (in_.Peek() == '!') return ReadDialectType();
  const std::optional<DType> dtype = DTypeOfWord(in_.PeekWord());
  if (!dtype) in_.FailExpecting("a type");
  in_.Word();
  if (dtype == kOther && in_.Peek() == '<') in_.Bracketed();
  return {.dtype = dtype.value_or(kOther)};
}

Type ValueParser::ReadDialectType() {
  const size_t at = in_.Here();
  const std::string_view name = in_.Name('!');
  if (name == "!tosa.shape") {
    in_.Expect("<");
    Type type = {Type::Kind::kShape, kIndex, Shape{in_.Count()}};
    in_.Expect(">");
    return type;
  }
  if (in_.Peek() != '<' && name.find('.') == std::string_view::npos) {
    const auto alias = types_.find(name);
    if (alias != types_.end()) return alias->second;
    in_.Fail(at, "the alias " + std::string(name) + " is not defined");
  }
  const Span inside = in_.Peek() == '<' ? in_.Bracketed() : Span();
  if (!name.starts_with("!quant.")) return {};
  std::string storage(Scanner(in_.source(), inside.begin).Word());
  if (storage.starts_with('u') && !storage.starts_with("ui"))
    storage = absl::StrCat("ui", storage.substr(1));
  const DType dtype = DTypeOfWord(storage).value_or(kOther);
  return {.dtype = IsInteger(dtype) ? dtype : kOther};
}

Type ValueParser::ReadTensorType() {
  Type type = {Type::Kind::kTensor};
  in_.Expect("<");
  if (in_.Eat("*")) {
    type.shape.reset();
    in_.Expect("x");
  }
  while (type.shape && (in_.Peek() == '?' || absl::ascii_isdigit(in_.Peek()))) {
    if (type.shape->empty()) type.shape->reserve(4);
    if (type.shape->size() == kMaxWrittenRank) {
      in_.Fail(in_.Here(), absl::StrCat("this type has a rank over ", kMaxWrittenRank));
    }
    type.shape->push_back(in_.Eat("?") ? kDynamicDim : in_.Count());
    in_.Expect("x");
  }
  const size_t begin = in_.Here();
  const Type element = ReadElementType();
  type.dtype = element.kind == Type::Kind::kOther ? element.dtype : kOther;
  // An encoding says nothing of shapes.
  if (in_.Eat(",")) {
    while (!in_.AtEnd() && in_.Peek() != '>') {
      const char next = in_.Peek();
      if (next == '<' || next == '(' || next == '[' || next == '{') {
        in_.Bracketed();
      } else if (next == '"') {
        in_.RawString();
      } else {
        in_.MoveTo(in_.Here() + 1);
      }
    }
  }
  type.after_dims = in_.source().Of({begin, in_.Behind()});
  in_.Expect(">");
  return type;
}

std::vector<Type> ValueParser::ReadTypes() {
  std::vector<Type> types;
  do {
    types.push_back(ReadType());
  } while (in_.Eat(","));
  return types;
}

std::vector<Type> ValueParser::ReadResultTypes() {
  std::vector<Type> types;
  if (!in_.Eat("(")) {
    types.push_back(ReadType());
    return types;
  }
  in_.ListUntil(")", [&] {
    types.push_back(ReadType());
    if (in_.Peek() == '{') in_.Bracketed();
  });
  return types;
}

Signature ValueParser::ReadSignature() {
  Signature signature;
  if (in_.Peek() != '(') in_.FailExpecting("types of the form (operands) -> results");
  signature.inputs = ReadResultTypes();
  in_.Expect("->");
  signature.results = ReadResultTypes();
  return signature;
}

Attribute ValueParser::ReadSymbol() {
  if (in_.Eat("@\"")) {
    in_.MoveTo(in_.Behind() - 1);
    return {.kind = Attribute::Kind::kText, .text = in_.String()};
  }
  const std::string name(in_.Name('@'));
  return {.kind = Attribute::Kind::kText, .text = name.empty() ? name : name.substr(1)};
}

Attribute ValueParser::ReadAttribute() {
  using Kind = Attribute::Kind;
  const char next = in_.Peek();
  Attribute attribute;
  if (next == '[' || next == '{') {
    in_.Bracketed();
  } else if (next == '(') {
    attribute.kind = Kind::kSignature;
    attribute.signature = std::make_shared<const Signature>(ReadSignature());
  } else if (next == '!' || DTypeOfWord(in_.PeekWord())) {
    attribute.kind = Kind::kType;
    attribute.type = ReadType();
  } else if (next == '@') {
    do {
      attribute = ReadSymbol();
    } while (in_.Eat("::"));
  } else {
    if (next == '"') {
      attribute = {.kind = Kind::kText, .text = in_.String()};
    } else if (next == '-' || absl::ascii_isdigit(next)) {
      const size_t begin = in_.Here();
      const bool is_float = in_.Number().find('.') != std::string_view::npos;
      attribute = {Kind::kNumber, {begin, in_.Behind()}, "", {.dtype = is_float ? kF64 : kI64}};
    } else {
      attribute = next == '#' ? ReadDialectAttribute() : ReadKeywordAttribute();
    }
    if (in_.Eat(":")) attribute.type = ReadType();
  }
  return attribute;
}

Attribute ValueParser::ReadDialectAttribute() {
  const size_t at = in_.Here();
  const std::string_view name = in_.Name('#');
  if (in_.Peek() == '<') {
    // #tosa.nan_mode<IGNORE>, or #tosa<nan_mode IGNORE>
    const std::string_view inside = in_.source().Of(in_.Bracketed());
    if (!name.starts_with("#tosa")) return {};
    return {.kind = Attribute::Kind::kText,
            .text = std::string(inside.substr(inside.rfind(' ') + 1))};
  }
  if (const auto alias = attributes_.find(name); alias != attributes_.end()) return alias->second;
  if (name.find('.') == std::string_view::npos) {
    in_.Fail(at, "the alias " + std::string(name) + " is not defined");
  }
  return {};
}

Attribute ValueParser::ReadKeywordAttribute() {
  using Kind = Attribute::Kind;
  const size_t begin = in_.Here();
  if (in_.PeekWord().empty()) in_.FailExpecting("an attribute");
  const std::string_view word = in_.Word();
  if (word == "true" || word == "false") {
    return {Kind::kNumber, {begin, in_.Behind()}, "", {.dtype = kBool}};
  }
  if (word == "dense") return {Kind::kDense, in_.Bracketed()};
  Attribute attribute;
  if (word == "dense_resource") {
    in_.Expect("<");
    attribute = {.kind = Kind::kResource, .text = in_.WordOrString()};
    in_.Expect(">");
  } else if (word == "array") {
    const Span inside = in_.Bracketed();
    in_.MoveTo(inside.begin);
    if (IsInteger(ReadElementType().dtype)) {
      attribute.kind = Kind::kIntegers;
      in_.Eat(":");
      in_.ListUntil(">", [&] { attribute.integers.push_back(in_.Integer()); });
    }
    in_.MoveTo(inside.end + 1);
  } else if (in_.Peek() == '<' || in_.Peek() == '(' || in_.Peek() == '[') {
    while (in_.Peek() == '<' || in_.Peek() == '(' || in_.Peek() == '[') in_.Bracketed();
  } else {
    attribute = {.kind = Kind::kText, .text = std::string(word)};
  }
  return attribute;
}

void ValueParser::ReadDictionary(Operation& operation) {
  if (!in_.Eat("{")) return;
  in_.ListUntil("}", [&] {
    const size_t at = in_.Here();
    std::string name = in_.WordOrString();
    if (operation.attributes.size() == kMaxAttributes) {
      in_.Fail(at, absl::StrCat("this operation has over ", kMaxAttributes, " attributes"));
    }
    if (operation.Find(name) != nullptr)
      in_.Fail(at, "the attribute '" + name + "' is given twice");
    operation.attributes.emplace_back(std::move(name),
                                      in_.Eat("=") ? ReadAttribute() : Attribute());
  });
}

}  // namespace shapeproof::mlir
