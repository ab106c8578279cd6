#pragma once

#include <list>
#include <string>
#include <unordered_map>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "engine/backends/device.h"
#include "engine/contract/guard/input_check.h"
#include "engine/graph/graph.h"
#include "engine/prove/verify/analysis.h"
#include "engine/runtime/container_inputs.h"
#include "solver/evaluator.h"

namespace shapeproof {

// One set of inputs, in the model's order.
struct InputBinding {
  std::vector<const Tensor*> tensors;
  std::vector<int64_t> sizes;  // Of all their axes.
  std::vector<DLTensor> views;
  std::vector<FedContainer> containers;
  std::vector<int64_t> rooms;  // As in DeviceTensor.
  std::list<Tensor> copies;    // Of those that could not keep their room.
  // The last result of ChooseAbsentDims, and the `sizes` that it was for.
  std::vector<Shape> chosen_shapes;
  std::vector<int64_t> refused_sizes;
};

std::vector<std::string> InputNames(const Graph& graph);

// Matches a caller's tensors to the inputs, and has the guard library's checker admit them.
class InputBinder {
 public:
  // The graph must outlive it.
  static absl::StatusOr<InputBinder> Create(const Graph& graph, const DomainFlags& flags,
                                            const DTypeChoice& dtypes);

  // kInvalidArgument for a wrong name, dtype or rank; kFailedPrecondition for sizes or values that
  // the model or the user rules out. The room in `binding` is reused.
  absl::Status Bind(absl::Span<const NamedTensor> inputs,
                    absl::Span<const NamedContainer> containers, const Rooms& rooms, Device& device,
                    InputBinding& binding) const;

 private:
  absl::StatusOr<size_t> PlaceOf(const std::string& name) const;
  absl::Status MatchNames(absl::Span<const NamedTensor> given,
                          absl::Span<const NamedContainer> containers, const Rooms& rooms,
                          Device& device, InputBinding& binding) const;
  absl::Status NoteRooms(const Rooms& rooms, Device& device, InputBinding& binding) const;
  absl::Status Admit(Device& device, InputBinding& binding) const;
  absl::Status AdmitWithOtherAbsentDims(Device& device, InputBinding& binding) const;
  absl::Status Refuse(const BrokenCondition& broken, const InputBinding& binding) const;

  const Graph* graph_ = nullptr;
  DomainFlags domain_flags_;
  DTypeChoice dtypes_;
  std::vector<std::string> names_;
  std::unordered_map<std::string, size_t> places_;  // In `names_`.
  std::vector<std::string> labelled_shapes_;
  ContainerInputs containers_;
  LoadedContract contract_;
  std::vector<std::string> flags_;  // As in InputTerms.
};

// Whether a proof over `domain` is about these inputs, which were admitted. If so, `dims`
// are the sizes of its dims.
bool Covers(const Domain& domain, const std::vector<const Tensor*>& tensors,
            std::vector<int64_t>& dims);
void BindDims(const Domain& domain, const std::vector<int64_t>& dims, Evaluator& evaluator);

}  // namespace shapeproof
