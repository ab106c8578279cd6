#include "engine/runtime/container_inputs.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "engine/backends/portable/element.h"
#include "engine/backends/transfer.h"
#include "engine/runtime/input_binding.h"
#include "ops/types/strings.h"

namespace shapeproof {
namespace {

template <typename... Pieces>
absl::Status WrongFeed(const Pieces&... pieces) {
  return absl::InvalidArgumentError(absl::StrCat(pieces...));
}

template <typename... Pieces>
absl::Status ExcludedFeed(const Pieces&... pieces) {
  return absl::FailedPreconditionError(absl::StrCat(pieces...));
}

bool HasRepeatedKey(const Tensor& keys) {
  std::set<std::pair<int64_t, std::string_view>> seen;
  for (int64_t i = 0; i < keys.size(); ++i) {
    const bool is_string = keys.dtype == DType::kString;
    seen.emplace(is_string ? 0 : keys.as<int64_t>()[i],
                 is_string ? StringAt(keys.data.get(), i) : "");
  }
  return std::ssize(seen) < keys.size();
}

}  // namespace

absl::StatusOr<ContainerInputs> ContainerInputs::TakeFrom(const Graph& graph, Domain& domain) {
  const auto axis_of = [&](const InputSpec& spec, size_t axis) {
    if (spec.dims[axis] < 0)
      return Axis{static_cast<int64_t>(*(*spec.type.shape)[axis].constant())};
    const InputDim& dim = domain.dims[spec.dims[axis]];
    Axis open = {static_cast<int64_t>(std::clamp<Wide>(1, dim.given.low, dim.given.high))};
    for (size_t input = 0; input < domain.inputs.size(); ++input) {
      const std::vector<int>& dims = domain.inputs[input].dims;
      for (size_t k = 0; k < dims.size(); ++k) {
        if (dims[k] >= 0 && domain.dims[dims[k]].label == dim.label)
          open.namesakes.emplace_back(input, k);
      }
    }
    return open;
  };
  ContainerInputs all;
  for (size_t place = 0; place < domain.inputs.size(); ++place) {
    InputSpec& spec = domain.inputs[place];
    const Value& value = graph.values[spec.value];
    const DeclaredType& declared = value.declared;
    const bool is_map = IsMap(spec.type.dtype);
    if (!is_map && !declared.is_sequence && !declared.is_optional) continue;
    if (is_map && (declared.is_sequence || declared.is_optional)) {
      return absl::UnimplementedError(
          "input '" + value.name +
          "' holds maps in a sequence or an optional, which no operator reads");
    }
    if (spec.range_over_dims) {
      return absl::UnimplementedError("a run cannot check --values with dims on '" + value.name +
                                      "', which is no plain tensor");
    }
    Input input = {place, value.name, spec.type.dtype, declared.is_sequence, declared.is_optional};
    input.integer_range = std::exchange(spec.integer_range, std::nullopt);
    input.float_range = std::exchange(spec.float_range, std::nullopt);
    if (spec.type.shape) input.axes.emplace();
    for (size_t axis = 0; axis < spec.dims.size(); ++axis)
      input.axes->push_back(axis_of(spec, axis));
    if (is_map) spec.type.dtype = DType::kU64;
    all.inputs_.push_back(std::move(input));
  }
  return all;
}

bool ContainerInputs::IsContainer(size_t place) const {
  return std::ranges::count(inputs_, place, &Input::place) > 0;
}

absl::Status ContainerInputs::Bind(const std::vector<const Container*>& given, Device& device,
                                   InputBinding& binding) const {
  std::vector<const Tensor*>& tensors = binding.tensors;
  binding.containers.resize(inputs_.size());
  for (size_t k = 0; k < inputs_.size(); ++k) {
    const Input& input = inputs_[k];
    FedContainer& fed = binding.containers[k] = {input.place, input.is_sequence};
    SP_RETURN_IF_ERROR(
        input.Admit(given.empty() ? nullptr : given[input.place], tensors[input.place], fed));
    if (const Tensor* held = tensors[input.place]) {
      // The contract names a wrong dtype.
      if (held->dtype != input.dtype || (!input.integer_range && !input.float_range)) continue;
      if (IsOnDevice(device, *held))
        return WrongFeed("input '", input.name, "' has --values, so it must be in host memory");
      SP_RETURN_IF_ERROR(input.AdmitElements(*held, "input '" + input.name + "'"));
      continue;
    }
    tensors[input.place] = &fed.stand_in;
    fed.stand_in.dtype = fed.map != nullptr ? DType::kU64 : input.dtype;
    if (fed.map != nullptr)
      fed.stand_in.data = {std::shared_ptr<void>(), static_cast<void*>(&fed.map)};
    if (!input.axes) continue;
    // A first try for an empty optional, which keeps to the labels, and so to the usual plan.
    for (const Axis& axis : *input.axes) {
      int64_t size = axis.size;
      for (const auto& [other, at] : axis.namesakes) {
        if (tensors[other] != nullptr && at < tensors[other]->shape.size())
          size = tensors[other]->shape[at];
      }
      fed.stand_in.shape.push_back(size);
    }
  }
  return absl::OkStatus();
}

absl::Status ContainerInputs::Input::Admit(const Container* container, const Tensor* tensor,
                                           FedContainer& fed) const {
  const std::string what = "input '" + name + "'";
  const bool is_empty = tensor == nullptr && (container == nullptr || container->index() == 0);
  if (is_optional) fed.has_value = !is_empty;
  if (is_empty) return is_optional ? absl::OkStatus() : WrongFeed(what, " is missing");
  if (IsMap(dtype)) {
    fed.map = std::get_if<MapEntries>(container);
    return fed.map != nullptr ? AdmitMap(*fed.map)
                              : WrongFeed(what, " must be a ", DTypeName(dtype));
  }
  if (!is_sequence) {
    return tensor != nullptr ? absl::OkStatus()
                             : WrongFeed(what, " must be a tensor, or be left out");
  }
  fed.items = std::get_if<std::vector<Tensor>>(container);
  if (fed.items == nullptr) return WrongFeed(what, " must be a sequence of tensors");
  if (fed.items->size() > INT32_MAX) return absl::ResourceExhaustedError(what + " is too long");
  for (size_t i = 0; i < fed.items->size(); ++i) {
    SP_RETURN_IF_ERROR(AdmitItem((*fed.items)[i], absl::StrCat("tensor ", i, " of ", what)));
  }
  return absl::OkStatus();
}

absl::Status ContainerInputs::Input::AdmitItem(const Tensor& item, const std::string& what) const {
  if (item.dtype != dtype) {
    return WrongFeed(what, " has dtype ", DTypeName(item.dtype), ", but the model takes ",
                     DTypeName(dtype));
  }
  if (!axes || std::ranges::equal(item.shape, *axes, {}, {}, &Axis::size))
    return AdmitElements(item, what);
  Shape declared;
  for (const Axis& axis : *axes) declared.push_back(axis.size);
  return ExcludedFeed(what, " has the shape ", ShapeText(item.shape), ", but the model takes ",
                      ShapeText(declared));
}

absl::Status ContainerInputs::Input::AdmitMap(const MapEntries& map) const {
  const auto& [keys, values] = map;
  if (MapOf(keys.dtype, values.dtype) != dtype) {
    return WrongFeed("input '", name, "' is a map(", DTypeName(keys.dtype), ", ",
                     DTypeName(values.dtype), "), but the model takes a ", DTypeName(dtype));
  }
  if (keys.shape.size() != 1 || values.shape != keys.shape) {
    return WrongFeed("input '", name, "' must have a list of keys and as many values, not ",
                     ShapeText(keys.shape), " and ", ShapeText(values.shape));
  }
  return HasRepeatedKey(keys) ? WrongFeed("input '", name, "' has a key twice") : absl::OkStatus();
}

absl::Status ContainerInputs::Input::AdmitElements(const Tensor& tensor,
                                                   const std::string& what) const {
  if (!integer_range && !float_range) return absl::OkStatus();
  const void* data = tensor.data.get();
  for (int64_t i = 0, size = tensor.size(); i < size; ++i) {
    if (integer_range) {
      const Wide value = dtype == DType::kU64 ? Wide{tensor.as<uint64_t>()[i]}
                                              : Wide{LoadAs<int64_t>(dtype, data, i)};
      if (integer_range->Contains(value)) continue;
      return ExcludedFeed("element ", i, " of ", what, " is ", ToString(value),
                          ", but --values limits it to ", ToString(*integer_range));
    }
    // The ends count as the dtype rounds them.
    const auto rounded = [&](double end) {
      return dtype == DType::kF32 ? static_cast<float>(end) : end;
    };
    const auto value = LoadAs<double>(dtype, data, i);
    if (rounded(float_range->low) <= value && value <= rounded(float_range->high)) continue;
    return ExcludedFeed("element ", i, " of ", what, " is ", value, ", but --values limits it to ",
                        float_range->low, "..", float_range->high);
  }
  return absl::OkStatus();
}

}  // namespace shapeproof
