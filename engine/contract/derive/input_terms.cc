#include "engine/contract/derive/input_terms.h"

#include <cmath>

#include "absl/strings/str_cat.h"
#include "engine/contract/guard/fed_tensor.h"
#include "solver/parser.h"
#include "solver/printer.h"

namespace shapeproof {
namespace {

void AddValuesFlag(const std::string& name, const InputSpec& spec, ContractFile& file) {
  ContractFile::Range range = {.input = name, .reason = "--values"};
  if (const std::optional<Interval>& ends = spec.integer_range) {
    if (!IsScannableInteger(spec.type.dtype)) {
      return file.unchecked.push_back(
          {"", "--values", "the elements of '" + range.input + "' are packed"});
    }
    const Bounds bounds = spec.range_over_dims.value_or(Bounds{ends->low, ends->high});
    range.low = {ToString(bounds.low)};
    range.high = {ToString(bounds.high)};
  } else if (const std::optional<FloatLimits>& limits = spec.float_range) {
    if (limits->low != -HUGE_VAL) range.low = {FloatText(limits->low, DType::kF64)};
    if (limits->high != HUGE_VAL) range.high = {FloatText(limits->high, DType::kF64)};
  } else {
    return;
  }
  file.ranges.push_back(std::move(range));
}

void AddInput(const Value& value, const InputSpec& spec, const Domain& domain, ContractFile& file) {
  if (IsMap(spec.type.dtype)) {
    return file.unchecked.push_back({"", "input", "'" + value.name + "' is a map"});
  }
  if (value.declared.is_sequence || value.declared.is_optional) {
    return file.unchecked.push_back(
        {"", "input", "'" + value.name + "' is a sequence or an optional"});
  }
  ContractFile::Input& input =
      file.inputs.emplace_back(ContractFile::Input{value.name, {spec.type.dtype}, {}});
  for (size_t axis = 0; axis < spec.dims.size(); ++axis) {
    if (spec.dims[axis] < 0) {
      input.shape.emplace_back(static_cast<int64_t>(*(*spec.type.shape)[axis].constant()));
    } else {
      input.shape.emplace_back(domain.dims[spec.dims[axis]].name);
    }
  }
  AddValuesFlag(value.name, spec, file);
}

}  // namespace

InputTerms InputTermsOf(const Graph& graph, const Domain& domain) {
  InputTerms terms;
  ContractFile& file = terms.contract;
  for (const InputSpec& spec : domain.inputs)
    AddInput(graph.values[spec.value], spec, domain, file);
  for (const InputDim& dim : domain.dims) {
    std::ranges::copy(RangeConditions(dim.name, dim.given), std::back_inserter(file.domain));
    terms.flags.resize(file.domain.size(),
                       absl::StrCat("--dim limits ", dim.label, " to ", ToString(dim.given)));
  }
  std::ranges::copy(Relations(domain), std::back_inserter(file.domain));
  for (const InputDim& dim : domain.dims) {
    if (dim.derived) terms.flags.push_back("--shape makes a dim " + dim.name + ", but ");
  }
  for (const std::string& text : domain.flags.assumptions)
    terms.flags.push_back("--assume '" + text + "' does not hold: ");
  return terms;
}

std::vector<std::string> RangeConditions(const std::string& name, const Interval& range) {
  const std::string dim = QuoteName(name);
  if (range.IsPoint()) return {absl::StrCat(dim, " == ", ToString(range.low))};
  std::vector<std::string> conditions;
  if (range.low > 0) conditions.push_back(absl::StrCat(dim, " >= ", ToString(range.low)));
  if (range.high != kInfinity)
    conditions.push_back(absl::StrCat(dim, " <= ", ToString(range.high)));
  return conditions;
}

std::vector<std::string> Relations(const Domain& domain) {
  std::vector<std::string> conditions;
  for (const InputDim& dim : domain.dims) {
    if (dim.derived)
      conditions.push_back(absl::StrCat(QuoteName(dim.name), " == (", dim.name, ")"));
  }
  for (const std::string& text : domain.flags.assumptions) {
    bool has_label = false;
    const auto lookup = [&](const std::string& name) -> absl::StatusOr<Expr> {
      const int place = domain.PlaceOf(name);
      if (place < 0) return absl::NotFoundError(name);
      has_label |= domain.dims[place].name != name;
      return domain.dims[place].value;
    };
    const absl::StatusOr<Cond> condition = ParseCond(text, lookup);
    conditions.push_back(has_label && condition.ok() ? ToString(*condition) : text);
  }
  return conditions;
}

}  // namespace shapeproof
