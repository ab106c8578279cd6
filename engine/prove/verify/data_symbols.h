#pragma once

#include <map>
#include <vector>

#include "solver/expr.h"

namespace shapeproof {

// Data-dependent symbols, for what is known only at run time: an element of an input, a count of
// nonzeros.
class DataSymbols {
 public:
  struct Entry {
    const ExprNode* symbol;
    // Over older symbols.
    Expr low;
    Expr high;
    // If not, the input dims decide it, in a way that is not tracked.
    bool from_contents;
  };

  void Add(const Entry& entry) { entries_.emplace(entry.symbol->id, entry); }
  // Oldest first.
  const std::map<int, Entry>& entries() const { return entries_; }
  std::vector<const ExprNode*> symbols() const;

  bool OccurIn(const Expr& expr) const;
  // It has data-dependent symbols, and the inputs' elements decide them all.
  bool ContentsDecide(const Expr& expr) const;

  // A bound on `expr` that has no data-dependent symbol. An overflow if there is none.
  Expr Bound(const Expr& expr, bool upper) const;
  // A condition with no data-dependent symbol that holds wherever `condition` can.
  Cond Weaken(const Cond& condition) const;

 private:
  std::map<int, Entry> entries_;
};

}  // namespace shapeproof
