#include <unistd.h>

#include "engine/formats/onnx/reader.h"
#include "tests/formats/files.h"
#include "tests/formats/onnx_messages.h"

namespace shapeproof {
namespace {

namespace fs = std::filesystem;
using namespace messages;
using testing::ElementsAre;
using testing::HasSubstr;

std::string ModelOf(DType dtype, const Shape& shape, const std::string& data) {
  return Model(Initializer(TensorHeader("w", dtype, shape) + data) + Output("w"));
}

// The graph is gone by the time the tensor is used.
absl::StatusOr<Tensor> LoadFrom(const std::string& path) {
  const absl::StatusOr<Graph> graph = ReadOnnx(path);
  if (!graph.ok()) return graph.status();
  return graph->values[0].constant->load();
}

int64_t ResidentBytes() {
  int64_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  return pages * sysconf(_SC_PAGESIZE);
}

class OnnxTensorTest : public FileTest {
 protected:
  absl::StatusOr<Tensor> Load(DType dtype, const Shape& shape, const std::string& data) {
    return LoadFrom(Write("model/m.onnx", ModelOf(dtype, shape, data)));
  }
  absl::StatusOr<Tensor> LoadExternal(const std::string& location, const std::string& more = "") {
    return Load(DType::kU8, {2}, External("location", location) + more);
  }
  absl::StatusOr<Tensor> LoadSparse(const Shape& index_shape, const std::vector<int64_t>& indices) {
    const std::string sparse =
        Bytes(1, TensorHeader("w", DType::kI32, {2}) + Packed(5, {7, 8})) +
        Bytes(2, TensorHeader("", DType::kI64, index_shape) + Packed(7, indices)) +
        Packed(3, {2, 3});
    return LoadFrom(Write("m.onnx", Model(Bytes(15, sparse) + Output("w"))));
  }
};

TEST_F(OnnxTensorTest, DecodesTypedFields) {
  EXPECT_THAT(
      Elements<float>(Load(DType::kF32, {3}, Float(4, 1) + Bytes(4, RawBytes<float>({2, 3})))),
      ElementsAre(1, 2, 3));
  EXPECT_THAT(Elements<double>(Load(DType::kC128, {}, Bytes(10, RawBytes<double>({1, -2})))),
              ElementsAre(1, -2));
  EXPECT_THAT(Elements<int8_t>(Load(DType::kI8, {2}, Int(5, -128) + Int(5, 5))),
              ElementsAre(-128, 5));
  EXPECT_THAT(Elements<uint16_t>(Load(DType::kF16, {1}, Packed(5, {0xbc00}))), ElementsAre(0xbc00));
  EXPECT_THAT(Elements<uint32_t>(Load(DType::kU32, {1}, Packed(11, {UINT32_MAX}))),
              ElementsAre(UINT32_MAX));
  EXPECT_THAT(Elements<int64_t>(Load(DType::kI64, {1}, Int(7, INT64_MIN))), ElementsAre(INT64_MIN));
  EXPECT_THAT(Elements<uint8_t>(Load(DType::kU4, {3}, Packed(5, {0x21, 3}))), ElementsAre(0x21, 3));
  EXPECT_THAT(Elements<uint8_t>(Load(DType::kF6E2M3, {2}, Packed(5, {1, 63}))),
              ElementsAre(0xc1, 0x0f));
  EXPECT_TRUE(Elements<float>(Load(DType::kF32, {0, 4}, "")).empty());
}

TEST_F(OnnxTensorTest, BoolsAreZeroOrOne) {
  EXPECT_THAT(Elements<uint8_t>(Load(DType::kBool, {3}, Packed(5, {0, 2, 256}))),
              ElementsAre(0, 1, 1));
  EXPECT_EQ(Elements<uint8_t>(Load(DType::kBool, {5000}, Bytes(9, std::string(5000, '\xff')))),
            std::vector<uint8_t>(5000, 1));
}

TEST_F(OnnxTensorTest, RawDataIsAlignedAndHeldOnce) {
  const std::vector<double> values(1000, 1.5);
  for (size_t padding = 0; padding < sizeof(double); ++padding) {
    const std::string data = Bytes(12, std::string(padding, ' ')) + Bytes(9, RawBytes(values));
    const std::string path = Write("m.onnx", ModelOf(DType::kF64, {1000}, data));
    for (const auto read : {ReadOnnxLazily, ReadOnnxFile}) {
      const StoredTensor stored = *read(path).value().graph.values[0].constant;
      const Tensor tensor = stored.load().value();
      EXPECT_EQ(reinterpret_cast<uintptr_t>(tensor.data.get()) % alignof(double), 0);
      EXPECT_EQ(tensor.data, stored.load()->data);
      EXPECT_EQ(Elements<double>(tensor), values);
    }
  }
}

TEST_F(OnnxTensorTest, AWeightIsTheOneThatWasOpenedOrAnError) {
  const std::vector<float> values(5000, 1.5);
  for (const std::string& data :
       {Bytes(9, RawBytes(values)), Bytes(4, RawBytes(values)), External("location", "w")}) {
    const std::string name = data.size() < values.size() ? "w" : "m.onnx";
    const auto open = [&] {
      Write("w", RawBytes(values));
      const std::string path = Write("m.onnx", ModelOf(DType::kF32, {5000}, data));
      // So that the next write has another time, however coarse the clock.
      fs::last_write_time(Path(name), fs::last_write_time(Path(name)) - std::chrono::hours(1));
      return *ReadOnnx(path).value().values[0].constant;
    };
    const StoredTensor replaced = open();
    Write(name, "another file of that name");
    EXPECT_EQ(Elements<float>(replaced.load()), values);

    const StoredTensor truncated = open();
    const absl::StatusOr<Tensor> held = truncated.load();
    fs::resize_file(Path(name), 0);
    EXPECT_EQ(Elements<float>(held), values);

    const StoredTensor rewritten = open();
    const std::string zeros(fs::file_size(Path(name)), '\0');
    std::ofstream(Path(name), std::ios::binary) << zeros;
    EXPECT_THAT(ErrorOf(rewritten.load()), HasSubstr("the file has changed"));
  }
}

TEST_F(OnnxTensorTest, ReadingLeavesWeightsOutOfMemory) {
  constexpr int kWeights = 256;
  constexpr int64_t kWeightBytes = 128 << 10;
  std::string fields = Output("0");
  for (int index = 0; index < kWeights; ++index) {
    fields += Initializer(TensorHeader(std::to_string(index), DType::kU8, {kWeightBytes}) +
                          Bytes(9, std::string(kWeightBytes, 'w')));
  }
  const std::string path = Write("m.onnx", Model(fields));
  const int64_t before = ResidentBytes();
  const Graph graph = ReadOnnx(path).value();
  EXPECT_EQ(graph.values.size(), kWeights);
  EXPECT_LT(ResidentBytes() - before, kWeights * kWeightBytes / 8);
}

TEST_F(OnnxTensorTest, RejectsSizesThatDisagree) {
  EXPECT_THAT(ErrorOf(Load(DType::kF32, {2}, Bytes(9, "abc"))),
              HasSubstr("tensor 'w': f32[2] needs 8 bytes, but the file holds 3"));
  EXPECT_THAT(ErrorOf(Load(DType::kF32, {1 << 30}, Float(4, 1))), HasSubstr("holds 1"));
  EXPECT_THAT(ErrorOf(Load(DType::kI64, {1}, Packed(7, {1, 2}))), HasSubstr("holds 2"));
  EXPECT_THAT(ErrorOf(Load(DType::kI64, {500}, Packed(7, std::vector<int64_t>(600, 1)))),
              HasSubstr("tensor 'w': i64[500] needs 500 values, but the file holds 600"));
  EXPECT_THAT(ErrorOf(Load(DType::kI64, {500}, Bytes(7, std::string(600, '\x80')))),
              HasSubstr("damaged"));
  EXPECT_THAT(ErrorOf(Load(DType::kF32, {-1}, "")), HasSubstr("negative"));
  EXPECT_THAT(ErrorOf(Load(DType::kF32, {INT64_MAX, 4}, "")), HasSubstr("too large"));
  EXPECT_THAT(ErrorOf(Load(DType::kF32, Shape(kMaxRank + 1, 1), Float(4, 1))), HasSubstr("rank"));
  EXPECT_THAT(ErrorOf(Load(DType::kUnknown, {}, "")), HasSubstr("dtype"));
}

TEST_F(OnnxTensorTest, DensifiesSparseInitializers) {
  EXPECT_THAT(Elements<int32_t>(LoadSparse({2}, {1, 5})), ElementsAre(0, 7, 0, 0, 0, 8));
  EXPECT_THAT(Elements<int32_t>(LoadSparse({2, 2}, {0, 2, 1, 0})), ElementsAre(0, 0, 7, 8, 0, 0));
  EXPECT_THAT(ErrorOf(LoadSparse({2}, {1, 6})), HasSubstr("index 6 lies outside [2, 3]"));
  EXPECT_THAT(ErrorOf(LoadSparse({2, 2}, {0, 3, 1, 0})), HasSubstr("index 3 lies outside"));
  EXPECT_THAT(ErrorOf(LoadSparse({1}, {1})), HasSubstr("for each of its 2 values"));
}

TEST_F(OnnxTensorTest, ChecksTheExtentOfExternalData) {
  Write("model/data/w", "abcd");
  EXPECT_THAT(Elements<char>(LoadExternal("data/w")), ElementsAre('a', 'b'));
  EXPECT_THAT(
      Elements<char>(LoadExternal("./data/w", External("offset", "2") + External("length", "2"))),
      ElementsAre('c', 'd'));
  EXPECT_THAT(ErrorOf(LoadExternal("data/w", External("offset", "3"))), HasSubstr("truncated"));
  EXPECT_THAT(ErrorOf(LoadExternal("data/w", External("offset", "18446744073709551615"))),
              HasSubstr("truncated"));
  EXPECT_THAT(ErrorOf(LoadExternal("data/w", External("offset", "-1"))), HasSubstr("not a number"));
  EXPECT_THAT(ErrorOf(LoadExternal("data/w", External("length", "3"))), HasSubstr("needs 2 bytes"));
  EXPECT_THAT(ErrorOf(LoadExternal("absent")), HasSubstr("external data 'absent': cannot open"));
  EXPECT_THAT(ErrorOf(LoadExternal("data")), HasSubstr("directory"));
}

TEST_F(OnnxTensorTest, ExternalDataStaysInsideTheFolder) {
  const std::string outside = Write("model-other/w", "ab");
  Write("model/w", "cd");
  fs::create_symlink(outside, Path("model/out"));
  fs::create_directory_symlink("../model-other", Path("model/folder"));
  fs::create_symlink("w", Path("model/in"));
  fs::create_directory(Path("model/sub"));
  for (const char* location : {outside.c_str(), "../model-other/w", "sub/../../model-other/w",
                               "out", "folder/w", "folder/../model-other/w"}) {
    EXPECT_THAT(ErrorOf(LoadExternal(location)), HasSubstr("the model's folder")) << location;
  }
  EXPECT_THAT(Elements<char>(LoadExternal("in")), ElementsAre('c', 'd'));
  EXPECT_THAT(Elements<char>(LoadExternal("sub/../w")), ElementsAre('c', 'd'));
}

TEST_F(OnnxTensorTest, FollowsTheLinksOfAHuggingFaceCache) {
  Write("blobs/1", ModelOf(DType::kU8, {2}, External("location", "m.data")));
  Write("blobs/2", "ab");
  fs::create_directories(Path("snapshots/main"));
  fs::create_symlink("../../blobs/1", Path("snapshots/main/m.onnx"));
  fs::create_symlink("../../blobs/2", Path("snapshots/main/m.data"));
  EXPECT_THAT(Elements<char>(LoadFrom(Path("snapshots/main/m.onnx"))), ElementsAre('a', 'b'));

  fs::copy_file(Path("blobs/1"), Path("snapshots/main/copy.onnx"));
  EXPECT_THAT(ErrorOf(LoadFrom(Path("snapshots/main/copy.onnx"))), HasSubstr("leads out"));
}

}  // namespace
}  // namespace shapeproof
