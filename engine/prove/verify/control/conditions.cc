#include "engine/prove/verify/control/conditions.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "engine/prove/verify/value_kind.h"
#include "ops/shapes/axes.h"

namespace shapeproof::control {
namespace {

bool IsScanAttribute(const std::string& name, const Attribute& value, int opset) {
  if (name == "num_scan_inputs") return std::holds_alternative<int64_t>(value);
  const auto* list = std::get_if<std::vector<int64_t>>(&value);
  if (list == nullptr) return false;
  if (name == "scan_input_axes" || name == "scan_output_axes") return opset >= 9;
  const bool gives_directions =
      opset < 9 ? name == "directions"
                : name == "scan_input_directions" || name == "scan_output_directions";
  return gives_directions &&
         std::ranges::all_of(*list, [](int64_t way) { return way == 0 || way == 1; });
}

// Keeps the first fault.
class SignatureReader {
 public:
  SignatureReader(const Node& node, const ControlFlow& flow) : node_(node), flow_(flow) {}

  Signature Read() && {
    using enum ControlFlow::Kind;
    const size_t inputs = node_.inputs.size();
    const size_t outputs = node_.outputs.size();
    CheckAttributes();
    if (flow_.kind == kBranch) {
      Check(flow_.is_typed || (inputs == 1 && AreGiven(1)), {"it takes one input", {}});
      result_.first_body = Body(flow_.first_body, inputs - 1, outputs);
      result_.second_body = Body(flow_.second_body, inputs - 1, outputs);
    } else if (flow_.kind == kCountedLoop) {
      result_.carried = std::max(inputs, kLoopControls) - kLoopControls;
      Check(AreGiven(result_.carried) && outputs >= result_.carried, {kUnpaired, {}});
      result_.first_body = Body(flow_.first_body, result_.carried + kLoopControls, outputs + 1);
    } else if (flow_.kind == kTestedLoop) {
      result_.carried = inputs;
      Check(outputs == inputs, {kUnpaired, {}});
      result_.first_body = Body(flow_.first_body, inputs, 1);
      result_.second_body = Body(flow_.second_body, inputs, inputs);
    } else if (flow_.kind == kMap) {
      Check(inputs > 0 && AreGiven(inputs), {"an input is missing", {}});
      result_.first_body = Body(flow_.first_body, inputs, outputs);
    } else {
      ReadScan();
    }
    return std::move(result_);
  }

 private:
  static constexpr const char* kUnpaired = "each carried value needs an input and an output";

  bool Check(bool holds, Message message, const char* id = "signature") {
    if (!holds && !result_.fault) result_.fault = Demanding(node_, id, false, std::move(message));
    return holds;
  }

  bool AreGiven(size_t last) const {
    return std::count(node_.inputs.end() - last, node_.inputs.end(), kNoValue) == 0;
  }

  // A typed operator has a rule for this, and ONNX leaves the names that start with "__" to tools.
  void CheckAttributes() {
    for (const auto& [name, value] : node_.attributes) {
      Check(
          flow_.is_typed || name.starts_with("__") || name == flow_.first_body ||
              (flow_.second_body != nullptr && name == flow_.second_body) ||
              (flow_.kind == ControlFlow::Kind::kScan && IsScanAttribute(name, value, node_.opset)),
          {"it takes no attribute '{}' with such a value at this opset", {name}});
    }
  }

  const Subgraph* Body(const std::string& name, size_t inputs, size_t outputs) {
    const auto found = node_.bodies.find(name);
    if (!Check(found != node_.bodies.end(), {"the graph '{}' is missing", {name}})) return nullptr;
    const Subgraph& body = found->second;
    Check(
        body.inputs.size() == inputs && body.outputs.size() == outputs,
        {"'{}' has {} inputs and {} outputs, and must have {} and {}",
         {name, Expr(body.inputs.size()), Expr(body.outputs.size()), Expr(inputs), Expr(outputs)}});
    return &body;
  }

  void ReadScan() {
    result_.batched = node_.opset < 9;
    const int64_t total = std::ssize(node_.inputs) - (result_.batched ? 1 : 0);
    const auto scanned = AttributeOr<int64_t>(node_.attributes, "num_scan_inputs", 0);
    if (!Check(scanned >= 1 && scanned <= total && std::ssize(node_.outputs) >= total - scanned &&
                   AreGiven(total),
               {"num_scan_inputs does not fit its operands", {}})) {
      return;
    }
    result_.carried = total - scanned;
    result_.first_body = Body(flow_.first_body, total, node_.outputs.size());
    const auto list = [&](const char* name, size_t size) {
      Ints numbers = AttributeOr(node_.attributes, name, Ints(size));
      Check(numbers.size() == size,
            {"there must be one axis and one direction for each scan input and output", {}},
            "axes");
      return numbers;
    };
    const size_t stacked = node_.outputs.size() - result_.carried;
    result_.input_axes = list("scan_input_axes", scanned);
    result_.input_directions =
        list(result_.batched ? "directions" : "scan_input_directions", scanned);
    result_.output_axes = list("scan_output_axes", stacked);
    result_.output_directions = list("scan_output_directions", stacked);
  }

  const Node& node_;
  const ControlFlow& flow_;
  Signature result_;
};

bool IsAxis(int64_t axis, int64_t rank) { return axis >= -rank && axis < rank; }

bool IsSameType(const TensorInfo& a, const TensorInfo& b, bool may_be_bare) {
  const bool wrapped_alike = b.has_value ? a.has_value.has_value() : !a.has_value || may_be_bare;
  return a.dtype == b.dtype && a.length.has_value() == b.length.has_value() && wrapped_alike;
}

// Whether later conditions may be stated.
bool Add(Iterations& iterations, Obligation obligation) {
  return !iterations.obligations.emplace_back(std::move(obligation)).condition.IsFalse();
}

}  // namespace

Signature SignatureOf(const Node& node, const ControlFlow& flow) {
  return SignatureReader(node, flow).Read();
}

Obligation IsTensor(const Node& node, const char* id, const std::string& what,
                    const TensorInfo& value) {
  if (!IsContainer(value)) return {};
  return Demanding(node, id, false, {"{} is {}, and must be a tensor", {what, TypeText(value)}});
}

Obligation IsScalar(const Node& node, const std::string& what, const TensorInfo& value,
                    DType dtype) {
  const Cond fits =
      value.dtype == dtype && !IsContainer(value) ? Product(*value.shape) == 1 : false;
  return Demanding(node, "scalar", fits,
                   {"{} is {}, and must be one {}", {what, TypeText(value), dtype}});
}

Obligation BranchesAgree(const Node& node, size_t output, const TensorInfo& a,
                         const TensorInfo& b) {
  if (IsSameType(a, b, false)) return {};
  return Demanding(node, "same_type", false,
                   {"output {} is {} in one branch and {} in the other",
                    {Expr(output), TypeText(a), TypeText(b)}});
}

Obligation KeepsType(const Node& node, const TensorInfo& before, const TensorInfo& after,
                     bool may_be_bare) {
  if (IsSameType(before, after, may_be_bare)) return {};
  return Demanding(
      node, "same_type", false,
      {"the body takes {} and gives {} in its place", {TypeText(before), TypeText(after)}});
}

Obligation KeepsShape(const Node& node, const TensorInfo& before, const TensorInfo& after) {
  std::vector<Cond> same = {before.shape->size() == after.shape->size()};
  for (size_t d = 0; same[0].IsTrue() && d < before.shape->size(); ++d) {
    same.push_back((*before.shape)[d] == (*after.shape)[d]);
  }
  return Demanding(node, "state_shape", AllOf(same),
                   {"the body turns a state of shape {} into {}", {*before.shape, *after.shape}});
}

Obligation IsStackable(const Node& node, const TensorInfo& each) {
  return IsTensor(node, "scan_output_shape", "a scan output", each);
}

Obligation KeepsSize(const Node& node, size_t axis, const Expr& size, const Expr& first) {
  return Demanding(node, "scan_output_shape", size == first,
                   {"axis {} of a scan output is {}, and must be the same in every iteration",
                    {Expr(axis), size}});
}

std::vector<Obligation> StacksOn(const Node& node, const TensorInfo& first,
                                 const TensorInfo& each) {
  if (IsContainer(each)) return {IsStackable(node, each)};
  if (each.dtype != first.dtype || each.shape->size() != first.shape->size()) {
    return {Demanding(
        node, "scan_output_shape", false,
        {"a scan output is {} at first, and {} later", {TypeText(first), TypeText(each)}})};
  }
  std::vector<Obligation> sizes;
  sizes.reserve(each.shape->size());
  for (size_t axis = 0; axis < each.shape->size(); ++axis) {
    sizes.push_back(KeepsSize(node, axis, (*each.shape)[axis], (*first.shape)[axis]));
  }
  return sizes;
}

Obligation HasOutputAxis(const Node& node, size_t output, size_t rank, int64_t axis) {
  return Demanding(node, "axes", IsAxis(axis, rank) && rank <= kMaxRank,
                   {rank <= kMaxRank ? "output {} has no such axis" : "output {} has too many axes",
                    {Expr(output)}});
}

Iterations ScanIterations(const Node& node, const Signature& signature, const Tensors& inputs) {
  Iterations result;
  const int64_t batched = signature.batched ? 1 : 0;
  Expr trips;
  for (size_t i = 0; i + batched < inputs.size(); ++i) {
    const TensorInfo& input = *inputs[batched + i];
    if (!Add(result, IsTensor(node, "signature", absl::StrCat("input ", i), input)) ||
        !input.shape) {
      return result;
    }
    const Exprs& shape = *input.shape;
    const int64_t rank = std::ssize(shape) - batched;
    const bool is_state = i < signature.carried;
    const int64_t axis = is_state ? 0 : signature.input_axes[i - signature.carried];
    const bool ranked = is_state ? rank >= 0 : IsAxis(axis, rank);
    if (!Add(result, Demanding(node, "axes", ranked, {"input {} has no such axis", {Expr(i)}}))) {
      return result;
    }
    const Expr length = is_state ? trips : shape[batched + NormalAxis(axis, rank)];
    if (i == signature.carried) trips = length;
    const Cond no_batch = signature.batched ? shape[0] == 0 : false;
    const Cond same_batch = signature.batched ? shape[0] == (*inputs[1]->shape)[0] : true;
    if (!Add(result, Demanding(node, "extent", (length == trips || no_batch) && same_batch,
                               {"input {} has the shape {}, which does not match the others",
                                {Expr(i), shape}}))) {
      return result;
    }
  }
  result.count = trips;
  return result;
}

Iterations MapIterations(const Node& node, const Tensors& inputs) {
  Iterations result;
  const std::optional<Expr>& length = inputs[0]->length;
  if (!HasKnownKind(*inputs[0]) ||
      !Add(result, Demanding(node, "signature", length.has_value(), {"it takes a sequence", {}}))) {
    return result;
  }
  for (const TensorInfo* input : inputs) {
    const Expr own = input->length.value_or(*length);
    if (!Add(result,
             Demanding(node, "signature", !input->has_value, {"it takes no optional", {}})) ||
        !Add(result, Demanding(node, "length", own == *length,
                               {"the sequences have {} and {} items", {*length, own}}))) {
      return result;
    }
  }
  result.count = length;
  return result;
}

Obligation IsMappedItem(const Node& node, const TensorInfo& item) {
  return IsTensor(node, "signature", "a result of the body", item);
}

}  // namespace shapeproof::control
