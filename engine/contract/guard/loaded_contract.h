#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/contract/file/contract_file.h"
#include "solver/expr.h"

namespace shapeproof {

// A contract whose names are resolved and whose formulas are read.
struct LoadedContract {
  // Where the value of a symbol is found: on an axis of an input, or among its elements.
  struct Source {
    size_t input = 0;
    int64_t place = 0;  // The axis, or the element's row-major position.
    bool is_element = false;
  };
  struct Axis {
    int64_t size = -1;  // If it is fixed.
    Source first = {};  // Otherwise, the first axis of the same name.
    int64_t covered_low = 0;
    int64_t covered_high = INT64_MAX;
  };
  struct Condition {
    std::string text;
    Cond condition = true;
    std::vector<const ExprNode*> symbols = {};  // In the order of the text.
  };
  struct Range {
    size_t input = 0;
    std::vector<Expr> low = {};  // For integers. As many as `high`.
    std::vector<Expr> high = {};
    double float_low = 0;
    double float_high = 0;
  };

  static absl::StatusOr<LoadedContract> Of(ContractFile file);
  static absl::StatusOr<LoadedContract> Parse(std::string_view json);

  ContractFile file;
  std::unique_ptr<ExprPool> pool = std::make_unique<ExprPool>();
  std::vector<Source> sources = {};  // By the ids of symbols.
  // The rest go by the places in `file`.
  std::vector<std::vector<Axis>> axes = {};
  std::vector<Condition> domain = {};
  std::vector<Condition> dim_conditions = {};
  std::vector<Condition> element_conditions = {};
  std::vector<Range> ranges = {};
  std::vector<std::vector<Expr>> output_shapes = {};  // -1 for a size that is not known.
  std::vector<std::string> unchecked = {};
};

}  // namespace shapeproof
