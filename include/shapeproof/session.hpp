// Runs a model, with the checks that its proof leaves.
#pragma once

#include <memory>
#include <shapeproof/model.hpp>
#include <stop_token>
#include <vector>

namespace shapeproof::api {

// kCuda is the first GPU that CUDA shows.
enum class Device : uint8_t { kCpu, kCuda };

struct SessionOptions {
  Device device = Device::kCpu;
  int threads = 0;  // 0 is one for each CPU.
  // Runs the proved checks too, and holds each operator to its guarantees.
  bool check_all = false;
  bool fuse = true;
  bool tf32 = false;            // On CUDA, lets f32 products round their factors to 10 bits.
  double timeout_seconds = 20;  // The solver gets at most 0.5. What it leaves is checked.
  std::stop_token stop = {};    // Ends the constructor's check, as in CheckOptions.
};

struct RunOptions {
  // A CUDA session then leaves the outputs in the GPU's memory.
  bool outputs_on_device = false;
};

struct RunResult {
  Tensors outputs;  // They may outlive the session.
  int64_t checks_executed = 0;
  int64_t checks_skipped = 0;
};

// Copies share one session, and any number of threads may run it at once.
class Session {
 public:
  // Checks the model and loads its weights. Throws if it is invalid, or a kernel is missing.
  explicit Session(const Model& model, const Domain& domain = {},
                   const SessionOptions& options = {});

  // In the model's order. A ragged output y is two: its packed values y, and y.offsets.
  std::vector<ValueType> inputs() const;
  std::vector<ValueType> outputs() const;

  // Throws CheckFailure if the inputs fail a check, and Error if one has a wrong name, dtype or
  // rank. The session works afterwards. A CUDA session also takes inputs in its GPU's memory: the
  // run starts after the work on the default stream, and has ended when this returns.
  RunResult Run(const Tensors& inputs, const RunOptions& options = {}) const;

 private:
  struct State;

  std::shared_ptr<const State> state_;
};

}  // namespace shapeproof::api
