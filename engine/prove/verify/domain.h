#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/graph/graph.h"
#include "engine/prove/verify/domain_flags.h"
#include "ops/types/tensor_info.h"
#include "solver/expr.h"
#include "solver/parser.h"
#include "solver/rewrite.h"

namespace shapeproof {

inline constexpr Interval kDefaultDimRange = {1, 1 << 24};
inline constexpr Interval kAnyDimRange = {0, kMaxElements};

// Which of the inputs that the flags allow a proof is about. A label is what the file calls a dim.
// It is the exporter's claim, so only a proof may take it on trust: no feed is refused for it.
struct Coverage {
  enum class Labels : uint8_t {
    kTrusted,  // Axes with one label are equal, and `past + seq` is that sum.
    kUsual,    // But `past + 1` is only a name, since every prompt breaks it.
    kIgnored,  // Each axis is a dim of its own.
    kAssumed,  // Likewise, but what kUsual trusts is among the facts.
  };
  // Every input that the flags allow.
  static Coverage Everything() { return {Labels::kIgnored, kAnyDimRange}; }
  // What a session is ready for when it opens.
  static Coverage UsualFeeds() { return {Labels::kUsual, kDefaultDimRange, true}; }
  // Inputs of these shapes, and those that have the same empty dims and break the same labels.
  static Coverage FeedsLike(std::vector<Shape> shapes) {
    return {Labels::kUsual, kDefaultDimRange, true, std::move(shapes)};
  }

  Labels labels = Labels::kTrusted;
  Interval sizes = kDefaultDimRange;  // For the ends that the flags leave open.
  bool empty_caches = false;          // The length of a cache may be 0 as well.
  std::vector<Shape> feed = {};       // By input, or none.
};

struct InputDim {
  std::string name;  // Its own. That is the label, unless an earlier dim has taken that.
  // What the flags may also call it. Several dims share one if the label is not trusted.
  std::string label = {};
  Expr value = 0;
  // Null if it has one value, or if its name is an expression of other dims.
  const ExprNode* symbol = nullptr;
  bool derived = false;
  bool stated = false;  // --shape gave it, so it is the user's word.
  // What the user allows. The proof covers `value.range()`, where the coverage fills the open ends.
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
  std::optional<Bounds> range_over_dims = {};  // It lies within `integer_range`.
  std::optional<FloatLimits> float_range = {};
};

struct Domain {
  // The sum of the dims, by which one shape is smaller than another.
  Expr TotalSize() const;
  // The place in `dims` of the one that an expression in a flag means by `name`, or -1.
  int PlaceOf(const std::string& name) const;
  absl::StatusOr<Expr> ValueOf(const std::string& name) const;
  // Finds a dim by its own name alone.
  NameLookup ByOwnName() const;
  // What the label says of a dim that has been given a name of its own. True if it says nothing.
  Cond ClaimOfLabel(const InputDim& dim) const;

  std::vector<InputDim> dims;
  std::vector<InputSpec> inputs;
  DomainFlags flags;
  // What holds beyond the symbols' own ranges.
  std::vector<Cond> facts;
  Cond assumed_labels = true;  // The part of that which no flag demands.
  bool is_untied = false;      // Labels do not make axes one dim.
};

// A size for every input dim, in the inputs' order.
using DimSizes = std::vector<std::pair<std::string, Wide>>;

DimSizes SizesIn(const Domain& domain, const Assignment& model);
// "batch = 1, seq = 513"
std::string DimsText(const DimSizes& dims);
// With the sizes in place of the dims.
Expr AtSizes(const Expr& formula, const Domain& domain, const DimSizes& sizes);
bool Allows(const Domain& domain, const DimSizes& sizes);
// Whether it has no symbol but those of the input dims.
bool IsOverDims(const Expr& formula, const Domain& domain);

// One part of what the flags allow.
struct DomainPart {
  std::map<std::string, DType> dtypes = {};  // In place of those that the inputs declare.
  std::map<std::string, Wide> dims = {};     // These take just one value.
  Coverage coverage = {};
};

absl::StatusOr<Domain> MakeDomain(const Graph& graph, const DomainFlags& flags, ExprPool& pool,
                                  const DomainPart& part);

std::string NoRankText(const std::string& input);

}  // namespace shapeproof
