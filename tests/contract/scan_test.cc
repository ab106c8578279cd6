// Holds the scans to a plain loop: the host's, and the GPU's with its threads run one by one.

#include <gtest/gtest.h>

#include <algorithm>
#include <cstring>
#include <numeric>
#include <random>

#include "engine/contract/guard/input_check.h"
#include "ops/types/tensor_info.h"

namespace shapeproof {
namespace {

class SimulatedGpu : public DeviceReader {
 public:
  bool Reaches(const DLDevice& device) const override { return device.device_type == kDLCUDA; }

  absl::StatusOr<int64_t> FirstViolation(const ElementScan& scan) override {
    constexpr int64_t kThreads = 7;
    int64_t first = scan.elements.count;
    for (int64_t thread = kThreads; thread-- > 0;) {
      first = std::min(first, scan.FirstViolation(thread, kThreads));
    }
    return first;
  }

  absl::Status Download(const void* from, void* to, int bytes) override {
    ++downloads;
    std::memcpy(to, from, bytes);
    return absl::OkStatus();
  }

  int downloads = 0;
};

class ScanTest : public testing::Test {
 protected:
  int64_t Pick(int64_t low, int64_t high) {
    return std::uniform_int_distribution<int64_t>(low, high)(random_);
  }

  // Axes in any order, with gaps, reversed or repeated. Gives each element's place in memory.
  Shape LayOut(const Shape& shape, Shape& strides) {
    std::vector<size_t> order(shape.size());
    std::iota(order.rbegin(), order.rend(), 0);
    if (Pick(0, 1) == 0) std::shuffle(order.begin(), order.end(), random_);
    strides.resize(shape.size());
    int64_t step = 1;
    for (const size_t axis : order) {
      constexpr int64_t kFactors[] = {1, 1, 1, 1, 1, 2, -1, 0};
      strides[axis] = step * kFactors[Pick(0, 7)];
      step = std::max(step, std::abs(strides[axis]) * shape[axis]);
    }
    Shape places = {step};
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      Shape longer;
      for (const int64_t start : places) {
        for (int64_t i = 0; i < shape[axis]; ++i) longer.push_back(start + i * strides[axis]);
      }
      places = longer;
    }
    return places;
  }

  std::mt19937_64 random_{1};  // NOLINT(bugprone-random-generator-seed)
  SimulatedGpu gpu_;
};

TEST_F(ScanTest, FindsTheFirstIntegerThatIsNotAllowed) {
  int failures = 0;
  constexpr int kTrials = 2000;
  for (int trial = 0; trial < kTrials; ++trial) {
    const DLDataType type = {static_cast<uint8_t>(Pick(0, 1) == 0 ? kDLInt : kDLUInt),
                             static_cast<uint8_t>(8 << Pick(0, 3)), 1};
    const DType dtype = DTypeOf(type);
    const Interval all = RangeOf(dtype);
    const Wide landmarks[] = {all.low, all.high, 0, 60};
    const auto number = [&] { return landmarks[Pick(0, 3)] + Pick(-2, 2); };
    std::vector<Interval> ranges(Pick(0, 2) == 0 ? Pick(2, 3) : 1);
    for (Interval& range : ranges) range = {number(), number()};
    const bool outside = Pick(0, 3) == 0;
    const auto allowed = [&](Wide value, size_t position) {
      return ranges[position % ranges.size()].Contains(value) != outside;
    };

    Shape shape(Pick(0, 3));
    for (int64_t& size : shape) size = Pick(0, 5) == 0 ? Pick(0, 40) : Pick(1, 6);
    Shape strides;
    const Shape places = LayOut(shape, strides);
    if (places.size() > 2000) continue;
    const int64_t last = places.empty() ? 0 : *std::max_element(places.begin(), places.end());
    Shape memory(last + 1, 0x7171717171717171);
    const int64_t stray = Pick(0, 2 * std::ssize(places));
    for (int64_t i = 0; i < std::ssize(places); ++i) {
      Wide value = 0;
      for (int tries = 0; tries < 20; ++tries) {
        value = std::clamp(number(), all.low, all.high);
        if (allowed(value, i) != (i == stray)) break;
      }
      SetIntegerAt(dtype, memory.data(), places[i], value);
    }
    std::optional<int64_t> expected;
    for (int64_t i = std::ssize(places); i-- > 0;) {
      if (!allowed(IntegerAt(dtype, memory.data(), places[i]), i)) expected = i;
    }
    failures += expected ? 1 : 0;

    const uint64_t offset = places.empty() ? 0 : places[0] * type.bits / 8;
    for (const DLDeviceType device : {kDLCPU, kDLCUDA}) {
      const DLTensor tensor = {memory.data(), {device, 0},  static_cast<int>(shape.size()),
                               type,          shape.data(), strides.data(),
                               offset};
      FedElements fed;
      ASSERT_TRUE(fed.Open(tensor, &gpu_).ok());
      for (int i = 0; i < std::ssize(ranges); ++i) fed.AllowIntegers(i, ranges[i], outside);
      ASSERT_EQ(fed.FindViolation().value(), expected) << "trial " << trial;
      if (!expected) continue;
      ASSERT_TRUE(fed.IntegerAt(*expected).value() ==
                  IntegerAt(dtype, memory.data(), places[*expected]));
    }
  }
  EXPECT_GT(failures, kTrials / 4);
  EXPECT_LT(failures, kTrials * 3 / 4);
}

template <typename T>
void ExpectFloatsAreJudgedAtEveryPlace() {
  constexpr T kInfinite = std::numeric_limits<T>::infinity();
  const std::vector<T> numbers = {
      -kInfinite, -2, T{-0.1},   T{-0.0}, 0,   std::numeric_limits<T>::denorm_min(),
      T{0.1},     2,  kInfinite, NAN,     -NAN};
  int64_t size = 75;
  int64_t place = 0;
  for (size_t low = 0; !std::isnan(numbers[low]); ++low) {
    for (size_t high = low; !std::isnan(numbers[high]); ++high) {
      for (const T odd_one : numbers) {
        std::vector<T> elements(size, numbers[high]);
        elements[place = (place + 1) % size] = odd_one;
        const DLDataType dtype = {kDLFloat, sizeof(T) * 8, 1};
        const DLTensor tensor = {elements.data(), {kDLCPU, 0}, 1, dtype, &size, nullptr, 0};
        FedElements fed;
        ASSERT_TRUE(fed.Open(tensor, nullptr).ok());
        fed.AllowFloats(numbers[low], numbers[high]);
        const bool allowed = odd_one >= numbers[low] && odd_one <= numbers[high];
        ASSERT_EQ(fed.FindViolation().value(), allowed ? std::nullopt : std::optional(place));
      }
    }
  }
}

TEST_F(ScanTest, JudgesFloatsAsComparisonsDo) {
  ExpectFloatsAreJudgedAtEveryPlace<float>();
  ExpectFloatsAreJudgedAtEveryPlace<double>();
}

TEST_F(ScanTest, SeesTheHighHalfOfEveryElement) {
  for (int64_t size = 1; size < 100; ++size) {
    for (int64_t place = 0; place <= size; ++place) {
      Shape elements(size + 1, 1);
      elements[place] += int64_t{1} << 32;
      const DLTensor tensor = {elements.data(), {kDLCPU, 0}, 1, {kDLInt, 64, 1}, &size, nullptr, 0};
      FedElements fed;
      ASSERT_TRUE(fed.Open(tensor, nullptr).ok());
      fed.AllowIntegers(0, {0, 9}, false);
      ASSERT_EQ(fed.FindViolation().value(), place < size ? std::optional(place) : std::nullopt);
    }
  }
}

TEST_F(ScanTest, OnlyTheElementsThatAreNamedLeaveTheDevice) {
  const LoadedContract contract = LoadedContract::Parse(R"({
    "format": 1, "fingerprint": "", "verdict": "guarded", "domain": [], "covers": [],
    "inputs": [{"name": "on", "dtype": "bool", "shape": ["n"]}],
    "requires": [], "requires_of_elements": ["`on[0]` == 1"],
    "contents": [{"input": "on", "low": 1}], "outputs": [], "unchecked": []})")
                                      .value();
  uint8_t flags[] = {1, 255, 0, 1};
  int64_t size = 4;
  const DLTensor tensor = {flags, {kDLCUDA, 0}, 1, {6, 8, 1}, &size, nullptr, 0};
  InputCheck check(contract, {&tensor, 1}, &gpu_);
  ASSERT_TRUE(check.CheckShapes().ok() && check.CheckContents().ok());
  ASSERT_EQ(check.broken().size(), 1);
  EXPECT_EQ(check.broken()[0].position, Shape{2});
  EXPECT_EQ(gpu_.downloads, 2);
}

}  // namespace
}  // namespace shapeproof
