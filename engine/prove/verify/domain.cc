#include "engine/prove/verify/domain.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/nearest_name.h"
#include "base/status_macros.h"
#include "engine/prove/verify/input_dims.h"
#include "solver/polynomial.h"
#include "solver/printer.h"
#include "solver/prover.h"

namespace shapeproof {
namespace {

class DomainBuilder {
 public:
  DomainBuilder(const Graph& graph, ExprPool& pool) : graph_(graph), pool_(pool) {}

  absl::StatusOr<Domain> Build(const DomainFlags& flags, const DomainPart& part) {
    SP_RETURN_IF_ERROR(DeclareTypes(flags, part));
    NameInputDims(graph_, inputs_, part.coverage, domain_);
    for (const std::string& text : flags.dims) SP_RETURN_IF_ERROR(RestrictDim(text));
    MakeSymbols(part);
    for (const auto& [expression, text] : stated_expressions_) {
      SP_RETURN_IF_ERROR(RequireDerived(expression, text));
    }
    for (InputSpec& input : domain_.inputs) {
      for (size_t axis = 0; axis < input.dims.size(); ++axis) {
        if (input.dims[axis] >= 0) (*input.type.shape)[axis] = domain_.dims[input.dims[axis]].value;
      }
    }
    for (const std::string& text : flags.values) SP_RETURN_IF_ERROR(RestrictValues(text));
    for (const std::string& text : flags.assumptions) {
      const absl::StatusOr<Cond> fact = ParseCond(text, ValueOfDim());
      if (!fact.ok()) return BadFlag("--assume", text, fact.status().message());
      domain_.facts.push_back(*fact);
    }
    if (part.coverage.labels == Coverage::Labels::kAssumed) AssumeLabels();
    domain_.flags = flags;
    return std::move(domain_);
  }

 private:
  absl::Status DeclareTypes(const DomainFlags& flags, const DomainPart& part) {
    for (const ValueId id : graph_.inputs) inputs_.types.push_back(graph_.values[id].declared);
    for (const std::string& text : flags.ranks) SP_RETURN_IF_ERROR(StateRank(text));
    for (const std::string& text : flags.shapes) SP_RETURN_IF_ERROR(StateShape(text));
    for (size_t input = 0; input < inputs_.types.size(); ++input) {
      DeclaredType& type = inputs_.types[input];
      const std::string& name = graph_.values[graph_.inputs[input]].name;
      if (part.dtypes.contains(name)) type.dtype = part.dtypes.at(name);
      if (type.dtype == DType::kUnknown) {
        return absl::UnimplementedError(
            absl::StrCat("input '", name, "' is not a tensor of a known dtype"));
      }
      const auto named = [](const DeclaredDim& dim) { return dim.index() == 1; };
      // The tensors of one sequence need not agree on a dim that has a name.
      if (type.is_sequence && type.shape && std::ranges::any_of(*type.shape, named)) {
        type.shape.reset();
      }
      // Where types bind, those of later values let the analysis go on without it.
      if (type.shape || type.is_sequence || type.is_binding) continue;
      return absl::InvalidArgumentError(NoRankText(name));
    }
    return absl::OkStatus();
  }

  absl::Status StateRank(const std::string& text) {
    SP_ASSIGN_OR_RETURN(const RangeFlag flag, ReadRangeFlag("--rank", text));
    SP_ASSIGN_OR_RETURN(const size_t input, FindInput(graph_, "--rank", text, flag.name));
    size_t rank = 0;
    if (flag.low != flag.high || !absl::SimpleAtoi(flag.low, &rank) || rank > kMaxRank) {
      return BadFlag("--rank", text, absl::StrCat("expected INPUT=RANK, up to ", kMaxRank));
    }
    auto& shape = inputs_.types[input].shape;
    if (!shape) shape.emplace(rank, "");
    if (shape->size() == rank) return absl::OkStatus();
    return BadFlag("--rank", text, absl::StrCat("its rank is ", shape->size()));
  }

  absl::Status StateShape(const std::string& text) {
    SP_ASSIGN_OR_RETURN(const ShapeFlag flag, ReadShapeFlag(graph_, text));
    DeclaredType& type = inputs_.types[flag.input];
    const auto bad = [&](const auto&... why) {
      return BadFlag("--shape", text, absl::StrCat(why...));
    };
    if (type.is_sequence) return bad("the input is a sequence, which has no one shape");
    if (flag.dims.size() > kMaxRank) return bad("a rank is at most ", kMaxRank);
    if (type.shape && type.shape->size() != flag.dims.size()) {
      return bad("the input has rank ", type.shape->size(),
                 ", so it takes that many dims, with commas between them");
    }
    if (!inputs_.stated.insert(flag.input).second && type.shape != flag.dims) {
      return bad("another --shape gives that input other dims");
    }
    type.shape = flag.dims;
    for (const std::string& expression : flag.expressions) stated_expressions_[expression] = text;
    return absl::OkStatus();
  }

  // A mistyped expression must not pass for the name of a new dim.
  absl::Status RequireDerived(const std::string& expression, const std::string& text) {
    if (domain_.dims[domain_.PlaceOf(expression)].derived) return absl::OkStatus();
    const absl::Status fault = ParseExpr(expression, ValueOfDim()).status();
    return BadFlag("--shape", text,
                   fault.ok() ? "an expression must be over dims whose names are identifiers"
                              : fault.message());
  }

  NameLookup ValueOfDim() const {
    return [this](const std::string& name) { return domain_.ValueOf(name); };
  }

  void AssumeLabels() {
    std::vector<Cond> claims;
    for (const InputDim& dim : domain_.dims) {
      const Cond claim = domain_.ClaimOfLabel(dim);
      const bool is_copy = domain_.dims[domain_.PlaceOf(dim.label)].name != dim.name;
      if (is_copy || claim.expr().symbols().size() > 2) claims.push_back(claim);
    }
    domain_.facts.push_back(domain_.assumed_labels = AllOf(claims));
  }

  absl::Status RestrictDim(const std::string& text) {
    SP_ASSIGN_OR_RETURN(const RangeFlag flag, ReadRangeFlag("--dim", text));
    const std::optional<Wide> low = flag.low.empty() ? -kInfinity : ParseWide(flag.low);
    const std::optional<Wide> high = flag.high.empty() ? kInfinity : ParseWide(flag.high);
    if (!low || !high) return BadFlag("--dim", text, "the ends of the range must be integers");
    if (domain_.PlaceOf(flag.name) < 0) {
      return BadFlag("--dim", text, domain_.ValueOf(flag.name).status().message());
    }
    for (InputDim& dim : domain_.dims) {
      if (dim.name != flag.name && dim.label != flag.name) continue;
      if (!flag.low.empty()) has_low_.insert(dim.name);
      dim.given = Intersect(dim.given, {*low, *high});
      if ((!flag.low.empty() && *low < 0) || dim.given.low > kMaxElements) {
        return BadFlag("--dim", text, "a dim lies in 0..2^48");
      }
      if (dim.given.IsEmpty()) return BadFlag("--dim", text, "no size is left in the dim's range");
    }
    return absl::OkStatus();
  }

  void MakeSymbols(const DomainPart& part) {
    const std::vector<Interval> covered = CoveredSizes(graph_, domain_, part.coverage);
    for (size_t i = 0; i < covered.size(); ++i) {
      InputDim& dim = domain_.dims[i];
      if (dim.derived) continue;
      Interval range = dim.given;
      if (!has_low_.contains(dim.name)) range.low = std::min(covered[i].low, range.high);
      if (range.high == kInfinity) {
        range.high = range.low >= kDefaultDimRange.high ? kMaxElements : covered[i].high;
      }
      range.high = std::min<Wide>(range.high, kMaxElements);
      if (const auto at = part.dims.find(dim.name); at != part.dims.end()) {
        range = {at->second, at->second};
      }
      dim.value = range.IsPoint() ? Expr(range.low) : pool_.Symbol(dim.name, range);
      dim.symbol = dim.value.node();
    }
    for (InputDim& dim : domain_.dims) {
      if (!dim.derived) continue;
      dim.value = ParseExpr(dim.name, ValueOfDim()).value_or(Expr::Overflow());
      domain_.facts.push_back(dim.value >= dim.given.low);
      if (dim.given.high != kInfinity) domain_.facts.push_back(dim.value <= dim.given.high);
    }
  }

  absl::Status RestrictValues(const std::string& text) {
    SP_ASSIGN_OR_RETURN(const RangeFlag flag, ReadRangeFlag("--values", text));
    SP_ASSIGN_OR_RETURN(const size_t place, FindInput(graph_, "--values", text, flag.name));
    InputSpec& input = domain_.inputs[place];
    return IsIntegral(input.type.dtype) ? RestrictIntegers(input, text, flag)
                                        : RestrictFloats(input, text, flag);
  }

  absl::StatusOr<Expr> EndOfRange(const std::string& text, const RangeFlag& flag,
                                  const std::string& end, const Expr& open) const {
    if (end.empty()) return open;
    if (const std::optional<Wide> number = ParseWide(end)) return *number;
    bool has_dims = false;
    const auto lookup = [&](const std::string& name) {
      has_dims = true;
      return domain_.ValueOf(name);
    };
    const absl::StatusOr<Expr> formula = ParseExpr(end, lookup);
    // Without the dots, 0-n would be read as a difference.
    if (formula.ok() && has_dims && absl::StrContains(text, "..")) return *formula;
    return BadFlag(
        "--values", text,
        absl::StrCat("expected ", flag.name, "=LOW..HIGH, with integers or expressions of dims",
                     formula.ok() || !has_dims ? "" : ": ",
                     has_dims ? formula.status().message() : ""));
  }

  absl::Status RestrictIntegers(InputSpec& input, const std::string& text, const RangeFlag& flag) {
    const Bounds before = input.type.bounds();
    SP_ASSIGN_OR_RETURN(Expr low, EndOfRange(text, flag, flag.low, before.low));
    SP_ASSIGN_OR_RETURN(Expr high, EndOfRange(text, flag, flag.high, before.high));
    low = Max(low, before.low);
    high = Min(high, before.high);
    const Interval range = {low.range().low, high.range().high};
    if (range.IsEmpty()) return BadFlag("--values", text, "no value of the input's dtype is left");
    if (low.overflowed() || high.overflowed()) return BadFlag("--values", text, "it is too large");
    input.integer_range = range;
    input.type.contents = Contents::Within({low, high, range.IsPoint()});
    input.range_over_dims.reset();
    if (low.constant() && high.constant()) return absl::OkStatus();
    input.range_over_dims = input.type.contents.bounds;
    if (input.type.shape) domain_.facts.push_back(!input.type.HasElements() || low <= high);
    return absl::OkStatus();
  }

  static absl::Status RestrictFloats(InputSpec& input, const std::string& text,
                                     const RangeFlag& flag) {
    if (input.type.dtype != DType::kF32 && input.type.dtype != DType::kF64) {
      return BadFlag("--values", text, "ranges are for integer, bool, f32 and f64 inputs");
    }
    FloatLimits range = {-HUGE_VAL, HUGE_VAL};
    const auto read = [](const std::string& digits, double& end) {
      return digits.empty() || (absl::SimpleAtod(digits, &end) && !std::isnan(end));
    };
    if (!read(flag.low, range.low) || !read(flag.high, range.high)) {
      return BadFlag("--values", text, "the ends of the range must be numbers");
    }
    if (const std::optional<FloatLimits>& earlier = input.float_range) {
      range = {std::max(range.low, earlier->low), std::min(range.high, earlier->high)};
    }
    if (range.low > range.high) return BadFlag("--values", text, "no value is left in the range");
    input.float_range = range;
    return absl::OkStatus();
  }

  const Graph& graph_;
  ExprPool& pool_;
  Domain domain_;
  InputTypes inputs_;
  std::map<std::string, std::string> stated_expressions_;  // With the flag that has each.
  std::set<std::string> has_low_;
};

}  // namespace

std::string NoRankText(const std::string& input) {
  return absl::StrCat("input '", input, "' has no declared rank; give one with --rank ", input,
                      "=N");
}

int Domain::PlaceOf(const std::string& name) const {
  for (const auto member : {&InputDim::name, &InputDim::label}) {
    const auto found = std::ranges::find(dims, name, member);
    if (found != dims.end()) return static_cast<int>(found - dims.begin());
  }
  return -1;
}

absl::StatusOr<Expr> Domain::ValueOf(const std::string& name) const {
  if (const int place = PlaceOf(name); place >= 0) return dims[place].value;
  std::vector<std::string> names;
  for (const InputDim& dim : dims) {
    // Those that an untrusted label stands for would only crowd the list.
    const InputDim& first = dims[PlaceOf(dim.label)];
    if (&first == &dim || first.name != first.label) names.push_back(dim.name);
  }
  return absl::InvalidArgumentError(absl::StrCat(
      "no input has a dim named '", name, "'; ", DidYouMean(name, names),
      names.empty() ? "all their dims are fixed" : "the dims are " + absl::StrJoin(names, ", ")));
}

NameLookup Domain::ByOwnName() const {
  return [this](const std::string& name) -> absl::StatusOr<Expr> {
    const auto found = std::ranges::find(dims, name, &InputDim::name);
    if (found == dims.end()) return absl::NotFoundError(name);
    return found->value;
  };
}

Cond Domain::ClaimOfLabel(const InputDim& dim) const {
  if (IsPlaceholder(dim.label) || dim.stated) return true;
  const InputDim& first = dims[PlaceOf(dim.label)];
  if (&first != &dim) return dim.value == first.value;
  const auto lookup = [&](const std::string& name) {
    return name == dim.label ? absl::NotFoundError(name) : ValueOf(name);
  };
  const absl::StatusOr<Expr> formula = ParseExpr(dim.label, lookup);
  return formula.ok() && !formula->constant() ? dim.value == *formula : true;
}

Expr Domain::TotalSize() const {
  Polynomial total;
  for (const InputDim& dim : dims) total.AddMultiple(Polynomial(dim.value), {}, 1);
  return total.Build();
}

DimSizes SizesIn(const Domain& domain, const Assignment& model) {
  DimSizes sizes;
  for (const InputDim& dim : domain.dims) {
    sizes.emplace_back(dim.name, ValueIn(model, dim.value).value_or(0));
  }
  return sizes;
}

std::string DimsText(const DimSizes& dims) {
  return absl::StrJoin(dims, ", ", [](std::string* out, const auto& dim) {
    absl::StrAppend(out, QuoteName(dim.first), " = ", ToString(dim.second));
  });
}

bool Allows(const Domain& domain, const DimSizes& sizes) {
  for (size_t i = 0; i < sizes.size(); ++i) {
    if (!domain.dims[i].value.range().Contains(sizes[i].second)) return false;
  }
  return Cond(AtSizes(AllOf(domain.facts).expr(), domain, sizes)).IsTrue();
}

Expr AtSizes(const Expr& formula, const Domain& domain, const DimSizes& sizes) {
  RewriteCache values;
  for (size_t i = 0; i < sizes.size(); ++i) {
    if (domain.dims[i].symbol != nullptr) values[domain.dims[i].symbol] = sizes[i].second;
  }
  return Rewrite(formula, std::identity(), values);
}

bool IsOverDims(const Expr& formula, const Domain& domain) {
  return std::ranges::all_of(formula.symbols(), [&](const ExprNode* one) {
    return std::ranges::find(domain.dims, one, &InputDim::symbol) != domain.dims.end();
  });
}

absl::StatusOr<Domain> MakeDomain(const Graph& graph, const DomainFlags& flags, ExprPool& pool,
                                  const DomainPart& part) {
  return DomainBuilder(graph, pool).Build(flags, part);
}

}  // namespace shapeproof
