#include "engine/api/operands.h"

#include <array>
#include <map>

#include "engine/api/term_state.h"
#include "ops/lang/datum.h"

namespace shapeproof {
namespace {

using enum DType;
using OperandList = std::vector<api::Operand>;

// Each holds the values of those before it.
enum class Width : uint8_t { kTruth, kWhole, kReal };

// What some operands, and the items of lists among them, say of the dtype that they share.
struct Evidence {
  bool IsSettled() const { return tensor.value_or(kUnknown) != kUnknown; }

  void Add(const api::Operand& operand) {
    if (const auto* value = As<api::Value>(operand)) {
      if (!IsSettled()) tensor = Unwrap(value->dtype());
    } else if (const auto* formula = As<api::Term>(operand)) {
      if (!IsSettled()) tensor = SortOf(*formula) == Sort::kCondition ? kBool : kI64;
    } else if (const auto* literal = As<Literal>(operand)) {
      if (std::holds_alternative<double>(*literal)) width = Width::kReal;
      if (!std::holds_alternative<bool>(*literal)) width = std::max(width, Width::kWhole);
    } else if (const auto* list = As<OperandList>(operand)) {
      if (list->empty()) width = std::max(width, Width::kWhole);
      for (const api::Operand& item : *list) Add(item);
    }
  }

  std::optional<DType> tensor;
  Width width = Width::kTruth;
};

DType UsualDType(Width width, const DTypeLinks& links, size_t input) {
  const std::vector<DType> wholes = {kI64, kI32, kU64, kU32, kI16, kU16, kI8, kU8};
  const std::vector<DType> reals = {kF32, kF64, kF16, kBF16};
  const std::vector<DType> truths = {kBool};
  const auto order = width == Width::kTruth   ? std::array{&truths, &wholes, &reals}
                     : width == Width::kWhole ? std::array{&wholes, &reals, &truths}
                                              : std::array{&reals, &wholes, &truths};
  for (const std::vector<DType>* group : order) {
    for (const DType dtype : *group) {
      if (links.Allows(input, dtype)) return dtype;
    }
  }
  return order[0]->front();  // A check will say what is wrong with it.
}

class Lowering {
 public:
  Lowering(Draft& draft, const api::Location& at) : draft_(draft), at_(at) {}

  ValueId Of(const api::Operand& operand, DType dtype) {
    if (const auto* value = As<api::Value>(operand)) return draft_.IdOf(*value, at_);
    if (const auto* literal = As<Literal>(operand)) return Constant({*literal}, dtype, {});
    if (const auto* list = As<OperandList>(operand)) return OfList(*list, dtype);
    const auto* formula = As<api::Term>(operand);
    if (formula == nullptr) return kNoValue;
    const bool is_condition = SortOf(*formula) == Sort::kCondition;
    const Term& term = Unwrap(*formula, is_condition ? Sort::kCondition : Sort::kInteger);
    draft_.NoteDims(term, is_condition);
    return OfFormula(term);
  }

 private:
  ValueId Constant(const std::vector<Literal>& literals, DType dtype, const Shape& shape) {
    if (dtype == kUnknown) {
      ThrowAt(at_,
              "a literal must have the dtype of a tensor whose dtype is not known; "
              "use Builder::Constant");
    }
    Tensor tensor = OrThrow(Tensor::Allocate(dtype, shape));
    for (size_t i = 0; i < literals.size(); ++i) {
      if (StoreLiteral(literals[i], dtype, tensor.data.get(), static_cast<int64_t>(i))) continue;
      ThrowAt(at_, "the literal ", LiteralText(literals[i]), " must have the dtype ",
              DTypeName(dtype), ", which cannot hold it");
    }
    return draft_.AddConstant(StoredTensor::Of(std::move(tensor)));
  }

  ValueId OfList(const OperandList& items, DType dtype) {
    std::vector<Literal> literals;
    for (const api::Operand& item : items) {
      if (As<OperandList>(item) != nullptr || As<std::monostate>(item) != nullptr) {
        ThrowAt(at_, "each item of a list must be a scalar");
      }
      if (const auto* literal = As<Literal>(item)) literals.push_back(*literal);
    }
    if (literals.size() == items.size()) return Constant(literals, dtype, {std::ssize(items)});
    const ValueId one = Constant({int64_t{1}}, kI64, {1});
    Node concat = {.op = "Concat", .attributes = {{"axis", int64_t{0}}}};
    for (const api::Operand& item : items) {
      const auto* literal = As<Literal>(item);
      concat.inputs.push_back(literal != nullptr
                                  ? Constant({*literal}, dtype, {1})
                                  : draft_.Add("Reshape", {Of(item, dtype), one}, dtype, at_));
    }
    return draft_.AddNode(std::move(concat), {dtype}, at_)[0];
  }

  ValueId OfDim(const std::string& name) {
    const auto place = draft_.FindDim(name);
    if (!place) ThrowAt(at_, "no input so far has the dim '", name, "' as one of its sizes");
    const ValueId shape = draft_.Add("Shape", {place->first}, kI64, at_);
    return draft_.Add("Gather", {shape, Constant({place->second}, kI64, {})}, kI64, at_);
  }

  // The term is in the domain's language.
  ValueId OfFormula(const Term& term) {
    static const auto* const operators = new std::map<std::string, std::pair<const char*, DType>>{
        {"+", {"Add", kI64}},           {"-", {"Sub", kI64}},
        {"*", {"Mul", kI64}},           {"/", {"Div", kI64}},
        {"%", {"Mod", kI64}},           {"min", {"Min", kI64}},
        {"max", {"Max", kI64}},         {"==", {"Equal", kBool}},
        {"!=", {"Equal", kBool}},       {"<", {"Less", kBool}},
        {"<=", {"LessOrEqual", kBool}}, {">=", {"GreaterOrEqual", kBool}},
        {">", {"Greater", kBool}},      {"!", {"Not", kBool}},
        {"&&", {"And", kBool}},         {"||", {"Or", kBool}}};
    const std::string& name = term.name();
    if (term.kind() == TermKind::kVariable) return OfDim(name);
    if (bool truth = false; term.kind() == TermKind::kLiteral) {
      if (Unpack(term.literal(), truth).ok()) return Constant({truth}, kBool, {});
      int64_t number = 0;
      OrThrow(Unpack(term.literal(), number));
      return Constant({number}, kI64, {});
    }
    const auto found = operators->find(name);
    if (found == operators->end()) ThrowAt(at_, "'", ToString(term), "' cannot be an operand");
    std::vector<ValueId> args;
    for (const Term& arg : term.args()) args.push_back(OfFormula(arg));
    if (name == "-" && args.size() == 1) return draft_.Add("Neg", args, kI64, at_);
    // Div rounds towards zero, so what Mod leaves is taken off first.
    if (name == "/") {
      args[0] = draft_.Add("Sub", {args[0], draft_.Add("Mod", args, kI64, at_)}, kI64, at_);
    }
    const ValueId result = draft_.Add(found->second.first, args, found->second.second, at_);
    return name == "!=" ? draft_.Add("Not", {result}, kBool, at_) : result;
  }

  Draft& draft_;
  const api::Location& at_;
};

}  // namespace

std::vector<DType> ChooseDTypes(const OperandList& operands, const DTypeLinks& links) {
  std::vector<DType> dtypes;
  for (size_t i = 0; i < operands.size(); ++i) {
    Evidence evidence;
    evidence.Add(operands[i]);
    for (size_t other = 0; other < operands.size() && !evidence.IsSettled(); ++other) {
      if (links.AreTied(i, other)) evidence.Add(operands[other]);
    }
    dtypes.push_back(evidence.tensor ? *evidence.tensor : UsualDType(evidence.width, links, i));
  }
  return dtypes;
}

ValueId Lower(Draft& draft, const api::Operand& operand, DType dtype, const api::Location& at) {
  return Lowering(draft, at).Of(operand, dtype);
}

std::vector<ValueId> LowerAll(Draft& draft, const OperandList& operands, const DTypeLinks& links,
                              const api::Location& at) {
  const std::vector<DType> dtypes = ChooseDTypes(operands, links);
  std::vector<ValueId> ids;
  ids.reserve(operands.size());
  for (size_t i = 0; i < operands.size(); ++i) {
    ids.push_back(Lower(draft, operands[i], dtypes[i], at));
  }
  return ids;
}

namespace api {

Operand::Operand() : state_(std::make_shared<State>()) {}
Operand::Operand(const Value& value, const std::source_location& at)
    : state_(std::make_shared<State>(State{value, at})) {}
Operand::Operand(Literal literal, std::nullptr_t)
    : state_(std::make_shared<State>(State{literal})) {}
Operand::Operand(const Term& formula) : state_(std::make_shared<State>(State{formula})) {}
Operand::Operand(std::vector<Operand> items) {
  auto state = std::make_shared<State>();
  state->content.emplace<std::vector<Operand>>(std::move(items));
  state_ = std::move(state);
}

}  // namespace api
}  // namespace shapeproof
