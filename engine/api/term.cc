// Each public function checks its operands' sorts, and builds the term that a built-in rule would.

#include "absl/cleanup/cleanup.h"
#include "engine/api/term_state.h"
#include "ops/lang/pattern.h"
#include "ops/onnx/common.h"
#include "solver/printer.h"

namespace shapeproof {
namespace {

const char* SortName(Sort sort) {
  constexpr const char* kNames[] = {"an integer",
                                    "a condition",
                                    "a condition on elements",
                                    "a list",
                                    "a dtype",
                                    "a string",
                                    "a tensor",
                                    "an attribute that only the kernel can read"};
  return kNames[static_cast<int>(sort)];
}

const Term& Any(const api::Term& term) { return Access::StateOf(term).term; }
const Term& Integer(const api::Term& term) { return Unwrap(term, Sort::kInteger); }
const Term& Condition(const api::Term& term) { return Unwrap(term, Sort::kCondition); }
const Term& ListOf(const api::Term& term) { return Unwrap(term, Sort::kList); }
const Term& TensorOf(const api::Term& term) { return Unwrap(term, Sort::kTensor); }

api::Term NewInteger(const Term& term) { return Publish(term, Sort::kInteger); }
api::Term NewCondition(const Term& term) { return Publish(term, Sort::kCondition); }
api::Term NewList(const Term& term) { return Publish(term, Sort::kList); }

api::Term Equality(Term (*apply)(const Term&, const Term&), const api::Term& a,
                   const api::Term& b) {
  const Sort sort = SortOf(a);
  const bool comparable = sort == Sort::kList || sort == Sort::kDType || sort == Sort::kString;
  return NewCondition(apply(Unwrap(a, comparable ? sort : Sort::kInteger), Unwrap(b, sort)));
}

// For two conditions, of which either may be on elements.
Sort Wider(const api::Term& a, const api::Term& b) {
  Unwrap(a, Sort::kElementCondition);
  Unwrap(b, Sort::kElementCondition);
  return SortOf(a) == SortOf(b) ? SortOf(a) : Sort::kElementCondition;
}

Term NewDim(const std::string& name, std::optional<int64_t> low, std::optional<int64_t> high) {
  if (QuoteName(name) != name) Throw("the name of a dim must be an identifier, not '", name, "'");
  const auto end = [](std::optional<int64_t> size) { return size ? absl::StrCat(*size) : ""; };
  const std::string range = low || high ? end(low) + ".." + end(high) : "";
  return {TermKind::kVariable, name, {range.c_str()}};
}

}  // namespace

const Term& Unwrap(const api::Term& term, Sort sort) {
  if (SortOf(term) != sort &&
      !(SortOf(term) == Sort::kCondition && sort == Sort::kElementCondition)) {
    Throw("'", ToString(Any(term)), "' is ", SortName(SortOf(term)), ", where ",
          SortName(sort == Sort::kElementCondition ? Sort::kCondition : sort), " is needed");
  }
  return Any(term);
}

std::vector<Term> DimsIn(const Term& term) {
  std::vector<Term> dims = PartsOf(term, TermKind::kVariable);
  std::erase_if(dims, [](const Term& variable) { return variable.args().empty(); });
  return dims;
}

namespace api {

Term::Term(int64_t value, bool is_condition)
    : Term(is_condition ? Publish(value != 0, Sort::kCondition) : Publish(value, Sort::kInteger)) {}
Term::Term(const char* value) : Term(Publish(value != nullptr ? value : "", Sort::kString)) {}
Term::Term(DType value) : Term(Publish(Unwrap(value), Sort::kDType)) {}

Term Term::dtype() const { return Publish(TensorOf(*this).dtype(), Sort::kDType); }
Term Term::shape() const { return NewList(TensorOf(*this).shape()); }
Term Term::rank() const { return NewInteger(TensorOf(*this).rank()); }
Term Term::dim(const Term& axis) const { return shape()[axis]; }
Term Term::elements() const { return NewList(TensorOf(*this).elements()); }
Term Term::present() const { return NewCondition(TensorOf(*this).present()); }
Term Term::size() const { return NewInteger(ListOf(*this).size()); }
Term Term::operator[](const Term& position) const {
  return NewInteger(ListOf(*this)[Integer(position)]);
}

Dim::Dim(const std::string& name, std::optional<int64_t> low, std::optional<int64_t> high)
    : Term(Publish(NewDim(name, low, high), Sort::kInteger)) {}

std::string ToString(const Term& term) { return shapeproof::ToString(Any(term)); }

Term operator+(const Term& a, const Term& b) { return NewInteger(Integer(a) + Integer(b)); }
Term operator-(const Term& a, const Term& b) { return NewInteger(Integer(a) - Integer(b)); }
Term operator-(const Term& a) { return NewInteger(-Integer(a)); }
Term operator*(const Term& a, const Term& b) { return NewInteger(Integer(a) * Integer(b)); }
Term operator/(const Term& a, const Term& b) { return NewInteger(Integer(a) / Integer(b)); }
Term operator%(const Term& a, const Term& b) { return NewInteger(Integer(a) % Integer(b)); }

Term Min(const Term& a, const Term& b) {
  return NewInteger(
      Call<Expr, const Expr&, const Expr&>("min", shapeproof::Min, Integer(a), Integer(b)));
}

Term Max(const Term& a, const Term& b) {
  return NewInteger(
      Call<Expr, const Expr&, const Expr&>("max", shapeproof::Max, Integer(a), Integer(b)));
}

Term operator==(const Term& a, const Term& b) { return Equality(shapeproof::operator==, a, b); }
Term operator!=(const Term& a, const Term& b) { return Equality(shapeproof::operator!=, a, b); }
Term operator<(const Term& a, const Term& b) { return NewCondition(Integer(a) < Integer(b)); }
Term operator<=(const Term& a, const Term& b) { return NewCondition(Integer(a) <= Integer(b)); }
Term operator>(const Term& a, const Term& b) { return NewCondition(Integer(a) > Integer(b)); }
Term operator>=(const Term& a, const Term& b) { return NewCondition(Integer(a) >= Integer(b)); }
Term operator!(const Term& a) { return NewCondition(!Condition(a)); }
Term operator&&(const Term& a, const Term& b) { return Publish(Any(a) && Any(b), Wider(a, b)); }
Term operator||(const Term& a, const Term& b) { return NewCondition(Condition(a) || Condition(b)); }

Term OneOf(const Term& value, const std::vector<Term>& allowed) {
  Term any = false;
  TypeSet dtypes;
  bool all_dtypes = SortOf(value) == Sort::kDType;
  for (const Term& option : allowed) {
    any = &option == allowed.data() ? value == option : any || value == option;
    const auto* dtype = std::get_if<shapeproof::DType>(&Any(option).literal());
    all_dtypes &= dtype != nullptr;
    if (all_dtypes) dtypes = dtypes | *dtype;
  }
  return all_dtypes ? Publish(shapeproof::OneOf(Any(value), dtypes), Sort::kCondition) : any;
}

Term If(const Term& condition, const Term& then, const Term& otherwise) {
  const bool of_conditions =
      SortOf(then) == Sort::kCondition || SortOf(then) == Sort::kElementCondition;
  const Sort sort = of_conditions ? Wider(then, otherwise) : SortOf(then);
  return Publish(shapeproof::If(Condition(condition), Any(then), Unwrap(otherwise, sort)), sort);
}

Term ForAll(const Term& begin, const Term& end, const std::function<Term(const Term&)>& body) {
  // A body may read the variables around it, so no name is reused. Broadcasts has the name d.
  thread_local int depth = 0;
  const std::string name = ++depth == 1 ? "i" : absl::StrCat("i", depth);
  const absl::Cleanup leave = [] { --depth; };
  Sort sort = Sort::kCondition;
  const auto loop =
      shapeproof::ForAll(name.c_str(), Integer(begin), Integer(end), [&](const auto& variable) {
        const Term step = body(Publish(variable, Sort::kInteger));
        sort = SortOf(step);
        return Unwrap(step, Sort::kElementCondition);
      });
  return Publish(loop, sort);
}

Term AllWithin(const Term& tensor, const Term& low, const Term& high) {
  const TermKind kind = TensorOf(tensor).kind();
  if (kind != TermKind::kInput && kind != TermKind::kOutput) {
    Throw("AllWithin takes an input or an output, not '", ToString(tensor), "'");
  }
  return Publish(shapeproof::AllWithin(Any(tensor), Integer(low), Integer(high)),
                 Sort::kElementCondition);
}

Term Broadcasts(const Term& a, const Term& b) {
  return NewCondition(onnx::Broadcasts(ListOf(a), ListOf(b)));
}

Term Saying(const Term& condition, const std::string& message, const std::vector<Term>& values) {
  std::vector<shapeproof::Term> shown;
  shown.reserve(values.size());
  for (const Term& value : values) {
    const bool unreadable =
        SortOf(value) == Sort::kForKernel || SortOf(value) == Sort::kElementCondition;
    shown.push_back(Unwrap(value, unreadable ? Sort::kInteger : SortOf(value)));
  }
  return NewCondition(shapeproof::Saying(Condition(condition), message.c_str(), shown));
}

Term List(const std::vector<Term>& items) {
  std::vector<shapeproof::Term> integers;
  integers.reserve(items.size());
  for (const Term& item : items) integers.push_back(Integer(item));
  return NewList(shapeproof::List(std::move(integers)));
}

Term Part(const Term& list, const Term& begin, const Term& end) {
  return NewList(onnx::Part(ListOf(list), Integer(begin), Integer(end)));
}

Term Join(const Term& front, const Term& back) {
  return NewList(onnx::Join(ListOf(front), ListOf(back)));
}

Term Product(const Term& list) { return NewInteger(onnx::Product(ListOf(list))); }

Term Broadcast(const Term& a, const Term& b) {
  return NewList(onnx::Broadcast(ListOf(a), ListOf(b)));
}

}  // namespace api
}  // namespace shapeproof
