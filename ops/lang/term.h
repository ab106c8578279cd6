// The constraint language. A term is a tree that can be printed, searched, simplified, and
// evaluated on symbolic or concrete tensors.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "ops/lang/datum.h"

namespace shapeproof {

enum class TermKind : uint8_t {
  kLiteral,
  kReal,        // The default of a float attribute. The name is its digits.
  kInput,       // args: position
  kInputs,      // Every input of a variadic operator.
  kOutput,      // args: position
  kAttribute,   // args: the kind of attribute, and its default if it has one
  kAttributes,  // All of them.
  kVariable,
  kWildcard,
  kNamed,   // args: the term that the name stands for
  kMember,  // args: a tensor or an attribute
  kInfix,
  kCall,
  kNot,
  kAnd,
  kOr,
  kIf,
  kForAll,    // args: variable, begin, end, body
  kDataSize,  // args: low, high
  kDataList,  // args: input, bounds
  kElements,  // args: input, lows, highs, whether the ranges are forbidden; or input, categories
  kSaying,    // args: condition, then what fills each {} of the name
};

using TermFunction = std::function<absl::StatusOr<Datum>(const std::vector<Datum>&)>;

class Term {
 public:
  // NOLINTBEGIN(google-explicit-constructor): rules read better with bare literals.
  Term(int value);
  Term(int64_t value);
  Term(bool value);
  Term(const char* value);
  Term(DType value);
  Term(TypeSet value);
  // NOLINTEND(google-explicit-constructor)
  Term(TermKind kind, std::string name, std::vector<Term> args, TermFunction function = nullptr);
  // Out of line, since rules copy terms in thousands of places.
  Term(const Term& other);
  Term& operator=(const Term& other);
  ~Term();

  TermKind kind() const;
  const std::string& name() const;
  const std::vector<Term>& args() const;
  const Datum& literal() const;
  const TermFunction& function() const;
  // The same for copies of one term, and for no other.
  const void* identity() const { return node_.get(); }
  // Whether it mentions no variable, and so has one value on a node.
  bool is_closed() const;
  Term WithArgs(std::vector<Term> args) const;

  // Of a tensor.
  Term dtype() const;
  Term shape() const;
  Term rank() const;
  Term dim(const Term& axis) const;
  Term elements() const;  // Of a small integer tensor, as a list.
  Term contents() const;  // Of an output: what is known of its elements.
  // Of an optional input or an attribute.
  Term present() const;
  // Of a list. Positions below 0 count from the end.
  Term size() const;
  Term operator[](const Term& position) const;

 private:
  struct Node;
  explicit Term(Datum literal);

  std::shared_ptr<const Node> node_;
};

// By a term's identity: the term, and its simplest form.
using SimplifiedTerms = std::unordered_map<const void*, std::pair<Term, Term>>;

Term Input(int position, const char* name);
Term AllInputs(const char* name);
Term Output(int position, const char* name);
// How many outputs the node has, and which of them a guarantee is being applied to.
Term OutputCount();
Term OutputPosition();

// An attribute with no default may be read only where it is present, and so may any float. A float
// reads as a scalar tensor, a list of floats as a 1-D one, and a list of strings as one string,
// joined by commas.
enum class AttributeKind : uint8_t {
  // Numbered as the alternatives of Attribute are.
  kInt = 1,
  kFloat,
  kString,
  kTensor,
  kInts,
  kFloatList,
  kStringList
};
Term Attr(AttributeKind kind, const char* name);
Term Attr(AttributeKind kind, const char* name, const Term& fallback);
Term IntAttr(const char* name, int fallback);
Term FloatAttr(const char* name, float fallback);
// For a function that reads lists which are too long for formulas. The rule lists them in Accepts.
Term AllAttributes();

// A size that the inputs' elements decide, such as how many are not zero. Within one node, a name
// is one size.
Term DataSize(const char* name, const Term& low, const Term& high);
// Numbers that one input's elements decide, and that its kernel need not measure: a run reads the
// input. `bounds` lists the least value of each, and then the greatest of each.
Term DataList(const char* name, const Term& input, const Term& bounds);

// Prints as `name`.
Term Named(const char* name, const Term& term);

Term operator+(const Term& a, const Term& b);
Term operator-(const Term& a, const Term& b);
Term operator-(const Term& a);
Term operator*(const Term& a, const Term& b);
Term operator/(const Term& a, const Term& b);
Term operator%(const Term& a, const Term& b);
// Equality also takes dtypes, strings and lists.
Term operator==(const Term& a, const Term& b);
Term operator!=(const Term& a, const Term& b);
Term operator<(const Term& a, const Term& b);
Term operator<=(const Term& a, const Term& b);
Term operator>(const Term& a, const Term& b);
Term operator>=(const Term& a, const Term& b);
// These three and If leave an operand alone once the outcome is certain without it.
Term operator!(const Term& a);
Term operator&&(const Term& a, const Term& b);
Term operator||(const Term& a, const Term& b);
Term If(const Term& condition, const Term& then, const Term& otherwise = true);

Term OneOf(const Term& dtype, TypeSet allowed);
Term OneOf(const Term& value, const std::vector<Term>& allowed);
Term List(std::vector<Term> items);

// As a requirement, each step is an obligation of its own.
using Body = std::function<Term(const Term&)>;
Term ForAll(const char* variable, const Term& begin, const Term& end, const Body& body);
Term ForAxes(const Term& tensor, const Body& body);
Term ForAxesExcept(const Term& tensor, const Term& axis, const Body& body);
Term ForEach(const Term& list, const Body& body);

// Requirements on an input's elements. They may stand under &&, ForAll and a decided If only.
// With lists for bounds, position k of the last axis is checked against the k-th range.
Term AllWithin(const Term& input, const Term& low, const Term& high);
Term NoneZero(const Term& input);
// `categories` is an attribute that lists integers or strings. A float counts as its integer part.
Term AllAmong(const Term& input, const Term& categories);

// `condition`, with the message for when it fails. Each {} takes the next of `values`.
Term Saying(const Term& condition, const char* message, const std::vector<Term>& values);

std::string ToString(const Term& term);

}  // namespace shapeproof
