#include "engine/backends/cpu/attention_mask.h"

#include <algorithm>
#include <array>

namespace shapeproof {
namespace {

// No key counts as hidden unless its mask takes away at least this much.
constexpr float kLeastPenalty = 4096;
// A row needs one key that loses no more than this. The hidden keys then lie so far below that one
// that their exponentials are 0, even after rounding.
constexpr float kMostForShown = 1024;

}  // namespace

AttentionMask::AttentionMask(const KernelCall& call, size_t position, const MaskChoice& choice)
    : operand_(HeadOperand::Of(call, position, call.inputs[position])),
      choice_(choice),
      tests_(call, position) {}

void AttentionMask::Apply(const CpuContext& cpu, int64_t batch, int64_t first_query,
                          int64_t queries, int64_t keys, float* scores, int64_t stride) const {
  const int64_t step = operand_.strides.column, matrix = operand_.Start(batch);
  const BinaryRow add = cpu.rows.find_binary(fused::Opcode::kAdd);
  for (int64_t i = 0; i < queries; ++i) {
    for (const auto [row, begin, end] : tests_.RunsOf(first_query + i, 0, keys)) {
      const int64_t start = matrix + row * operand_.strides.row + begin * step;
      float* const masked = scores + i * stride + begin;
      if (operand_.dtype == DType::kBool) {
        cpu.matrices.choose(static_cast<const uint8_t*>(operand_.data) + start, step, choice_,
                            masked, end - begin);
      } else {
        add({masked, false}, {static_cast<const float*>(operand_.data) + start, step == 0}, masked,
            end - begin);
      }
    }
  }
}

template <typename T, typename Penalty>
int64_t AttentionMask::KeysBeforeHidden(int64_t batch, int64_t first_query, int64_t queries,
                                        float least, const Penalty& penalty) const {
  const T* const matrix = operand_.Row<T>(batch);
  const int64_t step = operand_.strides.column;
  const auto last_penalty = [&](const MaskRun& run) {
    return penalty(matrix[run.row * operand_.strides.row + (run.end - 1) * step]);
  };
  const auto end_of_unhidden = [&](MaskRun run) {
    while (run.end > run.begin && last_penalty(run) >= least)
      run.end = step == 0 ? run.begin : run.end - 1;
    return run.end;
  };
  // A table's rows serve many queries, and some hide all.
  std::array<int64_t, 1 << fused::kMaxMaskTests> table_ends;
  table_ends.fill(-1);
  const int64_t all = operand_.columns;
  const auto keys_of = [&](int64_t query) {
    for (MaskRuns runs = tests_.RunsOf(query, 0, all); !runs.empty(); runs.pop_back()) {
      MaskRun& run = runs.back();
      if (!tests_.empty()) {
        int64_t& table_end = table_ends[run.row];
        if (table_end < 0) table_end = end_of_unhidden({run.row, 0, all});
        run.end = std::min(run.end, table_end);
      }
      run.end = end_of_unhidden(run);
      if (run.end > run.begin) return last_penalty(run) <= kMostForShown ? run.end : all;
    }
    return all;
  };
  if (tests_.empty() && operand_.strides.row == 0) return keys_of(first_query);
  int64_t keys = 0;
  for (int64_t i = queries - 1; i >= 0 && keys < all; --i) {
    keys = std::max(keys, keys_of(first_query + i));
  }
  return keys;
}

int64_t AttentionMask::KeysWithWeight(int64_t batch, int64_t first_query, int64_t queries,
                                      float bound) const {
  const float least = kLeastPenalty + 3 * bound;
  if (operand_.dtype != DType::kBool) {
    return KeysBeforeHidden<float>(batch, first_query, queries, least,
                                   [](float term) { return -term; });
  }
  // A score that is not kept becomes 0, which is within the bound too.
  const float penalties[] = {-choice_.constants[0], -choice_.constants[1]};
  return KeysBeforeHidden<uint8_t>(batch, first_query, queries, least,
                                   [&](uint8_t flag) { return penalties[flag != 0 ? 1 : 0]; });
}

}  // namespace shapeproof
