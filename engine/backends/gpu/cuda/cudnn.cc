#include <algorithm>
#include <map>

#include "engine/backends/gpu/cuda/convolution_graph.h"
#include "engine/backends/gpu/cuda/libraries.h"

namespace shapeproof::cuda {
namespace {

using gpu::Convolution;

constexpr int64_t kMaxConvolutionWorkspace = int64_t{512} << 20;

struct ConvolutionPlan {
  Descriptor config;  // NVIDIA's own front end keeps it for as long as the plan.
  Descriptor plan;    // Null if the library cannot do it.
  int64_t workspace = 0;
};

class Cudnn final : public Library<Convolution> {
 public:
  Cudnn(cudaStream_t stream, bool tf32) : stream_(stream), tf32_(tf32) {}
  Cudnn(const Cudnn&) = delete;
  Cudnn& operator=(const Cudnn&) = delete;
  ~Cudnn() override {
    plans_.clear();
    if (handle_ != nullptr) api_.Checked(api_.cudnnDestroy(handle_)).IgnoreError();
  }

  absl::Status Open() {
    SP_RETURN_IF_ERROR(api_.library.status());
    SP_RETURN_IF_ERROR(api_.Checked(api_.cudnnCreate(&handle_)));
    return api_.Checked(api_.cudnnSetStream(handle_, stream_));
  }

  absl::Status Run(const Convolution& convolution, Scratch& scratch) override {
    if (!convolution.epilogue.empty() && convolution.transposed)
      return absl::UnimplementedError("");
    const std::vector<int64_t> key = KeyOf(convolution);
    auto found = plans_.find(key);
    if (found == plans_.end()) {
      if (plans_.size() == kMaxPlans) plans_.clear();
      const absl::StatusOr<ConvolutionPlan> made = MakePlan(convolution);
      if (!made.ok() && !absl::IsUnimplemented(made.status())) return made.status();
      found = plans_.emplace(key, made.value_or(ConvolutionPlan())).first;
    }
    const ConvolutionPlan& plan = found->second;
    if (plan.plan == nullptr)
      return absl::UnimplementedError("cuDNN has no engine for a convolution");
    SP_ASSIGN_OR_RETURN(char* workspace, scratch.Take<char>(plan.workspace));
    return Execute(convolution, plan, workspace);
  }

 private:
  static std::vector<int64_t> KeyOf(const Convolution& c) {
    const Window& w = c.window;
    std::vector<int64_t> key = {static_cast<int64_t>(c.dtype),
                                c.channels_last,
                                c.transposed,
                                c.epilogue.relu,
                                w.batch,
                                w.in_channels,
                                w.out_channels,
                                w.groups};
    for (const Point& point : {w.in, w.out, w.kernel, w.strides, w.dilations, w.pads}) {
      key.insert(key.end(), point.begin(), point.end());
    }
    for (const void* data : AddressesOf(c)) key.push_back(data != nullptr ? AlignmentOf(data) : 0);
    return key;
  }

  // By OperandId.
  static std::array<const void*, kFirstInnerId> AddressesOf(const Convolution& c) {
    return {c.in, c.weights, c.out, c.epilogue.bias, c.epilogue.addend};
  }

  // Whether the engine keeps the precision, gives the same result each time, and is ready to run.
  absl::StatusOr<bool> Suits(void* config, DType dtype) const {
    SP_ASSIGN_OR_RETURN(const Descriptor engine, api_.Blank(CUDNN_BACKEND_ENGINE_DESCRIPTOR));
    std::vector<void*> engines = {engine.get()};
    SP_RETURN_IF_ERROR(api_.Read(config, CUDNN_ATTR_ENGINECFG_ENGINE, kDescriptor, engines));
    std::vector<cudnnBackendNumericalNote_t> notes(CUDNN_NUMERICAL_NOTE_TYPE_COUNT);
    SP_RETURN_IF_ERROR(api_.Read(engine.get(), CUDNN_ATTR_ENGINE_NUMERICAL_NOTE,
                                 CUDNN_TYPE_NUMERICAL_NOTE, notes));
    std::vector<cudnnBackendBehaviorNote_t> habits(CUDNN_BEHAVIOR_NOTE_TYPE_COUNT);
    SP_RETURN_IF_ERROR(
        api_.Read(engine.get(), CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE, CUDNN_TYPE_BEHAVIOR_NOTE, habits));
    const auto is_bad = [&](cudnnBackendNumericalNote_t note) {
      return note == CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS || note == CUDNN_NUMERICAL_NOTE_FFT ||
             note == CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC ||
             note == (dtype != DType::kF32 ? CUDNN_NUMERICAL_NOTE_WINOGRAD
                      : tf32_              ? CUDNN_NUMERICAL_NOTE_TYPE_COUNT
                                           : CUDNN_NUMERICAL_NOTE_TENSOR_CORE);
    };
    return std::ranges::none_of(notes, is_bad) &&
           std::ranges::count(habits, CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION) == 0;
  }

  // The first in the heuristic's order that will do.
  absl::StatusOr<ConvolutionPlan> FindPlan(void* graph, cudnnBackendHeurMode_t mode,
                                           DType dtype) const {
    SP_ASSIGN_OR_RETURN(const Descriptor heuristic,
                        api_.Make(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR,
                                  {{CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, kDescriptor, graph},
                                   {CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, mode}}));
    int64_t count = 0;
    SP_RETURN_IF_ERROR(api_.Checked(api_.cudnnBackendGetAttribute(
        heuristic.get(), CUDNN_ATTR_ENGINEHEUR_RESULTS, kDescriptor, 0, &count, nullptr)));
    if (count == 0) return ConvolutionPlan();
    std::vector<Descriptor> owned(count);
    std::vector<void*> configs;
    for (Descriptor& config : owned) {
      SP_ASSIGN_OR_RETURN(config, api_.Blank(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR));
      configs.push_back(config.get());
    }
    SP_RETURN_IF_ERROR(
        api_.Read(heuristic.get(), CUDNN_ATTR_ENGINEHEUR_RESULTS, kDescriptor, configs));
    for (size_t i = 0; i < configs.size(); ++i) {
      void* config = configs[i];
      SP_ASSIGN_OR_RETURN(const bool suits, Suits(config, dtype));
      if (!suits) continue;
      // The heuristic also offers engines that then refuse the sizes.
      const absl::StatusOr<Descriptor> plan =
          api_.Make(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR,
                    {{CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, kDescriptor, config},
                     {CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, handle_}});
      if (!plan.ok()) continue;
      std::vector<int64_t> workspace = {0};
      SP_RETURN_IF_ERROR(api_.Read(plan->get(), CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE,
                                   CUDNN_TYPE_INT64, workspace));
      if (workspace.at(0) <= kMaxConvolutionWorkspace)
        return ConvolutionPlan{owned[i], *plan, workspace[0]};
    }
    return ConvolutionPlan();
  }

  absl::StatusOr<ConvolutionPlan> MakePlan(const Convolution& convolution) const {
    SP_ASSIGN_OR_RETURN(const std::vector<Descriptor> parts,
                        DescribeGraph(api_, handle_, convolution));
    for (const cudnnBackendHeurMode_t mode : {CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_FALLBACK}) {
      absl::StatusOr<ConvolutionPlan> found = FindPlan(parts.back().get(), mode, convolution.dtype);
      if (found.ok() ? found->plan != nullptr : !absl::IsUnimplemented(found.status()))
        return found;
    }
    return ConvolutionPlan();
  }

  absl::Status Execute(const Convolution& convolution, const ConvolutionPlan& plan,
                       void* workspace) const {
    std::vector<int64_t> ids;
    std::vector<const void*> addresses;
    int64_t id = 0;
    for (const void* address : AddressesOf(convolution)) {
      if (address != nullptr) {
        ids.push_back(id);
        addresses.push_back(address);
      }
      ++id;
    }
    SP_ASSIGN_OR_RETURN(
        const Descriptor operands,
        api_.Make(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR,
                  {{CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, addresses},
                   {CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, CUDNN_TYPE_INT64, ids},
                   {CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, workspace}}));
    return api_.Checked(api_.cudnnBackendExecute(handle_, plan.plan.get(), operands.get()));
  }

  CudnnApi api_;
  cudaStream_t stream_;
  bool tf32_;
  cudnnHandle_t handle_ = nullptr;
  std::map<std::vector<int64_t>, ConvolutionPlan> plans_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Library<Convolution>>> OpenCudnn(cudaStream_t stream,
                                                                const CudaOptions& options) {
  auto cudnn = std::make_unique<Cudnn>(stream, options.tf32);
  SP_RETURN_IF_ERROR(cudnn->Open());
  return cudnn;
}

}  // namespace shapeproof::cuda
