#include "solver/parser.h"

#include <algorithm>
#include <array>
#include <climits>
#include <string_view>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "base/status_macros.h"

namespace shapeproof {
namespace {

constexpr int kMaxNesting = 200;
constexpr int kLogicLevels = 2;
constexpr int kComparisonLevel = 2;

// As in C, a condition counts as 0 or 1, and a number as true unless it is 0.
struct Parsed {
  explicit Parsed(const Expr& number) : expr(number) {}
  explicit Parsed(const Cond& truth) : expr(truth.expr()), is_condition(true) {}
  Expr number() const { return is_condition ? Select(Cond(expr), 1, 0) : expr; }
  Cond truth() const { return is_condition ? Cond(expr) : expr != 0; }

  Expr expr;
  bool is_condition = false;
  // How it is spelled, where C would give a neighbour a meaning that nobody intends.
  bool is_digits = false;
  bool is_negated_number = false;
};

struct Operator {
  std::string_view token;
  int level;
  Parsed (*apply)(const Parsed&, const Parsed&);
};

#define SP_OPERATOR(token, op, level, as)                                                   \
  Operator {                                                                                \
    token, level, [](const Parsed& a, const Parsed& b) { return Parsed(a.as() op b.as()); } \
  }
// A token comes before those that are its prefix.
constexpr std::array kOperators = {
    SP_OPERATOR("||", ||, 0, truth),  SP_OPERATOR("or", ||, 0, truth),
    SP_OPERATOR("&&", &&, 1, truth),  SP_OPERATOR("and", &&, 1, truth),
    SP_OPERATOR("==", ==, 2, number), SP_OPERATOR("!=", !=, 2, number),
    SP_OPERATOR("<=", <=, 2, number), SP_OPERATOR("≤", <=, 2, number),
    SP_OPERATOR(">=", >=, 2, number), SP_OPERATOR("≥", >=, 2, number),
    SP_OPERATOR("<", <, 2, number),   SP_OPERATOR(">", >, 2, number),
    SP_OPERATOR("+", +, 3, number),   SP_OPERATOR("-", -, 3, number),
    SP_OPERATOR("*", *, 4, number),   SP_OPERATOR("/", /, 4, number),
    SP_OPERATOR("%", %, 4, number),
};
#undef SP_OPERATOR

// What people type, and the right spelling.
constexpr std::array<std::pair<std::string_view, const char*>, 7> kMisspellings = {{
    {"=<", "; write <="},
    {"=>", "; write >="},
    {"=", "; write == to compare"},
    {"&", "; write &&"},
    {"|", "; write ||"},
    {",", "; join conditions with &&, and write numbers without commas"},
    {"..", "; write a range as 1 <= n <= 512"},
}};

bool IsWordPart(char c) { return absl::ascii_isalnum(c) || c == '_'; }

class Parser {
 public:
  Parser(const std::string& text, const NameLookup& lookup) : rest_(text), lookup_(lookup) {}

  absl::StatusOr<Parsed> Whole() {
    SP_ASSIGN_OR_RETURN(const Parsed parsed, Binary(0, 0));
    SkipSpace();
    if (!rest_.empty()) return Expected("an operator");
    if (parsed.expr.overflowed()) return absl::InvalidArgumentError("the expression is too large");
    return parsed;
  }

 private:
  void SkipSpace() {
    while (!rest_.empty() && absl::ascii_isspace(rest_[0])) rest_.remove_prefix(1);
  }

  bool Take(std::string_view token) {
    SkipSpace();
    if (!rest_.starts_with(token)) return false;
    const bool in_word =
        IsWordPart(token[0]) && rest_.size() > token.size() && IsWordPart(rest_[token.size()]);
    if (!in_word) rest_.remove_prefix(token.size());
    return !in_word;
  }

  absl::Status Expected(const char* what) const {
    const auto typed = std::ranges::find_if(
        kMisspellings, [&](const auto& entry) { return rest_.starts_with(entry.first); });
    return absl::InvalidArgumentError(absl::StrCat(
        "expected ", what, " at ",
        rest_.empty() ? "the end" : absl::StrCat("'", std::string(rest_.substr(0, 20)), "'"),
        typed == kMisspellings.end() ? "" : typed->second));
  }

  const Operator* TakeOperator(int least_level, int most_level = INT_MAX) {
    for (const Operator& op : kOperators) {
      if (op.level < least_level || op.level > most_level || !Take(op.token)) continue;
      if (op.token == "/") Take("/");  // Exporters write floor division as Python does.
      return &op;
    }
    return nullptr;
  }

  absl::StatusOr<Parsed> Binary(int least_level, int nesting) {
    SP_ASSIGN_OR_RETURN(Parsed left, Atom(nesting));
    while (const Operator* op = TakeOperator(least_level)) {
      if (op->level == kComparisonLevel) {
        SP_ASSIGN_OR_RETURN(left, Chain(left, op, nesting));
        continue;
      }
      SP_ASSIGN_OR_RETURN(const Parsed right, Binary(op->level + 1, nesting + 1));
      if ((op->token == "/" || op->token == "%") && right.expr.Is(0)) {
        return absl::InvalidArgumentError("the expression divides by 0");
      }
      if (op->level < kLogicLevels && (left.is_digits || right.is_digits)) {
        return absl::InvalidArgumentError(
            "a number is no condition; compare on each side, as in n == 1 || n == 2");
      }
      left = op->apply(left, right);
    }
    return left;
  }

  // a <= b < c is a <= b && b < c.
  absl::StatusOr<Parsed> Chain(Parsed left, const Operator* op, int nesting) {
    if (left.is_negated_number) {
      return absl::InvalidArgumentError("! negates only the number after it; write !(a == b)");
    }
    std::vector<Cond> links;
    for (const Operator* last = op; op != nullptr;
         last = std::exchange(op, TakeOperator(kComparisonLevel, kComparisonLevel))) {
      if (!links.empty() && op->token == "!=" && last->token == "!=") {
        return absl::InvalidArgumentError(
            "a != b != c leaves open whether a may equal c; join the comparisons with &&");
      }
      SP_ASSIGN_OR_RETURN(const Parsed right, Binary(kComparisonLevel + 1, nesting + 1));
      links.push_back(op->apply(left, right).truth());
      left = right;
    }
    return Parsed(AllOf(links));
  }

  absl::StatusOr<Parsed> Atom(int nesting) {
    if (nesting > kMaxNesting) return absl::InvalidArgumentError("the expression nests too deeply");
    if (Take("(")) {
      SP_ASSIGN_OR_RETURN(Parsed inner, Binary(0, nesting + 1));
      if (!Take(")")) return Expected("')'");
      inner.is_negated_number = false;
      return inner;
    }
    if (const bool minus = Take("-"); minus || Take("!")) {
      SP_ASSIGN_OR_RETURN(const Parsed operand, Atom(nesting + 1));
      Parsed result = minus ? Parsed(-operand.number()) : Parsed(!operand.truth());
      result.is_negated_number = !minus && !operand.is_condition;
      return result;
    }
    if (Take("`")) return QuotedName();
    std::string word;
    while (!rest_.empty() && IsWordPart(rest_[0])) {
      word += rest_[0];
      rest_.remove_prefix(1);
    }
    if (word.empty()) return Expected("a name or a number");
    if (absl::ascii_isdigit(word[0])) return Digits(word);
    if (word == "not" && !lookup_(word).ok()) {
      // As in Python, it negates a whole comparison.
      SP_ASSIGN_OR_RETURN(const Parsed operand, Binary(kComparisonLevel, nesting + 1));
      return Parsed(!operand.truth());
    }
    if (word == "true" || word == "false") return Parsed(Cond(word == "true"));
    return Take("(") ? Call(word, nesting) : Name(word);
  }

  static absl::StatusOr<Parsed> Digits(const std::string& word) {
    const std::optional<Wide> value = ParseWide(word);
    if (!value) {
      return absl::InvalidArgumentError(absl::StrCat("'", word, "' is not a usable integer"));
    }
    Parsed number((Expr(*value)));
    number.is_digits = true;
    return number;
  }

  absl::StatusOr<Parsed> QuotedName() {
    std::string name;
    while (!rest_.empty()) {
      const char next = rest_[0];
      rest_.remove_prefix(1);
      if (next == '`') {
        if (!rest_.starts_with('`')) return Name(name);
        rest_.remove_prefix(1);
      }
      name += next;
    }
    return Expected("a closing backtick");
  }

  absl::StatusOr<Parsed> Name(const std::string& name) const {
    SP_ASSIGN_OR_RETURN(const Expr value, lookup_(name));
    return Parsed(value);
  }

  absl::StatusOr<Parsed> Call(const std::string& function, int nesting) {
    std::vector<Parsed> args;
    do {
      SP_ASSIGN_OR_RETURN(const Parsed arg, Binary(0, nesting + 1));
      args.push_back(arg);
    } while (Take(","));
    if (!Take(")")) return Expected("')'");
    if (args.size() == 2 && (function == "min" || function == "max")) {
      return Parsed((function == "min" ? Min : Max)(args[0].number(), args[1].number()));
    }
    if (args.size() == 3 && function == "select") {
      return Parsed(Select(args[0].truth(), args[1].number(), args[2].number()));
    }
    return absl::InvalidArgumentError(
        absl::StrCat("cannot call '", function, "' with ", args.size(),
                     " operands; there are min(a, b), max(a, b) and select(c, a, b)"));
  }

  std::string_view rest_;
  const NameLookup& lookup_;
};

}  // namespace

absl::StatusOr<Expr> ParseExpr(const std::string& text, const NameLookup& lookup) {
  SP_ASSIGN_OR_RETURN(const Parsed parsed, Parser(text, lookup).Whole());
  return parsed.number();
}

absl::StatusOr<Cond> ParseCond(const std::string& text, const NameLookup& lookup) {
  SP_ASSIGN_OR_RETURN(const Parsed parsed, Parser(text, lookup).Whole());
  if (!parsed.is_condition) {
    return absl::InvalidArgumentError("expected a condition, such as 'a == b', not a number");
  }
  return parsed.truth();
}

}  // namespace shapeproof
