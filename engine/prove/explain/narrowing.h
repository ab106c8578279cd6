#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "engine/prove/explain/explanation.h"
#include "solver/z3_backend.h"

namespace shapeproof {

// Flags to add to a call. All are by name, so they outlive the analysis that they came from.
class Narrowing {
 public:
  // A bound on one dim becomes --dim, and anything else --assume. Returns whether that is news.
  bool Require(const std::vector<Cond>& conditions, const Domain& domain, Z3Backend& z3);
  void BoundDim(const InputDim& dim, const Interval& range);
  // A range that is open at both ends gives no flag.
  void SetValues(const std::string& input, const Interval& range) { values_[input] = range; }
  // For ends that are formulas of the dims.
  void LimitValues(const std::string& input, const Bounds& range);
  // A range of any other dim leaves its low end open, so that an empty cache still runs.
  void NoteNeverEmpty(const std::string& dim) { never_empty_.insert(dim); }
  void SetShapes(std::vector<std::string> shapes) { shapes_ = std::move(shapes); }
  void SetDTypes(const std::string& input, const std::string& list) { dtypes_[input] = list; }

  DomainFlags AddedTo(DomainFlags flags) const;
  std::vector<std::string> Words() const;

 private:
  std::map<std::string, Interval> dims_;
  std::vector<std::string> assumptions_;
  std::map<std::string, Interval> values_;
  std::map<std::string, std::string> limits_;
  std::map<std::string, std::string> dtypes_;
  std::vector<std::string> shapes_;
  std::set<std::string> never_empty_;
};

}  // namespace shapeproof
