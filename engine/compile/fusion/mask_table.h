// A mask that exporters spell out has a row for each query, but mostly depends on the query only by
// way of comparisons such as `key <= query + past`. So the same steps can make a table instead,
// with one row for each outcome of those comparisons. The attention compares, and picks from it.
#pragma once

#include <map>
#include <optional>

#include "engine/compile/fusion/diagonal_bands.h"
#include "engine/compile/fusion/rewriter.h"

namespace shapeproof::passes {

struct MaskTable {
  ValueId rows;  // Of the mask's shape, but for the number of rows.
  Exprs tests;   // As fused::kAttention takes them.
};

// For one sweep, in which layers share their tables.
class MaskTables {
 public:
  explicit MaskTables(size_t most_tests) : most_tests_(most_tests) {}

  // Emits the steps, for a mask that is broadcast to so many queries and keys. Nothing if it has
  // only one row, or depends on the query in another way.
  std::optional<MaskTable> Make(Rewriter& rewriter, ValueId mask, const Expr& queries,
                                const Expr& keys);

 private:
  class Maker;

  struct Made {
    Exprs use;  // How the attention reads the value, and then its tests.
    ValueId table;
  };

  const size_t most_tests_;
  std::multimap<ValueId, Made> made_;
  std::map<ValueId, std::optional<DiagonalBands>> bands_;  // Of the constants that were met.
};

}  // namespace shapeproof::passes
