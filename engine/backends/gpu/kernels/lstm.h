#pragma once

#include <cmath>

#include "engine/backends/gpu/kernels/floats.h"
#include "engine/backends/gpu/kernels/teams.h"

namespace shapeproof::gpu {

// One step of an LSTM in each of its directions. A team has one unit of one sequence.
struct LstmStep : Teams {
  enum Gate : uint8_t { kInput, kOutput, kForget, kFresh, kGates };

  int step, steps, batch, hidden;
  bool reverses;     // If there is one direction.
  Floats projected;  // The input's share: [direction, time, sequence, gate, unit].
  Floats weights, bias;
  Floats hidden_before, cells_before;  // These two, and the bias, may be left out.
  Floats hidden_after, cells_after, history;

  template <typename Thread>
  SP_DEVICE void operator()(const Thread& thread, Shared& shared) const {
    const int state = GroupOf(thread), unit = state % hidden;
    const int sequence = state / hidden % batch, direction = state / hidden / batch;
    const int time = reverses || direction == 1 ? steps - 1 - step : step;
    float gates[kGates] = {};
    for (int k = LaneOf(thread); state >= 0 && hidden_before && k < hidden; k += lanes()) {
      const float before = hidden_before[state - unit + k];
      SP_UNROLL for (int gate = 0; gate < kGates; ++gate) {
        gates[gate] += before * weights[((direction * kGates + gate) * hidden + unit) * hidden + k];
      }
    }
    SP_UNROLL for (float& gate : gates) gate = Sum(thread, shared, gate);
    if (state < 0 || LaneOf(thread) != 0) return;
    const int token = (direction * steps + time) * batch + sequence;
    SP_UNROLL for (int gate = 0; gate < kGates; ++gate) {
      const int term = (direction * 2 * kGates + gate) * hidden + unit;
      gates[gate] += projected[(token * kGates + gate) * hidden + unit] +
                     (bias ? bias[term] + bias[term + kGates * hidden] : 0);
    }
    const float cell = Sigmoid(gates[kForget]) * (cells_before ? cells_before[state] : 0) +
                       Sigmoid(gates[kInput]) * std::tanh(gates[kFresh]);
    const float output = Sigmoid(gates[kOutput]) * std::tanh(cell);
    cells_after.Set(state, cell);
    hidden_after.Set(state, output);
    if (history) history.Set(time * groups + state, output);
  }
};

using LstmKernels = KernelList<LstmStep>;

}  // namespace shapeproof::gpu
