#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/backends/device.h"

namespace shapeproof {

// Memory for the values that cannot be in the arena. A block is free again once nobody else holds
// its pointer, which any thread may let go of. A run that repeats the last gets the same blocks.
class BufferPool {
 public:
  explicit BufferPool(Device& device) : device_(device) {}

  absl::StatusOr<std::shared_ptr<void>> Take(size_t bytes);
  // Now and then, this drops the blocks that recent runs did not take.
  void EndRun();

 private:
  struct Block {
    std::shared_ptr<void> memory;
    bool taken = true;
  };

  Device& device_;
  std::vector<std::vector<Block>> by_size_class_;
  int runs_ = 0;
};

}  // namespace shapeproof
