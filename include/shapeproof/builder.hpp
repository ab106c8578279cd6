// Builds a model out of ONNX operators and registered ones.
#pragma once

#include <functional>
#include <initializer_list>
#include <memory>
#include <shapeproof/model.hpp>
#include <shapeproof/term.hpp>
#include <source_location>
#include <string>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

namespace shapeproof::api {

// The line that findings point at: the caller's, or one of a program that is being compiled.
struct Location {
  // NOLINTNEXTLINE(google-explicit-constructor)
  Location(const std::source_location& at) : Location(at.file_name(), at.line()) {}
  Location(std::string file, int line) : file(std::move(file)), line(line) {}

  std::string file;
  int line;
};

// A tensor in a graph that is being built.
class Value {
 public:
  // kUnknown if it comes from an operator with no rule.
  DType dtype() const;

 private:
  friend Access;
  struct State;
  explicit Value(std::shared_ptr<const State> state) : state_(std::move(state)) {}

  std::shared_ptr<const State> state_;
};

// What a node takes. A literal becomes a constant, with the dtype that the operator's constraints
// tie it to. It is an error if that dtype cannot hold it.
class Operand {
 public:
  // An optional input that is left out.
  Operand();
  // NOLINTBEGIN(google-explicit-constructor): b.Op("Clip", {x, 0, 6})
  Operand(const Value& value, const std::source_location& at = std::source_location::current());
  template <typename T>
  requires std::is_arithmetic_v<T> Operand(T literal) : Operand(Widen(literal), nullptr) {}
  // A formula over dims, as an i64 or bool scalar.
  Operand(const Term& formula);
  // A 1-D tensor of scalars: {batch, seq, 8, -1}.
  Operand(std::initializer_list<Operand> items) : Operand(std::vector<Operand>(items)) {}
  Operand(std::vector<Operand> items);
  template <typename T>
  requires std::is_arithmetic_v<T> Operand(const std::vector<T>& items)
      : Operand(std::vector<Operand>(items.begin(), items.end())) {}
  // NOLINTEND(google-explicit-constructor)

 private:
  friend Access;
  struct State;
  using Literal = std::variant<bool, int64_t, uint64_t, double>;

  template <typename T>
  static Literal Widen(T literal) {
    if (std::is_same_v<T, bool>) return static_cast<bool>(literal);
    if (std::is_floating_point_v<T>) return static_cast<double>(literal);
    if (std::is_signed_v<T>) return static_cast<int64_t>(literal);
    return static_cast<uint64_t>(literal);
  }
  explicit Operand(Literal literal, std::nullptr_t);

  std::shared_ptr<const State> state_;
};

// What the body of a loop gives.
struct Step {
  std::vector<Operand> carried = {};  // For the next trip.
  std::vector<Operand> stacked = {};  // Those of all trips are joined on a new first axis.
  Operand again = true;               // Not for Scan.
};

// For one thread at a time. A wrong call throws at once. Whether shapes, dtypes and indices fit is
// left to Check.
class Builder {
 public:
  using Branch = std::function<std::vector<Operand>()>;
  using LoopBody = std::function<Step(const Value& trip, const std::vector<Value>& carried)>;
  using ScanBody =
      std::function<Step(const std::vector<Value>& carried, const std::vector<Value>& slices)>;

  // The version of the standard operators, from 13 on.
  explicit Builder(int opset = 21);
  Builder(Builder&&) noexcept = default;
  Builder& operator=(Builder&&) noexcept = default;

  // Each size is a number, a Dim, or a formula over Dims that inputs have by themselves.
  Value Input(const std::string& name, DType dtype, const std::vector<Term>& shape);
  // Copies a host tensor.
  Value Constant(const Tensor& tensor, const std::string& name = "");
  void Output(const std::string& name, const Operand& value,
              const Location& at = std::source_location::current());

  // Proofs assume these, and sessions refuse inputs that break them.
  void Assume(const Term& condition);
  // An inclusive range of an input's elements. The ends are literals.
  void AssumeValues(const Value& input, const Operand& low, const Operand& high);

  // Outside the standard domain, a name starts with its domain: "com.microsoft.Gelu".
  Value Op(const std::string& name, const std::vector<Operand>& inputs,
           const Attributes& attributes = {}, const Location& at = std::source_location::current());
  std::vector<Value> MultiOp(const std::string& name, int output_count,
                             const std::vector<Operand>& inputs, const Attributes& attributes = {},
                             const Location& at = std::source_location::current());

  // Splits an axis into a component axis and a ragged one, at the 1-D i64 `offsets`.
  Value AsNested(const Value& data, const Operand& offsets, int64_t axis = 0,
                 const Location& at = std::source_location::current());
  // The packed data, and the offsets.
  std::pair<Value, Value> Unnest(const Value& nested,
                                 const Location& at = std::source_location::current());

  // Each body is called once, now. It may read the values around it; its own end with it.
  std::vector<Value> If(const Operand& condition, const Branch& then, const Branch& otherwise,
                        const Location& at = std::source_location::current());
  // These give the last carried values, then the stacked ones. `trips` may be left out.
  std::vector<Value> Loop(const Operand& trips, const Operand& starts,
                          const std::vector<Operand>& carried, const LoopBody& body,
                          const Location& at = std::source_location::current());
  // One trip for each position on the first axis of `scanned`.
  std::vector<Value> Scan(const std::vector<Operand>& carried, const std::vector<Operand>& scanned,
                          const ScanBody& body,
                          const Location& at = std::source_location::current());

  // The graph so far. Building may go on.
  Model Build() const;

 private:
  friend Access;
  struct State;

  std::shared_ptr<State> state_;
};

// ONNX's operators, so integer division rounds towards zero. One side must be a Value.
Value operator+(const Operand& a, const Operand& b);
Value operator-(const Operand& a, const Operand& b);
Value operator-(const Operand& a);
Value operator*(const Operand& a, const Operand& b);
Value operator/(const Operand& a, const Operand& b);
Value operator==(const Operand& a, const Operand& b);
Value operator!=(const Operand& a, const Operand& b);
Value operator<(const Operand& a, const Operand& b);
Value operator<=(const Operand& a, const Operand& b);
Value operator>(const Operand& a, const Operand& b);
Value operator>=(const Operand& a, const Operand& b);
Value operator!(const Operand& a);
Value operator&&(const Operand& a, const Operand& b);
Value operator||(const Operand& a, const Operand& b);

}  // namespace shapeproof::api
