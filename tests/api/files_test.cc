// Models and sessions when the files behind them change.

#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "tests/api/helpers.h"
#include "tests/formats/onnx_messages.h"

namespace shapeproof::api {
namespace {

namespace fs = std::filesystem;
using namespace messages;

constexpr int64_t kSize = 5000;

class ModelFilesTest : public testing::TestWithParam<bool> {
 protected:
  // Writes `y = Gather(table, ids)`, where the table is all 7. The parameter puts it apart.
  void SetUp() override {
    fs::create_directories(folder_ / "source");
    const std::string table(kSize, 7);
    std::ofstream(folder_ / "source/w.bin") << table;
    const std::string tensor = Packed(1, {kSize}) + Int(2, static_cast<int>(kU8)) +
                               Bytes(8, "table") +
                               (GetParam() ? External("location", "w.bin") : Bytes(9, table));
    std::ofstream(model_) << messages::Model(
        Op("Gather", {"table", "ids"}, "y") + Initializer(tensor) +
        Input("ids", Typed(shapeproof::DType::kI64, NamedDim("n"))) + Output("y"));
  }
  void TearDown() override { fs::remove_all(folder_); }

  const fs::path folder_ = testing::TempDir() + "shapeproof-files-" + std::to_string(getpid());
  const fs::path model_ = folder_ / "source/m.onnx";
  const fs::path weights_ = GetParam() ? folder_ / "source/w.bin" : model_;
  const Tensors feed_ = {{"ids", Vector<int64_t>({kSize - 1})}};
};

TEST_P(ModelFilesTest, AnAuditNeedsOnlyTheLoadedModel) {
  const Model model = Model::Load(model_);
  EXPECT_FALSE(Check(model).audit());
  fs::remove(model_);
  std::optional<AuditCounts> audit;
  const std::string error = ErrorOf([&] { audit = Check(model, {}, {.audit = true}).audit(); });
  if (error.find("needs the program cvc5") != std::string::npos) GTEST_SKIP() << error;
  const AuditCounts counts = audit.value_or(AuditCounts());
  EXPECT_GT(counts.confirmed, 0) << error;
  EXPECT_EQ(counts.undecided + counts.contradicted, 0);
}

TEST_P(ModelFilesTest, ASessionOutlivesAnotherExport) {
  const Model model = Model::Load(model_);
  const Session session(model);
  fs::resize_file(weights_, 0);
  EXPECT_THAT(Elements<uint8_t>(session.Run(feed_).outputs.at("y")), ElementsAre(7));
}

TEST_P(ModelFilesTest, WhatIsReadAfterAnotherExportIsAnError) {
  const Model model = Model::Load(model_);
  fs::resize_file(weights_, 0);
  EXPECT_THAT(ErrorOf([&] { Y<uint8_t>(model, feed_); }), HasSubstr("the file has changed"));
  EXPECT_THAT(ErrorOf([&] { model.Save(folder_ / "copy.onnx"); }),
              HasSubstr("the file has changed"));
  EXPECT_EQ(std::distance(fs::directory_iterator(folder_), {}), 1);
}

TEST_P(ModelFilesTest, IsSavedAfterItsFolderIsGone) {
  const Model model = Model::Load(model_);
  fs::remove_all(folder_ / "source");
  model.Save(folder_ / "copy.onnx");
  EXPECT_THAT(Y<uint8_t>(Model::Load(folder_ / "copy.onnx"), feed_), ElementsAre(7));
}

TEST_P(ModelFilesTest, ACopyHasTheWeightsThatWereLeftInTheFile) {
  const Model model = Model::Load(model_);
  Annotate(model, folder_ / "annotated.onnx");
  Instrument(model, folder_ / "guarded.onnx");
  DeriveContract(model, {.embed = folder_ / "embedded.onnx"});
  for (const char* copy : {"annotated.onnx", "guarded.onnx", "embedded.onnx"}) {
    EXPECT_THAT(Y<uint8_t>(Model::Load(folder_ / copy), feed_), ElementsAre(7)) << copy;
  }
}

TEST_P(ModelFilesTest, IsNotSavedOverItsOwnFiles) {
  fs::create_hard_link(weights_, folder_ / "link");
  const Model model = Model::Load(model_);
  for (const fs::path& path : {model_, weights_, folder_ / "link"}) {
    EXPECT_THAT(ErrorOf([&] { model.Save(path); }), HasSubstr("to another"));
    EXPECT_THAT(ErrorOf([&] { Annotate(model, path); }), HasSubstr("to another"));
    EXPECT_THAT(ErrorOf([&] { Instrument(model, path); }), HasSubstr("to another"));
    EXPECT_THAT(ErrorOf([&] {
                  RefuseOverwrites({{model_}}, {{"the log", path}});
                }),
                HasSubstr("would overwrite"));
  }
  EXPECT_THAT(ErrorOf([&] { DeriveContract(model, {model_}); }), HasSubstr("to another"));
  EXPECT_THAT(Y<uint8_t>(Model::Load(model_), feed_), ElementsAre(7));
}

INSTANTIATE_TEST_SUITE_P(InsideAndApart, ModelFilesTest, testing::Bool());

}  // namespace
}  // namespace shapeproof::api
