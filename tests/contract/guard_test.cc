// contract_format_1.json is never changed: contracts that users have stored must keep their
// meaning.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <atomic>
#include <cmath>
#include <cstdlib>
#include <fstream>
#include <shapeproof/guard.hpp>
#include <thread>

namespace {

std::atomic<int64_t> allocations = 0;

}  // namespace

// The library's calls come here too.
void* operator new(size_t size) {
  ++allocations;
  return std::malloc(size);
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t /*size*/) noexcept { std::free(memory); }

namespace shapeproof::guard {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using Ints = std::vector<int64_t>;

// Inputs that pass, at most sizes.
struct Feeds {
  Feeds(int64_t batch, int64_t seq)
      : ids(batch * seq, 5),
        mask(batch * (seq + 1), 0.1F),
        shapes{{batch, seq}, {batch, seq + 1}, {3, 2}, {1}} {
    void* const data[] = {ids.data(), mask.data(), pairs.data(), &k};
    for (size_t i = 0; i < shapes.size(); ++i) {
      const DLDataType dtype = i == 1 ? DLDataType{kDLFloat, 32, 1} : DLDataType{kDLInt, 64, 1};
      const int rank = static_cast<int>(shapes[i].size());
      tensors.push_back({data[i], {kDLCPU, 0}, rank, dtype, shapes[i].data(), nullptr, 0});
    }
  }

  Ints ids;
  std::vector<float> mask;
  Ints pairs = {0, 0, 0, 0, -1, -1};
  int64_t k = 1;
  std::vector<Ints> shapes;
  std::vector<DLTensor> tensors;
};

// "input [position] actual" for each violation.
std::vector<std::string> Summary(const Result& result) {
  std::vector<std::string> lines;
  for (const Violation& one : result.violations()) {
    lines.push_back(std::string(one.input) + " [");
    for (size_t i = 0; i < one.position_size; ++i) {
      lines.back() += (i > 0 ? "," : "") + std::to_string(one.position[i]);
    }
    lines.back() += std::string("] ") + one.actual;
  }
  return lines;
}

std::string Edited(const std::string& from, const std::string& to) {
  std::ifstream file(FORMAT_1_CONTRACT);
  std::string text(std::istreambuf_iterator<char>(file), {});
  return text.replace(text.find(from), from.size(), to);
}

std::string LoadError(const std::string& text) {
  try {
    Contract::Parse(text);
  } catch (const std::runtime_error& error) {
    return error.what();
  }
  return "no error";
}

class GuardTest : public testing::Test {
 protected:
  const Contract contract_ = Contract::Load(FORMAT_1_CONTRACT);
};

TEST_F(GuardTest, DescribesTheModel) {
  EXPECT_THAT(contract_.inputs(), ElementsAre("ids", "mask", "pairs", "k"));
  EXPECT_THAT(contract_.outputs(), ElementsAre("hidden", "found", "other"));
  EXPECT_THAT(contract_.unchecked(), ElementsAre(HasSubstr("enough_elements at node 'best'")));
  const Feeds feeds(2, 5);
  EXPECT_EQ(contract_.OutputShape(feeds.tensors, 0), (Ints{2, 3, 384}));
  EXPECT_EQ(contract_.OutputShape(feeds.tensors, 1), (Ints{2, -1}));
  EXPECT_EQ(contract_.OutputShape(feeds.tensors, 2), std::nullopt);
  EXPECT_THROW(contract_.OutputShape(feeds.tensors, 3), std::runtime_error);
  EXPECT_THROW(contract_.OutputShape(Feeds(2, 7).tensors, 0), std::runtime_error);
}

TEST_F(GuardTest, PassingAllocatesNothing) {
  const Feeds feeds(2, 5);
  const Feeds empty(0, 5);
  const Feeds bad(2, 7);
  int64_t shape[3];
  const int64_t before = allocations;
  const shapeproof_status statuses[] = {
      contract_.Check(feeds.tensors).status(), contract_.CheckShapes(feeds.tensors).status(),
      shapeproof_output_shape(contract_.get(), feeds.tensors.data(), 4, 0, shape, nullptr),
      contract_.Check(empty.tensors).status()};
  const int64_t after_passing = allocations;
  const shapeproof_status refused = contract_.Check(bad.tensors).status();
  const int64_t after_failing = allocations;
  EXPECT_THAT(statuses,
              ElementsAre(SHAPEPROOF_OK, SHAPEPROOF_OK, SHAPEPROOF_OK, SHAPEPROOF_UNCOVERED));
  EXPECT_EQ(after_passing, before);
  EXPECT_EQ(refused, SHAPEPROOF_REFUSED);
  EXPECT_GT(after_failing, after_passing);
}

TEST_F(GuardTest, ListsEachBrokenCondition) {
  Feeds feeds(2, 7);
  feeds.ids[10] = 100;
  feeds.ids[12] = -101;
  feeds.mask[1] = NAN;
  feeds.pairs = {0, 6, 1, 7, 1, 0};
  feeds.tensors[2].data = feeds.pairs.data();
  feeds.k = 8;
  const Result result = contract_.Check(feeds.tensors);
  EXPECT_FALSE(result);
  EXPECT_THAT(Summary(result), ElementsAre("ids [1] 7", "mask [0,1] nan", "ids [1,3] 100",
                                           "pairs [1,1] 7", "pairs [2,1] 0", "k [0] 8"));
  EXPECT_THAT(result.text(), HasSubstr("seq <= 6 must hold, but seq = 7"));
  EXPECT_THAT(result.text(), HasSubstr("every element of ids must lie in -100..99, but the one at "
                                       "[1, 3] is 100 (Gather.index_in_bounds at node 'words')"));
  EXPECT_THAT(Summary(contract_.CheckShapes(feeds.tensors)), ElementsAre("ids [1] 7"));
}

TEST_F(GuardTest, AViolationNamesItsPartAndItsConstraint) {
  const Contract contract =
      Contract::Parse(Edited(R"("reason": "Gather.index_in_bounds at node 'words'")",
                             R"("node": "words", "constraint": "Gather.index_in_bounds")"));
  const auto part = [](shapeproof_part wanted) { return testing::Field(&Violation::part, wanted); };
  Feeds feeds(2, 7);
  feeds.ids[0] = 100;
  const Result result = contract.Check(feeds.tensors);
  ASSERT_THAT(result.violations(),
              ElementsAre(part(SHAPEPROOF_PART_DIM), part(SHAPEPROOF_PART_ELEMENT)));
  EXPECT_STREQ(result.violations()[0].constraint, "");
  EXPECT_STREQ(result.violations()[1].constraint, "Gather.index_in_bounds");
  EXPECT_STREQ(result.violations()[1].node, "words");
  EXPECT_THAT(result.text(), HasSubstr("(Gather.index_in_bounds at node 'words')"));
  feeds.tensors[0].dtype.bits = 16;
  feeds.tensors[3].ndim = 0;
  EXPECT_THAT(contract.Check(feeds.tensors).violations(),
              ElementsAre(part(SHAPEPROOF_PART_DTYPE), part(SHAPEPROOF_PART_RANK)));
}

TEST_F(GuardTest, DivisionRoundsDown) {
  EXPECT_TRUE(contract_.Check(Feeds(1, 4).tensors));
  EXPECT_FALSE(contract_.Check(Feeds(1, 6).tensors));
  EXPECT_TRUE(contract_.Check(Feeds(2, 6).tensors));
}

TEST_F(GuardTest, ChecksTypesAndTheDomain) {
  Feeds feeds(9, 2);
  feeds.shapes[1] = {3, 2};
  feeds.tensors[1].shape = feeds.shapes[1].data();
  feeds.shapes[2][0] = 2;
  EXPECT_THAT(Summary(contract_.CheckShapes(feeds.tensors)),
              ElementsAre("mask [0] 3", "pairs [0] 2", "ids [0] 9", "mask [1] 2"));
  feeds.tensors[0].dtype.bits = 16;
  feeds.tensors[3].ndim = 0;
  EXPECT_THAT(Summary(contract_.Check(feeds.tensors)), ElementsAre("ids [] i16", "k [] 0"));
}

TEST_F(GuardTest, UncoveredInputsMeetOnlyWhatAlwaysHolds) {
  Feeds feeds(2, 0);
  EXPECT_EQ(contract_.Check(feeds.tensors).status(), SHAPEPROOF_UNCOVERED);
  EXPECT_EQ(contract_.OutputShape(feeds.tensors, 0), (Ints{-1, -1, -1}));
  feeds.mask[1] = 0.5F;
  EXPECT_THAT(Summary(contract_.Check(feeds.tensors)), ElementsAre("mask [1,0] 0.5"));
}

TEST_F(GuardTest, AWrongCallIsAnError) {
  const auto error_after = [&](void (*damage)(std::vector<DLTensor>&)) {
    Feeds feeds(2, 5);
    damage(feeds.tensors);
    const Result result = contract_.Check(feeds.tensors);
    EXPECT_EQ(result.status(), SHAPEPROOF_ERROR);
    return std::string(result.text());
  };
  EXPECT_THAT(error_after([](auto& all) { all.pop_back(); }), HasSubstr("takes 4 inputs"));
  EXPECT_THAT(error_after([](auto& all) { all[0].data = nullptr; }), HasSubstr("data is null"));
  EXPECT_THAT(error_after([](auto& all) { all[0].shape = nullptr; }), HasSubstr("shape is null"));
  EXPECT_THAT(error_after([](auto& all) { all[0].shape[0] = -1; }), HasSubstr("negative dim"));
  EXPECT_THAT(error_after([](auto& all) { all[0].byte_offset = 1; }), HasSubstr("not aligned"));
  EXPECT_THAT(error_after([](auto& all) { all[3].device.device_type = kDLCUDA; }),
              HasSubstr("input 'k': its contents must be checked"));
  EXPECT_EQ(shapeproof_check(nullptr, nullptr, 0, nullptr), SHAPEPROOF_ERROR);
}

TEST_F(GuardTest, AFormulaThatOverflowsDoesNotPass) {
  Feeds feeds(2, 2);
  feeds.shapes[0][1] = int64_t{1} << 60;
  feeds.shapes[1][1] = feeds.shapes[0][1] + 1;
  const Contract in_domain = Contract::Parse(Edited("batch <= 8", "seq * seq * seq % 7 <= 5"));
  EXPECT_THAT(in_domain.CheckShapes(feeds.tensors).text(), HasSubstr("cannot be worked out"));
}

TEST_F(GuardTest, ThreadsShareAContract) {
  std::atomic<int> wrong = 0;
  std::vector<std::thread> threads;
  for (const int64_t seq : {2, 4, 7, 9}) {
    threads.emplace_back([&, seq] {
      const Feeds feeds(2, seq);
      for (int i = 0; i < 500; ++i) {
        wrong += static_cast<bool>(contract_.Check(feeds.tensors)) != (seq <= 6) ? 1 : 0;
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  EXPECT_EQ(wrong, 0);
}

TEST(GuardLoadTest, NamesWhatIsWrongWithAContract) {
  const char* const cases[][3] = {
      {"\"format\": 1", "\"format\": 2, \"more\": 0", "format 2, which is newer"},
      {"\"format\": 1,", "", "has no 'format'"},
      {"\"requires\"", "\"require\"", "unknown key 'require'"},
      {"\"requires\"", "\"domain\"", "\"domain\" is given twice"},
      {"seq <= 6", "sequence <= 6", "'sequence' is no dim"},
      {"seq <= 6", "seq <=", "expected a name or a number"},
      {"seq <= 6", "`k[0]` <= 6", "'k[0]' is no dim"},
      {"\"f32\"", "\"float\"", "inputs[1].dtype is 'float'"},
      {"[3, 2]", "[3, -2]", "inputs[2].shape[1] must be a whole number"},
      {"\"input\": \"ids\"", "\"input\": \"id\"", "no such input"},
      {"\"axis\": 0", "\"axis\": 2", "no axis 2"},
      {"\"0.1\"", "\"0,1\"", "'0,1' is not a number"},
      {"[\"-batch\", \"-seq\"]", "0", "differ in length"},
      {"\"unchecked\": [", "\"unchecked\": [[[[[[[[[", "nests too deeply"},
      {"\n}", "", "not JSON"}};
  for (const auto& [from, to, cause] : cases) {
    EXPECT_THAT(LoadError(Edited(from, to)), HasSubstr(cause));
  }
  EXPECT_THAT(LoadError(""), HasSubstr("empty"));
  EXPECT_THAT(LoadError("[]"), HasSubstr("damaged"));
}

TEST(GuardLoadTest, TakesWhatEditorsWrite) {
  EXPECT_EQ(LoadError(Edited("{\n", "\xEF\xBB\xBF{\r\n")), "no error");
  EXPECT_FALSE(Contract::Parse(Edited("\"99\"", "4")).Check(Feeds(2, 5).tensors));
}

}  // namespace
}  // namespace shapeproof::guard
