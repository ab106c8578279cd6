#include "engine/prove/report/rule_text.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "base/status_macros.h"
#include "ops/lang/pattern.h"
#include "ops/ragged/use.h"
#include "ops/registry.h"

namespace shapeproof {
namespace {

constexpr const char* kPreface = R"(# Operator reference

<!-- Generated: scripts/run ops --format markdown > docs/operator-reference.md -->

What each operator requires of its inputs, and guarantees of its outputs. These are the declarations
that the prover and the run-time checks use, and reports name a constraint by the id shown here.
Requirements are read in order, and each may rely on those before it.

| Notation | Meaning |
| --- | --- |
| `B?`, `inputs...` | An optional input; one or more inputs |
| `x.present` | The optional input or attribute is given |
| `x.elements` | The elements of a small integer tensor, as a list |
| `attributes` | All of the node's attributes, for a function that reads long lists |
| `output.contents` | What is known of the output's elements |
| `count<0 .. n>` | A size in that range, which the elements of the inputs decide |
| `name := ...` | A definition. Inside its own definition, a name is the attribute as written. |
| `part(list, begin, end)`, `join(a, b)`, ... | Functions on shapes and lists, from `ops/shapes/`, `ops/onnx/` and `ops/ml/` |
| `on ragged tensors` | What more is required of [ragged tensors](ragged.md). Without it, a ragged input is refused. |
| `[warning]` | Breaking it is a portability warning, not a failure |
| `[not always enforced by ONNX Runtime]` | The specification demands it, but ONNX Runtime runs some nodes that break it |

The newest opset comes first. Each `before opset N` then lists what differs from opset N.

)";

// What a rule says under one name. A constraint may be declared in several parts.
struct Entry {
  std::string name;
  std::string text;

  bool operator==(const Entry&) const = default;
};
using Entries = std::vector<Entry>;

struct RuleEntries {
  Entries All() const {
    Entries all = heading;
    for (const Entries* part : {&requirements, &guarantees, &definitions}) {
      all.insert(all.end(), part->begin(), part->end());
    }
    return all;
  }

  Entries heading, requirements, guarantees, definitions;
};

const Entry* Find(const Entries& entries, const std::string& name) {
  const auto found = std::ranges::find(entries, name, &Entry::name);
  return found == entries.end() ? nullptr : &*found;
}

void AddLine(Entries& entries, const std::string& name, const std::string& line) {
  const Entry entry = {name, absl::StrCat("    ", line, "\n")};
  if (std::find(entries.begin(), entries.end(), entry) == entries.end()) entries.push_back(entry);
}

Entries Heading(const Rule& rule) {
  std::string inputs;
  for (int i = 0; i < std::ssize(rule.inputs()); ++i) {
    absl::StrAppend(&inputs, i == 0 ? "" : ", ", rule.inputs()[i].name(),
                    rule.variadic_inputs()        ? "..."
                    : i >= rule.required_inputs() ? "?"
                                                  : "");
  }
  Entries heading = {{"inputs", absl::StrCat(rule.op(), "(", inputs, ")\n")}};
  std::string attributes;
  for (const auto& [name, attribute] : rule.attributes()) {
    absl::StrAppend(&attributes, attributes.empty() ? "  attributes: " : ", ", name,
                    attribute.args().size() > 1 ? " = " + ToString(attribute.args()[1]) : "");
  }
  if (!attributes.empty()) heading.push_back({"attributes", attributes + "\n"});
  return heading;
}

RuleEntries EntriesOf(const Rule& rule) {
  RuleEntries entries = {Heading(rule), {}, {}, {}};
  const auto add = [&](const std::vector<Constraint>& constraints, Entries& to) {
    for (const Constraint& constraint : constraints) {
      const std::string& why = constraint.explanation;
      AddLine(to, constraint.id,
              absl::StrCat(constraint.id, constraint.advisory ? " [warning]" : "",
                           constraint.tolerated ? " [not always enforced by ONNX Runtime]" : "",
                           ": ", ToString(constraint.term),
                           why.empty() ? "" : absl::StrCat("\n      (", why, ")")));
      for (const Term& named : PartsOf(constraint.term, TermKind::kNamed)) {
        AddLine(entries.definitions, named.name() + " :=",
                absl::StrCat(named.name(), " := ", ToString(named.args()[0])));
      }
    }
  };
  add(rule.requirements(), entries.requirements);
  add(rule.guarantees(), entries.guarantees);
  return entries;
}

std::string Section(const std::string& title, const Entries& entries) {
  std::string text = entries.empty() ? "" : title;
  for (const Entry& entry : entries) text += entry.text;
  return text;
}

std::string RaggedSection(const Rule& rule) {
  if (!rule.ragged_use()) return "";
  Entries entries;
  for (const auto& [id, demand] : ragged::ConstraintsOf(*rule.ragged_use())) {
    AddLine(entries, id, absl::StrCat(rule.op(), ".", id, ": ", demand));
  }
  return Section("  on ragged tensors:\n", entries);
}

std::string TextUnder(const std::string& name, const Entries& entries) {
  std::string text;
  for (const Entry& entry : entries) text += entry.name == name ? entry.text : "";
  return text;
}

// "bf16, i4" if `older` is `newer` with those taken out of its one set of dtypes; otherwise empty.
std::string DroppedDTypes(const std::string& older, const std::string& newer) {
  const std::vector<std::string> was = absl::StrSplit(older, absl::ByAnyChar("{}"));
  const std::vector<std::string> is = absl::StrSplit(newer, absl::ByAnyChar("{}"));
  if (was.size() != 3 || is.size() != 3 || was[0] != is[0] || was[2] != is[2]) return "";
  std::vector<std::string> dropped = absl::StrSplit(is[1], ", ");
  const std::vector<std::string> kept = absl::StrSplit(was[1], ", ");
  for (const std::string& dtype : kept) {
    if (std::erase(dropped, dtype) == 0) return "";
  }
  return absl::StrJoin(dropped, ", ");
}

std::string Differences(const Entries& older, const Entries& newer) {
  std::string text;
  for (const Entry& entry : older) {
    if (Find(older, entry.name) != &entry) continue;
    const std::string was = TextUnder(entry.name, older), is = TextUnder(entry.name, newer);
    if (was == is) continue;
    const std::string dropped = DroppedDTypes(was, is);
    absl::StrAppend(&text, "    ",
                    dropped.empty() ? absl::StripLeadingAsciiWhitespace(was)
                                    : absl::StrCat(entry.name, " without ", dropped, "\n"));
  }
  std::vector<std::string> absent;
  for (const Entry& entry : newer) {
    const bool matters = Find(newer, entry.name) == &entry && !absl::EndsWith(entry.name, ":=");
    if (matters && Find(older, entry.name) == nullptr) absent.push_back(entry.name);
  }
  return absent.empty() ? text : absl::StrCat(text, "    no ", absl::StrJoin(absent, ", "), "\n");
}

absl::Status NoSuchOperator(const std::string& name) {
  constexpr size_t kMaxHints = 5;
  std::vector<std::string> same, near;
  for (const std::string& known : Registry::BuiltIn().Names()) {
    const std::string lower = absl::AsciiStrToLower(known.substr(known.rfind('.') + 1));
    const std::string wanted = absl::AsciiStrToLower(name.substr(name.rfind('.') + 1));
    if (lower == wanted) same.push_back(known);
    const bool overlaps = absl::StartsWith(lower, wanted) || absl::StartsWith(wanted, lower);
    if (overlaps && near.size() < kMaxHints) near.push_back(known);
  }
  const std::string hints = absl::StrJoin(same.empty() ? near : same, ", ");
  return absl::NotFoundError(absl::StrCat(
      "there is no rule for the operator '", name, "'",
      hints.empty() ? "" : absl::StrCat(" (similar: ", hints, ")"),
      ". 'shapeproof ops' lists all that have one; Constant and control flow need none"));
}

}  // namespace

absl::StatusOr<std::string> OperatorText(const std::string& name) {
  const Registry& registry = Registry::BuiltIn();
  const absl::StatusOr<const Rule*> newest = registry.FindNewest(name);
  if (!newest.ok()) return NoSuchOperator(name);
  const RuleEntries entries = EntriesOf(**newest);
  std::string text =
      absl::StrCat(Section("", entries.heading), Section("  requires:\n", entries.requirements),
                   Section("  guarantees:\n", entries.guarantees),
                   Section("  where:\n", entries.definitions), RaggedSection(**newest));
  const auto versions = registry.Versions(name);
  Entries newer = entries.All();
  for (size_t i = 1; i < versions.size(); ++i) {
    const int opset = versions[i - 1].first;
    Entries older = EntriesOf(*versions[i].second).All();
    if (const std::string changes = Differences(older, newer); !changes.empty()) {
      absl::StrAppend(&text, "  before opset ", opset, ":\n", changes);
    }
    newer = std::move(older);
  }
  const int first = versions.back().first;
  const bool is_new = first > (absl::StrContains(name, '.') ? 1 : kOldestOpset);
  return is_new ? absl::StrCat(text, "  new in opset ", first, "\n") : text;
}

absl::StatusOr<std::string> OperatorReference(const std::vector<std::string>& names) {
  std::string index, sections;
  for (const std::string& name : names) {
    SP_ASSIGN_OR_RETURN(const std::string text, OperatorText(name));
    absl::StrAppend(&index, "[", name, "](#",
                    absl::StrReplaceAll(absl::AsciiStrToLower(name), {{".", ""}}), ")\n");
    absl::StrAppend(&sections, "\n## ", name, "\n\n```text\n", text, "```\n");
  }
  return absl::StrCat(kPreface, "Standard operators are shown for opsets ", kOldestOpset, " to ",
                      kNewestOpset, ".\n\n", index, sections);
}

}  // namespace shapeproof
