#include "ops/lang/instance.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "ops/lang/claim.h"
#include "ops/lang/internal.h"
#include "ops/lang/interpreter.h"
#include "ops/ragged/application.h"
#include "ops/shapes/chain.h"
#include "ops/shapes/partial.h"

namespace shapeproof {
namespace {

bool IsOfKind(const Attribute& attribute, const Term& declared) {
  return std::get<Expr>(declared.args()[0].literal()).Is(attribute.index());
}

// Empty if the node has the inputs, outputs and attributes that the operator takes.
std::string SignatureFault(const Rule& rule, const Operands& operands) {
  const Tensors& inputs = operands.inputs;
  if (rule.is_internal() && !internal::IsSealed(*operands.attributes)) {
    return "the operator is internal to shapeproof, and a model cannot hold it";
  }
  if (!rule.variadic_inputs() && inputs.size() > rule.inputs().size()) {
    return absl::StrCat("it has ", inputs.size(), " inputs, and takes ", rule.inputs().size());
  }
  const size_t required =
      std::max<size_t>(rule.variadic_inputs() ? inputs.size() : 0, rule.required_inputs());
  for (size_t i = 0; i < required; ++i) {
    if (i < inputs.size() && inputs[i] != nullptr) continue;
    return absl::StrCat("input ", i, " (", rule.inputs()[rule.variadic_inputs() ? 0 : i].name(),
                        ") is missing");
  }
  for (size_t i = 0; i < inputs.size() && !rule.takes_containers(); ++i) {
    if (inputs[i] == nullptr || (!inputs[i]->length && !inputs[i]->has_value)) continue;
    return absl::StrCat("input ", i, " is ", TypeText(*inputs[i]), " and must be a tensor");
  }
  if (operands.output_count < 1 ||
      (!rule.variadic_outputs() && operands.output_count > std::ssize(rule.outputs()))) {
    return absl::StrCat("it has ", operands.output_count, " outputs, and gives ",
                        rule.outputs().size());
  }
  for (const auto& [name, value] : *operands.attributes) {
    if (name.starts_with("__")) continue;  // ONNX leaves these names to tools.
    const auto declared = rule.attributes().find(name);
    if (declared == rule.attributes().end()) {
      return absl::StrCat("there is no attribute '", name, "' at this opset");
    }
    if (!IsOfKind(value, declared->second)) {
      return absl::StrCat("the attribute '", name, "' is of the wrong kind");
    }
  }
  return "";
}

// Integer arithmetic and casts wrap, so what may leave the dtype's range is reduced or forgotten.
Contents Wrapped(Contents contents, const TensorInfo& output, const Operands& operands) {
  const Interval range = RangeOf(output.dtype);
  const auto fits = [&](const Expr& value) {
    return value.range().Within(range) ||
           (operands.stays_within && operands.stays_within(value, range));
  };
  if (contents.elements && output.TrackableShape()) {
    for (Expr& element : *contents.elements) {
      if (!fits(element))
        element = (element - range.low) % (range.high - range.low + 1) + range.low;
      if (element.overflowed()) return {};
    }
    return Contents::Of(*std::move(contents.elements));
  }
  contents.elements.reset();
  const auto bounded = [&](const Bounds& bounds) {
    if (bounds.low.overflowed() || bounds.high.overflowed()) return false;
    // A bound beyond the far end of the range belongs to an empty tensor, or the other one is out.
    return (bounds.low.range().low >= range.low || fits(bounds.low)) &&
           (bounds.high.range().high <= range.high || fits(bounds.high));
  };
  const bool kept = contents.bounds && bounded(*contents.bounds) &&
                    std::ranges::all_of(contents.columns, bounded) &&
                    std::ranges::all_of(contents.rows, bounded);
  std::vector<Bounds> each = std::move(contents.each);
  if (!each.empty()) WrapElementBounds(each, output, fits);
  if (!kept) contents = {};
  contents.each = std::move(each);
  return contents;
}

// The part of what a rule states that holds for an output of this dtype.
Contents Fitted(Contents contents, const TensorInfo& output, const Operands& operands) {
  if (!IsIntegral(output.dtype)) return {.floats = contents.floats, .chain = contents.chain};
  std::shared_ptr<const Chain> chain = contents.chain ? contents.chain : Chain::Start();
  Contents wrapped = Wrapped(std::move(contents), output, operands);
  wrapped.chain = std::move(chain);
  return wrapped;
}

const OutputDefinition& DefinitionOf(const Rule& rule, size_t output) {
  return rule.outputs()[std::min(output, rule.outputs().size() - 1)];
}

absl::Status Apply(const Rule& rule, const Operands& operands, Instance& instance) {
  Interpreter interpreter(operands);
  for (size_t i = 0; i < instance.outputs.size(); ++i) {
    // A dtype is often known where a shape is not, and kernels are chosen by it.
    interpreter.Evaluate(*DefinitionOf(rule, i).dtype, instance.outputs[i].dtype).IgnoreError();
  }
  for (const Constraint& requirement : rule.requirements()) {
    instance.stopped_at = requirement.id;
    const absl::Status collected = interpreter.Collect(requirement, instance.obligations);
    instance.trivial_count = interpreter.trivial_count();
    SP_RETURN_IF_ERROR(collected);
    if (EndsInFailure(instance.obligations)) return absl::OkStatus();
  }
  instance.has_all_obligations = true;
  instance.stopped_at = rule.op() + ".output_shape";
  for (const auto& [name, term] : rule.params()) {
    SP_ASSIGN_OR_RETURN(const Datum value, interpreter.Evaluate(term));
    const auto* single = std::get_if<Expr>(&value);
    SP_RETURN_IF_ERROR(
        Unpack(single != nullptr ? Datum(Exprs{*single}) : value, instance.params[name]));
  }
  for (size_t i = 0; i < instance.outputs.size(); ++i) {
    TensorInfo& output = instance.outputs[i];
    const OutputDefinition& definition = DefinitionOf(rule, i);
    interpreter.Set(OutputPosition(), static_cast<int64_t>(i));
    if (definition.whole) {
      Whole whole;
      SP_RETURN_IF_ERROR(interpreter.Evaluate(*definition.whole, whole));
      output = *whole;
      continue;
    }
    SP_RETURN_IF_ERROR(interpreter.Evaluate(*definition.dtype, output.dtype));
    SP_RETURN_IF_ERROR(interpreter.Evaluate(*definition.shape, output.shape.emplace()));
    if (output.shape->size() > kMaxRank) {
      return absl::ResourceExhaustedError(absl::StrCat("the output's rank is over ", kMaxRank));
    }
    if (std::any_of(output.shape->begin(), output.shape->end(), std::mem_fn(&Expr::overflowed))) {
      return absl::ResourceExhaustedError("the output's shape is too large to work with");
    }
    // Not knowing the contents is always sound.
    Contents contents;
    if (definition.contents && interpreter.Evaluate(*definition.contents, contents).ok()) {
      output.contents = Fitted(std::move(contents), output, operands);
    }
  }
  return absl::OkStatus();
}

// An internal node's obligations are reported as those of the user's node.
void StandIn(const Rule& rule, const Attributes& attributes, std::vector<Obligation>& obligations) {
  const auto op = AttributeOr(attributes, internal::kStandsFor, rule.op());
  for (Obligation& obligation : obligations) {
    obligation.id.replace(0, rule.op().size(), op);
    const auto* faults = FindAttribute<std::vector<std::string>>(attributes, internal::kFaults);
    if (!obligation.elements || faults == nullptr) continue;
    obligation.id = op + "." + AttributeOr<std::string>(attributes, internal::kConstraint, "");
    obligation.elements->faults = *faults;
  }
}

}  // namespace

Instance Instantiate(const Rule& rule, const Operands& operands) {
  Instance instance;
  instance.outputs.resize(operands.output_count);
  if (!operands.omit_trivial) instance.obligations.reserve(2 * rule.requirements().size() + 1);
  const std::string fault = SignatureFault(rule, operands);
  if (!fault.empty() || !operands.omit_trivial) {
    instance.obligations.push_back({.id = rule.op() + ".signature",
                                    .condition = fault.empty(),
                                    .message = fault.empty() ? Message() : Message("{}", {fault})});
  }
  if (!fault.empty()) return instance;
  if (operands.claim_all) {
    instance.obligations[0].claim = std::make_shared<const Claim>(
        Claim::Other(true, "it has the inputs, outputs and attributes that the operator takes"));
  }
  instance.status = ragged::Concerns(rule, operands)
                        ? ragged::Apply(rule, operands, Apply, instance)
                        : Apply(rule, operands, instance);
  instance.trivial_count += operands.omit_trivial ? 1 : 0;
  if (rule.is_internal()) StandIn(rule, *operands.attributes, instance.obligations);
  if (!instance.status.ok()) {
    for (TensorInfo& output : instance.outputs) output = {output.dtype};
  }
  return instance;
}

}  // namespace shapeproof
