#pragma once

#include "engine/prove/verify/symbolic_state.h"

namespace shapeproof {

// What becomes of the obligations that the analyzer meets. Later nodes assume each of them.
class Policy {
 public:
  virtual ~Policy() = default;

  // Whether it wants warnings, and least counterexamples.
  virtual bool seeks_verdict() const { return false; }
  // Whether it wants the obligations that are trivially true, each with the rule's own terms.
  virtual bool keeps_proofs() const { return false; }
  virtual bool is_trial() const { return false; }

  // Once the graph's inputs are defined.
  virtual void Start(SymbolicState& /*state*/) {}
  // Before the node at that place of the main graph.
  virtual void BeginNode(SymbolicState& /*state*/, size_t /*place*/) {}
  // After an operator with no body, at any depth.
  virtual void EndOperator(SymbolicState& /*state*/) {}

  virtual void CountTrivial(int /*count*/) {}
  virtual void Decide(SymbolicState& state, const Node& node, Obligation obligation) = 0;
  // `sufficient` implies the condition on the elements. Returns whether that is proved.
  virtual bool DecideElements(SymbolicState& state, const Node& node, const Obligation& obligation,
                              const Cond& sufficient) = 0;
  virtual void Report(SymbolicState& /*state*/, const Finding& /*finding*/) {}

  // Whether that axis of a value, whose size is `dim`, differs from one input shape to another.
  virtual bool Varies(ValueId /*id*/, size_t /*axis*/, const Expr& dim) const {
    return !dim.constant();
  }
};

// For a guess, such as a loop invariant. A wrong one must refute nothing, so all is just assumed.
class TrialPolicy final : public Policy {
 public:
  explicit TrialPolicy(const Policy& outer) : outer_(outer) {}

  bool is_trial() const override { return true; }
  void Decide(SymbolicState& state, const Node& /*node*/, Obligation obligation) override {
    state.judge.Assume(obligation.condition);
  }
  bool DecideElements(SymbolicState& state, const Node& /*node*/, const Obligation& /*obligation*/,
                      const Cond& sufficient) override {
    return state.judge.prover().Prove(sufficient).kind == Answer::Kind::kProved;
  }
  bool Varies(ValueId id, size_t axis, const Expr& dim) const override {
    return outer_.Varies(id, axis, dim);
  }

 private:
  const Policy& outer_;
};

}  // namespace shapeproof
