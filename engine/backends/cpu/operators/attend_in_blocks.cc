// Attention of many queries. A head of keys and values is cut into panels once, for all the heads
// that share it. A block of queries then goes through both products, with only the keys in reach.

#include "engine/backends/cpu/gemm.h"
#include "engine/backends/cpu/operators/attend.h"

namespace shapeproof {
namespace {

constexpr int64_t kQueriesInBlock = int64_t{4} * kTileRows;

class BlockedAttention {
 public:
  BlockedAttention(const CpuCall& c, const AttentionTask<float>& task) : c_(c), task_(task) {
    for (int64_t batch = 0; batch < task.batches; ++batch) {
      longest_ = std::max(longest_, task.ReachOf(batch, 0, tokens_).end);
    }
    longest_ = PaddedColumns(cpu_, longest_);
    // Rows that lay a power of two apart would crowd into a few sets of the cache.
    score_stride_ = longest_ | panel_;
  }

  absl::Status Run() const {
    const int64_t blocks = CeilDiv(tokens_, kQueriesInBlock);
    const int64_t count = task_.batches * task_.key.count * blocks;
    const double work = static_cast<double>(task_.batches * task_.query.count * tokens_) *
                        static_cast<double>(longest_) *
                        (2 + static_cast<double>(depth_ + width_) / 8);
    const int64_t tasks = std::min(count, cpu_.pool.TaskCount(work));
    const int64_t room =
        longest_ * (depth_ + PaddedColumns(cpu_, width_)) + kQueriesInBlock * score_stride_;
    SP_ASSIGN_OR_RETURN(float* const memory, c_.Take<float>({tasks, room}));
    cpu_.pool.RunTasks(tasks, [&](int64_t number) {
      float* keys = memory + number * room;
      float* values = keys + longest_ * depth_;
      float* scores = values + longest_ * PaddedColumns(cpu_, width_);
      const int64_t begin = count * number / tasks, end = count * (number + 1) / tasks;
      for (int64_t i = begin; i < end; ++i) {
        const int64_t group = i / blocks, turn = i % blocks;
        const int64_t batch = group / task_.key.count, shared = group % task_.key.count;
        if (i == begin || turn == 0) Pack(batch, shared, keys, values);
        // Late queries see more keys than early ones, so a task takes from both ends.
        const int64_t block = turn % 2 == 0 ? turn / 2 : blocks - 1 - turn / 2;
        for (int64_t head = shared * sharers_; head < (shared + 1) * sharers_; ++head) {
          RunBlock({batch, head, block * kQueriesInBlock}, keys, values, scores);
        }
      }
    });
    return absl::OkStatus();
  }

 private:
  void Pack(int64_t batch, int64_t head, float* keys, float* values) const {
    const KeySpan span = task_.ReachOf(batch, 0, tokens_);
    const int width = cpu_.gemm.panel_width;
    for (int64_t key = span.begin & -panel_; key < span.end; key += panel_) {
      CopyPanel(cpu_, task_.key.As<float>().At(batch, head, 0), {1, task_.key.token_stride},
                {0, depth_, key, std::min(panel_, span.end - key), width}, keys + key * depth_);
    }
    for (int64_t column = 0; column < width_; column += panel_) {
      CopyPanel(cpu_, task_.value.As<float>().At(batch, head, 0), {task_.value.token_stride, 1},
                {span.begin, span.size(), column, std::min(panel_, width_ - column), width},
                values + column * longest_ + span.begin * panel_);
    }
  }

  void RunBlock(QueryPlace first, const float* keys, const float* values, float* scores) const {
    const auto [batch, head, query] = first;
    const int64_t rows = std::min(kQueriesInBlock, tokens_ - query);
    const int64_t out_stride = task_.out.token_stride;
    float* const out = task_.out.At(batch, head, query);
    const KeySpan span = task_.ReachOf(batch, query, query + rows);
    if (span.size() == 0) {
      for (int64_t row = 0; row < rows; ++row) std::fill_n(out + row * out_stride, width_, 0.0F);
      return;
    }
    const int64_t left = span.begin & -panel_;
    PackedGemmHere(cpu_, {1, rows, PaddedColumns(cpu_, span.end) - left, depth_},
                   {{task_.query.At(batch, head, query), task_.query.token_stride},
                    keys + left * depth_,
                    scores + left,
                    score_stride_,
                    {task_.Scale()}});
    float* const weights = scores + span.begin;
    float shares[kQueriesInBlock];
    for (int64_t row = 0; row < rows; ++row) {
      const Exponentials sum = WeighKeys(cpu_.attention, task_, {batch, head, query + row}, span,
                                         weights + row * score_stride_);
      SharesOf({&sum, 1}, task_.SinkOf(head), &shares[row]);
    }
    for (int64_t column = 0; column < width_; column += panel_) {
      PackedGemmHere(cpu_, {1, rows, std::min(panel_, width_ - column), span.size()},
                     {{weights, score_stride_},
                      values + column * longest_ + span.begin * panel_,
                      out + column,
                      out_stride});
    }
    for (int64_t row = 0; row < rows; ++row) {
      float* line = out + row * out_stride;
      multiply_({line, false}, {&shares[row], true}, line, width_);
    }
  }

  const CpuCall& c_;
  const CpuContext& cpu_ = c_.cpu;
  const AttentionTask<float>& task_;
  const BinaryRow multiply_ = cpu_.rows.find_binary(fused::Opcode::kMul);
  const int64_t panel_ = cpu_.gemm.panel_width;
  const int64_t tokens_ = task_.query.tokens, depth_ = task_.key.size, width_ = task_.value.size;
  const int64_t sharers_ = task_.query.count / task_.key.count;
  int64_t longest_ = 0;  // The most keys in reach, in whole panels.
  int64_t score_stride_;
};

}  // namespace

absl::Status AttendInBlocks(const CpuCall& c, const AttentionTask<float>& task) {
  return BlockedAttention(c, task).Run();
}

}  // namespace shapeproof
