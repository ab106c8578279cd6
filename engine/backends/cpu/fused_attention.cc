// AttentionRun for a few queries at a time, whose scores stay in the cache from the first product
// to the second.

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <numeric>
#include <optional>
#include <vector>

#include "base/status_macros.h"
#include "engine/backends/cpu/attention_mask.h"
#include "engine/backends/cpu/fused_kernels.h"
#include "engine/backends/cpu/gemm.h"
#include "engine/backends/cpu/growing_cache.h"
#include "engine/backends/portable/long_sums.h"

namespace shapeproof {
namespace {

// A block of queries has about this many scores.
constexpr int64_t kTileScores = 6144;
// Fewer queries than this do not repay packing the keys and values.
constexpr int64_t kMinQueriesToPack = 3;

struct Options {
  float scale;
  fused::ZeroedRows zeroed;
  std::vector<MaskChoice> choices;  // One for each mask.
};

bool AppendsToCaches(const KernelCall& call) { return call.outputs.size() > 1; }

// The usual ones need no allocation.
struct HeadOperands {
  static HeadOperands Of(const KernelCall& call, const Options& options) {
    const auto tokens = [&](size_t which) {
      return HeadOperand::Of(call, which,
                             (AppendsToCaches(call) ? call.outputs : call.inputs)[which]);
    };
    HeadOperands all = {
        HeadOperand::Of(call, fused::kQueries, call.inputs[fused::kQueries]), tokens(fused::kKeys),
        tokens(fused::kValues),
        HeadOperand::Of(call, fused::kFirstMask + options.choices.size(), call.outputs[0])};
    for (const MaskChoice& choice : options.choices) {
      all.masks.emplace_back(call, fused::kFirstMask + all.masks.size(), choice);
    }
    return all;
  }

  HeadOperand queries, keys, values, out;
  absl::InlinedVector<AttentionMask, 2> masks = {};
};

bool ReadsWholeCaches(const KernelCall& call) {
  return std::ranges::all_of(std::array{fused::kKeys, fused::kValues}, [&](size_t which) {
    const DeviceTensor& present = call.outputs[which];
    return HeadOperand::Of(call, which, present)
        .LiesInBlocks(present.shape.end()[-2] * present.shape.back());
  });
}

// For the keys or the values. It has nothing to write unless the step appends.
GrowingCache GrowingCacheOf(const KernelCall& call, fused::AttentionInput which) {
  if (!AppendsToCaches(call)) return {};
  return {call.inputs[which], call.inputs.end()[which == fused::kKeys ? -2 : -1],
          call.outputs[which]};
}

class AttentionRun {
 public:
  AttentionRun(const CpuContext& cpu, const Options& options, const KernelCall& call,
               const HeadOperands& operands)
      : cpu_(cpu), options_(options), call_(call), operands_(operands) {}

  absl::Status Run() const {
    if (length_ == 0 || ElementCount(call_.outputs[0].shape) == 0) {
      WriteCaches(/*with_past=*/true);
      std::fill_n(static_cast<float*>(out_.data), ElementCount(call_.outputs[0].shape), 0.0F);
      return absl::OkStatus();
    }
    // A score takes a few steps in the softmax, and an eighth of one for each multiply-add.
    const double work = static_cast<double>(queries_.batches.count * (queries_.rows + 4)) *
                        static_cast<double>(length_) *
                        (2 + static_cast<double>(depth_ + width_) / 8);
    const int64_t tasks = cpu_.pool.TaskCount(work);
    return packs_ ? RunPacked(tasks) : RunUnpacked(tasks);
  }

 private:
  // The keys and values of one member of the batch.
  struct Packed {
    float *keys, *values;
    std::optional<float> score_bound = {};
  };

  void WriteCaches(bool with_past) const {
    key_cache_.Write(cpu_, with_past);
    value_cache_.Write(cpu_, with_past);
  }

  TokenRows KeysOf(int64_t batch) const {
    return {keys_.dtype, keys_.Matrix(batch), length_, depth_, keys_.strides.column};
  }
  TokenRows ValuesOf(int64_t batch) const {
    return {values_.dtype, values_.Matrix(batch), length_, width_, values_.strides.row};
  }

  // Whether the groups of this many heads read each matrix of the caches whole, once and in order.
  bool CanCarry(int64_t heads) const {
    const int64_t count = queries_.batches.count / heads;
    bool can =
        key_cache_.StartsWith(KeysOf(0), count) && value_cache_.StartsWith(ValuesOf(0), count);
    for (int64_t i = 1; i < count && can; ++i) {
      can = keys_.Matrix(i * heads) == key_cache_.Carrying(i).rows &&
            values_.Matrix(i * heads) == value_cache_.Carrying(i).rows;
    }
    return can;
  }

  absl::Status RunPacked(int64_t most_tasks) const {
    WriteCaches(/*with_past=*/true);
    const int64_t blocks = CeilDiv(queries_.rows, block_rows_);
    const int64_t count = queries_.batches.count * blocks;
    const int64_t tasks = std::min(count, most_tasks);
    const int64_t scores_size = block_rows_ * padded_length_;
    const int64_t keys_size = depth_ * padded_length_;
    const int64_t values_size = length_ * PaddedColumns(cpu_, width_);
    const bool widens = keys_.dtype != DType::kF32 || values_.dtype != DType::kF32;
    const int64_t spare_size = std::max(block_rows_ * PaddedColumns(cpu_, depth_),
                                        widens ? padded_length_ * std::max(depth_, width_) : 0);
    const int64_t room = scores_size + keys_size + values_size + spare_size;
    SP_ASSIGN_OR_RETURN(float* const memory, TakeFloats(*call_.scratch, {tasks, room}));
    const auto run = [&](int64_t task) {
      float* scores = memory + task * room;
      Packed packed = {scores + scores_size, scores + scores_size + keys_size};
      float* const spare = packed.values + values_size;
      const int64_t begin = count * task / tasks;
      const int64_t end = count * (task + 1) / tasks;
      for (int64_t i = begin; i < end; ++i) {
        const int64_t batch = i / blocks;
        const int64_t first = i % blocks * block_rows_;
        if (i == begin || first == 0) {
          if (i == begin || keys_.Matrix(batch) != keys_.Matrix(batch - 1))
            Pack(keys_, batch, packed.keys, spare);
          if (i == begin || values_.Matrix(batch) != values_.Matrix(batch - 1)) {
            Pack(values_, batch, packed.values, spare);
          }
          packed.score_bound.reset();
        }
        RunBlock(batch, first, packed, scores, spare);
      }
    };
    tasks == 1 ? run(0) : cpu_.pool.RunTasks(tasks, run);
    return absl::OkStatus();
  }

  // Heads that share their keys and values go together, as far as that leaves each thread work.
  absl::Status RunUnpacked(int64_t most_tasks) const {
    const int64_t sharers = std::gcd(keys_.Repeats(), values_.Repeats());
    const int64_t threads = std::min<int64_t>(most_tasks, cpu_.pool.threads());
    int64_t heads = std::clamp<int64_t>(queries_.batches.count / threads, 1, sharers);
    while (sharers % heads != 0) --heads;
    const int64_t count = queries_.batches.count / heads, tasks = std::min(count, most_tasks);
    // A cache that grows by a token mostly finds its room.
    const auto longest = static_cast<int64_t>(std::bit_ceil<uint64_t>(padded_length_));
    const int64_t room = heads * queries_.rows * (longest + std::max(depth_, width_));
    SP_ASSIGN_OR_RETURN(float* const memory, TakeFloats(*call_.scratch, {tasks, room}));
    const int64_t sums = heads * queries_.rows * width_;
    SP_ASSIGN_OR_RETURN(double* const totals, call_.scratch->Take<double>(tasks * sums));
    const bool carries = CanCarry(heads);
    WriteCaches(/*with_past=*/!carries);
    cpu_.pool.RunTasks(tasks, [&](int64_t task) {
      for (int64_t i = count * task / tasks; i < count * (task + 1) / tasks; ++i) {
        const int64_t batch = i * heads;
        float* scores = memory + task * room;
        WeighSharers(batch, heads, carries ? key_cache_.Carrying(i) : KeysOf(batch), scores);
        MixSharers(batch, heads, carries ? value_cache_.Carrying(i) : ValuesOf(batch), scores,
                   totals + task * sums);
      }
    });
    return absl::OkStatus();
  }

  // In these two, the scores are followed by room for a row of each query.
  void WeighSharers(int64_t batch, int64_t heads, const TokenRows& keys, float* scores) const {
    const int64_t each = queries_.rows, rows = heads * each;
    float* const dense = scores + rows * padded_length_;
    const auto has_nan = [&](float before, float after) {
      for (int64_t row = 0; row < rows; ++row) {
        const float* query = queries_.Row(batch + row / each, row % each);
        for (int64_t i = 0; i < depth_; ++i) dense[row * depth_ + i] = query[i] * before;
      }
      cpu_.attention.score(keys, dense, rows, after, scores, padded_length_);
      bool found = false;
      for (int64_t head = 0; head < heads; ++head) {
        found |= Weigh(batch + head, 0, each, length_, scores + head * each * padded_length_);
      }
      return found;
    };
    if (has_nan(1, options_.scale) && MayOverflow()) has_nan(options_.scale, 1);
  }

  void MixSharers(int64_t batch, int64_t heads, const TokenRows& values, float* weights,
                  double* totals) const {
    const int64_t each = queries_.rows, rows = heads * each;
    float* const sums = weights + rows * padded_length_;
    std::fill_n(totals, rows * width_, 0.0);
    for (int64_t first = 0; first < length_; first += kStretch) {
      cpu_.attention.mix(values.Part(first, std::min(kStretch, length_ - first)), weights + first,
                         rows, padded_length_, sums);
      for (int64_t i = 0; i < rows * width_; ++i) totals[i] += sums[i];
    }
    for (int64_t row = 0; row < rows; ++row) {
      std::copy_n(totals + row * width_, width_, out_.Row(batch + row / each, row % each));
    }
  }

  // Whether a product may overflow that the graph keeps in range by scaling first.
  bool MayOverflow() const { return std::abs(options_.scale) < 1; }

  // Narrow keys or values are widened into `spare` first.
  void Pack(const HeadOperand& matrices, int64_t batch, float* panels, float* spare) const {
    const int width = cpu_.gemm.panel_width;
    const float* matrix = spare;
    MatrixStrides strides = matrices.strides;
    if (matrices.dtype == DType::kF32) {
      matrix = matrices.Row(batch);
    } else {
      const bool of_keys = &matrices == &keys_;
      const TokenRows tokens = of_keys ? KeysOf(batch) : ValuesOf(batch);
      for (int64_t i = 0; i < length_; ++i) {
        cpu_.gemm.For(tokens.dtype)
            .widen(tokens.Part(i, 1).rows, spare + i * tokens.size, tokens.size);
      }
      (of_keys ? strides.column : strides.row) = tokens.size;
    }
    for (int64_t column = 0; column < matrices.columns; column += width) {
      const PanelSpan span = {0, matrices.rows, column,
                              std::min<int64_t>(width, matrices.columns - column), width};
      CopyPanel(cpu_, matrix, strides, span, panels + column * matrices.rows);
    }
  }

  // No score is beyond this. Infinite if an operand is not finite, since 0 times that is not 0.
  float ScoreBound(int64_t batch, const Packed& packed) const {
    const auto largest = [&](const float* data, int64_t size) {
      return cpu_.attention.magnitude({data, 1, size, 0});
    };
    const float product = cpu_.attention.magnitude(
                              {queries_.Row(batch), queries_.rows, depth_, queries_.strides.row}) *
                          largest(packed.keys, depth_ * padded_length_) *
                          static_cast<float>(depth_);
    const bool is_finite =
        product < 1e30F &&
        std::isfinite(largest(packed.values, length_ * PaddedColumns(cpu_, width_)));
    return is_finite ? product * std::abs(options_.scale) : INFINITY;
  }

  // How many keys these queries need. A lone mask may leave the rest with no weight.
  int64_t KeysInReach(int64_t batch, int64_t first, int64_t rows, Packed& packed) const {
    if (operands_.masks.size() != 1 || queries_.strides.column != 1) return length_;
    const auto keys = [&](float bound) {
      return operands_.masks[0].KeysWithWeight(batch, first, rows, bound);
    };
    if (!packed.score_bound) {
      // The bound is worth finding only if it may save a panel.
      if (keys(0) + cpu_.gemm.panel_width > length_) return length_;
      packed.score_bound = ScoreBound(batch, packed);
    }
    return *packed.score_bound < 1e30F ? keys(*packed.score_bound) : length_;
  }

  // `spare` has room for the block's queries.
  void RunBlock(int64_t batch, int64_t first, Packed& packed, float* scores, float* spare) const {
    const int64_t rows = std::min(block_rows_, queries_.rows - first);
    const int64_t keys = KeysInReach(batch, first, rows, packed);
    const auto has_nan = [&](const LeftMatrix& queries, float scale) {
      PackedGemmHere(cpu_, {1, rows, PaddedColumns(cpu_, keys), depth_},
                     {queries, packed.keys, scores, padded_length_, {scale}});
      return Weigh(batch, first, rows, keys, scores);
    };
    const float* queries = queries_.Row(batch, first);
    const auto [down, across] = queries_.strides;
    if (has_nan({queries, down, across}, options_.scale) && MayOverflow()) {
      for (int64_t i = 0; i < rows * depth_; ++i) {
        spare[i] = queries[i / depth_ * down + i % depth_ * across] * options_.scale;
      }
      has_nan({spare, depth_}, 1);
    }
    // Panels lie one after another only if all their rows are used.
    const int64_t step = keys == length_ ? width_ : cpu_.gemm.panel_width;
    float* const out = out_.Row(batch, first);
    for (int64_t column = 0; column < width_; column += step) {
      PackedGemmHere(cpu_, {1, rows, std::min(step, width_ - column), keys},
                     {{scores, padded_length_},
                      packed.values + column * length_,
                      out + column,
                      out_.strides.row});
    }
  }

  // Turns the scores of the first `keys` keys into weights. Returns whether a row was NaN.
  bool Weigh(int64_t batch, int64_t first, int64_t rows, int64_t keys, float* scores) const {
    float* const end = scores + rows * padded_length_;
    for (const AttentionMask& mask : operands_.masks) {
      mask.Apply(cpu_, batch, first, rows, keys, scores, padded_length_);
    }
    // Padding with no weight lets a short row go in whole vectors.
    const int64_t length = std::max<int64_t>(keys, cpu_.gemm.panel_width / 2);
    for (float* row = scores; row < end; row += padded_length_) {
      std::fill(row + keys, row + length, -std::numeric_limits<float>::infinity());
    }
    bool has_nan = false;
    for (float* row = scores; row < end; row += padded_length_) {
      if (options_.zeroed == fused::ZeroedRows::kHidden &&
          cpu_.rows.largest(row, length) == -INFINITY) {
        std::fill_n(row, keys, 0.0F);
        continue;
      }
      cpu_.rows.softmax(row, row, length);
      // One NaN makes the whole row NaN.
      has_nan |= std::isnan(*row);
      if (options_.zeroed == fused::ZeroedRows::kNan && std::isnan(*row))
        std::fill_n(row, keys, 0.0F);
    }
    return has_nan;
  }

  const CpuContext& cpu_;
  const Options& options_;
  const KernelCall& call_;
  const HeadOperands& operands_;
  const HeadOperand& queries_ = operands_.queries;
  const HeadOperand& keys_ = operands_.keys;
  const HeadOperand& values_ = operands_.values;
  const HeadOperand& out_ = operands_.out;
  const GrowingCache key_cache_ = GrowingCacheOf(call_, fused::kKeys);
  const GrowingCache value_cache_ = GrowingCacheOf(call_, fused::kValues);
  const int64_t depth_ = keys_.rows;
  const int64_t length_ = keys_.columns;
  const int64_t width_ = values_.columns;
  const int64_t padded_length_ = PaddedColumns(cpu_, length_);
  const bool packs_ = queries_.rows >= kMinQueriesToPack || queries_.strides.column != 1 ||
                      keys_.strides.row != 1 || values_.strides.column != 1 || depth_ > kStretch;
  const int64_t block_rows_ =
      std::clamp<int64_t>(kTileScores / kTileRows / (padded_length_ + 1), 2, 8) * kTileRows;
};

}  // namespace

KernelOr CreateFusedAttention(const CpuContext& cpu, const KernelRequest& request) {
  const NodeAttributes attributes = AttributesOf(request);
  Options options = {
      attributes.Float("scale"), static_cast<fused::ZeroedRows>(attributes.Int("zeroed_rows")), {}};
  const auto& constants = attributes.List<float>("constants");
  const auto& keeps = attributes.List("keeps");
  for (size_t i = 0; i < keeps.size(); i += 2) {
    options.choices.push_back(
        {{constants[i], constants[i + 1]}, {keeps[i] != 0, keeps[i + 1] != 0}});
  }
  std::unique_ptr<Kernel> kernel = KernelOf([&cpu, options](const KernelCall& call) {
    const auto& operands = call.memo.Get([&] { return HeadOperands::Of(call, options); });
    return AttentionRun(cpu, options, call, operands).Run();
  });
  if (request.output_dtypes.size() == 1) return kernel;
  return GrowingInPlace(std::move(kernel), fused::kKeys, ReadsWholeCaches);
}

}  // namespace shapeproof
