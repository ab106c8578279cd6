#include <algorithm>
#include <array>
#include <map>
#include <string>

#include "absl/strings/match.h"
#include "base/status_macros.h"
#include "solver/evaluator.h"
#include "solver/parser.h"
#include "solver/printer.h"
#include "tests/fuzz/target.h"

namespace shapeproof::fuzz {
namespace {

// A name's first letter picks its range.
constexpr std::array<Interval, 4> kRanges = {
    {{-9, 9}, {1, INT32_MAX}, {0, 512}, {INT64_MIN, INT64_MAX}}};
constexpr std::array<Wide, 5> kSamples = {1, 7, 0, -3, 100};
// A short text can print as megabytes, and the fuzzer would spend its time there.
constexpr int64_t kMaxPrintedSize = 2000;

}  // namespace

absl::Status Try(std::string_view input) {
  ExprPool pool;
  std::map<std::string, Expr> symbols;
  const NameLookup lookup = [&](const std::string& name) {
    const auto [found, is_new] = symbols.try_emplace(name);
    const auto letter = static_cast<uint8_t>(name.c_str()[0]);
    if (is_new) found->second = pool.Symbol(name, kRanges[letter % kRanges.size()]);
    return found->second;
  };
  SP_ASSIGN_OR_RETURN(const Expr expr, ParseExpr(std::string(input), lookup));
  if (expr.overflowed() || (expr.node() != nullptr && expr.node()->tree_size > kMaxPrintedSize))
    return absl::OkStatus();
  const absl::StatusOr<Expr> again = ParseExpr(ToString(expr), lookup);
  // Printing may add parentheses, or order a sum so that a part of it overflows.
  Require(again.ok() || absl::StrContains(again.status().message(), " too "),
          "a printed expression can be read again");

  for (size_t first = 0; first < kSamples.size(); ++first) {
    Evaluator evaluator;
    size_t next = first;
    for (const auto& [name, symbol] : symbols) {
      const Wide sample = kSamples[next++ % kSamples.size()];
      evaluator.Bind(symbol.node(), std::clamp(sample, symbol.range().low, symbol.range().high));
    }
    const std::optional<Wide> value = evaluator.Value(expr);
    if (!value) continue;
    Require(expr.range().Contains(*value), "a value lies in its expression's range");
    Require(!again.ok() || evaluator.Value(*again).value_or(*value) == *value,
            "printing keeps the value");
  }
  return absl::OkStatus();
}

}  // namespace shapeproof::fuzz
