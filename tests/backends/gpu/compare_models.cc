// compare_models FOLDER... runs models on the GPU and the CPU, and compares outputs and refusals.
//
// A folder has model.onnx, inputs in .npz files, and case.txt, whose lines are a word and a value:
// `dim`, `assume` and `values` as on the command line; `tolerance`; `step` for one that the fused
// plan must have; `cpu` for one that may fall back; and `refused` for how many inputs must be.
// It exits 0 if all agree, 1 if not, and 2 with no GPU.

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <map>
#include <set>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "engine/backends/cpu/cpu_device.h"
#include "engine/backends/portable/element.h"
#include "engine/backends/transfer.h"
#include "engine/formats/numpy/npz.h"
#include "engine/formats/onnx/reader.h"
#include "engine/prove/verify/verifier.h"
#include "engine/rewrite/ragged/packing.h"
#include "engine/runtime/session.h"
#include "tests/backends/gpu/test_gpu.h"

namespace shapeproof {
namespace {

using Feed = std::vector<NamedTensor>;

template <typename... Pieces>
absl::Status Wrong(const Pieces&... pieces) {
  return absl::InternalError(absl::StrCat(pieces...));
}

// Floats may differ by the tolerance times 1 more than the largest one.
absl::Status CompareTensors(const NamedTensor& actual, const Tensor& expected, double tolerance) {
  const Tensor& got = actual.tensor;
  if (got.dtype != expected.dtype || got.shape != expected.shape) {
    return Wrong(actual.name, " is ", ShapeText(got.shape), ", not ", ShapeText(expected.shape));
  }
  if (!IsFloat(got.dtype) &&
      std::equal(got.as<char>(), got.as<char>() + got.bytes(), expected.as<char>())) {
    return absl::OkStatus();
  }
  const auto at = [](const Tensor& x, int64_t i) {
    return LoadAs<double>(x.dtype, x.data.get(), i);
  };
  const int64_t size = got.size();
  double largest = 0;
  for (int64_t i = 0; i < size; ++i) {
    if (std::abs(at(expected, i)) < 1e4) largest = std::max(largest, std::abs(at(expected, i)));
  }
  for (int64_t i = 0; i < size; ++i) {
    const double a = at(got, i), b = at(expected, i);
    const double room = IsFloat(got.dtype) ? tolerance * (1 + std::max(largest, std::abs(b))) : 0;
    if (a == b || (std::isnan(a) && std::isnan(b)) || (std::isfinite(b) && std::abs(a - b) <= room))
      continue;
    return Wrong("element ", i, " of ", actual.name, ShapeText(got.shape), " is ", a, ", not ", b);
  }
  return IsFloat(got.dtype) ? absl::OkStatus() : Wrong(actual.name, " differs in its last bits");
}

class Comparison {
 public:
  absl::Status Run(const std::filesystem::path& folder) {
    SP_RETURN_IF_ERROR(Read(folder));
    SP_ASSIGN_OR_RETURN(const Graph graph, ReadOnnx(folder / "model.onnx"));
    VerifyOptions options;
    options.domain.dims = settings_["dim"];
    options.domain.assumptions = settings_["assume"];
    options.domain.values = settings_["values"];
    options.shorten_contract = false;
    SP_ASSIGN_OR_RETURN(const Analysis analysis, Verify(graph, options));
    SP_ASSIGN_OR_RETURN(const auto packed, PackRagged(graph, analysis, options));
    for (const auto& [name, mode] : {std::pair{"fused", SessionOptions{}},
                                     {"unfused", {.fuse = false}},
                                     {"all checks", {.checks = Checks::kAll}}}) {
      const absl::Status status =
          packed ? RunIn(packed->graph, packed->analysis, mode) : RunIn(graph, analysis, mode);
      if (!status.ok()) return Wrong(name, ": ", status.message());
    }
    return absl::OkStatus();
  }

 private:
  absl::Status Read(const std::filesystem::path& folder) {
    std::ifstream file(folder / "case.txt");
    for (std::string word, value; file >> word >> std::ws && std::getline(file, value);) {
      settings_[word].push_back(value);
    }
    for (const std::string& text : settings_["tolerance"]) tolerance_ = std::stod(text);
    for (const auto& path :
         std::set<std::filesystem::path>(std::filesystem::directory_iterator(folder), {})) {
      if (path.extension() != ".npz") continue;
      SP_ASSIGN_OR_RETURN(feeds_.emplace_back(), ReadNpz(path));
    }
    return feeds_.empty() ? Wrong("there are no inputs") : absl::OkStatus();
  }

  absl::Status RunIn(const Graph& graph, const Analysis& analysis, const SessionOptions& mode) {
    SP_ASSIGN_OR_RETURN(const auto cpu,
                        Session::Create(graph, analysis, OpenCpuDevice(1).value(), mode));
    SP_ASSIGN_OR_RETURN(std::unique_ptr<Device> device, OpenTestGpu());
    device_ = device.get();
    SP_ASSIGN_OR_RETURN(const auto gpu, Session::Create(graph, analysis, std::move(device), mode));
    const bool usual = mode.fuse && mode.checks == Checks::kUnproven;
    std::vector<StepTime> steps;
    int64_t refused = 0;
    for (size_t i = 0; i < feeds_.size(); ++i) {
      const absl::StatusOr<RunResult> expected = cpu->Run(feeds_[i]);
      refused += expected.ok() ? 0 : 1;
      // The fourth run is a replay, and so is the first of the next inputs if their dims are the
      // same.
      for (int run = 0; run < (usual && i == 0 ? 4 : 1); ++run) {
        SP_RETURN_IF_ERROR(Compare(*gpu, i, expected, {}));
      }
      if (usual && (i == 0 || !expected.ok())) {
        SP_RETURN_IF_ERROR(
            Compare(*gpu, i, expected, {.outputs_on_device = true, .times = &steps}));
      }
    }
    for (const std::string& count : settings_["refused"]) {
      if (refused != std::stoi(count)) return Wrong(refused, " inputs were refused, not ", count);
    }
    return usual ? CheckSteps(steps) : absl::OkStatus();
  }

  // With the outputs on the device, the inputs are too.
  absl::Status Compare(Session& gpu, size_t feed, const absl::StatusOr<RunResult>& expected,
                       const RunOptions& options) const {
    Feed inputs = feeds_[feed];
    for (size_t i = 0; options.outputs_on_device && i < inputs.size(); ++i) {
      SP_ASSIGN_OR_RETURN(inputs[i].tensor.data, Place(*device_, inputs[i].tensor));
    }
    RunResult result;
    const absl::Status status = gpu.Run(inputs, result, options);
    if (status != expected.status()) {
      return Wrong("inputs ", feed, " give ", status.ToString(), ", not ",
                   expected.status().ToString());
    }
    for (size_t i = 0; i < result.outputs.size(); ++i) {
      Tensor& tensor = result.outputs[i].tensor;
      if (options.outputs_on_device) {
        SP_ASSIGN_OR_RETURN(tensor,
                            Download(*device_, {tensor.dtype, tensor.shape, tensor.data.get()}));
      }
      const absl::Status same =
          CompareTensors(result.outputs[i], expected->outputs[i].tensor, tolerance_);
      if (!same.ok()) return Wrong("inputs ", feed, ": ", same.message());
    }
    return absl::OkStatus();
  }

  absl::Status CheckSteps(const std::vector<StepTime>& steps) {
    for (const std::string& op : settings_["step"]) {
      if (std::ranges::count(steps, op, &StepTime::op) == 0) return Wrong("there is no ", op);
    }
    for (const StepTime& step : steps) {
      if (step.fell_back == (std::ranges::count(settings_["cpu"], step.op) > 0)) continue;
      return Wrong(std::string(step.op), step.fell_back ? " ran" : " did not run", " on the CPU");
    }
    return absl::OkStatus();
  }

  std::map<std::string, std::vector<std::string>> settings_;
  double tolerance_ = 2e-5;
  std::vector<Feed> feeds_;
  Device* device_ = nullptr;
};

}  // namespace
}  // namespace shapeproof

int main(int count, char** words) {
  if (const absl::Status status = shapeproof::OpenTestGpu().status(); !status.ok()) {
    std::cout << status.message() << "\n";
    return 2;
  }
  bool agree = true;
  for (int i = 1; i < count; ++i) {
    const absl::Status status = shapeproof::Comparison().Run(words[i]);
    if (!status.ok()) std::cout << words[i] << ": " << status.message() << '\n' << std::flush;
    agree &= status.ok();
  }
  return agree ? 0 : 1;
}
