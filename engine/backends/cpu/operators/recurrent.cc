// RNN, GRU and LSTM.

#include <array>
#include <string>

#include "absl/strings/ascii.h"
#include "base/text.h"
#include "engine/backends/cpu/operators/byte_product.h"
#include "engine/backends/cpu/operators/functors.h"
#include "engine/backends/cpu/operators/simd_dots.h"

namespace shapeproof {
namespace {

enum class Cell : uint8_t { kRnn = 1, kGru = 3, kLstm = 4 };  // The number of gates.

struct NamedActivation {
  const char* name;
  UnaryFunction function;
  int coefficients = 0;
};

const NamedActivation* FindActivation(std::string_view name) {
  static constexpr NamedActivation kAll[] = {
      {"relu", {UnaryOp::kRelu}},
      {"tanh", {UnaryOp::kTanh}},
      {"sigmoid", {UnaryOp::kSigmoid}},
      {"affine", {UnaryOp::kAffine, 1, 0}, 2},
      {"leakyrelu", {UnaryOp::kLeakyRelu, 0.01F}, 1},
      {"thresholdedrelu", {UnaryOp::kThresholdedRelu, 1}, 1},
      {"scaledtanh", {UnaryOp::kScaledTanh, 1, 1}, 2},
      {"hardsigmoid", {UnaryOp::kHardSigmoid, 0.2F, 0.5F}, 2},
      {"elu", {UnaryOp::kSelu, 1, 1}, 1},
      {"softsign", {UnaryOp::kSoftsign}},
      {"softplus", {UnaryOp::kSoftplus}}};
  for (const NamedActivation& known : kAll) {
    if (std::ranges::equal(name, std::string_view(known.name), {}, absl::ascii_tolower))
      return &known;
  }
  return nullptr;
}

// The activations f, g and h of one direction. Those that have coefficients take them in turn.
std::array<UnaryFunction, 3> ActivationsOf(const CpuCall& c, Cell cell, int64_t direction) {
  std::array<UnaryFunction, 3> functions = {
      {{cell == Cell::kRnn ? UnaryOp::kTanh : UnaryOp::kSigmoid},
       {UnaryOp::kTanh},
       {UnaryOp::kTanh}}};
  const absl::Span<const std::string> names = c.List<std::string>("activations");
  const absl::Span<const float> alphas = c.List<float>("activation_alpha");
  const absl::Span<const float> betas = c.List<float>("activation_beta");
  const size_t each = std::max(static_cast<int>(cell) - 1, 1);
  for (size_t i = 0, alpha = 0, beta = 0; i < std::min(names.size(), (direction + 1) * each); ++i) {
    const NamedActivation& named = *FindActivation(names[i]);
    UnaryFunction& function = functions[i % each] = named.function;
    if (named.coefficients >= 1 && alpha < alphas.size()) function.alpha = alphas[alpha++];
    if (named.coefficients >= 2 && beta < betas.size()) function.beta = betas[beta++];
  }
  return functions;
}

// W or R of DynamicQuantizeLSTM, as [directions, depth, width].
struct ByteWeights {
  static absl::StatusOr<ByteWeights> Of(const CpuCall& c, size_t input, int64_t rows) {
    SP_ASSIGN_OR_RETURN(const PackedBytes packed,
                        PackedWeights(c, ByteMatrices::OfProduct(c.In(input)), input - 1));
    SP_ASSIGN_OR_RETURN(const ByteMultiplier multiplier, ByteMultiplier::Of(c, packed, 1, rows));
    return ByteWeights{input, multiplier};
  }

  // For all the gates at once.
  void Project(const CpuCall& c, const float* a, int64_t direction, float* out) const {
    const auto of_direction = [&]<typename T>(const DeviceTensor& tensor, T* all) {
      const bool by_column = tensor.shape.size() > 1;
      return ByColumn<T>{all + direction * (by_column ? tensor.shape[1] : 1), by_column ? 1 : 0};
    };
    const DeviceTensor &scales = c.In(6 + 2 * input), &zeros = c.In(7 + 2 * input);
    const ColumnTerms terms = {.zeros = of_direction(zeros, Elements<uint8_t>(zeros)),
                               .scales = of_direction(scales, Elements<float>(scales))};
    multiplier.Run(c, a, {direction, 0, terms}, {out, SumsAs::kReals});
  }

  size_t input;
  ByteMultiplier multiplier;
};

// One direction of one layer. Each gate has a block of [batch, hidden] in `gates_`.
template <typename T>
class Recurrence {
 public:
  Recurrence(const CpuCall& c, Cell cell)
      : c_(c),
        cell_(cell),
        batch_first_(c.Flag("layout")),
        steps_(c.In(0).shape[batch_first_ ? 1 : 0]),
        batch_(c.In(0).shape[batch_first_ ? 0 : 1]),
        directions_(c.In(2).shape[0]),
        width_(c.In(2).shape[IsQuantized() ? 2 : 1]),
        hidden_(c.In(2).shape[IsQuantized() ? 1 : 2]),
        size_(batch_ * hidden_),
        clip_(c.Or("clip", INFINITY)) {}

  absl::Status Run() {
    SP_ASSIGN_OR_RETURN(projected_, c_.Take<T>({steps_, batch_, width_}));
    SP_ASSIGN_OR_RETURN(gates_, c_.Take<T>({4, size_}));
    SP_ASSIGN_OR_RETURN(T * states, c_.Take<T>({4, size_}));
    h_ = states, cell_state_ = states + size_, next_h_ = states + 2 * size_;
    next_cell_ = states + 3 * size_;
    if (IsQuantized()) {
      SP_ASSIGN_OR_RETURN(bytes_[0], ByteWeights::Of(c_, 1, steps_ * batch_));
      SP_ASSIGN_OR_RETURN(bytes_[1], ByteWeights::Of(c_, 2, batch_));
      SP_ASSIGN_OR_RETURN(recurred_, c_.Take<float>({batch_, width_}));
    }
    for (direction_ = 0; direction_ < directions_; ++direction_) RunDirection();
    return absl::OkStatus();
  }

 private:
  bool IsQuantized() const { return IsInteger(c_.In(1).dtype); }

  // `count` rows of `a` times the weights at `input`, for the units from `first` on.
  void Project(const T* a, int64_t count, size_t input, int64_t first, int64_t columns,
               T* out) const {
    if constexpr (std::is_same_v<T, float>) {
      if (IsQuantized() && input == 1) return bytes_[0].Project(c_, a, direction_, out);
      if (IsQuantized()) {
        for (int64_t row = 0; row < count; ++row)
          std::copy_n(recurred_ + row * width_ + first, columns, out + row * columns);
        return;
      }
    }
    const DeviceTensor& weights = c_.In(input);
    const int64_t depth = weights.shape[2];
    const T* b = Elements<T>(weights) + (direction_ * width_ + first) * depth;
    c_.ForRanges(CeilDiv(columns, kDotColumns), count * depth * kDotColumns / 8,
                 [&](int64_t begin, int64_t end) {
                   const int64_t left = begin * kDotColumns;
                   Compute(RowDots<T, T, T>{a, b + left * depth, out + left, count,
                                            std::min(end * kDotColumns, columns) - left, depth,
                                            depth, columns});
                 });
  }

  int64_t Length(int64_t row) const {
    return IsGiven(c_.In(4)) ? Elements<int32_t>(c_.In(4))[row] : steps_;
  }

  // A row that has ended repeats a time of its own, and its results are dropped.
  int64_t Time(int64_t row) const {
    return std::clamp<int64_t>(reversed_ ? Length(row) - 1 - step_ : step_, 0, steps_ - 1);
  }

  int64_t StateStart(int64_t row) const {
    return (batch_first_ ? row * directions_ + direction_ : direction_ * batch_ + row) * hidden_;
  }

  // Calls visit(position in a block, position in a row, the input's share of `gate` with its bias).
  template <typename Visit>
  void ForEachUnit(int64_t gate, const Visit& visit) const {
    for (int64_t row = 0; row < batch_; ++row) {
      const int64_t token = batch_first_ ? row * steps_ + Time(row) : Time(row) * batch_ + row;
      const T* input = projected_ + token * width_ + gate * hidden_;
      for (int64_t j = 0, n = hidden_; j < n; ++j) visit(row * n + j, j, input[j]);
    }
  }

  // `state` times the gate's recurrent weights, plus their bias.
  T* Recur(int64_t gate, const T* state) const {
    T* block = gates_ + gate * size_;
    Project(state, batch_, 2, gate * hidden_, hidden_, block);
    AddBias(block, batch_, width_ + gate * hidden_, hidden_);
    return block;
  }

  void AddBias(T* rows, int64_t count, int64_t first, int64_t columns) const {
    if (!IsGiven(c_.In(3))) return;
    const T* bias = Elements<T>(c_.In(3)) + direction_ * 2 * width_ + first;
    for (int64_t row = 0; row < count; ++row) {
      for (int64_t j = 0; j < columns; ++j) rows[row * columns + j] += bias[j];
    }
  }

  T* Activate(int activation, T* block) const {
    for (int64_t i = 0; i < size_ && clip_ < INFINITY; ++i)
      block[i] = Clamped(block[i], -clip_, clip_);
    Apply(c_, activations_[activation], block, size_);
    return block;
  }

  // `peeped` is the cell state that an LSTM's gate looks at through its peephole.
  T* Gate(int64_t gate, int activation, const T* state, const T* peeped = nullptr) const {
    T* block = Recur(gate, state);
    ForEachUnit(gate, [&](int64_t i, int64_t /*j*/, T input) { block[i] += input; });
    if (peeped != nullptr && IsGiven(c_.In(7))) {
      const T* weights = Elements<T>(c_.In(7)) + (3 * direction_ + gate) * hidden_;
      ForEachUnit(gate,
                  [&](int64_t i, int64_t j, T /*input*/) { block[i] += weights[j] * peeped[i]; });
    }
    return Activate(activation, block);
  }

  void StepGru() const {
    const T *update = Gate(0, 0, h_), *reset = Gate(1, 0, h_);
    T* fresh = nullptr;
    if (c_.Flag("linear_before_reset")) {
      fresh = Recur(2, h_);
      ForEachUnit(
          2, [&](int64_t i, int64_t /*j*/, T input) { fresh[i] = input + reset[i] * fresh[i]; });
      Activate(1, fresh);
    } else {
      for (int64_t i = 0; i < size_; ++i) next_h_[i] = reset[i] * h_[i];
      fresh = Gate(2, 1, next_h_);
    }
    for (int64_t i = 0; i < size_; ++i) next_h_[i] = (1 - update[i]) * fresh[i] + update[i] * h_[i];
  }

  void StepLstm() const {
    if constexpr (std::is_same_v<T, float>) {
      if (IsQuantized()) bytes_[1].Project(c_, h_, direction_, recurred_);
    }
    const T *input = Gate(0, 0, h_, cell_state_), *fresh = Gate(3, 1, h_);
    const T* forget = c_.Flag("input_forget") ? nullptr : Gate(2, 0, h_, cell_state_);
    for (int64_t i = 0; i < size_; ++i) {
      const T kept = forget != nullptr ? forget[i] : 1 - input[i];
      next_h_[i] = next_cell_[i] = kept * cell_state_[i] + input[i] * fresh[i];
    }
    const T* output = Gate(1, 0, h_, next_cell_);
    Apply(c_, activations_[2], next_h_, size_);
    for (int64_t i = 0; i < size_; ++i) next_h_[i] *= output[i];
  }

  void KeepStep() const {
    for (int64_t row = 0; row < batch_; ++row) {
      const bool live = step_ < Length(row);
      const int64_t start = row * hidden_, time = live ? Time(row) : step_;
      if (live) std::copy_n(next_h_ + start, hidden_, h_ + start);
      if (live && cell_ == Cell::kLstm)
        std::copy_n(next_cell_ + start, hidden_, cell_state_ + start);
      if (!IsGiven(c_.Out(0))) continue;
      const int64_t place = batch_first_ ? (row * steps_ + time) * directions_ + direction_
                                         : (time * directions_ + direction_) * batch_ + row;
      T* y = Elements<T>(c_.Out(0)) + place * hidden_;
      live ? std::copy_n(h_ + start, hidden_, y) : std::fill_n(y, hidden_, 0);
    }
  }

  void Begin(const DeviceTensor& initial, T* state) const {
    std::fill_n(state, size_, 0);
    for (int64_t row = 0; row < batch_ && IsGiven(initial); ++row) {
      std::copy_n(Elements<T>(initial) + StateStart(row), hidden_, state + row * hidden_);
    }
  }

  // As in ONNX Runtime, an empty sequence ends in zeros.
  void End(const T* state, const DeviceTensor& last) const {
    for (int64_t row = 0; row < batch_ && IsGiven(last); ++row) {
      T* out = Elements<T>(last) + StateStart(row);
      Length(row) > 0 ? std::copy_n(state + row * hidden_, hidden_, out)
                      : std::fill_n(out, hidden_, 0);
    }
  }

  void RunDirection() {
    reversed_ = direction_ == 1 || c_.Text("direction") == "reverse";
    activations_ = ActivationsOf(c_, cell_, direction_);
    Project(Elements<T>(c_.In(0)), steps_ * batch_, 1, 0, width_, projected_);
    AddBias(projected_, steps_ * batch_, 0, width_);
    Begin(c_.In(5), h_);
    Begin(c_.In(6), cell_state_);
    for (step_ = 0; step_ < steps_; ++step_) {
      if (cell_ == Cell::kRnn) std::copy_n(Gate(0, 0, h_), size_, next_h_);
      if (cell_ == Cell::kGru) StepGru();
      if (cell_ == Cell::kLstm) StepLstm();
      KeepStep();
    }
    End(h_, c_.Out(1));
    End(cell_state_, c_.Out(2));
  }

  const CpuCall& c_;
  const Cell cell_;
  const bool batch_first_;
  const int64_t steps_, batch_, directions_, width_, hidden_, size_;
  const T clip_;
  int64_t direction_ = 0, step_ = 0;
  bool reversed_ = false;
  std::array<UnaryFunction, 3> activations_ = {};
  std::array<ByteWeights, 2> bytes_ = {};
  float* recurred_ = nullptr;  // The state times R, if that is quantised.
  T *projected_ = nullptr, *gates_ = nullptr;
  T *h_ = nullptr, *cell_state_ = nullptr, *next_h_ = nullptr, *next_cell_ = nullptr;
};

template <Cell Kind>
absl::Status Recurrent(const CpuCall& c) {
  return c.In(0).dtype == DType::kF32 ? Recurrence<float>(c, Kind).Run()
                                      : Recurrence<double>(c, Kind).Run();
}

absl::Status TakesActivations(const KernelRequest& request) {
  for (const std::string& name : AttributesOf(request).List<std::string>("activations")) {
    if (FindActivation(name) == nullptr) {
      return Unsupported(request, "the activation '" + Printable(name) + "'");
    }
  }
  return TakesF32OrF64(request);
}

}  // namespace

CpuKernels RecurrentKernels() {
  return {{"RNN", Recurrent<Cell::kRnn>, TakesActivations},
          {"GRU", Recurrent<Cell::kGru>, TakesActivations},
          {"LSTM", Recurrent<Cell::kLstm>, TakesActivations}};
}

BytePackingKernel QuantizedLstmKernel() {
  return {{"com.microsoft.DynamicQuantizeLSTM", Recurrent<Cell::kLstm>, TakesActivations},
          false,
          {1, 2}};
}

}  // namespace shapeproof
