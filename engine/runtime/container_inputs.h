// Inputs that are sequences, maps or optionals. A contract knows only tensors, so a tensor stands
// in for each, and all else that a proof assumes of them is checked here.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/backends/device.h"
#include "engine/graph/graph.h"
#include "engine/prove/verify/domain.h"
#include "engine/runtime/run_result.h"

namespace shapeproof {

struct InputBinding;

// What one run was given for such an input.
struct FedContainer {
  bool IsEmptyOptional() const { return has_value == false; }

  size_t place = 0;  // Among the inputs.
  bool is_sequence = false;
  std::optional<bool> has_value = {};  // Set for an optional.
  const std::vector<Tensor>* items = nullptr;
  const MapEntries* map = nullptr;
  Tensor stand_in = {};  // It has no data, unless that is the address of the map.
};

class ContainerInputs {
 public:
  // Changes the domain into that of the stand-ins.
  static absl::StatusOr<ContainerInputs> TakeFrom(const Graph& graph, Domain& domain);

  // `given` has a place for each input, or is empty. Fills the places of `binding.tensors` that
  // are of containers.
  absl::Status Bind(const std::vector<const Container*>& given, Device& device,
                    InputBinding& binding) const;
  bool IsContainer(size_t place) const;

 private:
  struct Axis {
    int64_t size = 0;  // One that the flags allow.
    // The inputs and axes with the same label.
    std::vector<std::pair<size_t, size_t>> namesakes = {};
  };
  struct Input {
    absl::Status Admit(const Container* container, const Tensor* tensor, FedContainer& fed) const;
    absl::Status AdmitItem(const Tensor& item, const std::string& what) const;
    absl::Status AdmitMap(const MapEntries& map) const;
    absl::Status AdmitElements(const Tensor& tensor, const std::string& what) const;

    size_t place = 0;
    std::string name;
    DType dtype = DType::kUnknown;
    bool is_sequence = false, is_optional = false;
    std::optional<std::vector<Axis>> axes = {};  // Of a sequence, only if all are fixed.
    std::optional<Interval> integer_range = {};
    std::optional<FloatLimits> float_range = {};
  };

  std::vector<Input> inputs_;
};

}  // namespace shapeproof
