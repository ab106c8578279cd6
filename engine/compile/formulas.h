#pragma once

#include <unordered_set>
#include <vector>

#include "engine/compile/program.h"
#include "engine/prove/verify/analysis.h"

namespace shapeproof {

// What can be worked out from the input dims, and from any other symbols that it has learnt.
class Formulas {
 public:
  explicit Formulas(const Analysis& analysis);

  void Learn(const ExprNode* symbol) { known_.insert(symbol); }
  bool Knows(const ExprNode* symbol) const { return known_.contains(symbol); }

  bool Give(const Expr& expr) const;
  bool GiveShape(const TensorInfo& type) const;
  // A condition on the input dims alone.
  bool IsPrecondition(const Obligation& check) const;

  // Appends steps that run the node without its rule, with all its checks but the preconditions.
  // False, appending none, if formulas are not enough. `shaped` says by ValueId which shapes they
  // give.
  bool AppendSteps(const Node& node, const NodeAnalysis& proof, const std::vector<bool>& shaped,
                   std::vector<Step>& steps) const;

 private:
  bool Give(const Exprs& list) const;
  bool CanLaunch(const Node& node, const NodeAnalysis& proof,
                 const std::vector<bool>& shaped) const;

  const Analysis& analysis_;
  std::unordered_set<const ExprNode*> dims_;
  std::unordered_set<const ExprNode*> known_;
};

}  // namespace shapeproof
