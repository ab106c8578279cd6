// Einsum, as batched matrix products of one pair of operands after another.

#include "engine/backends/cpu/operators/functors.h"

namespace shapeproof {
namespace {

struct LabeledAxis {
  int64_t label, size, stride;
};

using LabeledAxes = absl::InlinedVector<LabeledAxis, 8>;

// It has each label once, and no axis of one element, so broadcasting needs no further thought.
template <typename T>
struct Operand {
  const T* data;
  LabeledAxes axes;
};

LabeledAxis* FindLabel(LabeledAxes& axes, int64_t label) {
  const auto found = std::ranges::find(axes, label, &LabeledAxis::label);
  return found == axes.end() ? nullptr : &*found;
}

int64_t SizeOf(const LabeledAxes& axes) {
  int64_t size = 1;
  for (const LabeledAxis& axis : axes) size = WrappingMul(size, axis.size);
  return size;
}

// A label that is repeated walks a diagonal.
LabeledAxes AxesOf(const Shape& shape, const int64_t* labels) {
  const Strides strides = DenseStrides(shape);
  LabeledAxes axes;
  for (size_t d = 0; d < shape.size(); ++d) {
    if (LabeledAxis* same = FindLabel(axes, labels[d])) {
      same->stride += strides[d];
    } else if (shape[d] != 1) {
      axes.push_back({labels[d], shape[d], strides[d]});
    }
  }
  return axes;
}

// The groups one after another, as the axes of a dense tensor.
LabeledAxes Dense(std::initializer_list<const LabeledAxes*> groups) {
  LabeledAxes axes;
  for (const LabeledAxes* group : groups) axes.insert(axes.end(), group->begin(), group->end());
  int64_t stride = 1;
  for (size_t d = axes.size(); d-- > 0; stride = WrappingMul(stride, axes[d].size)) {
    axes[d].stride = stride;
  }
  return axes;
}

// The operand laid out as `target`, summed over its other labels. It is written to `out` unless
// that is null.
template <typename T>
absl::StatusOr<const T*> Collect(const CpuCall& c, Operand<T> from, LabeledAxes target, T* out) {
  Dims kept_dims, summed_dims;
  std::array<Strides, 2> kept_strides;
  std::array<Strides, 1> summed_strides;
  for (const LabeledAxis& axis : target) {
    kept_dims.push_back(axis.size);
    kept_strides[0].push_back(FindLabel(from.axes, axis.label)->stride);
    kept_strides[1].push_back(axis.stride);
  }
  for (const LabeledAxis& axis : from.axes) {
    if (FindLabel(target, axis.label) != nullptr) continue;
    summed_dims.push_back(axis.size);
    summed_strides[0].push_back(axis.stride);
  }
  if (out == nullptr) {
    if (summed_dims.empty() && kept_strides[0] == kept_strides[1]) return from.data;
    SP_ASSIGN_OR_RETURN(out, c.Take<T>({SizeOf(target)}));
  }
  const auto kept = Layout<2>::Of(kept_dims, kept_strides);
  const auto summed = Layout<1>::Of(summed_dims, summed_strides);
  if (summed_dims.empty()) {
    RunFunctor(c.cpu, CopyFunctor{kept, from.data, out, sizeof(T)});
    return out;
  }
  c.ForEach(kept.count, 4 * summed.count, [&](int64_t i) {
    const T* terms = from.data + kept.Locate(i)[0];
    std::conditional_t<std::is_integral_v<T>, uint64_t, double> sum = 0;
    for (int64_t k = 0; k < summed.count; ++k) sum += terms[summed.Locate(k)[0]];
    out[i] = static_cast<T>(sum);
  });
  return out;
}

// `needed` are the labels of the later operands and of the output.
template <typename T>
absl::StatusOr<Operand<T>> Contract(const CpuCall& c, Operand<T> a, Operand<T> b,
                                    absl::Span<const int64_t> needed) {
  const auto is_needed = [&](int64_t label) { return std::ranges::count(needed, label) > 0; };
  LabeledAxes batch, rows, columns, depth;
  for (const LabeledAxis& axis : a.axes) {
    const bool shared = FindLabel(b.axes, axis.label) != nullptr;
    if (is_needed(axis.label)) {
      (shared ? batch : rows).push_back(axis);
    } else if (shared) {
      depth.push_back(axis);
    }
  }
  for (const LabeledAxis& axis : b.axes) {
    if (is_needed(axis.label) && FindLabel(a.axes, axis.label) == nullptr) columns.push_back(axis);
  }
  const LabeledAxes result = Dense({&batch, &rows, &columns});
  if (result.size() > kMaxRank)
    return absl::ResourceExhaustedError("a partial product is too large");
  const int64_t m = SizeOf(rows), n = SizeOf(columns), k = SizeOf(depth);
  SP_ASSIGN_OR_RETURN(const T* left, Collect<T>(c, a, Dense({&batch, &rows, &depth}), nullptr));
  SP_ASSIGN_OR_RETURN(const T* right, Collect<T>(c, b, Dense({&batch, &depth, &columns}), nullptr));
  SP_ASSIGN_OR_RETURN(T * out, c.Take<T>({SizeOf(batch), m, n}));
  const auto batches = Layout<2>::Of({SizeOf(batch)}, {Strides{m * k}, Strides{k * n}});
  Multiply(c, {batches, m, n, k, {k, 1}, {n, 1}, {}}, 1, left, right, out);
  return Operand<T>{out, result};
}

template <typename T>
absl::Status EinsumAs(const CpuCall& c) {
  absl::Span<const int64_t> labels = c.Params("labels");
  const auto next = [&](const DeviceTensor& tensor) {
    Operand<T> operand = {Elements<T>(tensor), AxesOf(tensor.shape, labels.data())};
    labels.remove_prefix(tensor.shape.size());
    return operand;
  };
  Operand<T> total = next(c.In(0));
  for (size_t i = 1; i < c.call.inputs.size(); ++i) {
    const Operand<T> operand = next(c.In(i));
    SP_ASSIGN_OR_RETURN(total, Contract(c, total, operand, labels));
  }
  return Collect(c, total, next(c.Out(0)).axes, Elements<T>(c.Out(0))).status();
}

absl::Status Einsum(const CpuCall& c) {
  const DType dtype = c.In(0).dtype;
  if (IsFloat(dtype)) return dtype == DType::kF32 ? EinsumAs<float>(c) : EinsumAs<double>(c);
  return dtype == DType::kI32 ? EinsumAs<int32_t>(c) : EinsumAs<int64_t>(c);
}

}  // namespace

CpuKernels EinsumKernels() { return {{"Einsum", Einsum, TakesWideNumbers}}; }

}  // namespace shapeproof
