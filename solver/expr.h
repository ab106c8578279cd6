#pragma once

#include <concepts>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "solver/wide.h"

namespace shapeproof {

class ExprPool;
struct ExprNode;

enum class ExprKind : uint8_t {
  kConstant,
  // Too large to represent. It absorbs what is built from it, and nothing is proved of it.
  kOverflow,
  kSymbol,
  kSum,      // constant + sum of coefficients[i] * args[i]. No arg is a sum.
  kProduct,  // Two or more args in id order. None is a sum or a product.
  kDiv,      // Rounds down.
  kMod,      // Only for a divisor that is not constant: otherwise it is a - c * (a / c).
  kMin,
  kMax,
  kSelect,
  // Conditions, whose value is 0 or 1. Negation is pushed down to the comparisons.
  kNonNegative,
  kZero,
  kNonZero,
  kAnd,
  kOr,
};

// An integer expression in normal form. Equal forms are one node, so comparing them is free.
// Constants need no pool: code written over Expr also computes on concrete numbers.
//
// The normal form relies on the symbols' ranges. It equals what was written only inside them.
class Expr {
 public:
  Expr() = default;
  template <typename T>
  requires(std::integral<T> && !std::same_as<T, bool>) || std::same_as<T, Wide> Expr(T value)
      : value_(value) {}  // NOLINT(google-explicit-constructor)
  explicit Expr(const ExprNode* node) : node_(node) {}
  static Expr Overflow();
  static Expr OrOverflow(std::optional<Wide> value) { return value ? Expr(*value) : Overflow(); }

  // Null for a constant.
  const ExprNode* node() const { return node_; }
  inline ExprKind kind() const;
  std::optional<Wide> constant() const {
    return node_ == nullptr ? std::optional(value_) : std::nullopt;
  }
  bool overflowed() const { return kind() == ExprKind::kOverflow; }
  const std::vector<Expr>& args() const;
  // In id order.
  const std::vector<const ExprNode*>& symbols() const;
  inline Interval range() const;
  // Sameness of form. `==` builds a condition.
  bool Is(const Expr& other) const { return node_ == other.node_ && value_ == other.value_; }

 private:
  const ExprNode* node_ = nullptr;
  Wide value_ = 0;
};

struct ExprNode {
  ExprKind kind = ExprKind::kOverflow;
  int id = -1;  // Counts up from 0 in its pool, so a node's args have smaller ids.
  ExprPool* pool = nullptr;
  std::vector<Expr> args;
  std::vector<Wide> coefficients;
  Wide constant = 0;
  std::string name;
  std::vector<const ExprNode*> symbols;
  Interval range;
  int depth = 0;
  // The nodes that it has when written out as a tree.
  int64_t tree_size = 1;
};

inline ExprKind Expr::kind() const { return node_ == nullptr ? ExprKind::kConstant : node_->kind; }

inline Interval Expr::range() const {
  return node_ == nullptr ? Interval{value_, value_} : node_->range;
}

class Cond {
 public:
  template <std::same_as<bool> T>
  Cond(T value) : expr_(value ? 1 : 0) {}  // NOLINT(google-explicit-constructor)
  // `expr` is 0, 1, an overflow or a node of a condition's kind.
  explicit Cond(Expr expr) : expr_(expr) {}

  const Expr& expr() const { return expr_; }
  bool IsTrue() const { return expr_.Is(1); }
  bool IsFalse() const { return expr_.Is(0); }

 private:
  Expr expr_;
};

// Owns expressions. One thread at a time may build in it; any number may read.
class ExprPool {
 public:
  ExprPool();
  ExprPool(const ExprPool&) = delete;
  ExprPool& operator=(const ExprPool&) = delete;
  ~ExprPool();

  // A new symbol, distinct from all others whatever its name.
  Expr Symbol(std::string name, Interval range);

  // The one node with these parts, which must be in normal form, or its value if it has only one.
  static Expr Intern(ExprKind kind, std::vector<Expr> args, std::vector<Wide> coefficients = {},
                     Wide constant = 0);

  // Where the pool of `a` or `b` keeps the result of an operation on them. Null if both are
  // constants.
  static std::optional<Expr>* ResultOf(int operation, const Expr& a, const Expr& b);

 private:
  struct Storage;
  std::unique_ptr<Storage> storage_;
};

// Orders operands canonically: nodes by id, then constants by value.
bool ComesBefore(const Expr& a, const Expr& b);

Expr operator+(const Expr& a, const Expr& b);
Expr operator-(const Expr& a, const Expr& b);
Expr operator-(const Expr& a);
Expr operator*(const Expr& a, const Expr& b);
// The one division inside is floor division. Other roundings are spelled through it.
Expr operator/(const Expr& a, const Expr& b);
Expr operator%(const Expr& a, const Expr& b);
Expr CeilDiv(const Expr& a, const Expr& b);
Expr TruncatingDiv(const Expr& a, const Expr& b);
// q such that a is q * b as polynomials, if there is one.
std::optional<Expr> ExactQuotient(const Expr& a, const Expr& b);
Expr Min(const Expr& a, const Expr& b);
Expr Max(const Expr& a, const Expr& b);
Expr Select(const Cond& condition, const Expr& then, const Expr& otherwise);

Cond operator==(const Expr& a, const Expr& b);
Cond operator!=(const Expr& a, const Expr& b);
Cond operator<(const Expr& a, const Expr& b);
Cond operator<=(const Expr& a, const Expr& b);
Cond operator>(const Expr& a, const Expr& b);
Cond operator>=(const Expr& a, const Expr& b);
Cond operator!(const Cond& a);
Cond operator&&(const Cond& a, const Cond& b);
Cond operator||(const Cond& a, const Cond& b);
Cond AllOf(const std::vector<Cond>& conditions);
Cond AnyOf(const std::vector<Cond>& conditions);

}  // namespace shapeproof
