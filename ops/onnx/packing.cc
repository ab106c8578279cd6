// Small codes, packed into bytes or words along one axis.

#include <bit>

#include "ops/families.h"
#include "ops/onnx/common.h"
#include "ops/shapes/contents.h"

namespace shapeproof::onnx {
namespace {

constexpr TypeSet kWords = DType::kU8 | DType::kU32;

// The bits that `size` digits take together, or 0 if they do not fit an int64. The radix is over 1.
Expr GroupBits(int64_t radix, int64_t size) {
  int64_t combinations = 1;
  for (int64_t i = 0; i < size; ++i) {
    if (combinations > INT64_MAX / radix) return 0;
    combinations *= radix;
  }
  return std::bit_width(static_cast<uint64_t>(combinations - 1));
}

Expr RadixOfBits(int64_t bits) { return int64_t{1} << bits; }

struct Coding {
  Term radix;
  Term words;  // How many the codes take.
};

Coding RequireCoding(Rule& rule, const Term& codes, const Term& word_type) {
  const Term bits = Attr(kInt, "bits"), radix = Attr(kInt, "radix");
  const Term size = Attr(kInt, "group_size"), grouped = Call("group_bits", GroupBits, radix, size);
  rule.Require("axis", IsAxis(IntAttr("axis", -1), Input(0, "X").rank()))
      .Require("coding",
               If(bits.present(), !radix.present() && !size.present() && bits >= 1 && bits <= 8,
                  IsGiven(radix) && IsGiven(size) && radix >= 2 && radix <= 256 && grouped >= 1),
               "give bits in 1..8, or radix in 2..256 and a group_size whose groups fit an int64");
  const Term total =
      If(bits.present(), codes * bits, Call("ceil_div", CeilDiv, codes, size) * grouped);
  const Term base = If(bits.present(), Call("radix_of_bits", RadixOfBits, bits), radix);
  rule.Param("axis", Axis(IntAttr("axis", -1), Input(0, "X")))
      .Param("radix", base)
      .Param("group_size", If(bits.present(), 1, size))
      .Param("group_bits", If(bits.present(), bits, grouped));
  return {base,
          Named("words", Call("ceil_div", CeilDiv, total, Call("bit_width", BitWidth, word_type)))};
}

void Pack(Rule& rule, int /*opset*/) {
  const Term x = Input(0, "X"), axis = IntAttr("axis", -1);
  const Term word_type = NamedType(IntAttr("output_type", 2));
  rule.Takes({x})
      .Require("type", IsType(x, DType::kU8))
      .Require("output_type", OneOf(word_type, kWords));
  const Coding coding = RequireCoding(rule, x.dim(axis), word_type);
  rule.Require("code_in_bounds", AllWithin(x, 0, coding.radix - 1))
      .Gives(Output(0, "Y"), word_type, Replace(x.shape(), axis, coding.words));
}

void Unpack(Rule& rule, int /*opset*/) {
  const Term x = Input(0, "X"), source = Input(1, "count");
  const Term count = Named("count", source.elements()[0]), axis = IntAttr("axis", -1);
  rule.Takes({x, source})
      .Require("type", IsType(x, kWords))
      .Require("count", IsType(source, DType::kI64) && source.rank() == 0 && count >= 0);
  const Coding coding = RequireCoding(rule, count, x.dtype());
  rule.Require("word_count", x.dim(axis) == coding.words)
      .Gives(Output(0, "Y"), DType::kU8, Replace(x.shape(), axis, count))
      .Holding(Call("between", Between, 0, coding.radix - 1));
}

}  // namespace

void AddPacking(Registry& registry) {
  registry.Add("Pack", 29, Pack);
  registry.Add("Unpack", 29, Unpack);
}

}  // namespace shapeproof::onnx
