// Formulas: a builder's dims and assumptions, and an operator's constraints.
#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <shapeproof/tensor.hpp>
#include <string>
#include <vector>

namespace shapeproof::api {

// An integer, a condition, a list of integers, a dtype, a string, or one of an operator's tensors.
// Each function here throws if it is given the wrong one.
class Term {
 public:
  // NOLINTBEGIN(google-explicit-constructor): formulas read better with bare literals.
  template <std::integral T>
  Term(T value) : Term(static_cast<int64_t>(value), std::same_as<T, bool>) {}
  Term(const char* value);
  Term(DType value);
  // NOLINTEND(google-explicit-constructor)

  // Of a tensor. An axis below 0 counts from the end.
  Term dtype() const;
  Term shape() const;
  Term rank() const;
  Term dim(const Term& axis) const;
  Term elements() const;  // Of a small integer input, as a list.
  Term present() const;   // Of an optional input.
  // Of a list. A position below 0 counts from the end.
  Term size() const;
  Term operator[](const Term& position) const;

 private:
  friend Access;
  struct State;
  explicit Term(std::shared_ptr<const State> state) : state_(std::move(state)) {}
  explicit Term(int64_t value, bool is_condition);

  std::shared_ptr<const State> state_;
};

// A size that varies between runs. Dims with one name are equal.
class Dim : public Term {
 public:
  // The name is an identifier. The range is inclusive, and 1..16777216 where it is not given.
  explicit Dim(const std::string& name, std::optional<int64_t> low = {},
               std::optional<int64_t> high = {});
};

std::string ToString(const Term& term);

// Integers do not wrap, and division rounds down.
Term operator+(const Term& a, const Term& b);
Term operator-(const Term& a, const Term& b);
Term operator-(const Term& a);
Term operator*(const Term& a, const Term& b);
Term operator/(const Term& a, const Term& b);
Term operator%(const Term& a, const Term& b);
Term Min(const Term& a, const Term& b);
Term Max(const Term& a, const Term& b);

// Equality also takes lists, dtypes and strings.
Term operator==(const Term& a, const Term& b);
Term operator!=(const Term& a, const Term& b);
Term operator<(const Term& a, const Term& b);
Term operator<=(const Term& a, const Term& b);
Term operator>(const Term& a, const Term& b);
Term operator>=(const Term& a, const Term& b);
Term operator!(const Term& a);
Term operator&&(const Term& a, const Term& b);
Term operator||(const Term& a, const Term& b);
Term OneOf(const Term& value, const std::vector<Term>& allowed);

// The rest is for operators.

Term If(const Term& condition, const Term& then, const Term& otherwise = true);
// From `begin` up to but not including `end`. Each step is proved and reported by itself.
Term ForAll(const Term& begin, const Term& end, const std::function<Term(const Term&)>& body);
// Every element of an integer tensor lies in low..high. It cannot stand under ! or ||.
Term AllWithin(const Term& tensor, const Term& low, const Term& high);
// The two shapes are compatible, as in NumPy.
Term Broadcasts(const Term& a, const Term& b);
// `condition`, with the message for when it fails. Each {} takes the next of `values`.
Term Saying(const Term& condition, const std::string& message, const std::vector<Term>& values);

Term List(const std::vector<Term>& items);
// As Python's list[begin:end].
Term Part(const Term& list, const Term& begin, const Term& end);
Term Join(const Term& front, const Term& back);
Term Product(const Term& list);
// The shape that two compatible ones give.
Term Broadcast(const Term& a, const Term& b);

}  // namespace shapeproof::api
