#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "engine/compile/checker.h"
#include "engine/compile/plan.h"
#include "engine/runtime/buffer_pool.h"

namespace shapeproof {

// A value during a run. Copies share the elements, which are never changed once written.
struct RunValue {
  bool is_tensor() const { return items == nullptr && !has_value; }
  void Release() {
    lease.reset();
    items.reset();
    tensor.room = 0;
  }

  DeviceTensor tensor;  // Of a sequence, only the dtype counts.
  // Keeps the memory. Null for that of the arena, a constant or the caller.
  std::shared_ptr<void> lease = nullptr;
  std::shared_ptr<const std::vector<RunValue>> items = nullptr;  // Set for a sequence.
  std::optional<bool> has_value = {};                            // Set for an optional.
};

// The memory outside the arena, which a program shares with its bodies.
struct WorkingMemory {
  explicit WorkingMemory(Device& device) : scratch(device), pool(device) {}

  Scratch scratch;
  BufferPool pool;
};

// All that one run at a time changes.
struct Workspace {
  // With `checks_all`, nothing that a rule has given is remembered.
  // `outer` is that of the program around a body, or null.
  Workspace(const Plan& plan, bool checks_all, const Workspace* outer = nullptr);

  // New memory for the value's dtype and shape.
  absl::Status Lease(RunValue& value, bool is_transient = false);
  // Copies a tensor that has no lease, so that it may outlive its source.
  absl::Status Own(RunValue& value);
  // The shape has one element.
  absl::Status SetScalar(RunValue& value, DType dtype, int64_t number, const Shape& shape = {});

  // `count` positions along an axis, from `start`. The rank stays.
  absl::Status Slice(const RunValue& whole, size_t axis, int64_t start, int64_t count,
                     RunValue& part);
  // Joins parts along an axis of `whole`, which has its dtype and shape already. A part of lower
  // rank takes one position.
  absl::Status Join(absl::Span<const RunValue> parts, size_t axis, RunValue& whole);

  const Plan& plan;
  Device& device;
  const bool checks_all;
  Evaluator evaluator;  // Has the input dims bound.
  Checker checker;
  const std::shared_ptr<WorkingMemory> memory;
  Scratch& scratch = memory->scratch;
  BufferPool& pool = memory->pool;
  std::vector<RunValue> values;  // By ValueId.
  int64_t checks_executed = 0;
};

}  // namespace shapeproof
