// Attention of a few queries, which is bound by memory. Each key and value is fetched once, for all
// the heads that share it. The keys go in parts, so that threads can share one head.

#include "engine/backends/cpu/growing_cache.h"
#include "engine/backends/cpu/operators/attend.h"

namespace shapeproof {
namespace {

constexpr int64_t kKeysInPart = 256;

class PartedAttention {
 public:
  PartedAttention(const CpuCall& c, const AttentionTask<float>& task) : c_(c), task_(task) {
    int64_t longest = 1;
    for (int64_t batch = 0; batch < task.batches; ++batch) {
      longest = std::max({longest, task.ReachOf(batch, 0, tokens_).end, task.start(batch)});
    }
    parts_ = CeilDiv(longest, kKeysInPart);
    part_keys_ = CeilDiv(longest, parts_);
  }

  absl::Status Run() {
    const int64_t groups = task_.batches * task_.key.count;
    SP_ASSIGN_OR_RETURN(mixed_, c_.Take<float>({groups, parts_, rows_, width_}));
    SP_ASSIGN_OR_RETURN(sums_, c_.Take<Exponentials>({groups, rows_, parts_}));
    SP_RETURN_IF_ERROR(c_.ForEachWith<float>(
        rows_ * (depth_ + kKeysInPart), groups * parts_,
        part_keys_ * (depth_ + width_) * (2 + rows_ / 4),
        [&](int64_t item, float* room) { RunPart(item / parts_, item % parts_, room); }));
    return c_.ForEachWith<float>(
        parts_, groups * rows_, parts_ * width_,
        [&](int64_t item, float* room) { JoinParts(item / rows_, item % rows_, room); });
  }

 private:
  // Those of `whole` that are not in `span` are copied here, since no kernel will read them.
  TokenRows RowsIn(const CachedHeads& heads, int64_t batch, int64_t head, KeySpan whole,
                   KeySpan span) const {
    const KeySpan carried = whole.Within({0, heads.past.data != nullptr ? task_.start(batch) : 0});
    TokenRows rows = {heads.dtype, heads.Row(batch, head, span.begin), span.size(), heads.size,
                      heads.token_stride};
    if (carried.size() == 0) return rows;
    heads.Carry(batch, head, carried.Within({0, span.begin}));
    heads.Carry(batch, head, carried.Within({span.end, whole.end}));
    rows.carried = carried.Within(span).size();
    if (rows.carried > 0) rows.past = heads.PastRow(batch, head, span.begin);
    rows.streams = heads.past.batch_stride >= kElementsToStream;
    return rows;
  }

  void RunPart(int64_t group, int64_t part, float* room) const {
    const SimdAttention& simd = c_.cpu.attention;
    const int64_t batch = group / task_.key.count, shared = group % task_.key.count;
    const KeySpan whole = {part * part_keys_, (part + 1) * part_keys_};
    const KeySpan span = task_.ReachOf(batch, 0, tokens_).Within(whole);
    const TokenRows keys = RowsIn(task_.key, batch, shared, whole, span);
    const TokenRows values = RowsIn(task_.value, batch, shared, whole, span);
    float *queries = room, *scores = room + rows_ * depth_;
    for (int64_t row = 0; row < rows_; ++row) {
      std::copy_n(task_.query.At(batch, HeadOf(shared, row), row % tokens_), depth_,
                  queries + row * depth_);
    }
    simd.score(keys, queries, rows_, task_.Scale(), scores, kKeysInPart);
    for (int64_t row = 0; row < rows_; ++row) {
      sums_[(group * rows_ + row) * parts_ + part] =
          WeighKeys(simd, task_, {batch, HeadOf(shared, row), row % tokens_}, span,
                    scores + row * kKeysInPart);
    }
    simd.mix(values, scores, rows_, kKeysInPart, mixed_ + (group * parts_ + part) * rows_ * width_);
  }

  void JoinParts(int64_t group, int64_t row, float* shares) const {
    const int64_t batch = group / task_.key.count, head = HeadOf(group % task_.key.count, row);
    SharesOf({sums_ + (group * rows_ + row) * parts_, static_cast<size_t>(parts_)},
             task_.SinkOf(head), shares);
    c_.cpu.matrices.mix_rows(
        {mixed_ + (group * parts_ * rows_ + row) * width_, parts_, width_, rows_ * width_}, shares,
        task_.out.At(batch, head, row % tokens_));
  }

  int64_t HeadOf(int64_t shared, int64_t row) const { return shared * sharers_ + row / tokens_; }

  const CpuCall& c_;
  const AttentionTask<float>& task_;
  const int64_t tokens_ = task_.query.tokens, depth_ = task_.key.size, width_ = task_.value.size;
  const int64_t sharers_ = task_.query.count / task_.key.count;
  const int64_t rows_ = sharers_ * tokens_;  // The queries that share a head of keys.
  int64_t parts_, part_keys_;
  float* mixed_ = nullptr;
  Exponentials* sums_ = nullptr;
};

}  // namespace

absl::Status AttendInParts(const CpuCall& c, const AttentionTask<float>& task) {
  return PartedAttention(c, task).Run();
}

}  // namespace shapeproof
