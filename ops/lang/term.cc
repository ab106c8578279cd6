#include "ops/lang/term.h"

#include <algorithm>
#include <charconv>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "ops/lang/call.h"

namespace shapeproof {

struct Term::Node {
  TermKind kind;
  std::string name;
  std::vector<Term> args;
  TermFunction function;
  Datum literal;
  bool is_closed = kind != TermKind::kVariable && std::ranges::all_of(args, &Term::is_closed);
};

namespace {

template <typename Result>
Term Infix(const char* symbol, Result (*function)(const Expr&, const Expr&), const Term& a,
           const Term& b) {
  return {TermKind::kInfix, symbol, {a, b}, call_internal::Adapt(function)};
}

template <typename T>
bool BothAre(const Datum& a, const Datum& b) {
  return std::holds_alternative<T>(a) && std::holds_alternative<T>(b);
}

absl::StatusOr<Cond> Equal(const Datum& a, const Datum& b) {
  if (BothAre<Expr>(a, b)) return std::get<Expr>(a) == std::get<Expr>(b);
  if (BothAre<DType>(a, b)) return Cond(std::get<DType>(a) == std::get<DType>(b));
  if (BothAre<std::string>(a, b)) return Cond(std::get<std::string>(a) == std::get<std::string>(b));
  Exprs left;
  Exprs right;
  SP_RETURN_IF_ERROR(Unpack(a, left));
  SP_RETURN_IF_ERROR(Unpack(b, right));
  if (left.size() != right.size()) return Cond(false);
  std::vector<Cond> items;
  items.reserve(left.size());
  for (size_t i = 0; i < left.size(); ++i) items.push_back(left[i] == right[i]);
  return AllOf(items);
}

absl::StatusOr<Cond> Unequal(const Datum& a, const Datum& b) {
  SP_ASSIGN_OR_RETURN(const Cond equal, Equal(a, b));
  return !equal;
}

template <typename Items>
absl::StatusOr<Datum> ItemOf(const Items& items, int64_t position) {
  const auto size = static_cast<int64_t>(items.size());
  if (position < -size || position >= size) {
    return absl::InternalError(absl::StrCat("the rule reads item ", position, " of ", size));
  }
  return Datum(items[position < 0 ? position + size : position]);
}

absl::StatusOr<Datum> Item(const Datum& list, int64_t position) {
  if (const auto* tensors = std::get_if<Tensors>(&list)) return ItemOf(*tensors, position);
  Exprs items;
  SP_RETURN_IF_ERROR(Unpack(list, items));
  return ItemOf(items, position);
}

absl::StatusOr<Datum> MakeList(const std::vector<Datum>& items) {
  Exprs list(items.size());
  for (size_t i = 0; i < items.size(); ++i) SP_RETURN_IF_ERROR(Unpack(items[i], list[i]));
  return Datum(std::move(list));
}

Cond IsIn(DType dtype, TypeSet allowed) { return allowed.Contains(dtype); }

}  // namespace

Term::Term(Datum literal)
    : node_(std::make_shared<Node>(Node{TermKind::kLiteral, "", {}, {}, std::move(literal)})) {}
Term::Term(int value) : Term(Datum(Expr(value))) {}
Term::Term(int64_t value) : Term(Datum(Expr(value))) {}
Term::Term(bool value) : Term(Datum(Cond(value))) {}
Term::Term(const char* value) : Term(Datum(std::string(value))) {}
Term::Term(DType value) : Term(Datum(value)) {}
Term::Term(TypeSet value) : Term(Datum(value)) {}
Term::Term(TermKind kind, std::string name, std::vector<Term> args, TermFunction function)
    : node_(std::make_shared<Node>(
          Node{kind, std::move(name), std::move(args), std::move(function), {}})) {}
Term::Term(const Term& other) = default;
Term& Term::operator=(const Term& other) = default;
Term::~Term() = default;

TermKind Term::kind() const { return node_->kind; }
const std::string& Term::name() const { return node_->name; }
const std::vector<Term>& Term::args() const { return node_->args; }
const Datum& Term::literal() const { return node_->literal; }
bool Term::is_closed() const { return node_->is_closed; }
const TermFunction& Term::function() const { return node_->function; }

Term Term::WithArgs(std::vector<Term> args) const {
  const bool same = std::ranges::equal(args, node_->args, {}, &Term::identity, &Term::identity);
  return same ? *this : Term(kind(), name(), std::move(args), function());
}

Term Term::dtype() const { return {TermKind::kMember, "dtype", {*this}}; }
Term Term::shape() const { return {TermKind::kMember, "shape", {*this}}; }
Term Term::rank() const { return {TermKind::kMember, "rank", {*this}}; }
Term Term::dim(const Term& axis) const { return shape()[axis]; }
Term Term::elements() const { return {TermKind::kMember, "elements", {*this}}; }
Term Term::contents() const { return {TermKind::kMember, "contents", {*this}}; }
Term Term::present() const { return {TermKind::kMember, "present", {*this}}; }
Term Term::size() const { return {TermKind::kMember, "size", {*this}}; }
Term Term::operator[](const Term& position) const { return Call("[]", Item, *this, position); }

Term Input(int position, const char* name) { return {TermKind::kInput, name, {position}}; }
Term AllInputs(const char* name) { return {TermKind::kInputs, name, {}}; }
Term Output(int position, const char* name) { return {TermKind::kOutput, name, {position}}; }
Term OutputCount() { return {TermKind::kVariable, "output_count", {}}; }
Term OutputPosition() { return {TermKind::kVariable, "output_position", {}}; }

Term Attr(AttributeKind kind, const char* name) {
  return {TermKind::kAttribute, name, {static_cast<int>(kind)}};
}

Term Attr(AttributeKind kind, const char* name, const Term& fallback) {
  return {TermKind::kAttribute, name, {static_cast<int>(kind), fallback}};
}

Term IntAttr(const char* name, int fallback) { return Attr(AttributeKind::kInt, name, fallback); }

Term FloatAttr(const char* name, float fallback) {
  char digits[32];
  char* end = std::to_chars(digits, std::end(digits), fallback).ptr;
  return Attr(AttributeKind::kFloat, name, Term(TermKind::kReal, std::string(digits, end), {}));
}

Term AllAttributes() { return {TermKind::kAttributes, "attributes", {}}; }

Term DataSize(const char* name, const Term& low, const Term& high) {
  return {TermKind::kDataSize, name, {low, high}};
}

Term DataList(const char* name, const Term& input, const Term& bounds) {
  return {TermKind::kDataList, name, {input, bounds}};
}

Term Named(const char* name, const Term& term) { return {TermKind::kNamed, name, {term}}; }

Term operator+(const Term& a, const Term& b) { return Infix<Expr>("+", operator+, a, b); }
Term operator-(const Term& a, const Term& b) { return Infix<Expr>("-", operator-, a, b); }
Term operator*(const Term& a, const Term& b) { return Infix<Expr>("*", operator*, a, b); }
Term operator/(const Term& a, const Term& b) { return Infix<Expr>("/", operator/, a, b); }
Term operator%(const Term& a, const Term& b) { return Infix<Expr>("%", operator%, a, b); }
Term operator<(const Term& a, const Term& b) { return Infix<Cond>("<", operator<, a, b); }
Term operator<=(const Term& a, const Term& b) { return Infix<Cond>("<=", operator<=, a, b); }
Term operator>(const Term& a, const Term& b) { return Infix<Cond>(">", operator>, a, b); }
Term operator>=(const Term& a, const Term& b) { return Infix<Cond>(">=", operator>=, a, b); }

Term operator-(const Term& a) {
  return Call("-", static_cast<Expr (*)(const Expr&)>(operator-), a);
}

Term operator==(const Term& a, const Term& b) {
  return {TermKind::kInfix, "==", {a, b}, call_internal::Adapt(Equal)};
}

Term operator!=(const Term& a, const Term& b) {
  return {TermKind::kInfix, "!=", {a, b}, call_internal::Adapt(Unequal)};
}

Term operator!(const Term& a) { return {TermKind::kNot, "!", {a}}; }
Term operator&&(const Term& a, const Term& b) { return {TermKind::kAnd, "&&", {a, b}}; }
Term operator||(const Term& a, const Term& b) { return {TermKind::kOr, "||", {a, b}}; }

Term If(const Term& condition, const Term& then, const Term& otherwise) {
  return {TermKind::kIf, "if", {condition, then, otherwise}};
}

Term OneOf(const Term& dtype, TypeSet allowed) {
  return {TermKind::kInfix, "in", {dtype, allowed}, call_internal::Adapt(IsIn)};
}

Term OneOf(const Term& value, const std::vector<Term>& allowed) {
  Term any = false;
  for (const Term& option : allowed) any = any || value == option;
  return any;
}

Term List(std::vector<Term> items) { return {TermKind::kCall, "", std::move(items), MakeList}; }

Term ForAll(const char* variable, const Term& begin, const Term& end, const Body& body) {
  const Term bound(TermKind::kVariable, variable, {});
  return {TermKind::kForAll, "for", {bound, begin, end, body(bound)}};
}

Term ForAxes(const Term& tensor, const Body& body) { return ForAll("d", 0, tensor.rank(), body); }

Term ForAxesExcept(const Term& tensor, const Term& axis, const Body& body) {
  return ForAxes(tensor, [&](const Term& d) { return If(d != axis, body(d)); });
}

Term ForEach(const Term& list, const Body& body) {
  return ForAll("i", 0, list.size(), [&](const Term& i) { return body(list[i]); });
}

Term AllWithin(const Term& input, const Term& low, const Term& high) {
  return {TermKind::kElements, "within", {input, low, high, false}};
}

Term NoneZero(const Term& input) { return {TermKind::kElements, "outside", {input, 0, 0, true}}; }

Term AllAmong(const Term& input, const Term& categories) {
  return {TermKind::kElements, "among", {input, categories}};
}

Term Saying(const Term& condition, const char* message, const std::vector<Term>& values) {
  std::vector<Term> args = {condition};
  args.insert(args.end(), values.begin(), values.end());
  return {TermKind::kSaying, message, std::move(args)};
}

}  // namespace shapeproof
