#include "engine/runtime/cache_growth.h"

#include <algorithm>
#include <cstring>

#include "base/status_macros.h"
#include "engine/backends/transfer.h"

namespace shapeproof {
namespace {

// Copying a smaller past is quicker than asking the system whether the caller wrote to it.
constexpr size_t kLeastBytesToGrow = size_t{512} << 10;
// Room that is never written takes no memory.
constexpr int64_t kRoomPerRow = 4;
// On a device it does, so there is room for half as many rows again, and for these.
constexpr int64_t kSpareRowsOnDevice = 64;

CacheLayout LayoutOfCache(const DeviceTensor& tensor) {
  const absl::Span<const int64_t> shape = tensor.shape;
  const int64_t rows = shape.end()[-2];
  return {static_cast<size_t>(ElementCount(shape.first(shape.size() - 2))),
          static_cast<size_t>(shape.back() * BitWidth(tensor.dtype) / 8), rows,
          std::max(tensor.room, rows)};
}

RowCopy CopyWithoutRoom(const DeviceTensor& tensor, void* target) {
  const CacheLayout layout = LayoutOfCache(tensor);
  const size_t bytes = layout.rows * layout.row_bytes;
  return {static_cast<const char*>(tensor.data),
          layout.pitch(),
          static_cast<char*>(target),
          bytes,
          bytes,
          layout.matrices};
}

absl::Status CopyIntoRoom(Device& device, const DeviceTensor& past, void* target,
                          const CacheLayout& layout) {
  RowCopy copy = CopyWithoutRoom(past, target);
  copy.target_pitch = layout.pitch();
  return device.CopyRows(copy);
}

}  // namespace

absl::StatusOr<Tensor> WithoutRoom(const Tensor& tensor, int64_t room) {
  SP_ASSIGN_OR_RETURN(Tensor dense, Tensor::Allocate(tensor.dtype, tensor.shape));
  const RowCopy copy =
      CopyWithoutRoom({tensor.dtype, tensor.shape, tensor.data.get(), room}, dense.data.get());
  for (size_t i = 0; i < copy.rows; ++i) {
    std::memcpy(copy.target + i * copy.target_pitch, copy.source + i * copy.source_pitch,
                copy.row_bytes);
  }
  return dense;
}

absl::Status DropRoom(Workspace& space, RunValue& value) {
  if (value.tensor.room == 0) return absl::OkStatus();
  const DeviceTensor roomy = value.tensor;
  SP_RETURN_IF_ERROR(space.Lease(value));
  return space.device.CopyRows(CopyWithoutRoom(roomy, value.tensor.data));
}

std::vector<CacheGrowth> CacheGrowth::Of(const Step& step, const std::set<ValueId>& pasts,
                                         const std::set<ValueId>& presents) {
  std::vector<CacheGrowth> growths;
  const int first = step.kernel->FirstPast();
  for (int k = 0; k < 2 && first >= 0; ++k) {
    if (first + k < std::ssize(step.inputs) && 1 + k < std::ssize(step.outputs) &&
        pasts.contains(step.inputs[first + k]) && presents.contains(step.outputs[1 + k])) {
      growths.push_back({step, first + k, 1 + k});
    }
  }
  return growths;
}

absl::Status CacheGrowth::Place(bool may_grow, Workspace& space, KernelCall& call) {
  RunValue &past = space.values[past_], &present = space.values[present_];
  std::optional<CacheState> state;
  const int64_t rows = may_grow ? present.tensor.shape.end()[-2] : 0;
  if (may_grow && !space.device.SharesHostMemory()) {
    SP_ASSIGN_OR_RETURN(state, GrowOnDevice(space, past.tensor, rows));
  } else if (may_grow && BytesOf(past.tensor) >= kLeastBytesToGrow) {
    SP_ASSIGN_OR_RETURN(state, Grow(space.device, past.tensor, rows));
  }
  if (state) {
    present.lease = std::move(state->for_caller);
    present.tensor.data = present.lease.get();
  } else {
    SP_RETURN_IF_ERROR(DropRoom(space, past));
    SP_RETURN_IF_ERROR(space.Lease(present));
  }
  DeviceTensor& output = call.outputs[output_];
  output.room = present.tensor.room = state ? state->room : 0;
  output.data = state ? state->for_kernel : present.tensor.data;
  call.inputs[input_].data = past.tensor.data;
  call.memo.CallChanged();
  return absl::OkStatus();
}

absl::StatusOr<std::optional<CacheState>> CacheGrowth::Grow(Device& device,
                                                            const DeviceTensor& past,
                                                            int64_t rows) {
  const CacheLayout before = LayoutOfCache(past);
  std::optional<CacheState> state = ExtendCache(past.data, before, rows);
  credit_ = std::min(credit_ + (state ? kGainOfAppend : 1), kFullCredit);
  if (state || credit_ < kCostOfStart) return state;
  credit_ -= kCostOfStart;
  const CacheLayout after = {before.matrices, before.row_bytes, rows, kRoomPerRow * rows};
  state = StartCache(after);
  if (state) SP_RETURN_IF_ERROR(CopyIntoRoom(device, past, state->for_kernel, after));
  return state;
}

absl::StatusOr<std::optional<CacheState>> CacheGrowth::GrowOnDevice(Workspace& space,
                                                                    const DeviceTensor& past,
                                                                    int64_t rows) {
  const CacheLayout before = LayoutOfCache(past);
  const auto state_of = [](const std::shared_ptr<DeviceBlock>& block) {
    return CacheState{block->memory.get(), {block, block->memory.get()}, block->longest.room};
  };
  std::erase_if(device_blocks_, [](const auto& block) { return block.expired(); });
  for (const auto& known : device_blocks_) {
    const std::shared_ptr<DeviceBlock> block = known.lock();
    if (block == nullptr || block->memory.get() != past.data || block->longest != before ||
        rows > before.room) {
      continue;
    }
    block->longest.rows = rows;
    return state_of(block);
  }
  const CacheLayout after = {before.matrices, before.row_bytes, rows,
                             rows + rows / 2 + kSpareRowsOnDevice};
  SP_ASSIGN_OR_RETURN(auto memory, space.pool.Take(after.matrices * after.pitch()));
  SP_RETURN_IF_ERROR(CopyIntoRoom(space.device, past, memory.get(), after));
  const auto block = std::make_shared<DeviceBlock>(DeviceBlock{std::move(memory), after});
  device_blocks_.push_back(block);
  return state_of(block);
}

}  // namespace shapeproof
