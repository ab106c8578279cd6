#include "engine/contract/guard/loaded_contract.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "absl/strings/numbers.h"
#include "base/status_macros.h"
#include "engine/contract/guard/element_scan.h"
#include "engine/formats/errors.h"
#include "solver/parser.h"

namespace shapeproof {
namespace {

using Source = LoadedContract::Source;

class Loader {
 public:
  explicit Loader(LoadedContract& contract) : contract_(contract), file_(contract.file) {}

  absl::Status Run() {
    for (const ContractFile::Input& input : file_.inputs) SP_RETURN_IF_ERROR(AddInput(input));
    for (const ContractFile::Cover& cover : file_.covers) {
      SP_ASSIGN_OR_RETURN(const Expr dim, Within("covers", Symbol(cover.dim, false)));
      const Source& source = contract_.sources[dim.node()->id];
      LoadedContract::Axis& axis = contract_.axes[source.input][source.place];
      axis.covered_low = std::max(axis.covered_low, cover.low);
      axis.covered_high = std::min(axis.covered_high, cover.high);
    }
    SP_RETURN_IF_ERROR(Read(file_.domain, false, contract_.domain));
    SP_RETURN_IF_ERROR(Read(file_.dim_conditions, false, contract_.dim_conditions));
    SP_RETURN_IF_ERROR(Read(file_.element_conditions, true, contract_.element_conditions));
    for (const ContractFile::Range& range : file_.ranges) {
      SP_RETURN_IF_ERROR(Within("the range of '" + range.input + "'", AddRange(range)));
    }
    for (const ContractFile::Output& output : file_.outputs) {
      SP_RETURN_IF_ERROR(Within("output '" + output.name + "'", AddOutput(output)));
    }
    for (const auto& item : file_.unchecked) contract_.unchecked.push_back(item.Text());
    return absl::OkStatus();
  }

 private:
  absl::Status AddInput(const ContractFile::Input& input) {
    const size_t place = contract_.axes.size();
    if (!inputs_.emplace(input.name, place).second) {
      return Malformed("input '", input.name, "' is given twice");
    }
    if (input.shape.size() > kMaxRank) {
      return Malformed("input '", input.name, "' has a rank over ", kMaxRank);
    }
    std::vector<LoadedContract::Axis>& axes = contract_.axes.emplace_back();
    for (const auto& dim : input.shape) {
      if (const auto* size = std::get_if<int64_t>(&dim)) {
        axes.push_back({*size});
        continue;
      }
      const auto& name = std::get<std::string>(dim);
      if (!symbols_.contains(name)) AddSymbol(name, {0, INT64_MAX}, {place, std::ssize(axes)});
      axes.push_back({-1, contract_.sources[symbols_.at(name).node()->id]});
    }
    return absl::OkStatus();
  }

  void AddSymbol(const std::string& name, const Interval& range, const Source& source) {
    const Expr symbol = symbols_[name] = contract_.pool->Symbol(name, range);
    contract_.sources.resize(symbol.node()->id);
    contract_.sources.push_back(source);
  }

  // An element is named `INPUT[POSITION]`.
  void AddIfElement(const std::string& name) {
    const size_t open = name.rfind('[');
    if (open == std::string::npos || !name.ends_with(']')) return;
    const auto input = inputs_.find(name.substr(0, open));
    int64_t position = 0;
    if (input != inputs_.end() && AllDTypes(input->second, IsScannableInteger) &&
        absl::SimpleAtoi(name.substr(open + 1, name.size() - open - 2), &position) &&
        position >= 0) {
      AddSymbol(name, {INT64_MIN, UINT64_MAX}, {input->second, position, true});
    }
  }

  absl::StatusOr<Expr> Symbol(const std::string& name, bool elements_too) {
    if (elements_too && !symbols_.contains(name)) AddIfElement(name);
    const auto found = symbols_.find(name);
    if (found == symbols_.end() ||
        (!elements_too && contract_.sources[found->second.node()->id].is_element)) {
      return Malformed("'", name, "' is no dim", elements_too ? " or element" : "", " of an input");
    }
    return found->second;
  }

  absl::StatusOr<Expr> Formula(const std::string& text, bool elements_too) {
    const auto lookup = [&](const std::string& name) { return Symbol(name, elements_too); };
    return Within("'" + text + "'", ParseExpr(text, lookup));
  }

  absl::Status Read(const std::vector<std::string>& texts, bool elements_too,
                    std::vector<LoadedContract::Condition>& conditions) {
    for (const std::string& text : texts) {
      std::vector<const ExprNode*> used;
      const auto lookup = [&](const std::string& name) {
        absl::StatusOr<Expr> symbol = Symbol(name, elements_too);
        if (symbol.ok() && std::count(used.begin(), used.end(), symbol->node()) == 0) {
          used.push_back(symbol->node());
        }
        return symbol;
      };
      SP_ASSIGN_OR_RETURN(const Cond condition, Within("'" + text + "'", ParseCond(text, lookup)));
      conditions.push_back({text, condition, used});
    }
    return absl::OkStatus();
  }

  bool AllDTypes(size_t input, bool (*test)(DType)) const {
    const std::vector<DType>& dtypes = file_.inputs[input].dtypes;
    return std::all_of(dtypes.begin(), dtypes.end(), test);
  }

  absl::Status AddRange(const ContractFile::Range& written) {
    const auto input = inputs_.find(written.input);
    if (input == inputs_.end()) return Malformed("there is no such input");
    if (written.slice && written.slice->axis >= std::ssize(contract_.axes[input->second])) {
      return Malformed("the input has no axis ", written.slice->axis);
    }
    LoadedContract::Range& range = contract_.ranges.emplace_back();
    range.input = input->second;
    const size_t period = std::max({written.low.size(), written.high.size(), size_t{1}});
    if (AllDTypes(range.input, IsScannableFloat)) {
      if (period > 1 || written.outside) return Malformed("floats take one plain range");
      SP_ASSIGN_OR_RETURN(range.float_low, FloatEnd(written.low, -HUGE_VAL));
      SP_ASSIGN_OR_RETURN(range.float_high, FloatEnd(written.high, HUGE_VAL));
      return absl::OkStatus();
    }
    if (!AllDTypes(range.input, IsScannableInteger)) {
      return Malformed("ranges are for integer, bool, f32 and f64 inputs");
    }
    if (period > kMaxRank) return Malformed("it has over ", kMaxRank, " ends");
    SP_ASSIGN_OR_RETURN(range.low, IntegerEnds(written.low, period, INT64_MIN));
    SP_ASSIGN_OR_RETURN(range.high, IntegerEnds(written.high, period, UINT64_MAX));
    return absl::OkStatus();
  }

  static absl::StatusOr<double> FloatEnd(const std::vector<std::string>& ends, double end) {
    if (ends.empty() || (absl::SimpleAtod(ends[0], &end) && !std::isnan(end))) return end;
    return Malformed("'", ends[0], "' is not a number");
  }

  absl::StatusOr<std::vector<Expr>> IntegerEnds(const std::vector<std::string>& texts,
                                                size_t period, const Expr& open) {
    if (!texts.empty() && texts.size() != period) {
      return Malformed("'low' and 'high' differ in length");
    }
    std::vector<Expr> ends(period, open);
    for (size_t i = 0; i < texts.size(); ++i) {
      SP_ASSIGN_OR_RETURN(ends[i], Formula(texts[i], true));
    }
    return ends;
  }

  absl::Status AddOutput(const ContractFile::Output& output) {
    std::vector<Expr>& shape = contract_.output_shapes.emplace_back();
    for (const std::string& size : output.shape.value_or(std::vector<std::string>())) {
      SP_ASSIGN_OR_RETURN(shape.emplace_back(), size.empty() ? Expr(-1) : Formula(size, false));
    }
    if (shape.size() > kMaxRank) return Malformed("its rank is over ", kMaxRank);
    return absl::OkStatus();
  }

  LoadedContract& contract_;
  const ContractFile& file_;
  std::map<std::string, size_t> inputs_;
  std::map<std::string, Expr> symbols_;
};

}  // namespace

absl::StatusOr<LoadedContract> LoadedContract::Of(ContractFile file) {
  LoadedContract contract = {std::move(file)};
  SP_RETURN_IF_ERROR(Loader(contract).Run());
  return contract;
}

absl::StatusOr<LoadedContract> LoadedContract::Parse(std::string_view json) {
  SP_ASSIGN_OR_RETURN(ContractFile file, ContractFromJson(json));
  return Within("the contract is damaged", Of(std::move(file)));
}

}  // namespace shapeproof
