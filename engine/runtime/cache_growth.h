#pragma once

#include <memory>
#include <optional>
#include <set>
#include <vector>

#include "absl/status/status.h"
#include "engine/runtime/cache_block.h"
#include "engine/runtime/workspace.h"

namespace shapeproof {

// Decides, for the keys or the values of one step, whether the present extends the past in place.
class CacheGrowth {
 public:
  // For each of the step's caches whose past is among `pasts`, and its present among `presents`.
  static std::vector<CacheGrowth> Of(const Step& step, const std::set<ValueId>& pasts,
                                     const std::set<ValueId>& presents);

  ValueId past() const { return past_; }
  ValueId present() const { return present_; }

  // Gives the present its memory, and the call both addresses.
  absl::Status Place(bool may_grow, Workspace& space, KernelCall& call);

 private:
  // A new block costs many steps' worth of copying, and gains nothing if the caller reorders or
  // changes each present. So starting one spends credit, which mostly appending earns.
  static constexpr int kFullCredit = 1024, kCostOfStart = 256, kGainOfAppend = 16;

  // In a device's memory. The states of a cache share it, and only the longest may be extended.
  struct DeviceBlock {
    std::shared_ptr<void> memory;
    CacheLayout longest;
  };

  CacheGrowth(const Step& step, int input, int output)
      : input_(input), output_(output), past_(step.inputs[input]), present_(step.outputs[output]) {}

  absl::StatusOr<std::optional<CacheState>> Grow(Device& device, const DeviceTensor& past,
                                                 int64_t rows);
  absl::StatusOr<std::optional<CacheState>> GrowOnDevice(Workspace& space, const DeviceTensor& past,
                                                         int64_t rows);

  int input_, output_;
  ValueId past_, present_;
  int credit_ = kFullCredit;
  std::vector<std::weak_ptr<DeviceBlock>> device_blocks_;
};

// A dense copy of a tensor whose matrices start `room` rows apart.
absl::StatusOr<Tensor> WithoutRoom(const Tensor& tensor, int64_t room);
// Makes a value dense, if it has room.
absl::Status DropRoom(Workspace& space, RunValue& value);

}  // namespace shapeproof
