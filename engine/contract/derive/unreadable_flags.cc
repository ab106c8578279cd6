#include "engine/contract/derive/unreadable_flags.h"

#include <algorithm>
#include <functional>
#include <map>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "engine/prove/verify/dtype_choices.h"
#include "engine/prove/verify/input_dims.h"
#include "solver/printer.h"

namespace shapeproof {
namespace {

bool IsHiddenFromGuards(const Value& input) {
  return input.declared.is_optional || input.declared.is_sequence;
}

// Says which parts of the flags a guard can check. They have made `domain`, so they are well
// formed.
class FlagReadability {
 public:
  FlagReadability(const Graph& graph, const Domain& domain) : graph_(graph), domain_(domain) {
    std::map<std::string, int> first, first_shown;  // The place of each label.
    for (const InputSpec& input : domain.inputs) {
      const bool is_shown = !IsHiddenFromGuards(graph.values[input.value]);
      for (const int place : input.dims) {
        if (place < 0) continue;
        const InputDim& dim = domain.dims[place];
        first.emplace(dim.label, place);
        if (!is_shown) continue;
        first_shown.emplace(dim.label, place);
        if (!dim.stated) file_labels_.insert(dim.label);
        // A label means its first axis, for which a later one must not come to stand.
        if (IsPlaceholder(dim.label) || first[dim.label] == first_shown[dim.label]) {
          shown_.insert(place);
        }
      }
    }
  }

  bool ReadsFormula(const std::string& formula) const {
    bool reads_all = true;
    const auto lookup = [&](const std::string& name) {
      reads_all &= Reads(domain_.PlaceOf(name));
      return domain_.ValueOf(name);
    };
    return !ParseExpr(formula, lookup).ok() || reads_all;
  }

  bool ReadsDimFlag(const std::string& text) const {
    const std::string name = ReadRangeFlag("--dim", text).value().name;
    return file_labels_.contains(name) || Reads(domain_.PlaceOf(name));
  }

  bool ReadsValuesFlag(const std::string& text) const {
    const RangeFlag flag = ReadRangeFlag("--values", text).value();
    const size_t input = FindInput(graph_, "--values", text, flag.name).value();
    return !IsHiddenFromGuards(graph_.values[graph_.inputs[input]]) && ReadsFormula(flag.low) &&
           ReadsFormula(flag.high);
  }

  bool ReadsShapeOf(const InputSpec& input) const {
    return !IsHiddenFromGuards(graph_.values[input.value]) &&
           std::ranges::all_of(input.dims, [&](int place) { return !IsStatedInVain(place); });
  }

  // A --shape with what a guard can take for granted of an optional, or check of another input.
  std::string ReadableShapeFlag(const InputSpec& input) {
    const Value& value = graph_.values[input.value];
    std::vector<std::string> dims;
    for (size_t axis = 0; axis < input.dims.size(); ++axis) {
      const int place = input.dims[axis];
      if (IsHiddenFromGuards(value)) {
        const auto& declared = value.declared.shape;
        const auto* size = declared ? std::get_if<int64_t>(&(*declared)[axis]) : nullptr;
        const bool is_fixed = size != nullptr && (*input.type.shape)[axis].Is(*size);
        dims.push_back(is_fixed ? absl::StrCat(*size) : "?");
      } else if (place < 0) {
        dims.push_back(ToString((*input.type.shape)[axis]));
      } else if (IsStatedInVain(place)) {
        dims.push_back(QuoteName(NewName(place, absl::StrCat(value.name, "_", axis))));
      } else {
        dims.push_back(domain_.dims[place].stated ? QuoteName(domain_.dims[place].label) : "?");
      }
    }
    return absl::StrCat("`", value.name, "`=[", absl::StrJoin(dims, ","), "]");
  }

 private:
  bool Reads(int place) const {
    return shown_.contains(place) &&
           (!domain_.dims[place].derived || ReadsFormula(domain_.dims[place].name));
  }

  bool IsStatedInVain(int place) const {
    return place >= 0 && domain_.dims[place].stated && !Reads(place);
  }

  // One for all the axes of a dim, which must still be equal.
  const std::string& NewName(int place, std::string name) {
    while (domain_.PlaceOf(name) >= 0) name += "_";
    return new_names_.emplace(place, std::move(name)).first->second;
  }

  const Graph& graph_;
  const Domain& domain_;
  std::set<int> shown_;
  std::set<std::string> file_labels_;  // Of the axes that a guard reads, and no --shape names.
  std::map<int, std::string> new_names_;
};

}  // namespace

std::vector<ContractFile::Unchecked> TakeUnreadableFlags(const Graph& graph,
                                                         VerifyOptions& options) {
  const auto is_hidden = [&](ValueId id) { return IsHiddenFromGuards(graph.values[id]); };
  if (std::ranges::none_of(graph.inputs, is_hidden)) return {};
  DomainFlags& flags = options.domain;
  // The proof will say what is wrong with a flag.
  const auto dtypes = DTypeChoices(graph, flags.dtypes, options.fed);
  if (!dtypes.ok()) return {};
  ExprPool pool;
  const absl::StatusOr<Domain> domain =
      MakeDomain(graph, flags, pool, {dtypes->front(), {}, Coverage::Everything()});
  if (!domain.ok()) return {};
  FlagReadability readability(graph, *domain);
  std::vector<ContractFile::Unchecked> taken;
  const auto keep_if = [&](std::vector<std::string>& texts, const char* flag, auto reads) {
    std::erase_if(texts, [&](const std::string& text) {
      if (std::invoke(reads, readability, text)) return false;
      taken.push_back({"", flag, text});
      return true;
    });
  };
  keep_if(flags.dims, "--dim", &FlagReadability::ReadsDimFlag);
  keep_if(flags.assumptions, "domain", &FlagReadability::ReadsFormula);
  keep_if(flags.values, "--values", &FlagReadability::ReadsValuesFlag);
  for (std::string& text : std::exchange(flags.shapes, {})) {
    const InputSpec& input = domain->inputs[ReadShapeFlag(graph, text).value().input];
    if (readability.ReadsShapeOf(input)) {
      flags.shapes.push_back(std::move(text));
      continue;
    }
    taken.push_back({"", "--shape", std::move(text)});
    if (!is_hidden(input.value)) flags.shapes.push_back(readability.ReadableShapeFlag(input));
  }
  // An optional loses its labels, through which the flags that are left would reach it.
  for (const InputSpec& input : domain->inputs) {
    const DeclaredType& type = graph.values[input.value].declared;
    if (!type.is_optional || type.is_sequence || !input.type.shape) continue;
    flags.shapes.push_back(readability.ReadableShapeFlag(input));
  }
  return taken;
}

}  // namespace shapeproof
