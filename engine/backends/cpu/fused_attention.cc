// AttentionRun for a few queries at a time, whose scores stay in the cache from the first product
// to the second.

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "base/status_macros.h"
#include "engine/backends/cpu/fused_kernels.h"
#include "engine/backends/cpu/gemm.h"
#include "engine/backends/portable/long_sums.h"

namespace shapeproof {
namespace {

// A block of queries has about this many scores.
constexpr int64_t kTileScores = 6144;
// Fewer queries than this do not repay packing the keys and values.
constexpr int64_t kMinQueriesToPack = 3;

struct Options {
  float scale;
  bool zeroes_nan;
  std::vector<MaskChoice> choices;  // One for each mask.
};

// A batch of matrices.
struct HeadOperand {
  static HeadOperand Of(const KernelCall& call, size_t position) {
    const auto [offset, dims, strides] = StridedOperand::Of(call, position);
    const size_t rank = dims.size();
    return {position < call.inputs.size() ? call.inputs[position].data : call.outputs[0].data,
            offset,
            Layout<1>::Of({dims.data(), rank - 2}, {strides}),
            dims[rank - 2],
            dims[rank - 1],
            {strides[rank - 2], strides[rank - 1]}};
  }

  template <typename T = float>
  T* Row(int64_t batch, int64_t row = 0) const {
    return static_cast<T*>(data) + offset + batches.Locate(batch)[0] + row * strides.row;
  }

  void* data;
  int64_t offset;
  Layout<1> batches;
  int64_t rows, columns;
  MatrixStrides strides;
};

class AttentionRun {
 public:
  AttentionRun(const CpuContext& cpu, const Options& options, const KernelCall& call,
               const std::vector<HeadOperand>& operands)
      : cpu_(cpu), options_(options), call_(call), operands_(operands) {}

  absl::Status Run() const {
    if (length_ == 0) {
      std::fill_n(static_cast<float*>(out_.data), ElementCount(call_.outputs[0].shape), 0.0F);
      return absl::OkStatus();
    }
    const int64_t blocks = CeilDiv(queries_.rows, block_rows_);
    const int64_t count = queries_.batches.count * blocks;
    // A score takes a few steps in the softmax, and an eighth of one for each multiply-add.
    const double work = static_cast<double>(queries_.batches.count * (queries_.rows + 4)) *
                        static_cast<double>(length_) *
                        (2 + static_cast<double>(depth_ + width_) / 8);
    const int64_t tasks = std::min(count, cpu_.pool.TaskCount(work));
    const int64_t scores_size = block_rows_ * padded_length_;
    const int64_t keys_size = packs_ ? depth_ * padded_length_ : 0;
    const int64_t values_size = packs_ ? length_ * PaddedColumns(cpu_, width_) : 0;
    const int64_t room =
        scores_size + keys_size + values_size + block_rows_ * PaddedColumns(cpu_, depth_);
    SP_ASSIGN_OR_RETURN(float* const memory, TakeFloats(*call_.scratch, {tasks, room}));
    const auto run = [&](int64_t task) {
      float* scores = memory + task * room;
      float* keys = scores + scores_size;
      float* values = keys + keys_size;
      const int64_t begin = count * task / tasks;
      const int64_t end = count * (task + 1) / tasks;
      for (int64_t i = begin; i < end; ++i) {
        const int64_t batch = i / blocks;
        const int64_t first = i % blocks * block_rows_;
        if (packs_ && (i == begin || first == 0)) {
          Pack(keys_, batch, keys);
          Pack(values_, batch, values);
        }
        RunBlock(batch, first, keys, values, scores, values + values_size);
      }
    };
    tasks == 1 ? run(0) : cpu_.pool.RunTasks(tasks, run);
    return absl::OkStatus();
  }

 private:
  void Pack(const HeadOperand& matrices, int64_t batch, float* panels) const {
    const int width = cpu_.gemm.panel_width;
    const float* matrix = matrices.Row(batch);
    for (int64_t column = 0; column < matrices.columns; column += width) {
      const PanelSpan span = {0, matrices.rows, column,
                              std::min<int64_t>(width, matrices.columns - column), width};
      CopyPanel(cpu_, matrix, matrices.strides, span, panels + column * matrices.rows);
    }
  }

  // `spare` has room for the block's queries.
  void RunBlock(int64_t batch, int64_t first, const float* keys, const float* values, float* scores,
                float* spare) const {
    const int64_t rows = std::min(block_rows_, queries_.rows - first);
    const auto has_nan = [&](const LeftMatrix& queries, float scale) {
      if (packs_) {
        PackedGemmHere(cpu_, {1, rows, padded_length_, depth_},
                       {queries, keys, scores, padded_length_, {scale}});
      } else {
        cpu_.matrices.dot_rows({keys_.Row(batch), length_, depth_, keys_.strides.column},
                               queries.data, scale, scores);
      }
      return Weigh(batch, first, rows, scores);
    };
    const float* queries = queries_.Row(batch, first);
    const auto [down, across] = queries_.strides;
    // A product may have overflowed that the graph keeps in range by scaling first.
    if (has_nan({queries, down, across}, options_.scale) && std::abs(options_.scale) < 1) {
      for (int64_t i = 0; i < rows * depth_; ++i) {
        spare[i] = queries[i / depth_ * down + i % depth_ * across] * options_.scale;
      }
      has_nan({spare, depth_}, 1);
    }
    if (packs_) {
      PackedGemmHere(cpu_, {1, rows, width_, length_},
                     {{scores, padded_length_}, values, out_.Row(batch, first), out_.strides.row});
    } else {
      cpu_.matrices.mix_rows({values_.Row(batch), length_, width_, values_.strides.row}, scores,
                             out_.Row(batch, first));
    }
  }

  // Turns scores into weights. Returns whether a row was NaN.
  bool Weigh(int64_t batch, int64_t first, int64_t rows, float* scores) const {
    float* const end = scores + rows * padded_length_;
    for (size_t i = 0; i < options_.choices.size(); ++i) {
      const HeadOperand& mask = operands_[fused::kFirstMask + i];
      if (call_.inputs[fused::kFirstMask + i].dtype == DType::kBool) {
        const auto* flags = mask.Row<uint8_t>(batch, first);
        for (float* row = scores; row < end; row += padded_length_, flags += mask.strides.row) {
          cpu_.matrices.choose(flags, mask.strides.column, options_.choices[i], row, length_);
        }
      } else {
        const BinaryRow add = cpu_.rows.find_binary(fused::Opcode::kAdd);
        const float* terms = mask.Row(batch, first);
        for (float* row = scores; row < end; row += padded_length_, terms += mask.strides.row) {
          add({row, false}, {terms, mask.strides.column == 0}, row, length_);
        }
      }
    }
    // Padding with no weight lets a short row go in whole vectors.
    const int64_t length = std::max<int64_t>(length_, cpu_.gemm.panel_width / 2);
    for (float* row = scores; row < end; row += padded_length_) {
      std::fill(row + length_, row + length, -std::numeric_limits<float>::infinity());
    }
    bool has_nan = false;
    for (float* row = scores; row < end; row += padded_length_) {
      cpu_.rows.softmax(row, row, length);
      // One NaN makes the whole row NaN.
      has_nan |= std::isnan(*row);
      if (options_.zeroes_nan && std::isnan(*row)) std::fill_n(row, length_, 0.0F);
    }
    return has_nan;
  }

  const CpuContext& cpu_;
  const Options& options_;
  const KernelCall& call_;
  const std::vector<HeadOperand>& operands_;
  const HeadOperand& queries_ = operands_[fused::kQueries];
  const HeadOperand& keys_ = operands_[fused::kKeys];
  const HeadOperand& values_ = operands_[fused::kValues];
  const HeadOperand& out_ = operands_.back();
  const int64_t depth_ = keys_.rows;
  const int64_t length_ = keys_.columns;
  const int64_t width_ = values_.columns;
  const int64_t padded_length_ = PaddedColumns(cpu_, length_);
  const bool packs_ = queries_.rows >= kMinQueriesToPack || queries_.strides.column != 1 ||
                      keys_.strides.row != 1 || values_.strides.column != 1 || depth_ > kStretch;
  const int64_t block_rows_ =
      packs_ ? std::clamp<int64_t>(kTileScores / kTileRows / (padded_length_ + 1), 2, 8) * kTileRows
             : 1;
};

}  // namespace

KernelOr CreateFusedAttention(const CpuContext& cpu, const KernelRequest& request) {
  const NodeAttributes attributes = AttributesOf(request);
  Options options = {attributes.Float("scale"), attributes.Flag("zeroes_nan"), {}};
  const auto& constants = attributes.List<float>("constants");
  const auto& keeps = attributes.List("keeps");
  for (size_t i = 0; i < keeps.size(); i += 2) {
    options.choices.push_back(
        {{constants[i], constants[i + 1]}, {keeps[i] != 0, keeps[i + 1] != 0}});
  }
  return KernelOf([&cpu, options](const KernelCall& call) {
    const auto& operands = call.memo.Get([&] {
      std::vector<HeadOperand> all;
      for (size_t i = 0; i <= call.inputs.size(); ++i) all.push_back(HeadOperand::Of(call, i));
      return all;
    });
    return AttentionRun(cpu, options, call, operands).Run();
  });
}

}  // namespace shapeproof
