// A record of what the normal form and the prover did, so that another solver can confirm it.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <map>
#include <memory>
#include <set>
#include <utility>
#include <vector>

#include "solver/expr.h"

namespace shapeproof {

// The claim that `op` of `operands` is `result`, wherever `facts` hold.
struct ProofStep {
  enum class Op : uint8_t {
    kAdd,
    kSubtract,
    kMultiply,
    kLinear,  // Of c, k1, a1, k2, a2...: c + k1 * a1 + k2 * a2...
    kDivide,
    kRemainder,
    kExactQuotient,
    kMin,
    kMax,
    kSelect,
    kEqual,
    kAtLeast,
    kAbove,
    kNot,
    kAll,
    kAny,
    kReplace,   // One part of a formula, by another that the facts make equal.
    kSimplify,  // A whole formula. It sums up the steps before it.
    kProve,     // The result is 1.
    kWithin,    // Of a, low, high. The result is 1.
  };

  Op op = Op::kAdd;
  std::vector<Expr> operands;
  Expr result;
  std::shared_ptr<const std::vector<Cond>> facts = nullptr;  // Null for none.
  const void* place = nullptr;                               // See JournalPlace.
};

// The steps taken in one pool, in order, each once.
class Journal {
 public:
  // The one that this thread writes to. Null for none.
  static Journal* Current();

  void Add(ProofStep::Op op, std::vector<Expr> operands, const Expr& result,
           const std::vector<Cond>& facts = {});
  // Notes that a decision has been made, which may rest on any step so far.
  void Mark() { marks_.push_back(steps_.size()); }

  const std::vector<ProofStep>& steps() const { return steps_; }
  // For each mark, how many steps came before it.
  const std::vector<size_t>& marks() const { return marks_; }

 private:
  friend class JournalPlace;

  void AddRanges(const Expr& expr);

  std::vector<ProofStep> steps_;
  std::vector<size_t> marks_;
  const void* place_ = nullptr;
  std::shared_ptr<const std::vector<Cond>> facts_;
  std::set<std::vector<Wide>> seen_;
  std::set<const ExprNode*> ranged_;
};

// While this lives, this thread's steps go to `journal`, or nowhere if it is null.
class JournalScope {
 public:
  explicit JournalScope(Journal* journal);
  ~JournalScope();
  JournalScope(const JournalScope&) = delete;
  JournalScope& operator=(const JournalScope&) = delete;

 private:
  Journal* outer_;
};

// While this lives, this thread's steps are labelled with `place`, such as a node of a graph.
class JournalPlace {
 public:
  explicit JournalPlace(const void* place);
  ~JournalPlace();
  JournalPlace(const JournalPlace&) = delete;
  JournalPlace& operator=(const JournalPlace&) = delete;

 private:
  Journal* journal_ = Journal::Current();
  const void* outer_ = nullptr;
};

using Journals = std::map<const ExprPool*, Journal>;

// While this lives, the proofs that this thread makes each keep a journal in `journals`.
class KeepJournals {
 public:
  explicit KeepJournals(Journals* journals);
  ~KeepJournals();
  KeepJournals(const KeepJournals&) = delete;
  KeepJournals& operator=(const KeepJournals&) = delete;

  // Null if none is wanted.
  static Journal* For(const ExprPool& pool);

 private:
  Journals* outer_;
};

// How a step gets its result is no part of the claim, so the steps inside it are left out.
template <typename Compute>
auto Unjournaled(const Compute& compute) {
  const JournalScope paused(nullptr);
  return compute();
}

// The layers of a model repeat the same few operations, so the pool keeps their results.
template <typename Compute>
Expr Journaled(ProofStep::Op op, std::initializer_list<Expr> operands, const Compute& compute) {
  const auto once = [&] {
    std::optional<Expr>* const kept =
        operands.size() > 2
            ? nullptr
            : ExprPool::ResultOf(static_cast<int>(op), *operands.begin(), *(operands.end() - 1));
    if (kept == nullptr) return compute();
    if (!*kept) *kept = compute();
    return **kept;
  };
  Journal* const journal = Journal::Current();
  if (journal == nullptr) return once();
  const Expr result = Unjournaled(once);
  journal->Add(op, operands, result);
  return result;
}

}  // namespace shapeproof
