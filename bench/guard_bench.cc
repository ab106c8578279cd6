// Times the guard library. bench/guards.py runs it, with the contract of a BERT model.

#include <benchmark/benchmark.h>

#include <cstdio>
#include <shapeproof/guard.hpp>

namespace shapeproof::guard {
namespace {

constexpr int64_t kTokens = 128;
constexpr DLDataType kInt64 = {kDLInt, 64, 1};

using Check = Result (Contract::*)(std::span<const DLTensor>) const;

void CheckOneSentence(benchmark::State& state, const Contract& contract, Check check) {
  std::vector<int64_t> tokens(kTokens, 1);
  int64_t shape[] = {1, kTokens};
  const std::vector<DLTensor> inputs(contract.inputs().size(),
                                     {tokens.data(), {kDLCPU, 0}, 2, kInt64, shape, nullptr, 0});
  while (state.KeepRunning()) {
    if ((contract.*check)(inputs).status() != SHAPEPROOF_OK) state.SkipWithError("refused");
  }
}

// The least that reading can cost: the widest loads, and one instruction for each.
#ifdef __x86_64__
__attribute__((target_clones("avx512f", "avx2", "default"), optimize("O3", "unroll-loops")))
#endif
uint64_t
ReadAll(const uint64_t* words, size_t count) {
  constexpr size_t kBlock = 32;
  uint64_t seen[kBlock] = {};
  for (size_t i = 0; i + kBlock <= count; i += kBlock) {
    for (size_t k = 0; k < kBlock; ++k) seen[k] |= words[i + k];
  }
  for (const uint64_t word : seen) seen[0] |= word;
  return seen[0];
}

// Every benchmark reads the same memory. Its words are in range as integers and as floats.
uint64_t* Memory(int64_t bytes) {
  static std::vector<uint64_t> memory;
  constexpr size_t kLine = 64;
  size_t room = bytes + kLine;
  memory.resize(std::max(memory.size(), room / sizeof(uint64_t)), 1);
  void* start = memory.data();
  return static_cast<uint64_t*>(std::align(kLine, bytes, start, room));
}

void Read(benchmark::State& state) {
  const uint64_t* words = Memory(state.range());
  while (state.KeepRunning()) {
    benchmark::DoNotOptimize(ReadAll(words, state.range() / sizeof(uint64_t)));
    benchmark::ClobberMemory();
  }
  state.SetBytesProcessed(state.iterations() * state.range());
}

void CheckContents(benchmark::State& state, const std::string& name, DLDataType dtype) {
  const Contract contract = Contract::Parse(R"({
    "format": 1, "fingerprint": "", "verdict": "guarded", "domain": [], "covers": [],
    "requires": [], "requires_of_elements": [], "outputs": [], "unchecked": [],
    "contents": [{"input": "x", "low": -30522, "high": 30521}],
    "inputs": [{"name": "x", "shape": ["n"], "dtype": ")" +
                                            name + "\"}]}");
  int64_t size = state.range() * 8 / dtype.bits;
  const DLTensor input = {Memory(state.range()), {kDLCPU, 0}, 1, dtype, &size, nullptr, 0};
  while (state.KeepRunning()) {
    if (contract.Check({&input, 1}).status() != SHAPEPROOF_OK) state.SkipWithError("refused");
  }
  state.SetBytesProcessed(state.iterations() * state.range());
}

void Sizes(benchmark::internal::Benchmark* family) {
  for (const int64_t kibibytes : {16, 256, 8 << 10, 256 << 10}) family->Arg(kibibytes << 10);
}

BENCHMARK(Read)->Apply(Sizes);
BENCHMARK_CAPTURE(CheckContents, i64, "i64", kInt64)->Apply(Sizes);
BENCHMARK_CAPTURE(CheckContents, i32, "i32", DLDataType{kDLInt, 32, 1})->Apply(Sizes);
BENCHMARK_CAPTURE(CheckContents, f32, "f32", DLDataType{kDLFloat, 32, 1})->Apply(Sizes);

}  // namespace
}  // namespace shapeproof::guard

int main(int count, char** words) {
  using shapeproof::guard::CheckOneSentence;
  using shapeproof::guard::Contract;
  benchmark::Initialize(&count, words);
  if (count != 2) {
    std::fputs("usage: guard_bench BERT_CONTRACT.json [--benchmark_...]\n", stderr);
    return 2;
  }
  const Contract bert = Contract::Load(words[1]);
  benchmark::RegisterBenchmark("BertShapes", CheckOneSentence, bert, &Contract::CheckShapes);
  benchmark::RegisterBenchmark("BertShapesAndContents", CheckOneSentence, bert, &Contract::Check);
  benchmark::RunSpecifiedBenchmarks();
}
