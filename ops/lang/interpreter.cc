#include "ops/lang/interpreter.h"

#include <algorithm>
#include <cmath>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status_macros.h"
#include "ops/lang/claim.h"
#include "ops/lang/pattern.h"
#include "ops/shapes/chain.h"
#include "ops/shapes/exact_float.h"

namespace shapeproof {
namespace {

constexpr std::string_view kItemCall = "[]", kShapeMember = "shape";

absl::Status Misused(const Term& term) {
  return absl::InternalError(absl::StrCat("the rule cannot evaluate ", ToString(term), " here"));
}

}  // namespace

Interpreter::Interpreter(const Operands& operands) : operands_(operands) {
  Set(OutputCount(), operands.output_count);
}

absl::StatusOr<Datum> Interpreter::Evaluate(const Term& term) {
  switch (term.kind()) {
    case TermKind::kLiteral:
      return term.literal();
    case TermKind::kInput: {
      int64_t position = 0;
      SP_RETURN_IF_ERROR(Evaluate(term.args()[0], position));
      const bool given = position < std::ssize(operands_.inputs);
      return Datum(given ? operands_.inputs[position] : nullptr);
    }
    case TermKind::kInputs:
      return Datum(operands_.inputs);
    case TermKind::kAttribute:
      return ReadAttribute(term);
    case TermKind::kAttributes:
      return Datum(operands_.attributes);
    case TermKind::kVariable: {
      const auto found = variables_.find(term.name());
      if (found == variables_.end()) return Misused(term);
      return Datum(Expr(found->second));
    }
    case TermKind::kNamed:
    case TermKind::kSaying:
      return Evaluate(term.args()[0]);
    case TermKind::kMember:
      return ReadMember(term);
    case TermKind::kDataSize:
      return ReadDataSize(term);
    case TermKind::kDataList:
      return ReadDataList(term);
    case TermKind::kInfix:
    case TermKind::kCall:
      return term.name() == kItemCall ? ReadItem(term) : Call(term);
    case TermKind::kNot: {
      Cond operand = false;
      SP_RETURN_IF_ERROR(Evaluate(term.args()[0], operand));
      return Datum(!operand);
    }
    case TermKind::kAnd:
    case TermKind::kOr:
      return Join(term);
    case TermKind::kIf:
      return Choose(term);
    case TermKind::kForAll: {
      std::vector<Cond> steps;
      SP_RETURN_IF_ERROR(
          Iterate(term, [&] { return Evaluate(term.args()[3], steps.emplace_back(false)); }));
      return Datum(AllOf(steps));
    }
    default:
      return Misused(term);
  }
}

absl::StatusOr<std::vector<Datum>> Interpreter::EvaluateAll(const std::vector<Term>& terms,
                                                            size_t from) {
  std::vector<Datum> values;
  values.reserve(terms.size() - from);
  for (size_t i = from; i < terms.size(); ++i) {
    SP_ASSIGN_OR_RETURN(values.emplace_back(), Evaluate(terms[i]));
  }
  return values;
}

absl::StatusOr<Datum> Interpreter::Call(const Term& term) {
  const bool keeps = term.kind() == TermKind::kCall && term.is_closed();
  for (size_t i = 0; keeps && i < results_.size(); ++i) {
    if (results_[i].first.identity() == term.identity()) return results_[i].second;
  }
  SP_ASSIGN_OR_RETURN(const std::vector<Datum> args, EvaluateAll(term.args(), 0));
  absl::StatusOr<Datum> result = term.function()(args);
  if (keeps && result.ok() && std::holds_alternative<Exprs>(*result)) {
    results_.emplace_back(term, std::get<Exprs>(*result));
  }
  return result;
}

// A rule reads the items of a list in turn, so one of them must not cost a copy of all. An
// attribute may list a whole vocabulary.
absl::StatusOr<Datum> Interpreter::ReadItem(const Term& term) {
  const Term& list = term.args()[0];
  const auto item_of = [&](const auto& items) -> absl::StatusOr<Datum> {
    int64_t position = 0;
    SP_RETURN_IF_ERROR(Evaluate(term.args()[1], position));
    if (position < 0) position += std::ssize(items);
    if (position < 0 || position >= std::ssize(items)) return Call(term);
    return Datum(items[position]);
  };
  if (list.kind() == TermKind::kInputs) return item_of(operands_.inputs);
  if (list.kind() == TermKind::kAttribute) {
    if (const auto* items = FindAttribute<Ints>(*operands_.attributes, list.name())) {
      return item_of(*items);
    }
  }
  if (const TensorInfo* tensor = nullptr; list.kind() == TermKind::kMember &&
                                          list.name() == kShapeMember &&
                                          Evaluate(list.args()[0], tensor).ok() && tensor->shape) {
    return item_of(*tensor->shape);
  }
  SP_ASSIGN_OR_RETURN(const Datum value, Evaluate(list));
  const auto* items = std::get_if<Exprs>(&value);
  return items != nullptr ? item_of(*items) : Call(term);
}

absl::StatusOr<Datum> Interpreter::ReadAttribute(const Term& term) {
  const auto found = operands_.attributes->find(term.name());
  if (found == operands_.attributes->end()) {
    if (term.args().size() < 2) return Misused(term);
    return Evaluate(term.args()[1]);
  }
  const Attribute& value = found->second;
  if (const auto* number = std::get_if<int64_t>(&value)) return Datum(Expr(*number));
  if (const auto* text = std::get_if<std::string>(&value)) return Datum(*text);
  if (const auto* list = std::get_if<Ints>(&value)) return Datum(Exprs(list->begin(), list->end()));
  if (const auto* stored = std::get_if<StoredTensor>(&value)) {
    TensorInfo& tensor = tensor_attributes_[term.name()];
    SP_ASSIGN_OR_RETURN(tensor, TensorInfo::OfConstant(*stored));
    return Datum(&tensor);
  }
  if (const auto* list = std::get_if<std::vector<float>>(&value)) {
    return Datum(&(tensor_attributes_[term.name()] = TensorOfFloats(*list)));
  }
  if (const auto* number = std::get_if<float>(&value)) {
    TensorInfo& scalar = tensor_attributes_[term.name()] = {DType::kF32, Exprs()};
    if (std::isfinite(*number)) scalar.contents = FloatsBetween(*number, *number, DType::kF32);
    return Datum(&scalar);
  }
  if (const auto* list = std::get_if<std::vector<std::string>>(&value)) {
    return Datum(absl::StrJoin(*list, ","));
  }
  return Misused(term);
}

absl::StatusOr<Datum> Interpreter::ReadMember(const Term& term) {
  const Term& source = term.args()[0];
  const std::string_view member = term.name();
  if (member == "present" && source.kind() == TermKind::kAttribute) {
    return Datum(Cond(operands_.attributes->contains(source.name())));
  }
  if (member == "size" && source.kind() == TermKind::kAttribute) {
    const Attributes& all = *operands_.attributes;
    const auto* floats = FindAttribute<std::vector<float>>(all, source.name());
    const auto* strings = FindAttribute<std::vector<std::string>>(all, source.name());
    if (floats != nullptr) return Datum(Expr(floats->size()));
    if (strings != nullptr) return Datum(Expr(strings->size()));
  }
  SP_ASSIGN_OR_RETURN(const Datum subject, Evaluate(source));
  if (member == "size") {
    if (const auto* list = std::get_if<Exprs>(&subject)) return Datum(Expr(list->size()));
    if (const auto* list = std::get_if<Tensors>(&subject)) return Datum(Expr(list->size()));
  }
  if (!std::holds_alternative<const TensorInfo*>(subject)) return Misused(term);
  const TensorInfo* tensor = std::get<const TensorInfo*>(subject);
  if (member == "present") return Datum(Cond(tensor != nullptr));
  if (tensor == nullptr) return Misused(term);
  if (member == "dtype" && tensor->dtype != DType::kUnknown) return Datum(tensor->dtype);
  if (member == "dtype" || !tensor->shape) return NotKnownYet(ToString(term));
  if (member == "shape") return Datum(*tensor->shape);
  if (member == "rank") return Datum(Expr(tensor->shape->size()));
  if (member == "elements") return ReadElements(*tensor, source);
  return Misused(term);
}

absl::StatusOr<Datum> Interpreter::ReadElements(const TensorInfo& tensor, const Term& source) {
  if (tensor.contents.elements) return Datum(*tensor.contents.elements);
  const auto input = std::find(operands_.inputs.begin(), operands_.inputs.end(), &tensor);
  if (input != operands_.inputs.end() && operands_.unknown_elements) {
    const auto position = static_cast<int>(input - operands_.inputs.begin());
    if (std::optional<Exprs> stand_ins = operands_.unknown_elements(position)) {
      return Datum(*std::move(stand_ins));
    }
  }
  return NotKnownYet("the value of " + ToString(source));
}

absl::StatusOr<Datum> Interpreter::ReadDataSize(const Term& term) {
  if (!data_sizes_.contains(term.name())) {
    Expr low;
    Expr high;
    SP_RETURN_IF_ERROR(Evaluate(term.args()[0], low));
    SP_RETURN_IF_ERROR(Evaluate(term.args()[1], high));
    if (!low.Is(high) && !operands_.new_size) return NotKnownYet(term.name());
    data_sizes_[term.name()] = low.Is(high) ? low : operands_.new_size(term.name(), low, high);
  }
  return Datum(data_sizes_[term.name()]);
}

absl::StatusOr<Datum> Interpreter::ReadDataList(const Term& term) {
  Exprs bounds;
  const TensorInfo* source = nullptr;
  SP_RETURN_IF_ERROR(Evaluate(term.args()[0], source));
  SP_RETURN_IF_ERROR(Evaluate(term.args()[1], bounds));
  const int64_t input = std::ranges::find(operands_.inputs, source) - operands_.inputs.begin();
  const size_t count = bounds.size() / 2;
  for (size_t i = 0; i < count; ++i) {
    if (bounds[i].Is(bounds[count + i])) continue;
    if (!operands_.new_number || input == std::ssize(operands_.inputs)) {
      return NotKnownYet("the value of " + ToString(term.args()[0]));
    }
    const auto [entry, is_new] = data_sizes_.try_emplace(absl::StrCat(term.name(), "[", i, "]"));
    if (is_new) {
      entry->second =
          operands_.new_number(static_cast<int>(input), entry->first, bounds[i], bounds[count + i]);
    }
    bounds[i] = entry->second;
  }
  bounds.resize(count);
  return Datum(std::move(bounds));
}

absl::StatusOr<Datum> Interpreter::Join(const Term& term) {
  const bool all = term.kind() == TermKind::kAnd;
  std::vector<Cond> parts;
  parts.reserve(term.args().size());
  for (const Term& arg : term.args()) {
    SP_RETURN_IF_ERROR(Evaluate(arg, parts.emplace_back(false)));
    if (all ? parts.back().IsFalse() : parts.back().IsTrue()) break;
  }
  return Datum(all ? AllOf(parts) : AnyOf(parts));
}

absl::StatusOr<Datum> Interpreter::Choose(const Term& term) {
  Cond choice = false;
  SP_RETURN_IF_ERROR(Evaluate(term.args()[0], choice));
  if (choice.expr().constant()) return Evaluate(term.args()[choice.IsTrue() ? 1 : 2]);
  SP_ASSIGN_OR_RETURN(const std::vector<Datum> branches, EvaluateAll(term.args(), 1));
  if (Cond yes = false, no = false; Unpack(branches[0], yes).ok() && Unpack(branches[1], no).ok()) {
    return Datum((!choice || yes) && (choice || no));
  }
  if (Expr yes, no; Unpack(branches[0], yes).ok() && Unpack(branches[1], no).ok()) {
    return Datum(Select(choice, yes, no));
  }
  return NotKnownYet("which case of the operator applies");
}

absl::Status Interpreter::Iterate(const Term& loop, const std::function<absl::Status()>& step) {
  int64_t begin = 0;
  int64_t end = 0;
  SP_RETURN_IF_ERROR(Evaluate(loop.args()[1], begin));
  SP_RETURN_IF_ERROR(Evaluate(loop.args()[2], end));
  // An inner loop may reuse an outer one's name.
  const auto [slot, is_new] = variables_.try_emplace(loop.args()[0].name());
  const int64_t outer = slot->second;
  absl::Status status;
  for (int64_t value = begin; value < end && status.ok(); ++value) {
    slot->second = value;
    status = step();
  }
  slot->second = outer;
  if (is_new) variables_.erase(slot);
  return status;
}

absl::Status Interpreter::Collect(const Constraint& constraint,
                                  std::vector<Obligation>& obligations) {
  return Split(constraint, constraint.term, obligations);
}

absl::Status Interpreter::Split(const Constraint& constraint, const Term& term,
                                std::vector<Obligation>& out) {
  if (EndsInFailure(out) || IsLiteral(term, true)) return absl::OkStatus();
  if (term.kind() == TermKind::kAnd) {
    for (const Term& part : term.args()) SP_RETURN_IF_ERROR(Split(constraint, part, out));
    return absl::OkStatus();
  }
  if (term.kind() == TermKind::kForAll) {
    return Iterate(term, [&] { return Split(constraint, term.args()[3], out); });
  }
  if (bool taken = false; term.kind() == TermKind::kIf && Evaluate(term.args()[0], taken).ok()) {
    return Split(constraint, term.args()[taken ? 1 : 2], out);
  }
  Obligation obligation = {.id = "", .advisory = constraint.advisory};
  if (term.kind() == TermKind::kElements) {
    SP_ASSIGN_OR_RETURN(obligation.elements, ReadElementCondition(term));
    // There is a range for each position on the last axis, so this input is empty.
    if (obligation.elements->low.empty()) return absl::OkStatus();
  } else {
    SP_RETURN_IF_ERROR(Evaluate(term, obligation.condition));
    if (operands_.omit_trivial && obligation.condition.IsTrue()) {
      trivial_count_ += constraint.advisory ? 0 : 1;
      return absl::OkStatus();
    }
  }
  obligation.id = constraint.id;
  if (!obligation.condition.IsTrue()) {
    SP_ASSIGN_OR_RETURN(obligation.message, Describe(constraint, term));
  }
  if (!obligation.elements && (operands_.claim_all || !obligation.condition.IsTrue())) {
    SP_ASSIGN_OR_RETURN(Claim claim, ReadClaim(term));
    obligation.claim = std::make_shared<const Claim>(std::move(claim));
  }
  out.push_back(std::move(obligation));
  return absl::OkStatus();
}

absl::StatusOr<ElementCondition> Interpreter::ReadElementCondition(const Term& term) {
  const std::vector<Term>& args = term.args();
  if (args[0].kind() != TermKind::kInput) return Misused(term);
  TensorInfo shaped;
  SP_RETURN_IF_ERROR(Evaluate(args[0], shaped));
  int64_t input = 0;
  SP_RETURN_IF_ERROR(Evaluate(args[0].args()[0], input));
  if (args.size() == 2) {
    const auto list = operands_.attributes->find(args[1].name());
    if (list == operands_.attributes->end()) return Misused(term);
    return ElementCondition::Among(static_cast<int>(input), shaped.dtype, list->second);
  }
  ElementCondition condition;
  condition.input = static_cast<int>(input);
  for (const auto& [end, list] : {std::pair(1, &condition.low), std::pair(2, &condition.high)}) {
    SP_ASSIGN_OR_RETURN(const Datum bound, Evaluate(args[end]));
    const auto* single = std::get_if<Expr>(&bound);
    SP_RETURN_IF_ERROR(Unpack(single != nullptr ? Datum(Exprs{*single}) : bound, *list));
  }
  SP_RETURN_IF_ERROR(Evaluate(args[3], condition.forbidden));
  return condition;
}

}  // namespace shapeproof
