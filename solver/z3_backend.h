#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "absl/time/time.h"
#include "solver/expr.h"
#include "solver/rewrite.h"

namespace shapeproof {

struct SatQuery {
  // Every symbol is also checked against its range.
  std::vector<Cond> conditions;
  // Must be false for all values of `quantified`, which occur nowhere else in the query.
  Cond never = false;
  std::vector<const ExprNode*> quantified = {};
  // For questions whose answer is only nice to have.
  bool low_effort = false;
};

struct SatResult {
  enum class Status { kSat, kUnsat, kUnknown };
  Status status = Status::kUnknown;
  // Every symbol of the query that is not quantified.
  Assignment model = {};
};

// The one way to Z3. Its context is made on the first query, and kept.
class Z3Backend {
 public:
  // `budget` is for all queries together. Once it is spent, every answer is kUnknown.
  explicit Z3Backend(absl::Duration budget);
  ~Z3Backend();

  // False once the budget is spent, or a stop is asked for.
  bool HasTime() const;
  SatResult Solve(const SatQuery& query);
  // With a limit, it makes only a brief try at each query, and only until that much more work is
  // done. That is in Z3's own units, so that a slow machine gives the same answers.
  void LimitWork(std::optional<int64_t> work);
  int query_count() const { return query_count_; }

 private:
  struct Context;
  int64_t WorkDone() const;

  std::unique_ptr<Context> context_;
  absl::Duration budget_;
  std::optional<int64_t> work_limit_;
  int query_count_ = 0;
};

}  // namespace shapeproof
