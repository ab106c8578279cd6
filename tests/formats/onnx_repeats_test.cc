// What a file gives twice is read as protobuf reads it, or refused.

#include "engine/formats/onnx/reader.h"
#include "tests/formats/files.h"
#include "tests/formats/onnx_messages.h"

namespace shapeproof {
namespace {

using namespace messages;
using testing::ElementsAre;
using testing::HasSubstr;

class OnnxRepeatsTest : public FileTest {
 protected:
  absl::StatusOr<Graph> Read(const std::string& model) { return ReadOnnx(Write("m.onnx", model)); }
  absl::StatusOr<Graph> ReadInput(const std::string& type) {
    return Read(Model(Input("x", type) + Output("x")));
  }
  absl::StatusOr<Graph> ReadAttribute(const std::string& value) {
    return Read(Model(Op("Constant", {}, "y", Attr("value", value)) + Output("y")));
  }
  absl::StatusOr<Graph> ReadWeight(const std::string& data) {
    return Read(Model(Initializer(TensorHeader("w", DType::kU8, {1}) + data) + Output("w")));
  }
};

TEST_F(OnnxRepeatsTest, TheLastKeyOfExternalDataCounts) {
  Write("a", "ab");
  Write("b", "cd");
  const std::string first =
      External("location", "a") + External("offset", "0") + External("length", "2");
  const std::string last =
      External("location", "b") + External("offset", "1") + External("length", "1");
  EXPECT_THAT(Elements<char>(ReadWeight(first + last).value().values[0].constant->load()),
              ElementsAre('d'));
  EXPECT_THAT(ErrorOf(ReadWeight(last + Bytes(9, "x") + Int(14, 7))),
              HasSubstr("data location, 7, is unknown"));
}

TEST_F(OnnxRepeatsTest, TheLastSizeOrNameOfADimCounts) {
  const std::string dims = Bytes(1, Int(1, 3) + Bytes(2, "?")) +
                           Bytes(1, Bytes(2, "n") + Int(1, -1)) +
                           Bytes(1, Bytes(2, "n") + Int(1, 4));
  EXPECT_THAT(*ReadInput(Typed(DType::kF32, dims)).value().values[0].declared.shape,
              ElementsAre(DeclaredDim(""), DeclaredDim(""), DeclaredDim(4)));
}

TEST_F(OnnxRepeatsTest, MessagesThatProtobufWouldMergeAreRefused) {
  const std::string type = Typed(DType::kF32, FixedDim(2));
  const std::string shape = Bytes(2, FixedDim(2));
  const std::string tensor = TensorHeader("", DType::kU8, {1}) + Bytes(9, "a");
  EXPECT_THAT(ErrorOf(ReadInput(type + type)), HasSubstr("type of a value is given twice"));
  EXPECT_THAT(ErrorOf(ReadInput(Bytes(2, Bytes(1, Int(1, 1) + shape + shape)))),
              HasSubstr("shape of a type is given twice"));
  EXPECT_THAT(ErrorOf(ReadInput(Bytes(2, Bytes(4, "") + Bytes(1, Int(1, 1))))),
              HasSubstr("kind of a type is given twice"));
  EXPECT_THAT(ErrorOf(ReadAttribute(Bytes(5, tensor) + Bytes(5, tensor))),
              HasSubstr("value of an attribute is given twice"));
  EXPECT_THAT(ErrorOf(ReadAttribute(Bytes(6, Output("a")) + Bytes(6, Output("b")))),
              HasSubstr("value of an attribute is given twice"));
  EXPECT_THAT(ErrorOf(ReadAttribute(Bytes(22, Bytes(1, tensor) + Bytes(2, "") + Bytes(1, tensor)))),
              HasSubstr("values of a sparse tensor is given twice"));
}

TEST_F(OnnxRepeatsTest, AFunctionHasOneDefaultForAnAttribute) {
  const std::string function =
      Bytes(1, "f") + Bytes(11, Bytes(1, "a") + Int(3, 1)) + Bytes(11, Bytes(1, "a") + Int(3, 2));
  EXPECT_THAT(ErrorOf(Read(Model(Input("x") + Output("x")) + Bytes(25, function))),
              HasSubstr("two defaults for 'a'"));
}

}  // namespace
}  // namespace shapeproof
