#include "engine/backends/cpu/nbits_product.h"

#include <algorithm>
#include <utility>

#include "base/status_macros.h"
#include "engine/backends/cpu/fused_kernels.h"
#include "engine/backends/cpu/gemm.h"
#include "engine/backends/cpu/nbits_weights.h"

namespace shapeproof {
namespace {

class NBitsKernel final : public Kernel {
 public:
  NBitsKernel(const CpuContext& cpu, const KernelRequest& request, NBitsWeights weights)
      : cpu_(cpu),
        weights_(std::move(weights)),
        activation_(ActivationOf(cpu, request)),
        quantizes_(AttributesOf(request).Int("accuracy_level") == kInt8Accuracy),
        width_(cpu.gemm.panel_width),
        panels_(CeilDiv(weights_.columns, width_)) {}

  absl::Status Launch(const KernelCall& call) override {
    const int64_t rows = ElementCount(call.outputs[0].shape) / weights_.columns;
    if (quantizes_) return MultiplyQuantized(call, rows);
    return rows <= kMaxRowsOnCodes ? MultiplyFewRows(call, rows) : MultiplyDequantized(call, rows);
  }

  bool Reads(int input) const override {
    return input == fused::kNBitsData || input == fused::kNBitsAddend;
  }

 private:
  static constexpr int64_t kInt8Accuracy = 4;
  // With more rows of f32, it pays to turn the codes into floats only once.
  static constexpr int64_t kMaxRowsOnCodes = 2;
  // So many bytes of quantised rows stay in the L2 cache while the panels go by.
  static constexpr int64_t kRowBlockBytes = 192 << 10;
  static constexpr int64_t kMinRowBlock = 64;
  // From so many rows of f32 on, they outgrow that cache, and each reading serves several panels.
  static constexpr int64_t kRowsForBands = 64;
  static constexpr int64_t kPanelsInBand = 4;

  // Some rows, and some panels.
  struct Part {
    int64_t row, rows, panel, panels;
  };

  // The outputs as a grid of tasks.
  struct Grid {
    int64_t tasks() const { return row_parts * panel_parts; }

    Part At(int64_t task) const {
      const int64_t tiles = CeilDiv(rows, kNBitsTileRows);
      const auto row = [&](int64_t i) {
        return std::min(rows, tiles * i / row_parts * kNBitsTileRows);
      };
      const auto panel = [&](int64_t i) { return panels * i / panel_parts; };
      const int64_t r = task / panel_parts, p = task % panel_parts;
      return {row(r), row(r + 1) - row(r), panel(p), panel(p + 1) - panel(p)};
    }

    int64_t rows, panels, row_parts, panel_parts;
  };

  Grid Cut(int64_t rows) const {
    // Fetching a weight takes as long as a few rows of multiply-adds with it.
    const double bytes = static_cast<double>(panels_ * weights_.layout.panel_bytes());
    int64_t tasks = cpu_.pool.TaskCount(bytes * static_cast<double>(rows + 3) / 8);
    // Short streams would not reach the speed of memory.
    if (rows < kNBitsManyRows) tasks = std::min<int64_t>(tasks, cpu_.pool.threads());
    const int64_t panel_parts = std::min(tasks, panels_);
    return {rows, panels_, std::min(tasks / panel_parts, CeilDiv(rows, kNBitsTileRows)),
            panel_parts};
  }

  NBitsProduct ProductOf(const KernelCall& call, const Part& part) const {
    const int64_t columns = weights_.columns, first = part.panel * width_;
    const int64_t start = part.row * columns + first;
    const auto* addend = OptionalElements<float>(call.inputs, fused::kNBitsAddend);
    const float* bias = weights_.bias.get();
    return {weights_.layout,
            weights_.Panel(part.panel),
            part.rows,
            std::min(part.panels * width_, columns - first),
            Elements<float>(call.outputs[0]) + start,
            columns,
            {1, bias != nullptr ? bias + first : nullptr,
             addend != nullptr ? addend + start : nullptr, columns, activation_}};
  }

  const float* RowOf(const KernelCall& call, int64_t row) const {
    return Elements<float>(call.inputs[fused::kNBitsData]) + row * weights_.depth;
  }

  absl::Status MultiplyQuantized(const KernelCall& call, int64_t rows) const {
    const NBitsLayout& layout = weights_.layout;
    const int64_t groups = layout.groups();
    const Grid grid = Cut(rows);
    const int64_t room_bytes = rows < kNBitsManyRows ? 0 : layout.padded_depth() * width_;
    SP_ASSIGN_OR_RETURN(auto* const left, call.scratch->Take<ActivationGroup>(rows * groups));
    SP_ASSIGN_OR_RETURN(auto* const room, call.scratch->Take<uint8_t>(grid.tasks() * room_bytes));
    cpu_.pool.ForEach(rows, 2 * weights_.depth, [&](int64_t row) {
      cpu_.nbits.quantize(layout, RowOf(call, row), weights_.depth, left + row * groups);
    });
    const int64_t block_rows =
        std::max(kMinRowBlock, kRowBlockBytes / (groups * int64_t{sizeof(ActivationGroup)}));
    cpu_.pool.RunTasks(grid.tasks(), [&](int64_t task) {
      const Part part = grid.At(task);
      const Grid blocks = {part.rows, 1, CeilDiv(part.rows, block_rows), 1};
      for (int64_t i = 0; i < blocks.tasks(); ++i) {
        const Part block = blocks.At(i);
        const int64_t row = part.row + block.row;
        cpu_.nbits.multiply_quantized(ProductOf(call, {row, block.rows, part.panel, part.panels}),
                                      left + row * groups, room + task * room_bytes);
      }
    });
    return absl::OkStatus();
  }

  absl::Status MultiplyFewRows(const KernelCall& call, int64_t rows) const {
    const NBitsLayout& layout = weights_.layout;
    const int64_t stride = layout.padded_depth() + layout.blocks;
    SP_ASSIGN_OR_RETURN(float* const left, call.scratch->Take<float>(rows * stride));
    for (int64_t row = 0; row < rows; ++row) {
      if (!cpu_.nbits.pad_and_sum(layout, RowOf(call, row), weights_.depth, left + row * stride)) {
        return MultiplyDequantized(call, rows);
      }
    }
    const Grid grid = Cut(rows);
    cpu_.pool.RunTasks(grid.tasks(), [&](int64_t task) {
      const Part part = grid.At(task);
      cpu_.nbits.multiply_floats(ProductOf(call, part), left + part.row * stride);
    });
    return absl::OkStatus();
  }

  // A band of panels at a time becomes f32, and stays in the cache for the f32 product.
  absl::Status MultiplyDequantized(const KernelCall& call, int64_t rows) const {
    const NBitsLayout& layout = weights_.layout;
    const int64_t depth = weights_.depth, band = rows < kRowsForBands ? 1 : kPanelsInBand;
    // A panel's padding is overwritten by the next.
    const int64_t room_floats = ((band - 1) * depth + layout.padded_depth()) * width_;
    const Grid grid = Cut(rows);
    SP_ASSIGN_OR_RETURN(float* const room, call.scratch->Take<float>(grid.tasks() * room_floats));
    cpu_.pool.RunTasks(grid.tasks(), [&](int64_t task) {
      const Part part = grid.At(task);
      float* const floats = room + task * room_floats;
      for (int64_t done = 0; done < part.panels; done += band) {
        const int64_t first = part.panel + done, count = std::min(band, part.panels - done);
        for (int64_t i = 0; i < count; ++i) {
          cpu_.nbits.dequantize(layout, weights_.Panel(first + i), floats + i * depth * width_);
        }
        const NBitsProduct product = ProductOf(call, {part.row, part.rows, first, count});
        PackedGemmHere(cpu_, {1, part.rows, product.columns, depth},
                       {.a = {RowOf(call, part.row), depth},
                        .b = floats,
                        .out = product.out,
                        .out_stride = product.out_stride,
                        .epilogue = product.epilogue});
      }
    });
    return absl::OkStatus();
  }

  const CpuContext& cpu_;
  const NBitsWeights weights_;
  const Activation activation_;
  const bool quantizes_;
  const int64_t width_, panels_;
};

}  // namespace

KernelOr CreateNBitsProduct(const CpuContext& cpu, const KernelRequest& request) {
  if (!NBitsWeights::CanPack(request)) return nullptr;
  SP_ASSIGN_OR_RETURN(NBitsWeights weights, NBitsWeights::Pack(cpu, request));
  return std::make_unique<NBitsKernel>(cpu, request, std::move(weights));
}

}  // namespace shapeproof
