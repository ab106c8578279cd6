#pragma once

#include <functional>
#include <set>
#include <string>
#include <utility>

#include "engine/prove/verify/policy.h"

namespace shapeproof {

// Has the judge decide each obligation, and lists those that are left to check.
class DecidingPolicy : public Policy {
 public:
  DecidingPolicy(bool keeps_proofs, std::function<void(size_t done)> progress,
                 HalfArithmetic halves = HalfArithmetic::kRounded)
      : keeps_proofs_(keeps_proofs), progress_(std::move(progress)), halves_(halves) {}

  bool keeps_proofs() const override { return keeps_proofs_; }
  void Start(SymbolicState& state) override { state.half_arithmetic = halves_; }
  void BeginNode(SymbolicState& state, size_t place) override;
  void CountTrivial(int count) override { result_->proved += count; }
  void Decide(SymbolicState& state, const Node& node, Obligation obligation) override;
  bool DecideElements(SymbolicState& state, const Node& node, const Obligation& obligation,
                      const Cond& sufficient) override;
  void Report(SymbolicState& state, const Finding& finding) override;

 private:
  virtual void Refute(const Domain& /*domain*/, const Message& /*message*/,
                      const Decision& /*decision*/, Finding& /*finding*/) const {}
  // `assumed` is how many of the facts here came before the obligation.
  void Record(SymbolicState& state, const Obligation& obligation, Finding finding, size_t assumed);

  const bool keeps_proofs_;
  const std::function<void(size_t done)> progress_;
  const HalfArithmetic halves_;
  NodeAnalysis* result_ = nullptr;  // Of the main graph's node.
  std::set<std::pair<const Node*, std::string>> reported_;
};

// Also gives counterexamples. One counts only if `fails_at` finds that the graph fails there.
class VerdictPolicy : public DecidingPolicy {
 public:
  VerdictPolicy(bool keeps_proofs, std::function<void(size_t done)> progress,
                std::function<bool(const Counterexample&)> fails_at)
      : DecidingPolicy(keeps_proofs, std::move(progress)), fails_at_(std::move(fails_at)) {}

  bool seeks_verdict() const override { return true; }
  void Start(SymbolicState& state) override;

 private:
  void Refute(const Domain& domain, const Message& message, const Decision& decision,
              Finding& finding) const override;

  const std::function<bool(const Counterexample&)> fails_at_;
};

// For dims that are concrete numbers, where a failure needs no confirming. `general` is the
// analysis over all shapes, if there is one.
class ReplayPolicy final : public VerdictPolicy {
 public:
  explicit ReplayPolicy(const Analysis* general)
      : VerdictPolicy(false, nullptr, [](const Counterexample&) { return true; }),
        general_(general) {}

  bool Varies(ValueId id, size_t axis, const Expr& dim) const override;

 private:
  const Analysis* const general_;
};

}  // namespace shapeproof
