#include "engine/runtime/input_binding.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/nearest_name.h"
#include "base/status_macros.h"
#include "engine/backends/stream.h"
#include "engine/backends/transfer.h"
#include "engine/compile/fault.h"
#include "engine/contract/derive/input_terms.h"
#include "engine/runtime/absent_dims.h"
#include "engine/runtime/cache_growth.h"
#include "solver/printer.h"

namespace shapeproof {

std::vector<std::string> InputNames(const Graph& graph) {
  std::vector<std::string> names;
  names.reserve(graph.inputs.size());
  for (const ValueId id : graph.inputs) names.push_back(graph.values[id].name);
  return names;
}

absl::StatusOr<InputBinder> InputBinder::Create(const Graph& graph, const DomainFlags& flags,
                                                const DTypeChoice& dtypes) {
  ExprPool pool;
  SP_ASSIGN_OR_RETURN(Domain domain,
                      MakeDomain(graph, flags, pool, {dtypes, {}, Coverage::Everything()}));
  InputBinder binder;
  binder.graph_ = &graph;
  binder.domain_flags_ = flags;
  binder.dtypes_ = dtypes;
  SP_ASSIGN_OR_RETURN(binder.containers_, ContainerInputs::TakeFrom(graph, domain));
  // To the contract, each input is a plain tensor.
  Graph plain;
  for (InputSpec& spec : domain.inputs) {
    plain.values.push_back({graph.values[spec.value].name, {}, {}});
    spec.value = static_cast<ValueId>(plain.values.size()) - 1;
  }
  InputTerms terms = InputTermsOf(plain, domain);
  if (!terms.contract.unchecked.empty()) {
    return absl::UnimplementedError("a run cannot check " + terms.contract.unchecked[0].Text());
  }
  binder.names_ = InputNames(graph);
  for (size_t i = 0; i < binder.names_.size(); ++i) binder.places_.emplace(binder.names_[i], i);
  for (const InputSpec& spec : domain.inputs) {
    std::vector<std::string> dims;
    dims.reserve(spec.dims.size());
    for (size_t axis = 0; axis < spec.dims.size(); ++axis) {
      dims.push_back(spec.dims[axis] < 0 ? ToString((*spec.type.shape)[axis])
                                         : domain.dims[spec.dims[axis]].label);
    }
    binder.labelled_shapes_.push_back(absl::StrJoin(dims, ", "));
  }
  SP_ASSIGN_OR_RETURN(binder.contract_, LoadedContract::Of(std::move(terms.contract)));
  binder.flags_ = std::move(terms.flags);
  return binder;
}

absl::StatusOr<size_t> InputBinder::PlaceOf(const std::string& name) const {
  if (const auto place = places_.find(name); place != places_.end()) return place->second;
  return absl::InvalidArgumentError(absl::StrCat("the model has no input named '", name, "'; ",
                                                 DidYouMean(name, names_), "it takes ",
                                                 absl::StrJoin(names_, ", ")));
}

absl::Status InputBinder::MatchNames(absl::Span<const NamedTensor> given,
                                     absl::Span<const NamedContainer> containers,
                                     const Rooms& rooms, Device& device,
                                     InputBinding& binding) const {
  const auto wrong = [&](size_t place, const char* how) {
    return absl::InvalidArgumentError(absl::StrCat("input '", names_[place], "' ", how));
  };
  std::vector<const Tensor*>& tensors = binding.tensors;
  tensors.assign(names_.size(), nullptr);
  for (const auto& [name, tensor] : given) {
    SP_ASSIGN_OR_RETURN(const size_t place, PlaceOf(name));
    tensors[place] = &tensor;
  }
  std::vector<const Container*> placed(containers.empty() ? 0 : names_.size());
  for (const auto& [name, container] : containers) {
    SP_ASSIGN_OR_RETURN(const size_t place, PlaceOf(name));
    if (tensors[place] != nullptr) return wrong(place, "is given twice");
    if (!containers_.IsContainer(place)) return wrong(place, "must be a tensor");
    placed[place] = &container;
  }
  SP_RETURN_IF_ERROR(NoteRooms(rooms, device, binding));
  SP_RETURN_IF_ERROR(containers_.Bind(placed, device, binding));
  const size_t missing = std::ranges::find(tensors, nullptr) - tensors.begin();
  return missing == tensors.size() ? absl::OkStatus() : wrong(missing, "is missing");
}

absl::Status InputBinder::NoteRooms(const Rooms& rooms, Device& device,
                                    InputBinding& binding) const {
  binding.rooms.assign(names_.size(), 0);
  binding.copies.clear();
  for (const auto& [name, room] : rooms) {
    SP_ASSIGN_OR_RETURN(const size_t place, PlaceOf(name));
    const bool on_device = IsOnDevice(device, *binding.tensors[place]);
    const bool must_be_dense =
        containers_.IsContainer(place) ||
        std::ranges::count(contract_.ranges, place, &LoadedContract::Range::input) > 0;
    if (on_device && must_be_dense) {
      return absl::InvalidArgumentError(
          absl::StrCat("input '", name,
                       "' is optional or has a range of values, so on a GPU it cannot be a cache"));
    }
    if (must_be_dense || !(on_device || device.SharesHostMemory())) {
      SP_ASSIGN_OR_RETURN(binding.copies.emplace_back(),
                          WithoutRoom(*binding.tensors[place], room));
      binding.tensors[place] = &binding.copies.back();
    } else {
      binding.rooms[place] = room;
    }
  }
  return absl::OkStatus();
}

absl::Status InputBinder::Bind(absl::Span<const NamedTensor> inputs,
                               absl::Span<const NamedContainer> containers, const Rooms& rooms,
                               Device& device, InputBinding& binding) const {
  SP_RETURN_IF_ERROR(MatchNames(inputs, containers, rooms, device, binding));
  absl::Status status = Admit(device, binding);
  if (!absl::IsFailedPrecondition(status) ||
      std::ranges::none_of(binding.containers, &FedContainer::IsEmptyOptional)) {
    return status;
  }
  return AdmitWithOtherAbsentDims(device, binding);
}

absl::Status InputBinder::AdmitWithOtherAbsentDims(Device& device, InputBinding& binding) const {
  const auto admit_chosen = [&] {
    for (FedContainer& fed : binding.containers) {
      if (fed.IsEmptyOptional()) fed.stand_in.shape = binding.chosen_shapes[fed.place];
    }
    return Admit(device, binding);
  };
  std::vector<int64_t> refused = binding.sizes;
  if (!binding.chosen_shapes.empty() && refused == binding.refused_sizes && admit_chosen().ok())
    return absl::OkStatus();
  SP_ASSIGN_OR_RETURN(binding.chosen_shapes,
                      ChooseAbsentDims(*graph_, domain_flags_, dtypes_, device, binding));
  binding.refused_sizes = std::move(refused);
  return admit_chosen();
}

absl::Status InputBinder::Admit(Device& device, InputBinding& binding) const {
  binding.sizes.clear();
  binding.views.clear();
  for (const Tensor* tensor : binding.tensors) {
    const Shape& shape = tensor->shape;
    binding.sizes.insert(binding.sizes.end(), shape.begin(), shape.end());
    binding.views.push_back({tensor->data.get(),
                             {kDLCPU, 0},
                             static_cast<int>(shape.size()),
                             DLPackTypeOf(tensor->dtype),
                             const_cast<int64_t*>(shape.data()),
                             nullptr,
                             0});
  }
  InputCheck check(contract_, binding.views, nullptr);
  SP_RETURN_IF_ERROR(check.CheckShapes());
  if (!check.broken().empty()) return Refuse(check.broken()[0], binding);
  std::vector<Tensor> downloaded;
  for (const LoadedContract::Range& range : contract_.ranges) {
    const Tensor& tensor = *binding.tensors[range.input];
    if (!IsOnDevice(device, tensor)) continue;
    SP_RETURN_IF_ERROR(device.stream()->FollowCaller());
    SP_ASSIGN_OR_RETURN(downloaded.emplace_back(),
                        Download(device, {tensor.dtype, tensor.shape, tensor.data.get()}));
    binding.views[range.input].data = downloaded.back().data.get();
  }
  SP_RETURN_IF_ERROR(check.CheckContents());
  return check.broken().empty() ? absl::OkStatus() : Refuse(check.broken()[0], binding);
}

absl::Status InputBinder::Refuse(const BrokenCondition& broken, const InputBinding& binding) const {
  const auto refusal = [](const auto&... pieces) {
    return absl::FailedPreconditionError(absl::StrCat(pieces...));
  };
  const std::string flag =
      broken.source == nullptr ? "" : flags_[broken.source - contract_.domain.data()];
  if (!flag.empty() && !flag.starts_with("--dim")) return refusal(flag, broken.values);
  const size_t place = std::ranges::find(names_, broken.input) - names_.begin();
  if (place == names_.size()) return refusal(flag);
  const ContractFile::Input& declared = contract_.file.inputs[place];
  const Shape& shape = binding.tensors[place]->shape;
  const std::string input = "input '" + broken.input + "'";
  if (broken.part == SHAPEPROOF_PART_DTYPE) {
    return absl::InvalidArgumentError(
        absl::StrCat(input, " has dtype ", DTypeName(binding.tensors[place]->dtype),
                     ", but the model takes ", DTypeName(declared.dtypes[0])));
  }
  if (broken.part == SHAPEPROOF_PART_RANK) {
    return absl::InvalidArgumentError(absl::StrCat(
        input, " has rank ", shape.size(), " (", ShapeText(shape), "), but the model takes rank ",
        declared.shape.size(), " ([", labelled_shapes_[place], "])"));
  }
  if (broken.part == SHAPEPROOF_PART_ELEMENT) {
    int64_t position = 0;
    for (size_t axis = 0; axis < shape.size(); ++axis)
      position = position * shape[axis] + broken.position[axis];
    return WithFault(refusal("element ", position, " of ", input, " is ", broken.actual,
                             ", but --values limits it to ", broken.allowed),
                     {.element = Fault::Element{broken.input, broken.position, broken.actual}});
  }
  const auto* dim = std::get_if<std::string>(&declared.shape[broken.position[0]]);
  const std::string why = !flag.empty()    ? flag
                          : dim == nullptr ? "the model takes " + broken.allowed
                                           : absl::StrCat("--shape makes it ", *dim, ", which is ",
                                                          broken.allowed, " elsewhere");
  return refusal("axis ", broken.position[0], " of ", input, " is ", broken.actual, ", but ", why);
}

bool Covers(const Domain& domain, const std::vector<const Tensor*>& tensors,
            std::vector<int64_t>& dims) {
  dims.assign(domain.dims.size(), -1);
  for (size_t input = 0; input < tensors.size(); ++input) {
    const std::vector<int>& places = domain.inputs[input].dims;
    for (size_t axis = 0; axis < places.size(); ++axis) {
      if (places[axis] < 0) continue;
      const int64_t size = tensors[input]->shape[axis];
      const int64_t earlier = std::exchange(dims[places[axis]], size);
      if (earlier >= 0 && earlier != size) return false;
      if (!domain.dims[places[axis]].value.range().Contains(size)) return false;
    }
  }
  if (std::ranges::none_of(domain.dims, &InputDim::derived)) return true;
  Evaluator evaluator;
  BindDims(domain, dims, evaluator);
  for (size_t i = 0; i < dims.size(); ++i) {
    if (evaluator.Value(domain.dims[i].value) != dims[i]) return false;
  }
  return true;
}

void BindDims(const Domain& domain, const std::vector<int64_t>& dims, Evaluator& evaluator) {
  for (size_t i = 0; i < dims.size(); ++i) {
    if (domain.dims[i].symbol != nullptr) evaluator.Bind(domain.dims[i].symbol, dims[i]);
  }
}

}  // namespace shapeproof
