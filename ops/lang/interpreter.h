#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "ops/lang/operands.h"
#include "ops/lang/rule.h"

namespace shapeproof {

// Evaluates terms on one node. Over symbolic dims it yields the formulas that go to the solver;
// over concrete tensors the same steps yield numbers, true and false.
class Interpreter {
 public:
  explicit Interpreter(const Operands& operands);

  void Set(const Term& variable, int64_t value) { variables_[variable.name()] = value; }

  absl::StatusOr<Datum> Evaluate(const Term& term);

  template <typename T>
  absl::Status Evaluate(const Term& term, T& out) {
    const absl::StatusOr<Datum> value = Evaluate(term);
    return value.ok() ? Unpack(*value, out) : value.status();
  }

  // Appends the constraint's obligations, and stops after one that is trivially false.
  absl::Status Collect(const Constraint& constraint, std::vector<Obligation>& obligations);
  int trivial_count() const { return trivial_count_; }

 private:
  absl::StatusOr<std::vector<Datum>> EvaluateAll(const std::vector<Term>& terms, size_t from);
  absl::StatusOr<Datum> Call(const Term& term);
  absl::StatusOr<Datum> ReadItem(const Term& term);
  absl::StatusOr<Datum> ReadAttribute(const Term& term);
  absl::StatusOr<Datum> ReadMember(const Term& term);
  absl::StatusOr<Datum> ReadElements(const TensorInfo& tensor, const Term& source);
  absl::StatusOr<Datum> ReadDataSize(const Term& term);
  absl::StatusOr<Datum> ReadDataList(const Term& term);
  absl::StatusOr<Datum> Join(const Term& term);
  absl::StatusOr<Datum> Choose(const Term& term);
  absl::Status Iterate(const Term& loop, const std::function<absl::Status()>& step);
  absl::Status Split(const Constraint& constraint, const Term& term, std::vector<Obligation>& out);
  absl::StatusOr<ElementCondition> ReadElementCondition(const Term& term);

  // In description.cc.
  absl::StatusOr<Message> Describe(const Constraint& constraint, const Term& term);
  absl::StatusOr<Claim> ReadClaim(const Term& term);
  // With each loop variable's value in its place.
  Term Pinned(const Term& term) const;

  const Operands& operands_;
  int trivial_count_ = 0;
  std::map<std::string, int64_t> variables_;
  std::vector<std::pair<Term, Exprs>> results_;  // Lists that several constraints may read.
  std::map<std::string, Expr> data_sizes_;
  std::map<std::string, TensorInfo> tensor_attributes_;
};

}  // namespace shapeproof
