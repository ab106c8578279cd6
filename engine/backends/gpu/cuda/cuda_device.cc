#include "engine/backends/gpu/cuda/cuda_device.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "engine/backends/gpu/cuda/compiled.h"
#include "engine/backends/gpu/cuda/errors.h"
#include "engine/backends/gpu/cuda/libraries.h"
#include "engine/backends/gpu/cuda/portable.h"
#include "engine/backends/gpu/gpu_device.h"

namespace shapeproof {
namespace cuda {
namespace {

constexpr int kDevice = 0;
constexpr int kOldestComputeCapability = 75, kTensorCoreCapability = 80;

// Releases have nobody to report to.
template <auto Release>
struct Releaser {
  void operator()(auto* owned) const { Checked(Release(owned), "release something").IgnoreError(); }
};

template <typename Handle, auto Release>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Releaser<Release>>;

class GraphRecording final : public Recording {
 public:
  GraphRecording(cudaGraphExec_t graph, cudaStream_t stream) : graph_(graph), stream_(stream) {}

  absl::Status Replay() override {
    return Checked(cudaGraphLaunch(graph_.get(), stream_), "launch a graph");
  }

 private:
  Owned<cudaGraphExec_t, cudaGraphExecDestroy> graph_;
  cudaStream_t stream_;
};

// It works on device 0, which is each host thread's current device unless the caller changes that.
class CudaGpu final : public gpu::Gpu {
 public:
  CudaGpu(const CudaOptions& options, int capability) : options_(options), capability_(capability) {
    AddKernels(kernels_);
    AddAttentionKernels(kernels_);
  }

  absl::Status Open() {
    // A stream that the default one waits for would make the caller's work fail while we record.
    cudaStream_t stream = nullptr;
    SP_RETURN_IF_ERROR(
        Checked(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "create a stream"));
    stream_.reset(stream);
    cudaEvent_t event = nullptr;
    SP_RETURN_IF_ERROR(
        Checked(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "create an event"));
    caller_done_.reset(event);
    return absl::OkStatus();
  }

  absl::StatusOr<std::shared_ptr<void>> Allocate(size_t bytes) override {
    void* memory = nullptr;
    const absl::Status status =
        Checked(cudaMalloc(&memory, std::max<size_t>(bytes, 1)), "allocate");
    if (absl::IsResourceExhausted(status)) return OutOfMemory(bytes);
    SP_RETURN_IF_ERROR(status);
    // cudaFree waits for the kernels that may still use the memory.
    return std::shared_ptr<void>(memory, Releaser<cudaFree>());
  }

  absl::StatusOr<std::shared_ptr<void>> AllocatePinned(size_t bytes) override {
    void* memory = nullptr;
    SP_RETURN_IF_ERROR(Checked(cudaMallocHost(&memory, bytes), "pin host memory"));
    return std::shared_ptr<void>(memory, Releaser<cudaFreeHost>());
  }

  bool Holds(const void* address) const override {
    cudaPointerAttributes found = {};
    return address != nullptr &&
           Checked(cudaPointerGetAttributes(&found, address), "look up an address").ok() &&
           found.type == cudaMemoryTypeDevice && found.device == kDevice;
  }

  absl::Status Copy(const RowCopy& copy) override {
    // The pitches of a copy in two dimensions must fit in an int.
    if (copy.rows > 1 && std::max(copy.source_pitch, copy.target_pitch) <= INT32_MAX) {
      return Checked(
          cudaMemcpy2DAsync(copy.target, copy.target_pitch, copy.source, copy.source_pitch,
                            copy.row_bytes, copy.rows, cudaMemcpyDefault, stream()),
          "copy memory");
    }
    for (size_t i = 0; i < copy.rows; ++i) {
      SP_RETURN_IF_ERROR(Checked(
          cudaMemcpyAsync(copy.target + i * copy.target_pitch, copy.source + i * copy.source_pitch,
                          copy.row_bytes, cudaMemcpyDefault, stream()),
          "copy memory"));
    }
    return absl::OkStatus();
  }

  absl::Status Fill(void* target, uint8_t byte, size_t bytes) override {
    return Checked(cudaMemsetAsync(target, byte, bytes, stream()), "fill memory");
  }

  absl::Status Wait() override {
    return Checked(cudaStreamSynchronize(stream()), "finish its work");
  }

  absl::Status FollowCaller() override {
    constexpr const char* kAction = "follow the default stream";
    SP_RETURN_IF_ERROR(Checked(cudaEventRecord(caller_done_.get(), nullptr), kAction));
    return Checked(cudaStreamWaitEvent(stream(), caller_done_.get(), 0), kAction);
  }

  // In the relaxed mode, other threads may go on with any call.
  absl::Status BeginRecording() override {
    return Checked(cudaStreamBeginCapture(stream(), cudaStreamCaptureModeRelaxed), "start a graph");
  }

  absl::StatusOr<std::unique_ptr<Recording>> EndRecording() override {
    cudaGraph_t graph = nullptr;
    SP_RETURN_IF_ERROR(Checked(cudaStreamEndCapture(stream(), &graph), "record a graph"));
    const Owned<cudaGraph_t, cudaGraphDestroy> owned(graph);
    cudaGraphExec_t runnable = nullptr;
    SP_RETURN_IF_ERROR(Checked(cudaGraphInstantiate(&runnable, graph, 0), "build a graph"));
    return std::make_unique<GraphRecording>(runnable, stream());
  }

  absl::StatusOr<std::unique_ptr<Kernel>> CreatePortable(const KernelRequest& request,
                                                         const gpu::FailureFlag* flag) override {
    return cuda::CreatePortable(request, flag, stream());
  }

  bool HasTensorCores() const override { return capability_ >= kTensorCoreCapability; }

  absl::Status PrepareToMultiply() override {
    if (cublas_ != nullptr) return absl::OkStatus();
    SP_ASSIGN_OR_RETURN(cublas_, OpenCublas(stream(), options_));
    return absl::OkStatus();
  }

  absl::Status PrepareToConvolve() override {
    if (cudnn_ != nullptr) return absl::OkStatus();
    SP_ASSIGN_OR_RETURN(cudnn_, OpenCudnn(stream(), options_));
    return absl::OkStatus();
  }

  absl::Status Multiply(const gpu::Product& product, Scratch& scratch) override {
    return cublas_->Run(product, scratch);
  }

  absl::Status Convolve(const gpu::Convolution& convolution, Scratch& scratch) override {
    return cudnn_->Run(convolution, scratch);
  }

  absl::Status Sort(const gpu::Pairs& in, const gpu::Pairs& out, int count, int key_bits,
                    Scratch& scratch) override {
    return RunCub(scratch, "sort", [&](CubCall& call) {
      return CubSort(call, in.keys, in.values, out.keys, out.values, count, key_bits);
    });
  }

  absl::Status SumAlongLines(DType dtype, void* elements, int count, int length,
                             Scratch& scratch) override {
    return RunCub(scratch, "scan", [&](CubCall& call) {
      // Unsigned sums wrap.
      return dtype == DType::kF64
                 ? CubSumAlongLines(call, static_cast<double*>(elements), count, length)
                 : CubSumAlongLines(call, static_cast<uint64_t*>(elements), count, length);
    });
  }

  absl::Status Select(const uint8_t* flags, int count, int* positions, int* selected,
                      Scratch& scratch) override {
    return RunCub(scratch, "select", [&](CubCall& call) {
      return CubSelect(call, flags, count, positions, selected);
    });
  }

 protected:
  absl::Status LaunchKernel(const std::type_info& type, const void* kernel, int blocks) override {
    const auto found = kernels_.find(type);
    if (found == kernels_.end()) return absl::InternalError("a kernel was not compiled for CUDA");
    void* arguments[] = {const_cast<void*>(kernel)};
    return Checked(cudaLaunchKernel(found->second.function, blocks, found->second.threads,
                                    arguments, 0, stream()),
                   "launch a kernel");
  }

 private:
  cudaStream_t stream() const { return stream_.get(); }

  static absl::Status OutOfMemory(size_t bytes) {
    size_t free = 0, total = 0;
    SP_RETURN_IF_ERROR(Checked(cudaMemGetInfo(&free, &total), "allocate"));
    return absl::ResourceExhaustedError(
        absl::StrCat("the GPU is out of memory: ", (bytes >> 20) + 1, " MiB more are needed, and ",
                     free >> 20, " of its ", total >> 20, " MiB are free"));
  }

  absl::Status RunCub(Scratch& scratch, const char* action,
                      absl::FunctionRef<cudaError_t(CubCall&)> algorithm) const {
    CubCall call = {stream()};
    SP_RETURN_IF_ERROR(Checked(algorithm(call), action));
    SP_ASSIGN_OR_RETURN(call.memory, scratch.Take<char>(static_cast<int64_t>(call.bytes)));
    return Checked(algorithm(call), action);
  }

  const CudaOptions options_;
  const int capability_;
  KernelTable kernels_;
  Owned<cudaStream_t, cudaStreamDestroy> stream_;
  Owned<cudaEvent_t, cudaEventDestroy> caller_done_;
  std::unique_ptr<Library<gpu::Product>> cublas_;
  std::unique_ptr<Library<gpu::Convolution>> cudnn_;
};

absl::Status Unavailable(const std::string& reason) {
  return absl::UnavailableError("CUDA is unavailable: " + reason);
}

// As a number, such as 90 for 9.0.
absl::StatusOr<int> FindCapability() {
  int driver = 0, gpus = 0, major = 0, minor = 0;
  if (cudaDriverGetVersion(&driver) != cudaSuccess || driver == 0) {
    return Unavailable("no NVIDIA driver is installed");
  }
  const cudaError_t error = cudaGetDeviceCount(&gpus);
  if (error != cudaSuccess) return Unavailable(cudaGetErrorString(error));
  if (gpus == 0) return Unavailable("no GPU was found");
  constexpr const char* kAction = "describe the GPU";
  SP_RETURN_IF_ERROR(
      Checked(cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, kDevice), kAction));
  SP_RETURN_IF_ERROR(
      Checked(cudaDeviceGetAttribute(&minor, cudaDevAttrComputeCapabilityMinor, kDevice), kAction));
  if (major * 10 + minor < kOldestComputeCapability) {
    return Unavailable("the GPU is older than compute capability 7.5");
  }
  return major * 10 + minor;
}

}  // namespace
}  // namespace cuda

absl::StatusOr<std::unique_ptr<Device>> OpenCudaDevice(std::unique_ptr<Device> host,
                                                       const CudaOptions& options) {
  SP_ASSIGN_OR_RETURN(const int capability, cuda::FindCapability());
  auto gpu = std::make_unique<cuda::CudaGpu>(options, capability);
  SP_RETURN_IF_ERROR(gpu->Open());
  return gpu::OpenDevice(std::move(gpu), std::move(host));
}

}  // namespace shapeproof
