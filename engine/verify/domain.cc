#include "engine/verify/domain.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/nearest_name.h"
#include "base/status_macros.h"
#include "solver/parser.h"
#include "solver/polynomial.h"
#include "solver/prover.h"

namespace shapeproof {
namespace {

absl::Status BadFlag(const char* flag, const std::string& text, absl::string_view why) {
  return absl::InvalidArgumentError(absl::StrCat(flag, " '", text, "': ", why));
}

// NAME=LOW..HIGH, where either end may be left out, or NAME=VALUE.
struct RangeFlag {
  std::string name;
  std::string low;
  std::string high;
};

absl::StatusOr<RangeFlag> SplitRangeFlag(const char* flag, const std::string& text) {
  const auto trim = [](const std::string& s) { return std::string(absl::StripAsciiWhitespace(s)); };
  const size_t equals = text.rfind('=');
  const std::string range = equals == std::string::npos ? "" : trim(text.substr(equals + 1));
  if (range.empty()) return BadFlag(flag, text, "expected NAME=LOW..HIGH or NAME=VALUE");
  std::string name = trim(text.substr(0, equals));
  if (name.size() > 2 && name.front() == '`' && name.back() == '`') {
    name = name.substr(1, name.size() - 2);
  }
  const size_t dots = range.find("..");
  if (dots == std::string::npos) return RangeFlag{name, range, range};
  return RangeFlag{name, trim(range.substr(0, dots)), trim(range.substr(dots + 2))};
}

absl::StatusOr<Interval> IntegerRange(const char* flag, const std::string& text,
                                      const RangeFlag& range) {
  const std::optional<Wide> low = range.low.empty() ? -kInfinity : ParseWide(range.low);
  const std::optional<Wide> high = range.high.empty() ? kInfinity : ParseWide(range.high);
  if (!low || !high) return BadFlag(flag, text, "the ends of the range must be integers");
  return Interval{*low, *high};
}

class DomainBuilder {
 public:
  DomainBuilder(const Graph& graph, ExprPool& pool) : graph_(graph), pool_(pool) {}

  absl::StatusOr<Domain> Build(const DomainFlags& flags, const DomainPart& part) {
    SP_RETURN_IF_ERROR(DeclareTypes(flags, part));
    NameDims();
    for (const std::string& text : flags.dims) SP_RETURN_IF_ERROR(RestrictDim(text));
    MakeSymbols(part.dims);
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
    domain_.assumptions = flags.assumptions;
    return std::move(domain_);
  }

 private:
  absl::Status DeclareTypes(const DomainFlags& flags, const DomainPart& part) {
    for (const ValueId id : graph_.inputs) types_[id] = graph_.values[id].declared;
    for (const std::string& text : flags.ranks) {
      SP_ASSIGN_OR_RETURN(const RangeFlag flag, SplitRangeFlag("--rank", text));
      SP_ASSIGN_OR_RETURN(const size_t input, FindInput(graph_, "--rank", text, flag.name));
      size_t rank = 0;
      if (flag.low != flag.high || !absl::SimpleAtoi(flag.low, &rank) || rank > kMaxRank) {
        return BadFlag("--rank", text, absl::StrCat("expected INPUT=RANK, up to ", kMaxRank));
      }
      auto& shape = types_[graph_.inputs[input]].shape;
      if (!shape) shape.emplace(rank, "");
      if (shape->size() != rank)
        return BadFlag("--rank", text, absl::StrCat("its rank is ", shape->size()));
    }
    for (auto& [id, type] : types_) {
      const std::string& name = graph_.values[id].name;
      if (part.dtypes.contains(name)) type.dtype = part.dtypes.at(name);
      if (type.dtype == DType::kUnknown) {
        return absl::UnimplementedError(
            absl::StrCat("input '", name, "' is not a tensor of a known dtype"));
      }
      const auto named = [](const DeclaredDim& dim) { return dim.index() == 1; };
      // The tensors of one sequence need not agree on a dim that has a name.
      if (type.is_sequence && type.shape &&
          std::any_of(type.shape->begin(), type.shape->end(), named)) {
        type.shape.reset();
      }
      // Where types bind, those of later values let the walk go on without it.
      if (type.shape || type.is_sequence || type.is_binding) continue;
      return absl::InvalidArgumentError(NoRankText(name));
    }
    return absl::OkStatus();
  }

  void NameDims() {
    std::set<std::string> taken;
    for (const auto& [id, type] : types_) {
      for (const DeclaredDim& dim : type.shape.value_or(std::vector<DeclaredDim>())) {
        if (const auto* name = std::get_if<std::string>(&dim)) taken.insert(*name);
      }
    }
    for (const ValueId id : graph_.inputs) AddInput(id, taken);
  }

  void AddInput(ValueId id, std::set<std::string>& taken) {
    const Value& value = graph_.values[id];
    const DeclaredType& type = types_[id];
    InputSpec& input = domain_.inputs.emplace_back(InputSpec{id, {type.dtype}});
    if (!type.shape) return;
    input.type.shape.emplace();
    for (const DeclaredDim& dim : *type.shape) {
      const auto* size = std::get_if<int64_t>(&dim);
      input.type.shape->emplace_back(size != nullptr ? *size : 0);
      if (size != nullptr) {
        input.dims.push_back(-1);
        continue;
      }
      std::string name = std::get<std::string>(dim);
      if (name.empty()) {
        // A made-up name must not tie this dim to one that the file names.
        name = absl::StrCat(value.name, "_", input.dims.size());
        while (!taken.insert(name).second) name += "_";
      }
      const auto [place, is_new] = places_.emplace(name, domain_.dims.size());
      if (is_new) domain_.dims.push_back({name});
      input.dims.push_back(place->second);
    }
  }

  absl::StatusOr<InputDim*> FindDim(const std::string& name) {
    if (const auto found = places_.find(name); found != places_.end()) {
      return &domain_.dims[found->second];
    }
    std::vector<std::string> names;
    names.reserve(domain_.dims.size());
    for (const InputDim& dim : domain_.dims) names.push_back(dim.name);
    return absl::InvalidArgumentError(absl::StrCat(
        "no input has a dim named '", name, "'; ", DidYouMean(name, names),
        names.empty() ? "all their dims are fixed" : "the dims are " + absl::StrJoin(names, ", ")));
  }

  NameLookup ValueOfDim() {
    return [this](const std::string& name) -> absl::StatusOr<Expr> {
      SP_ASSIGN_OR_RETURN(const InputDim* dim, FindDim(name));
      return dim->value;
    };
  }

  absl::Status RestrictDim(const std::string& text) {
    SP_ASSIGN_OR_RETURN(const RangeFlag flag, SplitRangeFlag("--dim", text));
    SP_ASSIGN_OR_RETURN(const Interval range, IntegerRange("--dim", text, flag));
    const absl::StatusOr<InputDim*> dim = FindDim(flag.name);
    if (!dim.ok()) return BadFlag("--dim", text, dim.status().message());
    if (!flag.low.empty()) has_low_.insert(flag.name);
    Interval& given = (*dim)->given;
    given = Intersect(given, range);
    if ((!flag.low.empty() && range.low < 0) || given.low > kMaxElements) {
      return BadFlag("--dim", text, "a dim lies in 0..2^48");
    }
    if (given.IsEmpty()) return BadFlag("--dim", text, "no size is left in the dim's range");
    return absl::OkStatus();
  }

  // Whether a name such as `past + seq` is built from other dims, whose names are plain.
  bool IsDerived(const std::string& name) {
    ExprPool scratch;
    bool uses_dims = false;
    const auto lookup = [&](const std::string& part) -> absl::StatusOr<Expr> {
      const auto plain = [](char c) { return absl::ascii_isalnum(c) || c == '_'; };
      if (part == name || !places_.contains(part) ||
          !std::all_of(part.begin(), part.end(), plain)) {
        return absl::NotFoundError(part);
      }
      uses_dims = true;
      return scratch.Symbol(part, {});
    };
    return ParseExpr(name, lookup).ok() && uses_dims;
  }

  void MakeSymbols(const DimValues& fixed) {
    for (InputDim& dim : domain_.dims) {
      dim.derived = IsDerived(dim.name);
      if (dim.derived) continue;
      Interval range = dim.given;
      if (!has_low_.contains(dim.name)) range.low = std::min(kDefaultDimRange.low, range.high);
      if (range.high == kInfinity) {
        range.high = range.low > kDefaultDimRange.high ? kMaxElements : kDefaultDimRange.high;
      }
      range.high = std::min<Wide>(range.high, kMaxElements);
      if (const auto at = fixed.find(dim.name); at != fixed.end()) range = {at->second, at->second};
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
    SP_ASSIGN_OR_RETURN(const RangeFlag flag, SplitRangeFlag("--values", text));
    SP_ASSIGN_OR_RETURN(const size_t place, FindInput(graph_, "--values", text, flag.name));
    InputSpec& input = domain_.inputs[place];
    return IsIntegral(input.type.dtype) ? RestrictIntegers(input, text, flag)
                                        : RestrictFloats(input, text, flag);
  }

  static absl::Status RestrictIntegers(InputSpec& input, const std::string& text,
                                       const RangeFlag& flag) {
    SP_ASSIGN_OR_RETURN(Interval range, IntegerRange("--values", text, flag));
    range = Intersect(range, input.integer_range.value_or(RangeOf(input.type.dtype)));
    if (range.IsEmpty()) return BadFlag("--values", text, "no value of the input's dtype is left");
    input.integer_range = range;
    input.type.contents = Contents::Within({range.low, range.high, range.IsPoint()});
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
  std::map<ValueId, DeclaredType> types_;
  std::map<std::string, int> places_;
  std::set<std::string> has_low_;
};

}  // namespace

absl::StatusOr<size_t> FindInput(const Graph& graph, const char* flag, const std::string& text,
                                 const std::string& name) {
  std::vector<std::string> names;
  for (const ValueId id : graph.inputs) {
    if (graph.values[id].name == name) return names.size();
    names.push_back(graph.values[id].name);
  }
  return BadFlag(flag, text,
                 absl::StrCat("there is no input named '", name, "'; ", DidYouMean(name, names),
                              "the inputs are ", absl::StrJoin(names, ", ")));
}

std::string NoRankText(const std::string& input) {
  return absl::StrCat("input '", input, "' has no declared rank; give one with --rank ", input,
                      "=N");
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

Expr AtSizes(const Expr& formula, const Domain& domain, const DimSizes& sizes) {
  RewriteCache values;
  for (size_t i = 0; i < sizes.size(); ++i) {
    if (domain.dims[i].symbol != nullptr) values[domain.dims[i].symbol] = sizes[i].second;
  }
  return Rewrite(formula, std::identity(), values);
}

bool IsOverDims(const Expr& formula, const Domain& domain) {
  return std::all_of(formula.symbols().begin(), formula.symbols().end(), [&](const ExprNode* one) {
    return std::any_of(domain.dims.begin(), domain.dims.end(),
                       [&](const InputDim& dim) { return dim.symbol == one; });
  });
}

absl::StatusOr<Domain> MakeDomain(const Graph& graph, const DomainFlags& flags, ExprPool& pool,
                                  const DomainPart& part) {
  return DomainBuilder(graph, pool).Build(flags, part);
}

}  // namespace shapeproof
