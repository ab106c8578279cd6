#include "engine/runtime/input_binding.h"

#include <algorithm>
#include <charconv>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/nearest_name.h"
#include "base/status_macros.h"
#include "engine/backends/stream.h"
#include "engine/backends/transfer.h"
#include "engine/compile/fault.h"
#include "solver/parser.h"
#include "solver/printer.h"

namespace shapeproof {
namespace {

template <typename... Pieces>
absl::Status Refuse(const Pieces&... pieces) {
  return absl::FailedPreconditionError(absl::StrCat(pieces...));
}

absl::Status NoSuchInput(const Graph& graph, const std::string& name) {
  const std::vector<std::string> names = InputNames(graph);
  return absl::InvalidArgumentError(absl::StrCat("the model has no input named '", name, "'; ",
                                                 DidYouMean(name, names), "it takes ",
                                                 absl::StrJoin(names, ", ")));
}

absl::Status MatchNames(const Graph& graph, absl::Span<const NamedTensor> given,
                        std::vector<const Tensor*>& tensors) {
  const size_t count = graph.inputs.size();
  const auto name = [&](size_t i) -> const auto& { return graph.values[graph.inputs[i]].name; };
  tensors.assign(count, nullptr);
  for (size_t k = 0; k < given.size(); ++k) {
    // Inputs mostly come in the model's order.
    size_t place = k < count && name(k) == given[k].name ? k : 0;
    while (place < count && name(place) != given[k].name) ++place;
    if (place == count) return NoSuchInput(graph, given[k].name);
    tensors[place] = &given[k].tensor;
  }
  for (size_t i = 0; i < count; ++i) {
    if (tensors[i] != nullptr) continue;
    return absl::InvalidArgumentError(absl::StrCat("input '", name(i), "' is missing"));
  }
  return absl::OkStatus();
}

absl::Status CheckType(const std::string& name, const InputSpec& spec, const Tensor& tensor,
                       const Domain& domain) {
  if (tensor.dtype != spec.type.dtype) {
    return absl::InvalidArgumentError(
        absl::StrCat("input '", name, "' has dtype ", DTypeName(tensor.dtype),
                     ", but the model takes ", DTypeName(spec.type.dtype)));
  }
  if (tensor.shape.size() != spec.dims.size()) {
    std::vector<std::string> dims;
    dims.reserve(spec.dims.size());
    for (size_t axis = 0; axis < spec.dims.size(); ++axis) {
      dims.push_back(spec.dims[axis] < 0 ? ToString((*spec.type.shape)[axis])
                                         : domain.dims[spec.dims[axis]].label);
    }
    return absl::InvalidArgumentError(absl::StrCat(
        "input '", name, "' has rank ", tensor.shape.size(), " (", ShapeText(tensor.shape),
        "), but the model takes rank ", spec.dims.size(), " ([", absl::StrJoin(dims, ", "), "])"));
  }
  return absl::OkStatus();
}

absl::Status ReadDims(const std::string& name, const InputSpec& spec, const Tensor& tensor,
                      const Domain& domain, std::vector<int64_t>& dims) {
  for (size_t axis = 0; axis < spec.dims.size(); ++axis) {
    const int64_t size = tensor.shape[axis];
    const auto refuse = [&](const std::string& why) {
      return Refuse("axis ", axis, " of input '", name, "' is ", size, ", but ", why);
    };
    if (spec.dims[axis] < 0) {
      const Expr& fixed = (*spec.type.shape)[axis];
      if (!fixed.Is(size)) return refuse("the model takes " + ToString(fixed));
      continue;
    }
    const InputDim& dim = domain.dims[spec.dims[axis]];
    int64_t& bound = dims[spec.dims[axis]];
    if (bound >= 0 && bound != size) {
      return refuse(
          absl::StrCat("--shape makes it ", dim.name, ", which is ", bound, " elsewhere"));
    }
    if (!dim.given.Contains(size)) {
      return refuse(absl::StrCat("--dim limits ", dim.label, " to ", ToString(dim.given)));
    }
    bound = size;
  }
  return absl::OkStatus();
}

// The text is read again, so that the message has just the names that the user wrote.
absl::Status CheckRelations(const Domain& domain, const std::vector<int64_t>& dims) {
  std::string used;
  const NameLookup lookup = [&](const std::string& name) -> absl::StatusOr<Expr> {
    const int place = domain.PlaceOf(name);
    if (place < 0) return absl::NotFoundError(name);
    absl::StrAppend(&used, used.empty() ? "" : ", ", name, " = ", dims[place]);
    return Expr(dims[place]);
  };
  for (size_t i = 0; i < dims.size(); ++i) {
    if (!domain.dims[i].derived) continue;
    used.clear();
    if (ParseExpr(domain.dims[i].name, lookup).value_or(-1).Is(dims[i])) continue;
    return Refuse("--shape makes a dim ", domain.dims[i].name, ", but it is ", dims[i], " with ",
                  used);
  }
  for (const std::string& text : domain.flags.assumptions) {
    used.clear();
    if (ParseCond(text, lookup).value_or(false).IsTrue()) continue;
    return Refuse("--assume '", text, "' does not hold: ", used);
  }
  return absl::OkStatus();
}

absl::Status RefuseElement(const std::string& name, const Tensor& tensor, int64_t position,
                           const std::string& value, const std::string& range) {
  return WithFault(Refuse("element ", position, " of input '", name, "' is ", value,
                          ", but --values limits it to ", range),
                   {.element = ElementOf(name, tensor.shape, position, value)});
}

template <typename T>
absl::Status CheckFloats(const std::string& name, const FloatLimits& range, const Tensor& tensor) {
  // In the input's own precision, where 0.1 is the float nearest to it.
  const auto outside = [&](T value) {
    return !(value >= static_cast<T>(range.low) && value <= static_cast<T>(range.high));
  };
  const T* begin = tensor.as<T>();
  const T* found = std::find_if(begin, begin + tensor.size(), outside);
  if (found == begin + tensor.size()) return absl::OkStatus();
  // With fewer digits, it might seem to lie in the range.
  char text[32];
  return RefuseElement(name, tensor, found - begin,
                       {text, std::to_chars(text, std::end(text), *found).ptr},
                       absl::StrCat(range.low, "..", range.high));
}

Interval AllowedIntegers(const InputSpec& spec, const Domain& domain, InputBinding& binding) {
  if (!spec.range_over_dims) return spec.integer_range.value_or(Interval());
  binding.evaluator.Reset();
  BindDims(domain, binding.dims, binding.evaluator);
  return {binding.evaluator.Value(spec.range_over_dims->low).value_or(kInfinity),
          binding.evaluator.Value(spec.range_over_dims->high).value_or(-kInfinity)};
}

absl::Status CheckValues(const std::string& name, const InputSpec& spec, const Interval& integers,
                         const Tensor& tensor) {
  if (spec.float_range) {
    return (tensor.dtype == DType::kF32 ? CheckFloats<float>
                                        : CheckFloats<double>)(name, *spec.float_range, tensor);
  }
  const bool usual = tensor.dtype == DType::kI64;
  for (int64_t i = 0, size = spec.integer_range ? tensor.size() : 0; i < size; ++i) {
    const Wide value =
        usual ? tensor.as<int64_t>()[i] : IntegerAt(tensor.dtype, tensor.data.get(), i);
    if (integers.Contains(value)) continue;
    return RefuseElement(name, tensor, i, ToString(value), ToString(integers));
  }
  return absl::OkStatus();
}

}  // namespace

std::vector<std::string> InputNames(const Graph& graph) {
  std::vector<std::string> names;
  names.reserve(graph.inputs.size());
  for (const ValueId id : graph.inputs) names.push_back(graph.values[id].name);
  return names;
}

absl::Status BindInputs(const Graph& graph, const Domain& domain,
                        absl::Span<const NamedTensor> inputs, Device& device,
                        InputBinding& binding) {
  SP_RETURN_IF_ERROR(MatchNames(graph, inputs, binding.tensors));
  const auto for_each_input = [&](const auto& check) {
    absl::Status status;
    for (size_t i = 0; i < domain.inputs.size() && status.ok(); ++i) {
      const InputSpec& spec = domain.inputs[i];
      status = check(graph.values[spec.value].name, spec, *binding.tensors[i]);
    }
    return status;
  };
  SP_RETURN_IF_ERROR(for_each_input([&](const auto& name, const auto& spec, const auto& tensor) {
    return CheckType(name, spec, tensor, domain);
  }));
  binding.dims.assign(domain.dims.size(), -1);
  SP_RETURN_IF_ERROR(for_each_input([&](const auto& name, const auto& spec, const auto& tensor) {
    return ReadDims(name, spec, tensor, domain, binding.dims);
  }));
  if (binding.related != binding.dims) {
    SP_RETURN_IF_ERROR(CheckRelations(domain, binding.dims));
    binding.related = binding.dims;
  }
  return for_each_input([&](const auto& name, const auto& spec, const auto& tensor) {
    if (!spec.integer_range && !spec.float_range) return absl::OkStatus();
    const Interval integers = AllowedIntegers(spec, domain, binding);
    if (!IsOnDevice(device, tensor)) return CheckValues(name, spec, integers, tensor);
    SP_RETURN_IF_ERROR(device.stream()->FollowCaller());
    const absl::StatusOr<Tensor> host =
        Download(device, {tensor.dtype, tensor.shape, tensor.data.get()});
    return host.ok() ? CheckValues(name, spec, integers, *host) : host.status();
  });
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
