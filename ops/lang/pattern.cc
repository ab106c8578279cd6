#include "ops/lang/pattern.h"

#include <algorithm>

namespace shapeproof {
namespace {

bool MatchInto(const Term& pattern, const Term& term, Bindings& bindings) {
  if (pattern.kind() == TermKind::kWildcard) {
    const auto [bound, is_new] = bindings.emplace(pattern.name(), term);
    return is_new || Match(bound->second, term).has_value();
  }
  if (pattern.kind() != term.kind() || pattern.name() != term.name()) return false;
  if (term.kind() == TermKind::kLiteral) return ToString(pattern) == ToString(term);
  return std::ranges::equal(pattern.args(), term.args(), [&](const Term& a, const Term& b) {
    return MatchInto(a, b, bindings);
  });
}

Term SimplifyJoin(const Term& join) {
  const bool neutral = join.kind() == TermKind::kAnd;
  std::vector<Term> parts;
  for (const Term& arg : join.args()) {
    for (const Term& part : arg.kind() == join.kind() ? arg.args() : std::vector<Term>{arg}) {
      if (IsLiteral(part, !neutral)) return !neutral;
      const auto repeats = [&](const Term& earlier) { return Match(earlier, part).has_value(); };
      if (!IsLiteral(part, neutral) && std::none_of(parts.begin(), parts.end(), repeats)) {
        parts.push_back(part);
      }
    }
  }
  if (parts.empty()) return neutral;
  return parts.size() == 1 ? parts[0] : join.WithArgs(parts);
}

Term FoldInfix(const Term& infix) {
  const Term& a = infix.args()[0];
  const Term& b = infix.args()[1];
  if (a.kind() != TermKind::kLiteral || b.kind() != TermKind::kLiteral) return infix;
  const absl::StatusOr<Datum> value = infix.function()({a.literal(), b.literal()});
  if (bool truth = false; value.ok() && Unpack(*value, truth).ok()) return truth;
  if (int64_t number = 0; value.ok() && Unpack(*value, number).ok()) return number;
  return infix;
}

Term Instantiate(const Term& pattern, const Bindings& bindings) {
  if (pattern.kind() == TermKind::kWildcard) return bindings.at(pattern.name());
  std::vector<Term> args;
  for (const Term& arg : pattern.args()) args.push_back(Instantiate(arg, bindings));
  return pattern.WithArgs(args);
}

const std::vector<std::pair<Term, Term>>& Rewrites() {
  static const auto* const rewrites = [] {
    const Term a = Wildcard("a");
    const Term b = Wildcard("b");
    return new std::vector<std::pair<Term, Term>>{
        {!Term(true), false}, {!Term(false), true}, {!!a, a},           {!(a == b), a != b},
        {!(a != b), a == b},  {!(a < b), a >= b},   {!(a <= b), a > b}, {!(a > b), a <= b},
        {!(a >= b), a < b},   {a + 0, a},           {a * 1, a},         {If(true, a, b), a},
        {If(false, a, b), b}, {If(a, b, b), b},
    };
  }();
  return *rewrites;
}

Term SimplifyRoot(const Term& term) {
  if (term.kind() == TermKind::kAnd || term.kind() == TermKind::kOr) return SimplifyJoin(term);
  for (const auto& [from, to] : Rewrites()) {
    if (from.kind() != term.kind()) continue;
    if (const std::optional<Bindings> found = Match(from, term)) return Instantiate(to, *found);
  }
  return term.kind() == TermKind::kInfix ? FoldInfix(term) : term;
}

void AppendParts(const Term& term, TermKind kind, std::vector<Term>& parts) {
  for (const Term& arg : term.args()) AppendParts(arg, kind, parts);
  if (term.kind() == kind) parts.push_back(term);
}

}  // namespace

bool IsLiteral(const Term& term, bool truth) {
  const Cond* value = std::get_if<Cond>(&term.literal());
  return value != nullptr && value->IsTrue() == truth;
}

Term Wildcard(const char* name) { return {TermKind::kWildcard, name, {}}; }

std::optional<Bindings> Match(const Term& pattern, const Term& term) {
  Bindings bindings;
  if (!MatchInto(pattern, term, bindings)) return std::nullopt;
  return bindings;
}

std::vector<Bindings> Search(const Term& pattern, const Term& term) {
  std::vector<Bindings> found;
  if (std::optional<Bindings> here = Match(pattern, term)) found.push_back(*std::move(here));
  for (const Term& arg : term.args()) {
    for (Bindings& inner : Search(pattern, arg)) found.push_back(std::move(inner));
  }
  return found;
}

std::vector<Term> PartsOf(const Term& term, TermKind kind) {
  std::vector<Term> parts;
  AppendParts(term, kind, parts);
  return parts;
}

Term Simplify(const Term& term) {
  SimplifiedTerms done;
  return Simplify(term, done);
}

Term Simplify(const Term& term, SimplifiedTerms& done) {
  if (term.args().empty()) return term;
  if (const auto found = done.find(term.identity()); found != done.end()) {
    return found->second.second;
  }
  std::vector<Term> args;
  args.reserve(term.args().size());
  for (const Term& arg : term.args()) args.push_back(Simplify(arg, done));
  const Term simplified = SimplifyRoot(term.WithArgs(std::move(args)));
  done.try_emplace(term.identity(), term, simplified);
  return simplified;
}

}  // namespace shapeproof
