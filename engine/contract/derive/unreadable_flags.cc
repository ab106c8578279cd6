#include "engine/contract/derive/unreadable_flags.h"

#include <algorithm>
#include <set>

namespace shapeproof {

std::vector<ContractFile::Unchecked> TakeUnreadableFlags(const Graph& graph,
                                                         VerifyOptions& options) {
  const auto is_optional = [&](ValueId id) { return graph.values[id].declared.is_optional; };
  if (std::ranges::none_of(graph.inputs, is_optional)) return {};
  ExprPool pool;
  const absl::StatusOr<Domain> domain =
      MakeDomain(graph, options.domain, pool, {options.fed, {}, Coverage::Everything()});
  if (!domain.ok()) return {};  // The proof will say what is wrong.
  std::set<int> readable;
  for (const InputSpec& input : domain->inputs) {
    if (!is_optional(input.value)) readable.insert(input.dims.begin(), input.dims.end());
  }
  const auto is_unreadable = [&](const std::string& formula) {
    bool found = false;
    const auto lookup = [&](const std::string& name) {
      found |= !readable.contains(domain->PlaceOf(name));
      return domain->ValueOf(name);
    };
    return ParseExpr(formula, lookup).ok() && found;
  };
  std::vector<ContractFile::Unchecked> taken;
  std::erase_if(options.domain.assumptions, [&](const std::string& text) {
    if (!is_unreadable(text)) return false;
    taken.push_back({"", "domain", text});
    return true;
  });
  std::erase_if(options.domain.values, [&](const std::string& text) {
    const absl::StatusOr<RangeFlag> flag = ReadRangeFlag("--values", text);
    if (!flag.ok() || !(is_unreadable(flag->low) || is_unreadable(flag->high))) return false;
    taken.push_back({"", "--values", text});
    return true;
  });
  return taken;
}

}  // namespace shapeproof
