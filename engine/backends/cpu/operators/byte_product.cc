#include "engine/backends/cpu/operators/byte_product.h"

#include "engine/backends/cpu/memory.h"

namespace shapeproof {
namespace {

// `element(row)` gives a function from a position in the row to its element less the zero point.
template <typename Element>
void FillRows(const CpuCall& c, const LeftRows& left, int64_t count, const Element& element) {
  c.ForEach(count, left.depth, [&](int64_t row) {
    const auto at = element(row);
    int16_t* out = left.rows + row * left.depth;
    uint32_t sum = 0;
    for (int64_t k = 0, size = left.depth; k < size; ++k)
      sum += out[k] = static_cast<int16_t>(at(k));
    left.sums[row] = static_cast<int32_t>(sum);
  });
}

// One task. `made` is room for its columns, unless the product has them.
void MultiplyBand(const ByteProduct& product, int64_t item, int8_t* made) {
  const ProductShape& shape = product.shape;
  const Quantised &b = product.b, &y = product.y;
  const int64_t depth = shape.depth, width = shape.columns, bands = CeilDiv(width, kTaskColumns);
  const int64_t batch = item / bands, first = item % bands * kTaskColumns;
  const int64_t count = std::min(kTaskColumns, width - first);
  const auto at = shape.batches.Locate(batch);
  const int8_t* columns = product.columns != nullptr ? product.columns + first * depth : made;
  if (product.columns == nullptr) {
    MakeColumns(Elements<uint8_t>(b.values) + at[1] + first, b.Shift(), depth, width, count, made);
  }
  const int64_t first_row = depth > 0 ? at[0] / depth : 0;
  const int64_t column = (depth > 0 ? at[1] / depth : 0) + product.first_column + first;
  const float y_scale = y.Scale(0);
  int32_t zeros[kTaskColumns], sums[kTaskRows * kTaskColumns];
  float factors[kTaskColumns];
  for (int64_t i = 0; i < count; ++i) {
    const auto more = static_cast<float>(b.Pick(*product.more_scales, column + i, 1));
    zeros[i] = b.Zero(column + i) - b.Shift();
    factors[i] = product.a.scale * more * b.Scale(column + i) / y_scale;
  }
  const int32_t y_zero = y.Zero(0);
  for (int64_t top = 0; top < shape.rows; top += kTaskRows) {
    const int64_t height = std::min(kTaskRows, shape.rows - top);
    Compute(IntegerDots{product.a.rows + (first_row + top) * depth, columns, sums, height, count,
                        depth, depth, kTaskColumns});
    for (int64_t row = top; row < top + height; ++row) {
      int32_t* line = sums + (row - top) * kTaskColumns;
      const int32_t total = product.a.sums[first_row + row];
      for (int64_t i = 0; i < count; ++i)
        line[i] = WrappingSub(line[i], WrappingMul(zeros[i], total));
      for (int64_t i = 0; i < count && product.offsets != nullptr; ++i)
        line[i] = WrappingAdd(line[i], product.offsets[shape.c.At(row, first + i)]);
      const int64_t start = (batch * shape.rows + row) * width + first;
      WriteSums(y.values, y_zero, start, line, count, [&](int64_t i) { return factors[i]; });
      if (product.bias == nullptr) continue;
      float* out = Elements<float>(y.values) + start;
      for (int64_t i = 0; i < count; ++i) out[i] += product.bias[first + i];
    }
  }
}

}  // namespace

absl::StatusOr<LeftRows> LeftRows::Take(const CpuCall& c, int64_t count, int64_t depth) {
  SP_ASSIGN_OR_RETURN(int16_t * rows, c.Take<int16_t>({count, depth}));
  SP_ASSIGN_OR_RETURN(int32_t * sums, c.Take<int32_t>({count}));
  return LeftRows{rows, sums, depth};
}

absl::StatusOr<LeftRows> LeftRows::Of(const CpuCall& c, const Quantised& a, int64_t count,
                                      int64_t depth) {
  SP_ASSIGN_OR_RETURN(LeftRows left, Take(c, count, depth));
  FillRows(c, left, count, [&](int64_t row) {
    const int flip = 128 - a.Shift(), zero = a.Zero(row) + flip;
    const uint8_t* in = Elements<uint8_t>(a.values) + row * depth;
    return [=](int64_t k) { return (in[k] ^ flip) - zero; };
  });
  if (count > 0) left.scale = a.Scale(0);
  return left;
}

void LeftRows::Quantize(const CpuCall& c, const float* a, int64_t count) {
  const ByteRange range = ByteRangeOf(a, count * depth);
  scale = range.scale;
  FillRows(c, *this, count, [&](int64_t row) {
    return [range, in = a + row * depth](int64_t k) {
      return Quantized<uint8_t>(in[k] / range.scale, range.zero) - range.zero;
    };
  });
}

void MakeColumns(const uint8_t* matrix, int shift, int64_t depth, int64_t stride, int64_t count,
                 int8_t* columns) {
  for (int64_t k = 0; k < depth; ++k) {
    for (int64_t i = 0; i < count; ++i) {
      columns[i * depth + k] = static_cast<int8_t>(matrix[k * stride + i] ^ shift);
    }
  }
}

absl::StatusOr<std::shared_ptr<void>> PackColumns(const Tensor& matrix) {
  SP_ASSIGN_OR_RETURN(std::shared_ptr<void> packed, AllocateAligned(matrix.bytes()));
  const int64_t depth = matrix.shape[0], width = matrix.shape[1];
  for (int64_t left = 0; left < width && depth > 0; left += kDotColumns) {
    MakeColumns(matrix.as<uint8_t>() + left, matrix.dtype == DType::kU8 ? 128 : 0, depth, width,
                std::min(kDotColumns, width - left),
                static_cast<int8_t*>(packed.get()) + left * depth);
  }
  return packed;
}

absl::Status Multiply(const CpuCall& c, const ByteProduct& product) {
  const ProductShape& shape = product.shape;
  const int64_t tasks = shape.batches.count * CeilDiv(shape.columns, kTaskColumns);
  const int64_t cost = shape.rows * shape.depth * kTaskColumns / 8;
  if (product.columns != nullptr) {
    c.ForEach(tasks, cost, [&](int64_t item) { MultiplyBand(product, item, nullptr); });
    return absl::OkStatus();
  }
  return c.ForEachWith<int8_t>(
      kTaskColumns * shape.depth, tasks, cost,
      [&](int64_t item, int8_t* made) { MultiplyBand(product, item, made); });
}

}  // namespace shapeproof
