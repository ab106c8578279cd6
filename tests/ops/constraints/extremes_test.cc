// Puts numbers near the ends of int32 and int64 into attributes, elements and the dims of empty
// tensors. A rule's sums do not wrap and a kernel's do, so each node that its rule admits is run.
// It is also meant for sanitizers to watch, with other values of --gtest_random_seed.

#include <gtest/gtest.h>
#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <iostream>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status_macros.h"
#include "engine/backends/cpu/cpu_device.h"
#include "engine/prove/verify/verifier.h"
#include "engine/runtime/session.h"
#include "ops/registry.h"
#include "tests/differential/fenced_device.h"
#include "tests/ops/constraints/mutator.h"

namespace shapeproof {
namespace {

using Kind = TrialInput::Kind;

constexpr int kRounds = 40;
constexpr int kChangesInRound = 30;
constexpr int kTriesInRound = 40;
constexpr int kRunsInRound = 4;

int64_t AnyExtreme(Mutator& random) {
  constexpr std::array kBits = {31, 32, 40, 60, 62, 63};
  const uint64_t size = (uint64_t{1} << kBits[random.Below(kBits.size())]) - random.Below(2);
  return static_cast<int64_t>(random.Below(5) == 0 ? -size : size);
}

// Numbers that a rule ties together, such as a kernel and its padding, get the same extreme.
void InflateNumbers(Mutator& random, TrialNode& node) {
  std::vector<int64_t*> numbers;
  for (auto& [name, value] : node.attributes) {
    if (auto* number = std::get_if<int64_t>(&value)) numbers.push_back(number);
    if (auto* list = std::get_if<Ints>(&value)) {
      for (int64_t& number : *list) numbers.push_back(&number);
    }
  }
  for (TrialInput& input : node.inputs) {
    for (int64_t& number : input.values) numbers.push_back(&number);
  }
  const int64_t extreme = AnyExtreme(random);
  for (size_t left = 1 + random.Below(3); left > 0 && !numbers.empty(); --left) {
    *numbers[random.Below(numbers.size())] = extreme;
  }
}

// A tensor with a dim of 0 takes no memory, however long the others are.
void InflateDims(Mutator& random, TrialNode& node) {
  Ints sizes;
  for (const TrialInput& input : node.inputs) {
    sizes.insert(sizes.end(), input.shape.begin(), input.shape.end());
  }
  if (sizes.empty()) return;
  for (const int64_t replacement : {int64_t{0}, AnyExtreme(random)}) {
    const int64_t size = sizes[random.Below(sizes.size())];
    for (TrialInput& input : node.inputs) std::ranges::replace(input.shape, size, replacement);
  }
}

std::string Describe(const TrialNode& node) {
  std::string text = absl::StrCat("outputs=", node.outputs);
  for (const TrialInput& input : node.inputs) {
    absl::StrAppend(&text, " ",
                    input.kind == Kind::kLeftOut
                        ? "-"
                        : absl::StrCat(DTypeName(input.dtype), ShapeText(input.shape), "=",
                                       absl::StrJoin(input.values, ",")));
  }
  for (const auto& [name, value] : node.attributes) {
    absl::StrAppend(&text, " ", name, "=");
    if (const auto* number = std::get_if<int64_t>(&value)) absl::StrAppend(&text, *number);
    if (const auto* number = std::get_if<float>(&value)) absl::StrAppend(&text, *number);
    if (const auto* word = std::get_if<std::string>(&value)) text += *word;
    if (const auto* list = std::get_if<Ints>(&value)) text += absl::StrJoin(*list, ",");
  }
  return text;
}

bool CanBeFed(const TrialInput& input) {
  if (input.kind == Kind::kLeftOut) return true;
  const auto fits = [&](int64_t value) {
    return !IsIntegral(input.dtype) || RangeOf(input.dtype).Contains(value);
  };
  return input.kind == Kind::kTensor && input.dtype != DType::kString &&
         std::ranges::all_of(input.values, fits) &&
         Filled(input.dtype, input.shape, input.values).load().ok();
}

// RoiAlign's ratio sets how many samples are taken, so a large one is real work.
bool ShouldRun(const Rule& rule, const TrialNode& node) {
  const std::optional<Judgement> judgement = Judge(rule, node);
  return judgement && judgement->broken.empty() && std::ranges::all_of(node.inputs, CanBeFed) &&
         AttributeOr<int64_t>(node.attributes, "sampling_ratio", 0) <= 16;
}

// The first `fed` inputs are fed, and the rest are constants.
absl::Status RunAlone(const Sample& sample, const TrialNode& trial, size_t fed, Checks checks) {
  Graph graph;
  std::vector<NamedTensor> feeds;
  Node node = {"node", sample.domain, sample.op, sample.opset, {}, {}, trial.attributes};
  const auto add_value = [&] {
    graph.values.push_back({absl::StrCat("v", graph.values.size()), {}, {}});
    return static_cast<ValueId>(graph.values.size() - 1);
  };
  for (const auto& [kind, dtype, shape, values, second] : trial.inputs) {
    const ValueId id = node.inputs.emplace_back(kind == Kind::kLeftOut ? kNoValue : add_value());
    if (id == kNoValue) continue;
    Value& value = graph.values[id];
    const StoredTensor stored = Filled(dtype, shape, values);
    if (node.inputs.size() > fed) {
      value.constant = stored;
      continue;
    }
    value.declared = {dtype, std::vector<DeclaredDim>(shape.begin(), shape.end())};
    graph.inputs.push_back(id);
    feeds.push_back({value.name, *stored.load()});
  }
  for (int i = 0; i < trial.outputs; ++i) node.outputs.push_back(add_value());
  graph.outputs = node.outputs;
  graph.nodes.push_back(node);
  SP_ASSIGN_OR_RETURN(const Analysis analysis, Verify(graph, {.shorten_contract = false}));
  SP_ASSIGN_OR_RETURN(const auto session,
                      Session::Create(graph, analysis, Fenced(*OpenCpuDevice(1)), {checks}));
  return session->Run(feeds).status();
}

class ExtremeNumbers : public testing::TestWithParam<Sample> {
  // A result of 2^31 elements is refused, where this machine might have had room for it.
  void SetUp() override {
#ifndef __SANITIZE_ADDRESS__
    constexpr rlimit kMemory = {rlim_t{1} << 30, rlim_t{1} << 30};
    ASSERT_EQ(setrlimit(RLIMIT_DATA, &kMemory), 0);
#endif
  }
};

TEST_P(ExtremeNumbers, RunOrAreRefused) {
  const Sample& sample = GetParam();
  const Rule& rule = **Registry::BuiltIn().Find(sample.domain, sample.op, sample.opset);
  Mutator random(rule, GTEST_FLAG_GET(random_seed));
  std::set<std::string> seen;
  // A trial holds whole numbers only, so it may lose a sample's fractions and be refused.
  if (const TrialNode usual = TrialNode::Of(sample); ShouldRun(rule, usual)) {
    ASSERT_EQ(RunAlone(sample, usual, 1, Checks::kAll), absl::OkStatus());
  }
  for (int round = 0; round < kRounds; ++round) {
    TrialNode small = TrialNode::Of(sample);
    for (size_t left = random.Below(kChangesInRound); left > 0; --left) {
      TrialNode changed = small;
      random.Change(changed, "");
      if (ShouldRun(rule, changed)) small = changed;
    }
    for (int tries = 0, runs = 0; tries < kTriesInRound && runs < kRunsInRound; ++tries) {
      TrialNode node = small;
      const size_t way = random.Below(3);
      if (way != 0) InflateDims(random, node);
      if (way != 1) InflateNumbers(random, node);
      if (!ShouldRun(rule, node) || !seen.insert(Describe(node)).second) continue;
      ++runs;
      // After a crash or a hang, the last line says which node it was.
      std::cout << sample.op << " " << Describe(node) << '\n' << std::flush;
      for (const absl::Status& status :
           {RunAlone(sample, node, 1, Checks::kUnproven),
            RunAlone(sample, node, node.inputs.size(), Checks::kAll)}) {
        EXPECT_TRUE(status.ok() || absl::IsResourceExhausted(status) ||
                    absl::IsUnimplemented(status))
            << status;
      }
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, ExtremeNumbers, testing::ValuesIn(AllSamples()),
                         [](const testing::TestParamInfo<Sample>& each) {
                           return absl::StrCat(each.param.op, "_", each.index);
                         });

}  // namespace
}  // namespace shapeproof
