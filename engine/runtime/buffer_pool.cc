#include "engine/runtime/buffer_pool.h"

#include <algorithm>
#include <atomic>
#include <bit>

#include "base/status_macros.h"

namespace shapeproof {
namespace {

constexpr size_t kSmallestBlock = 64;
// Four sizes for each doubling, so that a cache that grows by a token mostly keeps its block.
constexpr int kClassBits = 2;
// Bounds the search for a free block.
constexpr size_t kMaxBlocksInClass = 512;
constexpr int kRunsBetweenTrims = 32;

}  // namespace

absl::StatusOr<std::shared_ptr<void>> BufferPool::Take(size_t bytes) {
  const size_t last = std::max(bytes, kSmallestBlock) - 1;
  const int shift = static_cast<int>(std::bit_width(last)) - 1 - kClassBits;
  const size_t size_class = (static_cast<size_t>(shift) << kClassBits) + (last >> shift);
  if (size_class >= by_size_class_.size()) by_size_class_.resize(size_class + 1);
  std::vector<Block>& blocks = by_size_class_[size_class];
  for (Block& block : blocks) {
    if (block.memory.use_count() != 1) continue;
    // Whoever let go of it last has finished with its contents.
    std::atomic_thread_fence(std::memory_order_acquire);
    block.taken = true;
    return block.memory;
  }
  SP_ASSIGN_OR_RETURN(std::shared_ptr<void> memory,
                      device_.Allocate(((last >> shift) + 1) << shift));
  if (blocks.size() < kMaxBlocksInClass) blocks.push_back({memory});
  return memory;
}

void BufferPool::EndRun() {
  if (++runs_ < kRunsBetweenTrims) return;
  runs_ = 0;
  for (std::vector<Block>& blocks : by_size_class_) {
    std::erase_if(blocks, [](const Block& block) { return !block.taken; });
    for (Block& block : blocks) block.taken = false;
  }
}

}  // namespace shapeproof
