#include "engine/api/operands.h"
#include "engine/api/term_state.h"
#include "engine/prove/report/rule_text.h"
#include "ops/lang/instance.h"
#include "ops/registry.h"

namespace shapeproof {
namespace {

// From here on, the nodes that formulas and lists are made of take i64.
constexpr int kOldestBuiltOpset = 13;
constexpr int kMaxOutputs = 1 << 16;

// Null for an operator of another domain that has no rule, which a check calls unknown.
const Rule* RuleFor(const Node& node, int opset, const api::Location& at) {
  const absl::StatusOr<const Rule*> rule =
      Registry::BuiltIn().Find(node.domain, node.op, node.domain.empty() ? opset : 1);
  if (rule.ok()) return *rule;
  if (!absl::IsUnimplemented(rule.status())) ThrowAt(at, rule.status().message());
  // That error lists the names which come close.
  if (node.domain.empty()) ThrowAt(at, OperatorText(node.op).status().message());
  return nullptr;
}

// So that {"alpha", 1} will do for a float.
Attribute FitAttribute(const Rule* rule, const std::string& name, Attribute value) {
  if (rule == nullptr || !rule->attributes().contains(name)) return value;
  int64_t number = 0;
  OrThrow(Unpack(rule->attributes().at(name).args()[0].literal(), number));
  const auto kind = static_cast<AttributeKind>(number);
  const auto* whole = std::get_if<int64_t>(&value);
  if (kind == AttributeKind::kFloat && whole != nullptr) return static_cast<float>(*whole);
  return value;
}

std::vector<api::Value> AddOperator(Draft& draft, const std::string& name, int output_count,
                                    const std::vector<api::Operand>& inputs,
                                    const api::Attributes& attributes, const api::Location& at) {
  if (output_count < 1 || output_count > kMaxOutputs) {
    ThrowAt(at, name, " cannot have ", output_count, " outputs");
  }
  const size_t dot = name.rfind('.');
  Node node = {.domain = dot == std::string::npos ? "" : name.substr(0, dot),
               .op = name.substr(dot + 1)};
  if (node.op.empty()) ThrowAt(at, "'", name, "' names no operator");
  const Rule* rule = RuleFor(node, draft.opset(), at);
  for (const auto& [key, value] : attributes) {
    node.attributes[key] = FitAttribute(rule, key, Unwrap(value));
  }
  std::vector<DType> dtypes(output_count);
  if (rule == nullptr) {
    node.inputs = LowerAll(draft, inputs, DTypeLinks(inputs.size()), at);
    return draft.Handles(draft.AddNode(std::move(node), dtypes, at));
  }

  // The rule is applied to tensors with no shapes, which gives the outputs' dtypes.
  std::vector<TensorInfo> types(inputs.size());
  Operands operands = {{}, &node.attributes, output_count};
  for (size_t i = 0; i < inputs.size(); ++i) {
    operands.inputs.push_back(As<std::monostate>(inputs[i]) != nullptr ? nullptr : &types[i]);
  }
  node.inputs = LowerAll(draft, inputs, DTypeLinks::Of(*rule, operands), at);
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (node.inputs[i] != kNoValue) types[i].dtype = draft.DTypeOf(node.inputs[i]);
  }
  const Instance instance = Instantiate(*rule, operands);
  const Obligation& signature = instance.obligations.front();
  if (signature.condition.IsFalse()) ThrowAt(at, name, ": ", signature.message.Text());
  std::ranges::transform(instance.outputs, dtypes.begin(), &TensorInfo::dtype);
  return draft.Handles(draft.AddNode(std::move(node), dtypes, at));
}

// For an overloaded operator, which learns its builder and its line from a Value.
api::Value Overloaded(const char* op, const std::vector<api::Operand>& operands,
                      bool negated = false) {
  for (const api::Operand& operand : operands) {
    const auto* value = As<api::Value>(operand);
    if (value == nullptr) continue;
    Draft& draft = *Access::StateOf(*value).draft;
    const api::Location at = Access::StateOf(operand).at;
    const api::Value result = AddOperator(draft, op, 1, operands, {}, at)[0];
    return negated ? AddOperator(draft, "Not", 1, {result}, {}, at)[0] : result;
  }
  Throw("one operand of ", op, " must be a Value");
}

}  // namespace

namespace api {

DType Value::dtype() const { return Publish(state_->draft->DTypeOf(state_->id)); }

Builder::Builder(int opset) : state_(std::make_shared<State>(opset)) {
  if (opset < kOldestBuiltOpset || opset > kNewestOpset) {
    Throw("a builder's opset must lie in ", kOldestBuiltOpset, "..", kNewestOpset, ", not ", opset);
  }
}

Value Builder::Input(const std::string& name, DType dtype, const std::vector<Term>& shape) {
  std::vector<shapeproof::Term> sizes;
  sizes.reserve(shape.size());
  for (const Term& size : shape) sizes.push_back(Unwrap(size, Sort::kInteger));
  return state_->Handle(state_->AddInput(name, Unwrap(dtype), sizes));
}

Value Builder::Constant(const Tensor& tensor, const std::string& name) {
  return state_->Handle(state_->AddConstant(Store(tensor), name));
}

void Builder::Output(const std::string& name, const Operand& value, const Location& at) {
  const ValueId id = LowerAll(*state_, {value}, DTypeLinks(1), at)[0];
  if (id == kNoValue) ThrowAt(at, "output '", name, "' has no value");
  state_->AddOutput(name, id, at);
}

void Builder::Assume(const Term& condition) {
  state_->NoteDims(Unwrap(condition, Sort::kCondition), true);
  state_->assumed().assume.push_back(ToString(condition));
}

void Builder::AssumeValues(const Value& input, const Operand& low, const Operand& high) {
  const auto& [draft, id] = Access::StateOf(input);
  const std::string* name = draft == state_ ? state_->InputName(id) : nullptr;
  if (name == nullptr || As<Literal>(low) == nullptr || As<Literal>(high) == nullptr) {
    Throw("AssumeValues takes one of the builder's inputs, and two literals");
  }
  state_->assumed().values.push_back(absl::StrCat(*name, "=", LiteralText(*As<Literal>(low)), "..",
                                                  LiteralText(*As<Literal>(high))));
}

Value Builder::Op(const std::string& name, const std::vector<Operand>& inputs,
                  const Attributes& attributes, const Location& at) {
  return MultiOp(name, 1, inputs, attributes, at)[0];
}

std::vector<Value> Builder::MultiOp(const std::string& name, int output_count,
                                    const std::vector<Operand>& inputs,
                                    const Attributes& attributes, const Location& at) {
  return AddOperator(*state_, name, output_count, inputs, attributes, at);
}

Value Builder::AsNested(const Value& data, const Operand& offsets, int64_t axis,
                        const Location& at) {
  return Op("shapeproof.ragged.AsNested", {data, offsets}, {{"axis", axis}}, at);
}

std::pair<Value, Value> Builder::Unnest(const Value& nested, const Location& at) {
  const std::vector<Value> parts = MultiOp("shapeproof.ragged.Unnest", 2, {nested}, {}, at);
  return {parts[0], parts[1]};
}

Model Builder::Build() const { return state_->Build(); }

Value operator+(const Operand& a, const Operand& b) { return Overloaded("Add", {a, b}); }
Value operator-(const Operand& a, const Operand& b) { return Overloaded("Sub", {a, b}); }
Value operator-(const Operand& a) { return Overloaded("Neg", {a}); }
Value operator*(const Operand& a, const Operand& b) { return Overloaded("Mul", {a, b}); }
Value operator/(const Operand& a, const Operand& b) { return Overloaded("Div", {a, b}); }
Value operator==(const Operand& a, const Operand& b) { return Overloaded("Equal", {a, b}); }
Value operator!=(const Operand& a, const Operand& b) { return Overloaded("Equal", {a, b}, true); }
Value operator<(const Operand& a, const Operand& b) { return Overloaded("Less", {a, b}); }
Value operator<=(const Operand& a, const Operand& b) { return Overloaded("LessOrEqual", {a, b}); }
Value operator>(const Operand& a, const Operand& b) { return Overloaded("Greater", {a, b}); }
Value operator>=(const Operand& a, const Operand& b) {
  return Overloaded("GreaterOrEqual", {a, b});
}
Value operator!(const Operand& a) { return Overloaded("Not", {a}); }
Value operator&&(const Operand& a, const Operand& b) { return Overloaded("And", {a, b}); }
Value operator||(const Operand& a, const Operand& b) { return Overloaded("Or", {a, b}); }

}  // namespace api
}  // namespace shapeproof
