#include "engine/backends/cpu/operators/packed_bytes.h"

#include <bit>
#include <cstring>
#include <map>
#include <tuple>

#include "engine/backends/cpu/cpu_context.h"
#include "engine/backends/cpu/memory.h"
#include "engine/backends/cpu/operators/quantized.h"

namespace shapeproof {
namespace {

using ByteAllocator = absl::FunctionRef<absl::StatusOr<void*>(int64_t count, int64_t size)>;

// Where the weights of row `k` start in a panel.
int64_t PlaceInPanel(int64_t k, int64_t step_bytes) {
  return k / kStepDepth * step_bytes + k % kStepDepth;
}

void LayOutFromRows(const uint8_t* in, int64_t columns, const PackedBytes& to, int8_t* panel) {
  const auto centre = static_cast<uint8_t>(to.centre ^ to.flip);
  const int64_t depth = to.depth, stride = to.columns, step_bytes = to.StepBytes();
  int64_t k = 0;
  for (; columns == to.simd->width && k + kStepDepth <= depth; k += kStepDepth)
    to.simd->interleave(in + k * stride, stride, centre, panel + PlaceInPanel(k, step_bytes));
  for (; k < depth; ++k) {
    int8_t* out = panel + PlaceInPanel(k, step_bytes);
    for (int64_t i = 0; i < columns; ++i)
      out[i * kStepDepth] = static_cast<int8_t>(in[k * stride + i] - centre);
  }
}

void LayOutFromColumns(const uint8_t* in, int64_t columns, int64_t taps, const PackedBytes& to,
                       int8_t* panel) {
  const auto centre = static_cast<uint8_t>(to.centre ^ to.flip);
  const int64_t depth = to.depth, channels = depth / taps, step_bytes = to.StepBytes();
  for (int64_t k = 0, tap = 0, channel = 0; k < depth; k += kStepDepth) {
    std::array<int64_t, kStepDepth> from = {};
    const int64_t rows = std::min(kStepDepth, depth - k);
    for (int64_t j = 0; j < rows; ++j) {
      from[j] = channel * taps + tap;
      if (++channel == channels) channel = 0, ++tap;
    }
    int8_t* out = panel + PlaceInPanel(k, step_bytes);
    for (const uint8_t* column = in; column != in + columns * depth; column += depth) {
      _Pragma("GCC unroll 4") for (int64_t j = 0; j < kStepDepth; ++j) {
        *out++ = static_cast<int8_t>(j < rows ? column[from[j]] - centre : 0);
      }
    }
  }
}

void LayOutPanel(const ByteMatrices& from, const PackedBytes& to, int64_t index) {
  const int64_t first = index % to.Panels() * to.simd->width;
  const int64_t columns = std::min(to.simd->width, to.columns - first);
  const uint8_t* matrix = from.data + index / to.Panels() * to.depth * to.columns;
  int8_t* headers = to.data + index * to.PanelBytes();
  int8_t* panel = headers + to.headers * to.StepBytes();
  if (columns < to.simd->width || to.depth % kStepDepth != 0)
    std::memset(headers, 0, to.PanelBytes());
  if (from.taps == 0) {
    LayOutFromRows(matrix + first, columns, to, panel);
  } else {
    LayOutFromColumns(matrix + first * to.depth, columns, from.taps, to, panel);
  }
  to.simd->survey_panel(panel, to.Steps(), to.headers > 0 ? headers : nullptr,
                        to.chunks + index * to.bounds);
}

// The nearest to their mean that leaves them all signed bytes.
uint8_t CentreOfBytes(const SimdByteSums& simd, const ByteMatrices& from) {
  const int64_t size = from.count * from.depth * from.columns;
  if (from.flip != 0 || size == 0) return 128;
  const auto [least, greatest, total] = simd.summarize(from.data, size);
  return static_cast<uint8_t>(std::clamp((total + size / 2) / size, greatest - 127, least + 128));
}

absl::StatusOr<PackedBytes> PackByteMatrices(const ThreadPool& pool, const ByteMatrices& from,
                                             ByteAllocator allocate) {
  const SimdByteSums& simd = SelectSimdByteSums();
  PackedBytes to = {&simd,        from.count, from.depth,
                    from.columns, from.flip,  CentreOfBytes(simd, from)};
  to.bounds = simd.in_pairs ? to.Chunks() : 0;
  // A header takes as long to make as one row to multiply, and filters meet many rows.
  to.headers = !simd.in_pairs ? 1 : from.are_filters ? 0 : to.Chunks();
  const int64_t panels = to.count * to.Panels();
  SP_ASSIGN_OR_RETURN(void* data, allocate(panels, to.PanelBytes()));
  SP_ASSIGN_OR_RETURN(void* chunks, allocate(panels * to.bounds, sizeof(ByteChunk)));
  to.data = static_cast<int8_t*>(data), to.chunks = static_cast<ByteChunk*>(chunks);
  pool.ForEach(panels, to.PanelBytes(), [&](int64_t index) { LayOutPanel(from, to, index); });
  // Past that depth, the reach itself could wrap.
  if (simd.winograd != nullptr && from.taps == 9 && to.count == 1 &&
      to.depth % (9 * kSliceUnit) == 0 && to.depth < INT32_MAX / 128) {
    to.reach = 0;
    for (int64_t panel = 0; panel < panels; ++panel)
      to.reach = std::max(*to.reach, simd.winograd->reach(to.Panel(0, panel).data, to.Steps()));
  }
  return to;
}

struct OwnedPackedBytes {
  PackedBytes packed = {};
  std::vector<std::shared_ptr<void>> memory;
};

// What CpuCall::packed points to.
using PackedByteInputs = std::array<std::shared_ptr<const OwnedPackedBytes>, 2>;

absl::StatusOr<PackedByteInputs::value_type> PackToKeep(const ThreadPool& pool,
                                                        const ByteMatrices& from) {
  auto owned = std::make_shared<OwnedPackedBytes>();
  const auto allocate = [&](int64_t count, int64_t size) -> absl::StatusOr<void*> {
    SP_ASSIGN_OR_RETURN(owned->memory.emplace_back(), AllocateAligned(count * size));
    return owned->memory.back().get();
  };
  SP_ASSIGN_OR_RETURN(owned->packed, PackByteMatrices(pool, from, allocate));
  return owned;
}

// A constant outlives its kernels, so while its packed form lives, its address names it.
absl::StatusOr<PackedByteInputs::value_type> PackOnce(const CpuContext& cpu,
                                                      const StoredTensor& constant,
                                                      ByteMatrices matrices) {
  using Key = std::tuple<const void*, const void*, int64_t, int64_t, int64_t>;
  thread_local std::map<Key, std::weak_ptr<const OwnedPackedBytes>> known;
  const Key key = {&cpu, &constant, matrices.count, matrices.depth, matrices.taps};
  if (const auto found = known.find(key); found != known.end()) {
    if (auto packed = found->second.lock()) return packed;
  }
  if (std::has_single_bit(known.size()))
    std::erase_if(known, [](const auto& entry) { return entry.second.expired(); });
  SP_ASSIGN_OR_RETURN(const Tensor tensor, constant.load());
  matrices.data = tensor.as<uint8_t>();
  SP_ASSIGN_OR_RETURN(auto packed, PackToKeep(cpu.pool, matrices));
  known[key] = packed;
  return packed;
}

// Nothing unless it is worth packing and can be: the node's checks have not run yet.
std::optional<ByteMatrices> MatricesToPack(const StoredTensor* constant, bool convolves,
                                           const NodeAttributes& attributes) {
  if (constant == nullptr || ElementCount(constant->shape) == 0 ||
      (constant->dtype != DType::kU8 && constant->dtype != DType::kI8)) {
    return std::nullopt;
  }
  const DeviceTensor weights = {constant->dtype, constant->shape};
  if (weights.shape.size() < (convolves ? 3 : 2)) return std::nullopt;
  if (!convolves) return ByteMatrices::OfProduct(weights, attributes.Flag("transB"));
  const int64_t groups = attributes.Int("group");
  if (groups < 1 || weights.shape[0] % groups != 0) return std::nullopt;
  const ByteMatrices filters = ByteMatrices::OfFilters(weights, groups);
  return IsDepthwise(filters) ? std::nullopt : std::optional(filters);
}

class KernelWithPackedBytes final : public Kernel {
 public:
  KernelWithPackedBytes(const CpuContext& cpu, const KernelRequest& request,
                        const BytePackingKernel& kernel, PackedByteInputs packed)
      : cpu_(cpu),
        attributes_(AttributesOf(request)),
        opset_(request.opset),
        kernel_(kernel),
        packed_(std::move(packed)) {}

  absl::Status Launch(const KernelCall& call) override {
    SP_RETURN_IF_ERROR(CheckRanks(call));
    return kernel_.kernel.run({attributes_, cpu_, call, opset_, &packed_, 0});
  }

  bool Reads(int input) const override {
    const auto is_packed = [&](size_t i) { return packed_[i] && kernel_.weights[i] == input; };
    return !is_packed(0) && !is_packed(1);
  }

 private:
  const CpuContext& cpu_;
  const NodeAttributes attributes_;
  const int opset_;
  const BytePackingKernel kernel_;
  const PackedByteInputs packed_;
};

}  // namespace

ByteMatrices ByteMatrices::OfProduct(const DeviceTensor& weights, bool transposed) {
  const Shape& shape = weights.shape;
  ByteMatrices matrices = {Elements<uint8_t>(weights), FlipOf(weights), 1, shape[0], 1, 1};
  if (shape.size() == 1) return matrices;
  matrices.count = DimProduct(shape, 0, shape.size() - 2);
  matrices.depth = shape.end()[transposed ? -1 : -2];
  matrices.columns = shape.end()[transposed ? -2 : -1];
  matrices.taps = transposed ? 1 : 0;
  return matrices;
}

ByteMatrices ByteMatrices::OfFilters(const DeviceTensor& weights, int64_t groups) {
  const Shape& shape = weights.shape;
  const int64_t depth = DimProduct(shape, 1, shape.size());
  return {Elements<uint8_t>(weights),
          FlipOf(weights),
          groups,
          depth,
          shape[0] / groups,
          depth > 0 ? depth / shape[1] : 1,
          true};
}

BytePanel PackedBytes::Panel(int64_t matrix, int64_t panel) const {
  const int64_t panels = Panels(), index = matrix * panels + panel;
  const int8_t *start = data + index * PanelBytes(), *steps = start + headers * StepBytes();
  return {steps, headers > 0 ? start : nullptr, chunks + index * bounds, Steps(),
          panel + 1 < panels ? steps + PanelBytes() : steps};
}

absl::StatusOr<PackedBytes> PackedWeights(const CpuCall& c, const ByteMatrices& matrices,
                                          size_t slot) {
  const auto* inputs = static_cast<const PackedByteInputs*>(c.packed);
  if (inputs != nullptr && (*inputs)[slot] != nullptr) return (*inputs)[slot]->packed;
  return PackByteMatrices(c.cpu.pool, matrices,
                          [&](int64_t count, int64_t size) -> absl::StatusOr<void*> {
                            return c.Take<char>({count, size});
                          });
}

absl::StatusOr<std::shared_ptr<void>> PackColumns(const Tensor& matrix) {
  if (matrix.dtype != DType::kU8 && matrix.dtype != DType::kI8) return nullptr;
  auto inputs = std::make_shared<PackedByteInputs>();
  const DeviceTensor weights = {matrix.dtype, matrix.shape, matrix.data.get()};
  SP_ASSIGN_OR_RETURN(inputs->front(), PackToKeep({}, ByteMatrices::OfProduct(weights)));
  return inputs;
}

KernelOr CreateBytePackingKernel(const CpuContext& cpu, const KernelRequest& request,
                                 const BytePackingKernel& kernel) {
  SP_RETURN_IF_ERROR(kernel.kernel.accepts(request));
  PackedByteInputs packed;
  for (size_t slot = 0; slot < packed.size(); ++slot) {
    const int input = kernel.weights[slot];
    if (input < 0 || input >= std::ssize(request.constants)) continue;
    const StoredTensor* constant = request.constants[input];
    if (const auto matrices = MatricesToPack(constant, kernel.convolves, AttributesOf(request))) {
      SP_ASSIGN_OR_RETURN(packed[slot], PackOnce(cpu, *constant, *matrices));
    }
  }
  return std::make_unique<KernelWithPackedBytes>(cpu, request, kernel, std::move(packed));
}

}  // namespace shapeproof
