#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/transform_iterator.h>

#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>
#include <cub/device/device_select.cuh>

#include "engine/backends/gpu/cuda/compiled.h"

namespace shapeproof::cuda {
namespace {

struct LineOf {
  __host__ __device__ int operator()(int position) const { return position / length; }

  int length;
};

}  // namespace

cudaError_t CubSort(CubCall& call, const uint64_t* keys, const int* values, uint64_t* sorted_keys,
                    int* sorted_values, int count, int key_bits) {
  return cub::DeviceRadixSort::SortPairs(call.memory, call.bytes, keys, sorted_keys, values,
                                         sorted_values, count, 0, key_bits, call.stream);
}

template <typename T>
cudaError_t CubSumAlongLines(CubCall& call, T* elements, int count, int length) {
  const auto lines =
      thrust::make_transform_iterator(thrust::counting_iterator<int>(0), LineOf{length});
  return cub::DeviceScan::InclusiveSumByKey(call.memory, call.bytes, lines, elements, elements,
                                            count, ::cuda::std::equal_to<>(), call.stream);
}

template cudaError_t CubSumAlongLines(CubCall&, double*, int, int);
template cudaError_t CubSumAlongLines(CubCall&, uint64_t*, int, int);

cudaError_t CubSelect(CubCall& call, const uint8_t* flags, int count, int* positions,
                      int* selected) {
  return cub::DeviceSelect::Flagged(call.memory, call.bytes, thrust::counting_iterator<int>(0),
                                    flags, positions, selected, count, call.stream);
}

}  // namespace shapeproof::cuda
