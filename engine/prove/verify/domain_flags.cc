#include "engine/prove/verify/domain_flags.h"

#include <algorithm>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "base/nearest_name.h"
#include "base/status_macros.h"
#include "solver/printer.h"

namespace shapeproof {
namespace {

std::string Trimmed(absl::string_view text) {
  return std::string(absl::StripAsciiWhitespace(text));
}

bool IsInBackticks(const std::string& text) {
  return text.size() > 2 && text.front() == '`' && text.back() == '`';
}

std::string NameIn(absl::string_view text) {
  const std::string name = Trimmed(text);
  return IsInBackticks(name) ? name.substr(1, name.size() - 2) : name;
}

absl::string_view WithoutBrackets(absl::string_view list) {
  const bool enclosed = (absl::StartsWith(list, "[") && absl::EndsWith(list, "]")) ||
                        (absl::StartsWith(list, "(") && list.find(')') == list.size() - 1);
  return enclosed ? list.substr(1, list.size() - 2) : list;
}

bool IsNumber(absl::string_view text) {
  double ignored = 0;
  return absl::SimpleAtod(text, &ignored);
}

// "1..512", if `range` is two numbers with something else between them.
std::optional<std::string> Respelled(absl::string_view range) {
  range = WithoutBrackets(range);
  for (const absl::string_view mark : {"...", "…", "–", "-", ":", ",", "~", " to ", " "}) {
    const size_t at = range.find(mark, 1);
    if (at == absl::string_view::npos) continue;
    const std::string low = Trimmed(range.substr(0, at));
    const std::string high = Trimmed(range.substr(at + mark.size()));
    if (IsNumber(low) && IsNumber(high)) return absl::StrCat(low, "..", high);
  }
  return std::nullopt;
}

// At the commas that are outside parentheses and backticks.
std::vector<std::string> SplitDims(absl::string_view list) {
  std::vector<std::string> parts(1);
  int depth = 0;
  bool quoted = false;
  for (const char c : list) {
    quoted ^= c == '`';
    if (!quoted) depth += (c == '(' ? 1 : 0) - (c == ')' ? 1 : 0);
    if (c == ',' && depth == 0 && !quoted) {
      parts.emplace_back();
    } else {
      parts.back() += c;
    }
  }
  std::ranges::transform(parts, parts.begin(), Trimmed);
  // A scalar has none, and Python ends a tuple of one with a comma.
  if (parts.size() <= 2 && parts.back().empty()) parts.pop_back();
  return parts;
}

}  // namespace

absl::Status BadFlag(const char* flag, const std::string& text, absl::string_view why) {
  return absl::InvalidArgumentError(absl::StrCat(flag, " '", text, "': ", why));
}

absl::StatusOr<RangeFlag> ReadRangeFlag(const char* flag, const std::string& text) {
  const size_t equals = text.rfind('=');
  const std::string range = equals == std::string::npos ? "" : Trimmed(text.substr(equals + 1));
  if (range.empty()) return BadFlag(flag, text, "expected NAME=LOW..HIGH or NAME=VALUE");
  const std::string name = NameIn(text.substr(0, equals));
  if (const auto meant = IsNumber(range) ? std::nullopt : Respelled(range)) {
    return BadFlag(flag, text, absl::StrCat("a range has two dots, as in ", name, "=", *meant));
  }
  // The third dot could belong to either end.
  if (absl::StrContains(range, "...")) return BadFlag(flag, text, "a range has two dots");
  const size_t dots = range.find("..");
  if (dots == std::string::npos) return RangeFlag{name, range, range};
  return RangeFlag{name, Trimmed(range.substr(0, dots)), Trimmed(range.substr(dots + 2))};
}

absl::StatusOr<ShapeFlag> ReadShapeFlag(const Graph& graph, const std::string& text) {
  // A name may hold an equals sign, and so may an expression.
  size_t equals = text.find('=');
  if (equals == std::string::npos) return BadFlag("--shape", text, "expected INPUT=DIM,DIM");
  const auto input_before = [&](size_t end) {
    return FindInput(graph, "--shape", text, NameIn(text.substr(0, end)));
  };
  for (size_t at = equals; at != std::string::npos; at = text.find('=', at + 1)) {
    if (input_before(at).ok()) equals = at;
  }
  ShapeFlag flag;
  SP_ASSIGN_OR_RETURN(flag.input, input_before(equals));
  for (const std::string& dim : SplitDims(WithoutBrackets(Trimmed(text.substr(equals + 1))))) {
    int64_t size = 0;
    const std::string name =
        IsInBackticks(dim) ? absl::StrReplaceAll(NameIn(dim), {{"``", "`"}}) : dim;
    if (dim == "?" || dim == "-1" || dim == "*") {
      flag.dims.emplace_back("");
    } else if (absl::SimpleAtoi(dim, &size) && size >= 0 && size <= kMaxElements) {
      flag.dims.emplace_back(size);
    } else if (dim.empty() || (IsNumber(dim) && !absl::ascii_isalpha(dim[0]))) {
      return BadFlag("--shape", text, "a dim is a name, an expression, ? or a size in 0..2^48");
    } else if (QuoteName(name) == dim || (IsInBackticks(dim) && QuoteName(name) == name)) {
      flag.dims.emplace_back(name);
    } else {
      flag.dims.emplace_back(flag.expressions.emplace_back(dim));
    }
  }
  return flag;
}

std::optional<DType> ReadDType(absl::string_view word) {
  static const auto& kOtherNames = *new std::map<std::string, std::string>{
      {"float", "f32"}, {"double", "f64"}, {"half", "f16"}, {"long", "i64"}, {"boolean", "bool"}};
  const std::string name = absl::AsciiStrToLower(Trimmed(word));
  if (kOtherNames.contains(name)) return ParseDType(kOtherNames.at(name));
  return ParseDType(absl::StrReplaceAll(
      name,
      {{"float", "f"}, {"fp", "f"}, {"uint", "u"}, {"int", "i"}, {"complex", "c"}, {"_", ""}}));
}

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

}  // namespace shapeproof
