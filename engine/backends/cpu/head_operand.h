#pragma once

#include <algorithm>
#include <cstdint>

#include "engine/backends/device.h"
#include "engine/backends/fused_steps.h"
#include "engine/backends/portable/element.h"
#include "engine/backends/portable/launch.h"
#include "engine/backends/portable/layout.h"
#include "engine/backends/portable/matmul.h"

namespace shapeproof {

// An operand of a fused attention, which is a batch of matrices.
struct HeadOperand {
  static HeadOperand Of(const KernelCall& call, size_t position, const DeviceTensor& memory) {
    const auto param = [&](const char* name) -> const std::vector<int64_t>& {
      return call.params.at(fused::InputParam(name, position));
    };
    const std::vector<int64_t>&dims = param("dims"), &strides = param("strides");
    const size_t rank = dims.size();
    const bool has_room = memory.room != 0;
    const int64_t stored_rows = has_room ? memory.shape.end()[-2] : 0;
    const int64_t stored_columns = has_room ? memory.shape.back() : 0;
    return {memory.dtype,
            memory.data,
            param("offset")[0],
            Layout<1>::Of({dims.data(), rank - 2}, {DimsOf(strides)}),
            dims[rank - 2],
            dims[rank - 1],
            {strides[rank - 2], strides[rank - 1]},
            stored_rows * stored_columns,
            (memory.room - stored_rows) * stored_columns};
  }

  template <typename T = float>
  T* Row(int64_t batch, int64_t row = 0) const {
    return static_cast<T*>(data) + Start(batch) + row * strides.row;
  }
  // For any dtype.
  void* Matrix(int64_t batch) const {
    return static_cast<char*>(data) + Start(batch) * ElementBytes(dtype);
  }
  int64_t Start(int64_t batch) const {
    const int64_t start = offset + batches.Locate(batch)[0];
    return start + (gap != 0 ? start / stored * gap : 0);
  }

  // Whether each member of the batch starts a block of this many elements, and stays within it.
  bool LiesInBlocks(int64_t size) const {
    const auto is_whole = [&](const auto& stride) { return stride[0] % size == 0; };
    return size > 0 && offset % size == 0 && std::ranges::all_of(batches.strides, is_whole) &&
           strides.row >= 0 && strides.column >= 0 &&
           (rows - 1) * strides.row + (columns - 1) * strides.column < size;
  }

  // How many neighbours in the batch are one matrix.
  int64_t Repeats() const { return batches.inner_strides()[0] == 0 ? batches.inner_dim() : 1; }

  DType dtype;
  void* data;
  int64_t offset;
  Layout<1> batches;
  int64_t rows, columns;
  MatrixStrides strides;
  // A cache with room has a gap after each matrix that it stores, which the strides leave out.
  int64_t stored, gap;
};

}  // namespace shapeproof
