#pragma once

#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/prove/verify/analysis.h"
#include "solver/z3_backend.h"

namespace shapeproof {

// An obligation that does not trivially follow from those before it.
struct Demand {
  const Node* node = nullptr;
  Obligation obligation;
  // Over input dims and the ends of open ranges alone. Where it holds, the obligation should too.
  Cond sufficient = false;
};

// The elements of an integer input lie in low..high, both of which are symbols.
struct OpenRange {
  size_t input = 0;  // Its place in Graph::inputs.
  Expr low = 0;
  Expr high = 0;
};

struct CollectOptions {
  bool open_ranges = false;
  // Ids of constraints that later nodes do not rely on, so that each node that needs one shows.
  std::set<std::string> forgotten = {};
};

// What a graph demands of its inputs. Nothing in it is decided, so it serves only to find guesses,
// which a true verification then confirms.
struct CollectedConstraints {
  CollectOptions options;
  Analysis analysis = {};  // For its pool, domain and values.
  std::vector<Demand> demands = {};
  std::vector<OpenRange> ranges = {};
};

absl::StatusOr<CollectedConstraints> CollectConstraints(const Graph& graph,
                                                        const DomainFlags& flags,
                                                        const DomainPart& part,
                                                        CollectOptions options, Z3Backend& z3);

}  // namespace shapeproof
