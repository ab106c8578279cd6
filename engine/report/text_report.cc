#include <algorithm>
#include <array>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/shell.h"
#include "base/text.h"
#include "engine/explain/inquiry.h"
#include "engine/report/phrases.h"
#include "engine/report/report.h"
#include "solver/printer.h"

namespace shapeproof {
namespace {

constexpr size_t kLabelWidth = 7;
constexpr size_t kNoteWidth = 96;
constexpr size_t kMaxTraceSteps = 6;
constexpr size_t kMaxRepeatsNamed = 2;
constexpr size_t kMaxWarnings = 5;
constexpr size_t kMaxFormula = 120;

// ECMA-48 graphic renditions.
constexpr const char* kBold = "1";
constexpr const char* kFaint = "2";
constexpr const char* kRed = "1;31";
constexpr const char* kGreen = "1;32";
constexpr const char* kYellow = "1;33";
constexpr const char* kMagenta = "1;35";
constexpr const char* kCyan = "36";

const char* Colour(Verdict verdict) {
  return std::array{kGreen, kYellow, kRed, kRed, kMagenta}[static_cast<size_t>(verdict)];
}

const char* Colour(Outcome outcome) {
  return std::array{kGreen, kYellow, kRed, kMagenta, kYellow}[static_cast<size_t>(outcome)];
}

std::string NodeText(const Node& node) { return absl::StrCat(node.op, " '", node.name, "'"); }

std::string RepeatsText(const std::vector<const Node*>& repeats) {
  std::string text =
      absl::StrCat(repeats.size(), repeats.size() == 1 ? " more node" : " more nodes");
  for (size_t i = 0; i < std::min(repeats.size(), kMaxRepeatsNamed); ++i) {
    absl::StrAppend(&text, i == 0 ? ": '" : ", '", repeats[i]->name, "'");
  }
  return repeats.size() > kMaxRepeatsNamed ? text + ", ..." : text;
}

bool SameValue(const TraceStep& a, const TraceStep& b) { return a.value == b.value; }

bool AreTwins(const Diagnostic& a, const Diagnostic& b) {
  const auto same_way = [](const Trace& one, const Trace& other) {
    return std::equal(one.begin(), one.end(), other.begin(), other.end(), SameValue);
  };
  return a.finding.counterexample && b.finding.counterexample && a.finding.at == b.finding.at &&
         a.finding.constraint == b.finding.constraint && a.finding.dtypes == b.finding.dtypes &&
         a.repeats == b.repeats && a.notes == b.notes &&
         std::equal(a.traces.begin(), a.traces.end(), b.traces.begin(), b.traces.end(), same_way);
}

// From the last step that both have.
Trace WithoutSharedStart(const Trace& trace, const Trace& other) {
  const auto own =
      std::mismatch(trace.begin(), trace.end(), other.begin(), other.end(), SameValue).first;
  return {own == trace.begin() ? own : own - 1, trace.end()};
}

std::string SourceText(const Graph& graph, const TraceStep& step) {
  if (step.node != nullptr) return NodeText(*step.node);
  const Value& value = graph.values[step.value];
  const bool is_fed = std::count(graph.inputs.begin(), graph.inputs.end(), step.value) > 0;
  return absl::StrCat(value.constant ? "constant"
                      : is_fed       ? "input"
                                     : "loop value",
                      " '", value.name, "'");
}

std::vector<std::string> Wrapped(const std::string& sentence, size_t width) {
  std::vector<std::string> lines(1);
  for (const absl::string_view word : absl::StrSplit(sentence, ' ')) {
    if (!lines.back().empty() && lines.back().size() + word.size() >= width) lines.emplace_back();
    absl::StrAppend(&lines.back(), lines.back().empty() ? "" : " ", word);
  }
  return lines;
}

class TextWriter {
 public:
  explicit TextWriter(const Report& report) : report_(report), analysis_(report.analysis) {}

  std::string Write() {
    Line(Paint(Colour(analysis_.verdict), VerdictName(analysis_.verdict)), ": ",
         VerdictMeaning(analysis_.verdict));
    for (const auto& [choice, verdict] : analysis_.choices) {
      Line("  with ", Printable(ChoiceText(choice)), ": ", VerdictName(verdict));
    }
    size_t warnings = 0;
    for (const Diagnostic& diagnostic : report_.explanation.diagnostics) {
      const bool is_warning = diagnostic.finding.outcome == Outcome::kWarning;
      if (!is_warning || ++warnings <= kMaxWarnings) WriteDiagnostic(diagnostic);
    }
    if (warnings > kMaxWarnings) {
      Line("\n", warnings - kMaxWarnings, " more warnings are listed with --format json.");
    }
    WriteAdvice();
    WriteTypes();
    Line("Obligations: ", analysis_.Count(Outcome::kProved), " proved, ",
         analysis_.Count(Outcome::kRuntime), " checked at run time, ",
         analysis_.Count(Outcome::kRefuted), " refuted, ", analysis_.Count(Outcome::kUnknown),
         " unknown");
    return std::move(text_);
  }

 private:
  // Text from the model reaches a line only through Paint or Printable.
  template <typename... Pieces>
  void Line(const Pieces&... pieces) {
    absl::StrAppend(&text_, pieces..., "\n");
  }

  std::string Paint(const char* style, const std::string& text) const {
    if (!report_.colour || text.empty()) return Printable(text);
    return absl::StrCat("\x1b[", style, "m", Printable(text), "\x1b[0m");
  }

  void Row(const std::string& label, const std::string& text, const std::string& aside = "") {
    Line("  ", Paint(kCyan, label), std::string(kLabelWidth - label.size(), ' '), Printable(text),
         aside.empty() ? "" : "  ", Paint(kFaint, aside));
  }

  void WriteDiagnostic(const Diagnostic& diagnostic) {
    const Finding& finding = diagnostic.finding;
    const std::optional<Counterexample>& example = finding.counterexample;
    const bool is_long =
        example && finding.message.size() > example->message.size() + kMaxFormula * 3 / 4;
    const std::string& message = is_long ? example->message : finding.message;
    // The words for a condition on sizes are those for when it fails.
    const Decided* record = RecordOf(analysis_, finding);
    const bool is_risk = !example && record != nullptr && !record->obligation.elements;
    Line("\n", Paint(Colour(finding.outcome), absl::StrCat("[", OutcomeName(finding.outcome), "]")),
         " ",
         Paint(kBold, absl::StrCat(finding.constraint, is_risk ? " may fail: " : ": ", message)));
    // Height and width often fail alike, and then the second needs few words.
    const bool is_twin = last_ != nullptr && AreTwins(*last_, diagnostic);
    last_ = &diagnostic;
    if (is_twin) {
      Row("node", "as above");
    } else if (finding.at != nullptr) {
      WritePlace(*finding.at, finding.dtypes);
      if (!diagnostic.repeats.empty()) Row("also", "at " + RepeatsText(diagnostic.repeats));
      if ((example || is_risk) && !message.starts_with(diagnostic.rule))
        Row("rule", diagnostic.rule);
    }
    if (example && !example->dims.empty() &&
        (analysis_.verdict != Verdict::kInvalid || example->message != message)) {
      Row("fails", "at " + DimsText(example->dims));
      if (example->message != message) Row("", example->message);
    }
    for (const DimSizes& sizes : diagnostic.nearest) {
      Row(&sizes == diagnostic.nearest.data() ? "works" : "", "at " + DimsText(sizes));
    }
    if (!is_twin) WriteReasons(diagnostic);
  }

  void WriteReasons(const Diagnostic& diagnostic) {
    const Finding& finding = diagnostic.finding;
    const Trace* above = nullptr;
    for (const Trace& trace : diagnostic.traces) {
      // A table of fixed size, or an input that the message names, has no story.
      const Value& source = report_.graph.values[trace[0].value];
      if (finding.outcome == Outcome::kRuntime && trace.size() == 1 && trace[0].node == nullptr &&
          (source.constant || absl::StrContains(finding.message, " " + source.name + " "))) {
        continue;
      }
      WriteTrace(above == nullptr ? trace : WithoutSharedStart(trace, *above));
      above = &trace;
    }
    for (const std::string& clash : diagnostic.clashes) {
      Row(&clash == diagnostic.clashes.data() ? "clash" : "", "with " + clash);
    }
    for (const std::string& note : diagnostic.notes) {
      const std::vector<std::string> lines = Wrapped(note, kNoteWidth - kLabelWidth);
      for (const std::string& line : lines) Row(&line == lines.data() ? "note" : "", line);
    }
  }

  void WritePlace(const Node& node, const DTypeChoice& dtypes) {
    const Origin& origin = node.origin;
    Row("node", absl::StrCat(NodeText(node), origin.module.empty() ? "" : " in " + origin.module,
                             dtypes.empty() ? "" : ", with " + ChoiceText(dtypes)));
    if (origin.file.empty()) return;
    Row("source", absl::StrCat(origin.file, ":", origin.line));
    if (!origin.code.empty()) Row("", origin.code);
  }

  void WriteTrace(const Trace& trace) {
    for (size_t i = 0; i < trace.size(); ++i) {
      if (trace.size() > kMaxTraceSteps && i == 2) {
        const size_t skipped = trace.size() - kMaxTraceSteps + 1;
        Row("", absl::StrCat("-> ", skipped, " more steps"));
        i += skipped;
      }
      const TraceStep& step = trace[i];
      const std::string source = SourceText(report_.graph, step);
      const bool is_long = step.formula.size() > kMaxFormula && !step.number.empty();
      const std::string line =
          absl::StrCat(i == 0 ? "" : "-> ", source, ": ", is_long ? step.number : step.formula);
      const bool is_last = i + 1 == trace.size() && !is_long && !step.number.empty();
      Row(i == 0 ? "from" : "", line, is_last ? absl::StrCat("(here ", step.number, ")") : "");
    }
  }

  void WriteAdvice() {
    const Explanation& explanation = report_.explanation;
    const Contract& contract = analysis_.contract;
    Line("");
    const size_t before = text_.size();
    if (!contract.conditions.empty() && analysis_.verdict != Verdict::kInvalid) {
      Line(Paint(kBold, contract.exact ? "The shapes that work are those with:"
                                       : "The shapes that work have, at least:"));
      for (const Cond& condition : contract.conditions) Line("  ", Printable(ToString(condition)));
    }
    for (const std::string& note : explanation.notes) {
      for (const std::string& line : Wrapped(note, kNoteWidth)) Line(Printable(line));
    }
    if (explanation.suggest) {
      Line(Paint(kBold, "If your inputs keep to these flags, add them and the model is proved:"));
      Line("  ", Paint(kGreen, ShellLine(*explanation.suggest)));
    }
    if (text_.size() > before) Line("");
  }

  void WriteTypes() {
    const Graph& graph = report_.graph;
    const auto type_line = [&](size_t id, size_t most) {
      std::string type = TypeText(analysis_.values[id]);
      if (type.size() > most) type = type.substr(0, most) + "... (--shapes shows it whole)";
      Line("  ", Printable(absl::StrCat(graph.values[id].name, ": ", type)));
    };
    if (report_.all_values) {
      Line("Tensors:");
      for (size_t id = 0; id < graph.values.size(); ++id) type_line(id, std::string::npos);
    }
    if (analysis_.verdict == Verdict::kInvalid) return;
    Line("Outputs:");
    for (const ValueId id : graph.outputs) type_line(id, 2 * kMaxFormula);
  }

  const Report& report_;
  const Analysis& analysis_;
  const Diagnostic* last_ = nullptr;
  std::string text_;
};

}  // namespace

std::string TextReport(const Report& report) { return TextWriter(report).Write(); }

}  // namespace shapeproof
