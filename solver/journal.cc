#include "solver/journal.h"

#include <algorithm>

namespace shapeproof {
namespace {

thread_local Journal* current_journal = nullptr;
thread_local Journals* kept_journals = nullptr;

void AppendIdentity(const Expr& expr, std::vector<Wide>& key) {
  key.push_back(expr.node() != nullptr ? 1 : 0);
  key.push_back(expr.node() != nullptr ? expr.node()->id : *expr.constant());
}

}  // namespace

Journal* Journal::Current() { return current_journal; }

void Journal::Add(ProofStep::Op op, std::vector<Expr> operands, const Expr& result,
                  const std::vector<Cond>& facts) {
  if (result.overflowed()) return;  // Nothing is proved of it.
  std::vector<Wide> key = {static_cast<int>(op), std::ssize(operands)};
  for (const Expr& operand : operands) AppendIdentity(operand, key);
  AppendIdentity(result, key);
  for (const Cond& fact : facts) AppendIdentity(fact.expr(), key);
  if (!seen_.insert(std::move(key)).second) return;
  for (const Expr& operand : operands) AddRanges(operand);
  AddRanges(result);
  const auto same = [](const Cond& a, const Cond& b) { return a.expr().Is(b.expr()); };
  if (!facts.empty() && (!facts_ || !std::ranges::equal(*facts_, facts, same))) {
    facts_ = std::make_shared<const std::vector<Cond>>(facts);
  }
  steps_.push_back({op, std::move(operands), result, facts.empty() ? nullptr : facts_, place_});
}

// Rules read the interval that is stored in a node, so that is a claim too.
void Journal::AddRanges(const Expr& expr) {
  if (expr.args().empty() || !ranged_.insert(expr.node()).second) return;
  for (const Expr& arg : expr.args()) AddRanges(arg);
  if (expr.kind() >= ExprKind::kNonNegative) return;
  steps_.push_back(
      {ProofStep::Op::kWithin, {expr, expr.range().low, expr.range().high}, 1, nullptr, place_});
}

JournalScope::JournalScope(Journal* journal) : outer_(std::exchange(current_journal, journal)) {}
JournalScope::~JournalScope() { current_journal = outer_; }

JournalPlace::JournalPlace(const void* place) {
  if (journal_ != nullptr) outer_ = std::exchange(journal_->place_, place);
}

JournalPlace::~JournalPlace() {
  if (journal_ != nullptr) journal_->place_ = outer_;
}

KeepJournals::KeepJournals(Journals* journals) : outer_(std::exchange(kept_journals, journals)) {}
KeepJournals::~KeepJournals() { kept_journals = outer_; }

Journal* KeepJournals::For(const ExprPool& pool) {
  return kept_journals != nullptr ? &(*kept_journals)[&pool] : nullptr;
}

}  // namespace shapeproof
