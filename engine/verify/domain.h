#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/graph/graph.h"
#include "ops/types/tensor_info.h"
#include "solver/expr.h"
#include "solver/rewrite.h"

namespace shapeproof {

inline constexpr Interval kDefaultDimRange = {1, INT32_MAX};

// Which inputs are allowed, in the words of the command line.
struct DomainFlags {
  std::vector<std::string> dims = {};         // seq=1..512
  std::vector<std::string> assumptions = {};  // total == past + seq
  std::vector<std::string> values = {};       // input_ids=0..30521
  std::vector<std::string> dtypes = {};       // x=f16,f32
  std::vector<std::string> ranks = {};        // x=3
};

struct InputDim {
  std::string name;
  Expr value = 0;
  // Null if it has one value, or if its name is an expression of other dims.
  const ExprNode* symbol = nullptr;
  bool derived = false;
  // What the user allows. The proof covers `value.range()`, where defaults fill the open ends.
  Interval given = {0, kInfinity};
};

struct FloatLimits {
  double low;
  double high;
};

struct InputSpec {
  ValueId value = kNoValue;
  TensorInfo type = {};
  // For each axis, its place in Domain::dims, or -1 where the size is fixed.
  std::vector<int> dims = {};
  std::optional<Interval> integer_range = {};
  std::optional<FloatLimits> float_range = {};
};

struct Domain {
  // The sum of the dims, by which one shape is smaller than another.
  Expr TotalSize() const;

  std::vector<InputDim> dims;
  std::vector<InputSpec> inputs;
  std::vector<std::string> assumptions;
  // What holds beyond the symbols' own ranges.
  std::vector<Cond> facts;
};

// A size for every input dim, in the inputs' order.
using DimSizes = std::vector<std::pair<std::string, Wide>>;

DimSizes SizesIn(const Domain& domain, const Assignment& model);
// With the sizes in place of the dims.
Expr AtSizes(const Expr& formula, const Domain& domain, const DimSizes& sizes);
// Whether it has no symbol but those of the input dims.
bool IsOverDims(const Expr& formula, const Domain& domain);

using DimValues = std::map<std::string, Wide>;

// One part of what the flags allow.
struct DomainPart {
  std::map<std::string, DType> dtypes = {};  // In place of those that the inputs declare.
  DimValues dims = {};                       // These take just one value.
};

absl::StatusOr<Domain> MakeDomain(const Graph& graph, const DomainFlags& flags, ExprPool& pool,
                                  const DomainPart& part);

std::string NoRankText(const std::string& input);

// The place in Graph::inputs of the input that the flag `flag text` names.
absl::StatusOr<size_t> FindInput(const Graph& graph, const char* flag, const std::string& text,
                                 const std::string& name);

}  // namespace shapeproof
