#pragma once

#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "engine/prove/verify/analysis.h"
#include "engine/prove/verify/judge.h"
#include "engine/prove/verify/offsets_lineage.h"
#include "ops/ragged/offsets_facts.h"

namespace shapeproof {

// Tells the rules of ragged tensors what one analysis knows of offsets.
class OffsetsTracer {
 public:
  OffsetsTracer(const Graph& graph, const Analysis& analysis, Judge& judge, TypeLookup type_of)
      : graph_(graph), analysis_(analysis), judge_(judge), type_of_(std::move(type_of)) {}

  // `offsets` is a 1-D int64 tensor with elements.
  void Trace(ValueId offsets, bool from_contents, OffsetsFacts& facts);

 private:
  // A node that has checked offsets at run time.
  struct Check {
    Cond passed;
    Expr total;
    // The same lengths may wrap in a narrower dtype. kUnknown if the offsets are not sums.
    DType summed_as;
  };

  // All offsets that must be equal, if they are valid.
  struct Family {
    Expr dim = 0;
    std::vector<Check> checks = {};
  };

  Expr NewSymbol(const std::string& name, int64_t most, bool from_contents);
  bool IsRemembered(const Expr& formula) const;
  std::shared_ptr<const Exprs> ElementsOf(ValueId id) const;
  bool TraceUnnested(ValueId offsets, OffsetsFacts& facts) const;
  void TraceSums(const Lineage::Sums& sums, const Expr& count, OffsetsFacts& facts) const;
  void TraceSteps(ValueId offsets, OffsetsFacts& facts) const;
  bool EndsAt(const Expr& total, ValueId offsets, const std::optional<Lineage::Sums>& sums);

  const Graph& graph_;
  const Analysis& analysis_;
  Judge& judge_;
  TypeLookup type_of_;
  std::optional<Lineage> lineage_;  // Made when first needed.
  // By whether the value holds lengths rather than offsets, and by that value.
  std::map<std::pair<bool, ValueId>, Family> families_;
};

// Whether a check on a ragged tensor is left for run time. A shape may then be too small for any
// offsets to pass it.
bool LeavesRaggedChecks(const Analysis& analysis);

}  // namespace shapeproof
